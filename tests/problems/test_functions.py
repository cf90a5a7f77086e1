import numpy as np
import pytest
from pymoo.problems import get_problem as pymoo_problem

from moo_nas import get_problem, optimize


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *((name, {}) for name in ["zdt1", "zdt2", "zdt3", "zdt4", "zdt6", "dtlz1", "dtlz2"]),
        ("dtlz2", {"objectives": 7}),
    ],
)
def test_values_equal_pymoos(name, size):
    problem = get_problem(name, **size)
    space, count = problem.space, len(problem.objectives)
    theirs = pymoo_problem(name, n_var=len(space.low), n_obj=count) if "dtlz" in name else pymoo_problem(name)
    points = np.random.default_rng(0).uniform(space.low, space.high, (50, len(space.low)))
    assert (space.low.tolist(), space.high.tolist()) == (theirs.xl.tolist(), theirs.xu.tolist())
    assert problem.evaluate(list(points)).values == pytest.approx(theirs.evaluate(points), rel=1e-10)


def test_true_fronts():
    assert np.linalg.norm(get_problem("dtlz2").true_front(), axis=1) == pytest.approx(1)
    first, second = get_problem("zdt1").true_front().T
    assert second == pytest.approx(1 - np.sqrt(first))


@pytest.mark.parametrize("engine", ["nsga2", "moead"])
def test_a_pymoo_problem_keeps_its_constraints(engine):
    theirs = pymoo_problem("tnk")
    result = optimize(theirs, engine, pop_size=40, evaluations=2000)
    values, limits = theirs.evaluate(np.array(result.solutions))
    assert len(values) > 10
    assert values == pytest.approx(result.F)
    assert limits.max() <= 1e-12
