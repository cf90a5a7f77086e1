"""However scores enter the loop, a reported solution gives its reported scores and meets its constraints."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pymoo.core.problem import Problem as ForeignProblem

from moo_nas import Box, FunctionProblem, Objective, Problem, Scores, UserError, optimize, registry, start

BOUNDS = [(0, 1)] * 3


def objectives(x):
    """For one point or for rows of them."""
    return x[..., 0] + x[..., 2], np.where(x[..., 2] > 0.9, np.nan, x[..., 1] + x[..., 2])


def constraints(x):
    return 0.3 - x[..., 0], 0.8 - x[..., 0] - x[..., 1]


def careless(function):
    def changes_its_argument(x):
        answer = tuple(np.array(each) for each in function(x))
        x[...] = np.round(x)
        return answer

    return changes_its_argument


class Batched(Problem):
    space, objectives = Box(BOUNDS), (Objective("a"), Objective("b"))

    def evaluate(self, phenotypes, semantics=False):
        return Scores(np.array([careless(objectives)(x) for x in phenotypes]))

    def constraints(self, x):
        return careless(constraints)(x)


class Foreign(ForeignProblem):
    def __init__(self):
        super().__init__(n_var=3, n_obj=2, n_ieq_constr=2, xl=0, xu=1, vtype=np.float64)

    def _evaluate(self, x, out, *arguments, **options):
        out["F"], out["G"] = np.column_stack(objectives(x)), np.column_stack(constraints(x))


def function(**options):
    return FunctionProblem(careless(objectives), bounds=BOUNDS, constraints=careless(constraints), **options)


def asked_and_told(problem, engine, **options):
    run = start(problem, engine, **options)
    while not run.done:
        run.tell([objectives(x) for x in run.ask()])
    return run.result()


ROUTES = {
    "plain": lambda *given, **options: optimize(function(), *given, **options),
    "uncached": lambda *given, **options: optimize(function(), *given, cache=False, **options),
    "vectorised": lambda *given, **options: optimize(function(vectorized=True), *given, **options),
    "evaluate": lambda *given, **options: optimize(Batched(), *given, **options),
    "pymoo": lambda *given, **options: optimize(Foreign(), *given, **options),
    "ask and tell": lambda *given, **options: asked_and_told(function(), *given, **options),
    "ask and tell, vectorised": lambda *given, **options: asked_and_told(function(vectorized=True), *given, **options),
    "ask and tell, pymoo": lambda *given, **options: asked_and_told(Foreign(), *given, **options),
}


def check(result):
    points = np.reshape(result.solutions, (-1, 3))
    assert np.array_equal(np.column_stack(objectives(points)), result.F)
    assert (np.column_stack(constraints(points)) <= 0).all()
    return result.F.tolist(), result.failures, result.evaluations


@pytest.mark.parametrize("engine", registry.algorithms.names())
@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 99), size=st.integers(4, 7), batch=st.integers(1, 3), budget=st.integers(40, 70))
def test_every_route_gives_the_same_true_front(engine, seed, size, batch, budget):
    options = {"seed": seed, "pop_size": size, "batch": batch, "evaluations": budget}
    found = {name: check(route(engine, **options)) for name, route in ROUTES.items()}
    assert found == dict.fromkeys(found, found["plain"])


@pytest.mark.parametrize("engine", registry.algorithms.names())
def test_workers_give_that_front_too(engine):
    options = {"pop_size": 6, "batch": 2, "evaluations": 50}
    problem = function(vectorized=len(engine) % 2 == 0)
    front = check(optimize(problem, engine, workers=2, **options))
    assert front[0] and front == check(optimize(function(), engine, **options))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("form", [tuple, list, np.column_stack, np.array, lambda each: np.column_stack(each).tolist()])
def test_columns_and_rows_are_never_confused(count, form):
    points = np.random.default_rng(0).random((count, 3))
    problem = FunctionProblem(
        lambda x: form([x[:, 0], x[:, 1]]), bounds=BOUNDS, constraints=lambda x: form(list(x.T - 0.5)), vectorized=True
    )
    scores = problem.evaluate(list(points))
    assert np.array_equal(scores.values, points[:, :2]) and np.array_equal(scores.constraints, points - 0.5)


@pytest.mark.parametrize("answer", [lambda x: x[0], lambda x: x.sum(), lambda x: x, lambda x: (x[:, 0], 1.0)])
def test_a_vectorized_answer_of_another_shape_is_refused(answer):
    with pytest.raises(UserError, match=r"came back as|gave 3 for each row"):
        optimize(FunctionProblem(answer, bounds=BOUNDS, vectorized=True), "nsga2", evaluations=100)


def test_a_candidate_that_was_changed_after_ask_is_refused_and_can_be_asked_again():
    run = start(FunctionProblem(bounds=BOUNDS), "nsga2", pop_size=4, evaluations=4)
    points = run.ask()
    points[0][:] = 0
    with pytest.raises(UserError, match="changed after ask"):
        run.tell([x[:2] for x in points])
    run.tell([x[:2] for x in run.ask()])
    assert np.array_equal(run.result().F, np.array(run.result().solutions)[:, :2]) and run.result().F.min() > 0


def test_none_fails_a_candidate_and_a_violation_counts():
    run = start(FunctionProblem(bounds=BOUNDS, objectives=np.int64(2)), "nsga2", pop_size=4, evaluations=4)
    run.ask()
    with pytest.raises(UserError, match="violation must be 4 numbers"):
        run.tell(np.zeros((4, 2)), violation=np.zeros((4, 2)))
    run.tell([None, (None, 0), (0, 0), (1, 1)], violation=[0, 0, 1, 0])
    assert run.result().F.tolist() == [[1, 1]]
    assert run.result().log["status"].tolist() == ["failed", "failed", "infeasible", "ok"]


def test_a_pymoo_problem_brings_its_front_unless_that_needs_a_download():
    from moo_nas import get_problem

    first, second = get_problem("pymoo:zdt1").true_front().T
    assert second == pytest.approx(1 - np.sqrt(first))
    assert get_problem("pymoo:kursawe").true_front() is None


def first_two(x):
    return x[..., 0], x[..., 1]


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_subclass_or_a_new_function_is_never_passed_over(vectorized):
    class Limited(FunctionProblem):
        def constraints(self, x):
            return 0.5 - x[0]

    class Shifted(FunctionProblem):
        def score(self, x):
            return np.add(super().score(x), 1)

    replaced = FunctionProblem(first_two, bounds=BOUNDS, vectorized=vectorized)
    assert len(pickle.loads(pickle.dumps(optimize(replaced, "nsga2", evaluations=20))).log) == 20  # noqa: S301
    replaced.function = lambda x: first_two(x + 2)
    problems = [kind(first_two, bounds=BOUNDS, vectorized=vectorized) for kind in (Limited, Shifted)]
    least = [optimize(each, "nsga2", evaluations=200).F[:, 0].min() for each in (*problems, replaced)]
    assert least == pytest.approx([0.55, 1.05, 2.05], abs=0.05)


@pytest.mark.parametrize("labelled", [dict, pd.Series, pd.DataFrame])
def test_labelled_scores_go_by_their_names(labelled):
    def answer(x):
        return labelled({"mass": 100 + x[..., 0], "cost": 1 - x[..., 0]})

    problem = FunctionProblem(answer, bounds=BOUNDS, objectives=["cost", "mass"], vectorized=labelled is pd.DataFrame)
    run = start(problem, "nsga2", pop_size=5, evaluations=5)
    run.tell(answer(np.array(run.ask())) if problem.vectorized else [answer(x) for x in run.ask()])
    result = optimize(problem, "nsga2", pop_size=5, evaluations=5)
    assert np.array_equal(result.F, run.result().F) and (result.F[:, 0] < 1).all()
    assert result.select("weights", weights=pd.Series({"mass": 1, "cost": 0})).index == 4


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("root", [np.emath.sqrt, np.ma.sqrt])
def test_a_complex_or_masked_score_fails_alone(root, vectorized):
    result = optimize(
        FunctionProblem(lambda x: root(x - 0.5), bounds=BOUNDS[:2], vectorized=vectorized), "nsga2", evaluations=100
    )
    assert result.failures > 50 and np.min(result.solutions) >= 0.5


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_constraint_that_is_true_or_false_is_refused(vectorized):
    with pytest.raises(UserError, match="not True or False"):
        optimize(
            FunctionProblem(first_two, bounds=BOUNDS, constraints=lambda x: x[..., 0] >= 0.5, vectorized=vectorized),
            "nsga2",
            evaluations=100,
        )


def test_a_list_that_was_sorted_after_ask_is_refused():
    run = start(FunctionProblem(bounds=BOUNDS), pop_size=9)
    (points := run.ask()).sort(key=sum)
    with pytest.raises(UserError, match="moved in its list"):
        run.tell([x[:2] for x in points])
    run.tell([np.nan, *(x[:2] for x in run.ask()[1:])])
    assert run.result().failures == 1


def test_maximize_and_reference_apply_to_objectives_given_as_objects():
    problem = FunctionProblem(
        bounds=BOUNDS, objectives=[Objective("a"), Objective("b", reference=1)], maximize=True, reference=0
    )
    assert problem.objectives == [Objective("a", True, 0), Objective("b", True, 1)]
