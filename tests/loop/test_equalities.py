"""Equality constraints are met, by every engine and on every route, with no call that is not counted."""

import numpy as np
import pandas as pd
import pytest
from pymoo.problems.functional import FunctionalProblem

from moo_nas import Choice, FunctionProblem, Integer, Real, optimize, registry, start
from moo_nas.loop.equalities import _solve, _trend

BOUNDS = [(-2, 2)] * 3


def near(x):
    return x[0] ** 2 + x[1] ** 2 + x[2] ** 2


def far(x):
    return (x[0] - 1) ** 2 + (x[1] - 1) ** 2 + (x[2] - 1) ** 2


def wave(x):
    return x[2] - np.sin(2 * x[0]) * np.exp(x[1] / 2)


def whole(x):
    return near(x), far(x), wave(x)


def curved(function=whole, **options):
    return FunctionProblem(function, bounds=BOUNDS, **{"equalities": 1, "reference": 4} | options)


@pytest.mark.parametrize("engine", [name for name in registry.algorithms.names() if name not in ("auto", "ga")])
def test_every_engine_meets_a_curved_equality(engine):
    calls = []
    result = optimize(curved(lambda x: calls.append(x) or whole(x)), engine, pop_size=20, evaluations=1000, cache=False)
    assert len(calls) == 1000 and np.array_equal(calls, result.log[["x0", "x1", "x2"]])
    assert max(abs(wave(x)) for x in result.solutions) <= 1e-4
    assert result.hypervolume > (8 if engine in ("random", "mocma") else 12)  # mocma starts with very long steps


def test_guided_search_meets_it_too():
    assert optimize(curved(), "nsga2+guided", evaluations=80).hypervolume > 10


def test_without_the_repair_chance_does_far_worse():
    met = {
        repair: (optimize(curved(), "nsga2", evaluations=1000, settings={"repair": repair}).log["status"] == "ok").sum()
        for repair in (False, True)
    }
    assert met[False] < 10 and met[True] > 100


def asked_and_told(path, engine, **options):
    run = start(curved(None), engine, **options)
    while not run.done:
        run.tell(list(map(whole, run.ask())))
    return run.result()


def resumed(path, engine, **options):
    for evaluations in (7, 33, 95, 120):
        optimize(curved(), engine, checkpoint=path, **options | {"evaluations": evaluations})
    return optimize(curved(), engine, checkpoint=path, **options)


def given(problem):
    return lambda path, engine, **options: optimize(problem, engine, **options)


ROUTES = {
    "own function": given(curved(lambda x: whole(x)[:2], equalities=wave)),
    "vectorized": given(curved(lambda rows: np.array(list(map(whole, rows))), vectorized=True)),
    "pymoo": given(FunctionalProblem(3, [near, far], constr_eq=[wave], xl=-2, xu=2)),
    "ask and tell": asked_and_told,
    "resumed": resumed,
}


@pytest.mark.parametrize("engine", ["nsga2", "moead"])
@pytest.mark.parametrize("route", ROUTES)
def test_every_route_gives_the_same_log(route, engine, tmp_path):
    plain = optimize(curved(), engine, pop_size=10, evaluations=200).log
    other = ROUTES[route](tmp_path / "run", engine, pop_size=10, evaluations=200).log
    pd.testing.assert_frame_equal(other.drop(columns="seconds"), plain.drop(columns="seconds"), check_exact=True)
    assert ((plain["status"] == "ok") == (plain["h1"].abs() <= 1e-4)).all()


def test_only_reals_move_in_a_mixed_design():
    def tank(design):
        volume = (
            design["tanks"] * design["radius"] ** 2 * design["height"] * (np.pi if design["shape"] == "round" else 4)
        )
        return {"height": design["height"], "floor": design["tanks"] * design["radius"] ** 2, "volume": volume - 50}

    variables = {
        "tanks": Integer(1, 4),
        "shape": Choice(["round", "square"]),
        "radius": Real(0.1, 5),
        "height": Real(0.1, 10, log=True),
    }
    problem = FunctionProblem(
        tank, variables=variables, objectives=["height", "floor"], equalities=["volume"], tolerance=1e-3
    )
    result = optimize(problem, "nsga2", pop_size=20, evaluations=1500)
    assert len(result.F) >= 18 and max(abs(tank(design)["volume"]) for design in result.solutions) <= 1e-3
    assert np.median(result.F.prod(axis=1)) == pytest.approx(50 / 4, rel=1e-3)


@pytest.mark.parametrize(
    "equality", [lambda a, b, c: a + b + c - 10, lambda a, b, c: a * b + c - 10, lambda a, b, c: np.log(a * b * c)]
)
def test_the_model_is_exact_on_a_log_scale_too(equality):
    variables = dict.fromkeys("abc", Real(0.1, 10, log=True))
    problem = FunctionProblem(lambda each: (each["a"], each["b"], equality(**each)), variables=variables, equalities=1)
    assert (optimize(problem, "nsga2", pop_size=20, evaluations=100).log["status"][20:] == "ok").mean() > 0.9


@pytest.mark.parametrize(
    "equality", [lambda x: 1 + x[0] ** 2, lambda x: 1.0, lambda x: np.nan if x[0] > 0 else 1e90 * x[1] + 1e95]
)
def test_an_equality_that_cannot_hold_leaves_an_empty_front(equality):
    result = optimize(curved(lambda x: whole(x)[:2], equalities=equality), "nsga2", pop_size=20, evaluations=200)
    assert len(result.F) == 0 and result.least_violating
    assert (result.log[["x0", "x1", "x2"]].abs() <= 2).all(axis=None)


def test_the_linear_algebra_agrees_with_numpys():
    random = np.random.default_rng(0)
    rows, targets = random.normal(size=(7, 4)), random.normal(size=(4, 2))
    _solve(np.triu(rows.T @ rows), solved := targets.copy())
    assert solved == pytest.approx(np.linalg.solve(rows.T @ rows, targets))
    points, form = np.column_stack([np.ones(30), random.normal(size=(30, 3))]), rows.T @ rows
    assert _trend(points, (points @ form * points).sum(axis=1))[1] == pytest.approx(form)
