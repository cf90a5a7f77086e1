import pickle
import re
import runpy

import numpy as np
import pandas as pd
import pytest
import sympy
from sklearn.utils.estimator_checks import check_estimator

from moo_nas import UserError
from moo_nas.estimator import GPRegressor, Model

RANDOM = np.random.default_rng(0)
TABLE, NEW = RANDOM.uniform(1, 5, (2, 200, 4))


def quick(**parameters):
    return GPRegressor(**{"evaluations": 3000, "random_state": 0} | parameters)


@pytest.fixture(scope="module")
def costs(patients):
    table = patients.drop(columns="outcome")
    cost = 0.01 * table["a b"] ** 2 + 9 * (table.iloc[:, 3] == "lima") + 4 * table["lambda"].fillna(1.7)
    return table, (cost + 3 * table["x); import os"] + RANDOM.normal(0, 1, len(table))).rename("cost in $")


@pytest.fixture(scope="module")
def fitted(costs):
    return quick().fit(*costs)


def test_it_passes_scikit_learns_checks():
    check_estimator(quick(evaluations=200, pop_size=40))


def test_a_law_is_recovered_with_its_constant():
    model = quick(evaluations=20_000).fit(TABLE, TABLE[:, 0] * TABLE[:, 1] ** 2 / (8 * TABLE[:, 3]))
    assert sympy.sympify(model.formula_) == sympy.sympify("0.125 * x0 * x1**2 / x3")
    assert model.n_nodes_ == 9


def test_noise_gets_no_formula():
    model = quick().fit(TABLE, RANDOM.normal(size=200))
    assert model.predict(NEW).std() < 0.2


def test_a_few_noisy_rows_give_a_tame_formula():
    for seed in range(4):
        random = np.random.default_rng(seed)
        table = random.lognormal(size=(2030, 8))
        target = table[:, 0] + 2 * table[:, 1] + random.normal(size=2030)
        assert quick().fit(table[:30], target[:30]).score(table[30:], target[30:]) > 0.85


def test_the_size_counts_all_that_is_printed(fitted, costs):
    words = re.findall(r"`[^`]*`|-?[\d.]+(?:e[-+]\d+)?|\w+|\*\*|[-+*/]", fitted.formula_)
    assert fitted.n_nodes_ == len(words) <= 50
    assert fitted.score(*costs) > 0.97


def test_every_export_gives_the_models_predictions(fitted, costs, tmp_path):
    table, model = costs[0], fitted.model_
    expected, features = fitted.predict(table), model.encoder.transform(table)
    symbols = [sympy.Symbol(name) for name in model.encoder.names]
    from_file = sympy.sympify(fitted.export(tmp_path / "model.sympy").read_text().splitlines()[0])

    assert np.array_equal(Model.load(fitted.export(tmp_path / "model.json")).predict(table), expected)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict(table), expected)  # noqa: S301
    assert runpy.run_path(fitted.export(tmp_path / "model.py"))["predict"](table) == pytest.approx(expected)
    for expression in (model.to_sympy(), from_file):
        assert sympy.lambdify(symbols, expression, dummify=True)(*features.T) == pytest.approx(expected)
    latex = fitted.export(tmp_path / "model.tex").read_text()
    assert r"\text{cost in \$} &=" in latex
    assert all(number in latex for number in re.findall(r"\d+\.\d+(?!\d*e)", fitted.formula_))


def test_moving_along_the_front(fitted, costs):
    front, chosen = fitted.front_, fitted.formula_
    assert front["size"].is_monotonic_increasing and front["rmse"].is_monotonic_decreasing
    assert fitted.select(max_nodes=9).n_nodes_ <= 9
    assert np.ptp(fitted.select(row=0).predict(costs[0])) == 0
    assert fitted.select().formula_ == chosen == front["formula"][front["selected"]].item()


def test_neither_threads_nor_the_order_of_rows_matter():
    target = np.sin(TABLE[:, 0]) * TABLE[:, 1] + RANDOM.normal(0, 0.3, 200)
    assert quick().fit(TABLE, target).formula_ == quick(n_jobs=2).fit(TABLE[::-1], target[::-1]).formula_


@pytest.mark.parametrize("unit", [1e-20, 1e12])
def test_units_do_not_matter(unit):
    target = 3 * np.exp(-TABLE[:, 0] / 2) + TABLE[:, 1]
    model = quick(evaluations=9000).fit(TABLE * unit, target / unit)
    assert model.predict(NEW * unit) * unit == pytest.approx(3 * np.exp(-NEW[:, 0] / 2) + NEW[:, 1], rel=0.01)


def test_visits_of_one_patient_are_left_out_together(coin_toss):
    table = coin_toss(0, people=40)
    model = quick().fit(table.drop(columns="outcome"), table["outcome"] + RANDOM.normal(0, 0.01, len(table)))
    assert "mrn" not in model.formula_
    assert model.front_["r2"].max() < 0.15


def test_a_column_in_order_is_a_measurement_unless_it_counts_the_rows():
    table = pd.DataFrame({"row": np.arange(40), "year": np.arange(1980, 2020), "rain": RANDOM.random(40)})
    assert quick().fit(table, 2 * table["year"] + table["rain"]).formula_ in ("2 * year + rain", "rain + 2 * year")


@pytest.mark.parametrize(
    ("target", "parameters", "message"),
    [
        (["low"] * 200, {}, "'low'.* not a number"),
        ([np.nan, *range(199)], {}, "NaN or no value in 1 rows"),
        (TABLE[:, 0], {"functions": ("add", "sine")}, "Did you mean 'sin'"),
        (TABLE[:, 0], {"max_nodes": 0}, "max_nodes"),
    ],
)
def test_mistakes_are_named(target, parameters, message):
    with pytest.raises(UserError, match=message):
        quick(**parameters).fit(TABLE, target)
