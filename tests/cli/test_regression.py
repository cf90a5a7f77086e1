"""A numeric target through the commands."""

import copy
import io
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from moo_nas import UserError, get_problem, optimize
from moo_nas.data.tables.labelled import load_labelled
from moo_nas.data.tables.options import TableOptions


def houses(seed=0, rows=120):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"id": np.arange(rows) + 1, "floor area": random.uniform(40, 200, rows).round(1)})
    frame["age"], frame["town"] = random.integers(1, 90, rows), random.choice(["lima", "oslo", "rome"], rows)
    price = 30 * frame["floor area"] / np.sqrt(frame["age"] + 9) + 200 * (frame["town"] == "oslo")
    return frame.assign(price=(price + random.normal(0, 10, rows)).round(2))


def loaded(frame, tmp_path, **options):
    frame.to_csv(tmp_path / "table.csv", index=False)
    return load_labelled(tmp_path / "table.csv", TableOptions(target="price", **options), many=True)


@pytest.mark.parametrize(
    ("values", "options", "is_numeric"),
    [
        ([0.5, 1.5, 2.5], {}, True),
        (range(100, 220), {}, True),
        (range(30), {}, True),
        (["$1,200.50", "$13.00", "$7.25"], {}, True),
        ([1, 2, 3], {}, False),
        ([1.0, 2.0, 3.0], {}, False),
        ([0.5, 1.5], {}, False),
        (["a", "b", "c"], {}, False),
        ([1, 2, 3], {"task": "regression"}, True),
        (range(30), {"task": "classification"}, False),
        ([0.5, 1.5, 2.5], {"positive": "0.5"}, False),
    ],
)
def test_numbers_are_told_from_classes(tmp_path, values, options, is_numeric):
    table = loaded(houses().assign(price=np.resize(values, 120)), tmp_path, **options)
    assert (table.numbers is not None) == is_numeric


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([*np.arange(119) / 7, "12.5kg"], {}, "'12.5kg' in data row 120"),
        (["a", "b", "c"], {"task": "regression"}, "does not hold numbers"),
        ([3], {"task": "regression"}, "always 3"),
        ([1, 2], {"task": "regression", "positive": "1"}, "regression has none"),
    ],
)
def test_a_target_that_will_not_do(tmp_path, values, options, message):
    with pytest.raises(UserError, match=message):
        loaded(houses().assign(price=np.resize(values, 120)), tmp_path, **options)


def test_a_file_from_a_european_spreadsheet_is_the_same_table(tmp_path):
    frame = houses()
    frame.loc[5, "price"] = np.nan
    frame.to_csv(tmp_path / "other.csv", sep=";", decimal=",", index=False, na_rep="n/a")
    clean, other = loaded(frame, tmp_path), load_labelled(tmp_path / "other.csv", TableOptions(target="price"))
    assert clean.fingerprint == other.fingerprint
    assert (list(other.frame), other.numbers.tolist()) == (list(frame)[1:4], frame["price"].dropna().tolist())


def test_a_patient_is_on_one_side_of_the_split(tmp_path, coin_toss):
    frame = coin_toss(0)
    frame.assign(outcome=frame["outcome"] + frame["lab0"]).to_csv(tmp_path / "visits.csv", index=False)
    problem = get_problem(tmp_path / "visits.csv", target="outcome")
    assert not set(frame["mrn"].iloc[problem.training]) & set(frame["mrn"].iloc[problem.held_out])


def test_a_fronts_scores_are_those_of_its_text(tmp_path):
    (frame := houses()).to_csv(tmp_path / "houses.csv", index=False)
    result = optimize(get_problem(tmp_path / "houses.csv", target="price"), evaluations=3000)
    unseen = frame.iloc[result.problem.held_out]
    for text, (error, size) in zip(result.texts, result.test_F, strict=True):
        model = result.problem.model(text)
        assert len(model.formula) == size
        assert np.mean((model.predict(unseen) - unseen["price"]) ** 2) == pytest.approx(
            error**2 * np.var(unseen["price"])
        )
    assert result.select().values["nrmse"] == result.F[:, 0].min()
    assert result.select().test_values["nrmse"] < 0.15


@pytest.mark.parametrize(("engine", "representation"), [("nsga2+sdo", "tree"), ("nsga2", "lgp"), ("nsga2", "ge")])
def test_a_copy_of_the_problem_gives_a_front_the_same_scores(tmp_path, engine, representation):
    houses().to_csv(tmp_path / "houses.csv", index=False)
    result = optimize(get_problem(tmp_path / "houses.csv", target="price"), engine, representation, evaluations=1500)
    assert np.array_equal(copy.deepcopy(result.problem).evaluate(result.solutions).values, result.F)
    assert result.select().test_values["nrmse"] < 0.4


def test_from_a_study_to_predictions(run):
    houses().to_csv("houses.csv", index=False)
    (new := houses(1)).to_csv("new.csv", index=False)
    line = "benchmark --problem houses.csv --target price --algo nsga2,random --runs 2 --evaluations 1500 --out study"
    status, _, notices = run(line)
    assert (status, "predicted as a number" in notices) == (0, True)
    assert "held-out nrmse" in Path("study/report.html").read_text(encoding="utf-8")
    assert run("export study --out model.json --bound size<=20")[0] == run("export study --out model.py")[0] == 0
    assert len(runpy.run_path("model.py")["predict"](new)) == len(new)
    predicted = pd.read_csv(io.StringIO(run("predict model.json new.csv")[1]))["prediction"]
    r2 = 1 - np.mean((predicted - new["price"]) ** 2) / np.var(new["price"])
    (shown,) = (line.split()[1] for line in run("evaluate model.json new.csv")[1].splitlines() if line[:2] == "R2")
    assert float(shown) == pytest.approx(r2, abs=1e-3)
    assert r2 > 0.8


def test_fit(run):
    houses().to_csv("houses.csv", index=False)
    status, output, _ = run("fit houses.csv --target price --out model --folds 3 --set evaluations=3000")
    page = Path("model/report.html").read_text(encoding="utf-8")
    assert (status, "with an R2 of 0.9" in output) == (0, True)
    assert "The formula predicts better than linear regression." in page
    assert "gradient boosting" in page

    houses(1).assign(**{"floor area": lambda frame: 10.76 * frame["floor area"]}).to_csv("feet.csv", index=False)
    assert "unlike the training data in 'floor area'" in run("predict model/model.json feet.csv")[2]
    assert "--recall is for classes" in run("fit houses.csv --target price --recall 0.9")[2]


def test_fit_names_the_target_in_other_words(run):
    houses().assign(tax=lambda frame: (0.03 * frame["price"]).round(1)).to_csv("houses.csv", index=False)
    assert "'tax' alone nearly fixes" in run("fit houses.csv --target price --folds 2 --set evaluations=300")[2]
