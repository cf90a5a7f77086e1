import time

import numpy as np
import pytest

from moo_nas import FunctionProblem, UserError, optimize, start


def fragile(x):
    if x[1] > 0.8:
        raise ArithmeticError("too high")
    return x[0], np.nan if x[1] > 0.7 else 1 - x[0]


FRAGILE = FunctionProblem(fragile, bounds=[(0, 1)] * 2, objectives=["cost", "seconds"], constraints=lambda x: 0.2 - x)


@pytest.mark.parametrize("engine", ["nsga2", "moead"])
def test_the_log_has_every_evaluation_with_its_scores(engine):
    result = optimize(FRAGILE, engine, pop_size=20, evaluations=2010)
    log = result.log
    assert " ".join(log) == "number x0 x1 cost seconds g1 g2 violation status reason evaluation_seconds"
    assert log["number"].tolist() == list(range(1, 2011))
    failed, scored = log[log["status"] == "failed"], log[log["status"] != "failed"]
    assert failed["reason"].value_counts().to_dict() == result.failure_reasons and len(result.failure_reasons) == 2
    assert (failed["x1"] > 0.7).all() and failed["cost"].isna().all()
    assert np.array_equal(scored["cost"], scored["x0"]) and np.array_equal(scored["g2"], 0.2 - scored["x1"])
    assert np.array_equal(scored["status"] == "ok", scored[["x0", "x1"]].min(axis=1) >= 0.2)


def test_a_resumed_run_has_the_whole_log(tmp_path):
    for spent in (7, 20, 33, 1005):
        resumed = optimize(FRAGILE, "nsga2", pop_size=10, evaluations=spent, checkpoint=tmp_path / "run.npz")
    whole = optimize(FRAGILE, pop_size=10, evaluations=1005)
    assert resumed.log.drop(columns="evaluation_seconds").equals(whole.log.drop(columns="evaluation_seconds"))
    assert resumed.failure_reasons == whole.failure_reasons


def test_programs_are_logged_as_text():
    result = optimize("wine", "nsga2", "tree", pop_size=20, evaluations=50, preset="paper")
    assert set(result.texts) <= set(result.log["solution"]) and len(result.log) == 50


def test_a_long_compiled_run_keeps_a_log_only_if_asked():
    with pytest.raises(UserError, match="log=True"):
        optimize("zdt1", evaluations=5001).log  # noqa: B018
    assert len(optimize("zdt1", evaluations=5001, log=True).log) == 5001


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_repeat_is_paid_for_once_even_across_a_resume(vectorized, tmp_path):
    calls = []

    def lengths(text):
        calls.extend(np.ravel(text).tolist())
        return np.char.str_len(text), -np.char.count(text, "a")

    problem = FunctionProblem(lengths, grammar="<w> ::= a<w> | b<w> | b", vectorized=vectorized)
    for spent in (250, 500):
        result = optimize(problem, "nsga2", evaluations=spent, checkpoint=tmp_path / "run.npz")
    assert sorted(calls) == sorted(set(result.log["solution"].dropna())) and len(calls) < 400
    calls.clear()
    uncached = optimize(problem, "nsga2", evaluations=500, cache=False)
    assert uncached.texts == result.texts and len(calls) == 500 - uncached.failures


def test_a_function_with_no_constraints_is_scored_as_one_with_them():
    bare, constrained = (
        FunctionProblem(fragile, bounds=[(0, 1)] * 2, constraints=each) for each in (None, lambda x: ())
    )
    first, second = (optimize(each, pop_size=10, evaluations=900).log for each in (bare, constrained))
    assert first.drop(columns="seconds").equals(second.drop(columns="seconds"))
    assert (first["seconds"] == 0).equals(second["seconds"] == 0) and (first["seconds"] == 0).any()


def slow(x):
    time.sleep(0.01)
    return x


def test_seconds_end_a_search_inside_a_generation():
    result = optimize(FunctionProblem(slow, bounds=[(0, 1)] * 2), seconds=0.1)
    assert 1 <= result.evaluations <= 11 and len(result.F) > 0 and len(result.log) == result.evaluations


def test_seconds_alone_are_the_budget_and_end_ask_and_tell_too():
    assert start("zdt1", seconds=1).budget > 10**9 and start("zdt1", "nsga2", seconds=1, evaluations=70).budget == 70
    run = start(FunctionProblem(bounds=[(0, 1)] * 2), pop_size=4, seconds=0.1)
    while not run.done:
        run.tell([slow(x) for x in run.ask()])
    assert 4 <= run.evaluations <= 12


def test_an_interrupt_keeps_every_finished_evaluation(tmp_path):
    calls = []

    def interrupted(x):
        calls.append(x)
        if len(calls) == 30:
            raise KeyboardInterrupt
        return x

    problem = FunctionProblem(interrupted, bounds=[(0, 1)] * 2)
    with pytest.raises(KeyboardInterrupt):
        optimize(problem, "nsga2", evaluations=100, checkpoint=tmp_path / "run.npz")
    resumed = optimize(problem, "nsga2", evaluations=100, checkpoint=tmp_path / "run.npz")
    assert len(calls) == 101 and resumed.texts == optimize(problem, "nsga2", evaluations=100).texts


def test_a_checkpoint_notices_an_edited_function(tmp_path):
    def run(function, **options):
        return optimize(
            FunctionProblem(function, bounds=[(0, 1)] * 2), "nsga2", checkpoint=tmp_path / "run.npz", **options
        )

    run(lambda x: x, evaluations=100)
    with pytest.raises(UserError, match=r"before a change to <lambda>[\s\S]*accept_edits"):
        run(lambda x: 2 * x, evaluations=200)
    assert run(lambda x: 1 * x, evaluations=200, accept_edits=True).evaluations == 200
