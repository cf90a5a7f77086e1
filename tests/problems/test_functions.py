import moocore
import numpy as np
import pytest
from pymoo.problems import get_problem as pymoo_problem

from moo_nas import UserError, get_problem, optimize

SCALABLE = [*(f"dtlz{number}" for number in range(1, 8)), *(f"wfg{number}" for number in range(1, 10))]


@pytest.mark.parametrize(
    ("name", "size"),
    [
        *((name, {}) for name in ["zdt1", "zdt2", "zdt3", "zdt4", "zdt6"]),
        *((name, {"objectives": count}) for name in SCALABLE for count in (2, 3, 5)),
        *((name, {"position": 6, "variables": 16 + (name > "wfg3")}) for name in SCALABLE[7:]),
    ],
)
def test_values_equal_pymoos(name, size):
    problem = get_problem(name, **size)
    space, count = problem.space, len(problem.objectives)
    given = {"n_var": len(space.low), "n_obj": count} | ({"k": size["position"]} if "position" in size else {})
    theirs = pymoo_problem(name, **given) if name in SCALABLE else pymoo_problem(name)
    points = np.r_[
        np.random.default_rng(0).uniform(space.low, space.high, (50, len(space.low))), [space.low, space.high]
    ]
    assert (space.low.tolist(), space.high.tolist()) == (theirs.xl.tolist(), theirs.xu.tolist())
    assert problem.evaluate(list(points)).values == pytest.approx(theirs.evaluate(points), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("count", [2, 3, 5])
@pytest.mark.parametrize("name", SCALABLE)
def test_a_true_front_is_whole_and_no_other_point_beats_it(name, count):
    problem = get_problem(name, objectives=count)
    front, space, random = problem.true_front(), problem.space, np.random.default_rng(1)
    reference, units = np.array([(each.reference, each.unit) for each in problem.objectives]).T
    assert len(front) > 1990 and (front < reference).all() and (front[:, -1].max() > 0.4 * reference[-1])
    if name in ("dtlz2", "dtlz3", "dtlz4", "dtlz5", "dtlz6") or name >= "wfg4":
        assert np.linalg.norm(front / units, axis=1) == pytest.approx(1)
    points, free = random.random((300, len(space.low))), getattr(problem, "position", count - 1)
    points[:, :free] **= 50 if name == "wfg1" else 1
    points[:, free:] = 0.35 if "wfg" in name else 0.5 if name < "dtlz6" else 0
    values = problem.evaluate(list(points * space.high)).values
    assert not (values[:, None] < front - 1e-4).all(axis=2).any()
    if name not in ("wfg1", "wfg8", "wfg9"):  # whose distance variables are not all best at 0.35
        assert moocore.igd_plus(front / units, ref=values / units) < 0.001 * count**2.5


@pytest.mark.parametrize(
    ("name", "size", "message"),
    [
        ("wfg4", {"position": 5}, "multiple of 2"),
        ("wfg2", {"variables": 9}, "an even number more"),
        ("wfg1", {"variables": 4}, "more than its 4 position variables"),
        ("dtlz7", {"variables": 2}, "a variable for each"),
        ("dtlz3", {"position": 2}, "Only the WFG"),
        ("zdt1", {"objectives": 3}, "has 2 objectives"),
    ],
)
def test_a_size_that_a_function_cannot_have_is_refused(name, size, message):
    with pytest.raises(UserError, match=message):
        get_problem(name, **size)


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
