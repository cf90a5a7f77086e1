"""The compiled fitter against slow, obvious versions."""

import numpy as np
import pytest
from scipy.optimize import curve_fit

from moo_nas import start
from moo_nas.formulas.algebra import outputs
from moo_nas.formulas.operations import FUNCTIONS as EVERY_FUNCTION
from moo_nas.formulas.regression.fitter import Limits
from moo_nas.formulas.regression.space import FUNCTIONS, Rows, Sketches, box_around
from moo_nas.problems.regression.search import FormulaSearch

RANDOM = np.random.default_rng(0)
TABLE = np.column_stack([RANDOM.uniform(1, 3, (70, 2)), RANDOM.normal(size=70), RANDOM.uniform(2e5, 9e5, 70)])
A, B, C, D = TABLE.T
NOISE = RANDOM.normal(0, 0.1, 70)


def space_for(target, weights=1.0, functions=FUNCTIONS, iterations=10):
    rows = Rows(TABLE, target, weights * np.ones(len(target)))
    return Sketches(list("abcd"), functions, rows, Limits(box_around(TABLE, "abcd"), 50, iterations))


def fitted(sketch, target, weights=1.0):
    space = space_for(target, weights)
    return space.unpack(space.parse(sketch).nodes)


@pytest.mark.parametrize(
    ("sketch", "target", "formula"),
    [
        ("a + b + 0.3", 2 * A - B + 5, "2 * a + 5 - b"),
        ("a + a - c + c + b * 0", 3 * A, "3 * a"),
        ("a * b * a / b / (1 / a)", A**3, "a ** 3"),
        ("2 * a * (3 * b) + c", A * B, "a * b"),
        ("1 / a", 4 / A + 1, "4 / a + 1"),
        ("b / (a + 1)", B / (A + 0.25), "b / (a + 0.25)"),
        ("c * (a - 0.5 * b)", C * (A - B), "c * (a - b)"),
        ("exp(0.2 - a)", 7 * np.exp(-0.6 * A), "7 * exp(-0.6 * a)"),
        ("sqrt(1 - 0.1 * a / b)", np.sqrt(1 - 0.07 * A / B), "sqrt(1 - 0.07 * a / b)"),
        ("max(a, 0.1)", np.maximum(A, 1.75), "max(a, 1.75)"),
        ("tanh(d)", np.tanh(3e-6 * D), "tanh(3e-06 * d)"),
        ("a", np.full(70, 2.5), "2.5"),
    ],
)
def test_a_sketch_is_simplified_and_fitted(sketch, target, formula):
    found = fitted(sketch, target)
    assert (str(found), found.error) == (formula, 0)


@pytest.mark.parametrize("sketch", ["a / c", "a / (a - b)", "log(c)", "sqrt(c)", "exp(a * 90)", "sin(a * 90)"])
def test_what_could_meet_a_pole_or_run_wild_is_left_out(sketch):
    assert not any(word in str(fitted(sketch, A + C + NOISE)) for word in ("/", "("))


@pytest.mark.parametrize("sketch", ["cos(flag)", "exp(2 * flag + 1)", "flag * flag", "max(flag, 0.5)"])
def test_a_function_of_a_flag_is_the_flag(sketch):
    table = (TABLE[:, 2:3] > 0) * 1.0
    rows = Rows(table, 3 * table[:, 0], np.ones(70))
    space = Sketches(["flag"], FUNCTIONS, rows, Limits(box_around(table, ["flag"]), 50))
    assert str(space.unpack(space.parse(sketch).nodes)) == "3 * flag"


def test_the_error_is_that_of_fits_without_each_row():
    target, weights = A * B + C + NOISE, RANDOM.uniform(0.5, 2, 70)
    design, errors = np.column_stack([np.ones(70), A * B, C, D]), []
    for row in range(70):
        roots = np.sqrt(weights) * (np.arange(70) != row)
        errors.append(target[row] - design[row] @ np.linalg.lstsq(design * roots[:, None], target * roots)[0])
    variance = np.cov(target, aweights=weights, bias=True)
    expected = np.sqrt(np.average(np.square(errors), weights=weights) / variance)
    assert fitted("a * b + c + d", target, weights).error == pytest.approx(expected, rel=1e-5)


def test_inner_constants_reach_the_least_squares():
    def law(table, weight, shift, rate, intercept):
        return weight * np.sin(rate * table[0]) / (table[1] + shift) + intercept

    target = law(TABLE.T, 9, 0.5, 1.3, 2) + NOISE
    best = law(TABLE.T, *curve_fit(law, TABLE.T, target, (9, 0.5, 1.3, 2))[0])
    found = outputs([fitted("sin(a) / (b + 1)", target)], TABLE)[0]
    assert np.std(found - best) < 0.1 * np.std(target - best)


@pytest.mark.parametrize("functions", [FUNCTIONS, tuple(EVERY_FUNCTION)], ids=["usual", "every"])
def test_scores_are_those_of_the_written_formula(functions):
    target = A / B + np.sin(C) + NOISE
    problem = FormulaSearch(space := space_for(target, functions=functions, iterations=3))
    formulas = start(problem, "nsga2", "tree", pop_size=400, settings={"tree.initial_depth": 4}).ask()
    scores, recalled = problem.evaluate(formulas, semantics=True), problem.evaluate(formulas[::-1] * 2)
    predicted = outputs(formulas, TABLE)
    corners = np.array(np.meshgrid(*np.linspace(*space.limits.box[:, :2].T, 7).T)).reshape(4, -1).T

    assert scores.values[:, 1].tolist() == [len(space.parse(str(each))) for each in formulas]
    assert np.array_equal(recalled.values[400:][::-1], scores.values)
    gaps = np.std(scores.semantics - (predicted - target.mean()) / target.std(), axis=1)
    assert np.quantile(gaps, 0.99) < 0.06
    assert np.isfinite(outputs(formulas, corners)).all()


def test_a_sketch_that_is_too_long_is_infeasible():
    problem = FormulaSearch(space := space_for(A))
    scores = problem.evaluate([space.parse("sin(" * depth + "a" + ")" * depth) for depth in (1, 100, 300)])
    assert (scores.violation > 0).tolist() == [False, True, True]
