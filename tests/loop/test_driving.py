"""Initial solutions, the ways in which a run ends early, and ask and tell one candidate at a time."""

import numpy as np
import pandas as pd
import pytest

from moo_nas import FunctionProblem, UserError, optimize, start


def line(x):
    return x[0], 1 - x[0] + x[1]


LINE = FunctionProblem(line, bounds=[(0, 1)] * 2)
SMALL = {"pop_size": 8, "evaluations": 60}


def test_a_callback_sees_the_run_so_far_and_stops_it():
    seen = []

    def callback(so_far):
        seen.append((so_far.evaluations, len(so_far.log), so_far.stopped))
        return so_far.evaluations >= 24

    result = optimize(LINE, "nsga2", callback=callback, **SMALL)
    assert seen == [(8, 8, ""), (16, 16, ""), (24, 24, "")]
    assert (result.evaluations, result.stopped) == (24, "the callback asked for it")
    assert result.texts == optimize(LINE, "nsga2", pop_size=8, evaluations=24).texts


@pytest.mark.parametrize(("answer", "evaluations"), [(np.True_, 8), (12, 60), ("noted", 60), (np.ones(2), 60)])
def test_only_true_stops_a_run(answer, evaluations):
    assert optimize(LINE, "nsga2", callback=lambda so_far: answer, **SMALL).evaluations == evaluations


def test_a_run_that_its_callback_stopped_goes_on_from_its_checkpoint(tmp_path):
    optimize(LINE, "nsga2", callback=lambda so_far: True, checkpoint=tmp_path / "run.npz", **SMALL)
    resumed = optimize(LINE, "nsga2", checkpoint=tmp_path / "run.npz", **SMALL)
    assert (resumed.texts, resumed.stopped) == (optimize(LINE, "nsga2", **SMALL).texts, "its budget was spent")


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_patience_ends_a_run_near_its_front_in_any_units(scale):
    problem = FunctionProblem(lambda x: (x[0] * scale, 1 - x[0] + x[1]), bounds=[(0, 1)] * 2)
    result = optimize(problem, "nsga2", pop_size=20, evaluations=50_000, patience=400)
    assert 400 < result.evaluations < 5000
    assert "did not improve" in result.stopped
    assert np.median([x[1] for x in result.solutions]) < 0.01


def test_patience_ends_a_run_of_one_objective():
    problem = FunctionProblem(lambda x: 1 + x @ x, bounds=[(-1, 1)] * 2, objectives=1)
    result = optimize(problem, "nsga2", pop_size=20, evaluations=50_000, patience=400)
    assert result.evaluations < 10_000
    assert result.F[0, 0] < 1.001


def test_patience_waits_for_a_feasible_candidate():
    problem = FunctionProblem(line, bounds=[(0, 1)] * 2, constraints=lambda x: 1.0)
    assert optimize(problem, "nsga2", patience=8, **SMALL).evaluations == 60


def test_patience_ends_a_resumed_run_at_the_same_place(tmp_path):
    options = {"pop_size": 20, "patience": 400}
    whole = optimize(LINE, "nsga2", evaluations=50_000, **options)
    optimize(LINE, "nsga2", evaluations=whole.evaluations - 150, checkpoint=tmp_path / "run.npz", **options)
    resumed = optimize(LINE, "nsga2", evaluations=50_000, checkpoint=tmp_path / "run.npz", **options)
    assert (resumed.evaluations, resumed.texts) == (whole.evaluations, whole.texts)


@pytest.mark.parametrize("engine", ["nsga2", "moead"])
def test_candidates_are_told_one_at_a_time_in_any_order(engine):
    options, shuffle = SMALL | ({"batch": 4} if engine == "moead" else {}), np.random.default_rng(0).shuffle
    run = start(FunctionProblem(bounds=[(0, 1)] * 2), engine, **options)
    while not run.done:
        shuffle(out := list(iter(run.ask_one, None)))
        for candidate in out:
            run.tell_one(candidate, line(candidate.solution))
    assert run.ask_one() is None
    assert run.result().texts == optimize(LINE, engine, **options).texts
    assert run.result().log["number"].tolist() == list(range(1, 61))


def test_a_candidate_that_is_out_can_be_told_by_number_after_a_restart(tmp_path):
    run = start(LINE, "nsga2", **SMALL)
    first, second, third = run.ask_one(), run.ask_one(), run.ask_one()
    run.tell_one(second, line(second.solution))
    run.save(tmp_path / "run.npz")
    later = start(LINE, "nsga2", **SMALL)
    later.load(tmp_path / "run.npz")
    later.tell_one(third.number, line(third.solution))
    assert later.ask_one().number == first.number
    assert later.finish().texts == optimize(LINE, "nsga2", **SMALL).texts


def test_mistakes_in_telling_one_are_refused():
    run = start(LINE, "nsga2", **SMALL)
    first, second = run.ask_one(), run.ask_one()
    run.tell_one(first, None)
    with pytest.raises(UserError, match="told already"):
        run.tell_one(first, (1, 2))
    with pytest.raises(UserError, match="2 objectives"):
        run.tell_one(second, (1, 2, 3))
    with pytest.raises(UserError, match="what ask_one returned"):
        run.tell_one(second.solution, (1, 2))
    second.solution[0] = 0.5
    with pytest.raises(UserError, match="was changed"):
        run.tell_one(second, (1, 2))
    assert run.ask_one().number == second.number
    assert run.result().failures == 1


GIVEN = np.random.default_rng(0).random((11, 2))


@pytest.mark.parametrize("engine", ["nsga2", "moead", "paes"])
def test_initial_solutions_are_evaluated_first_however_many_broods_they_fill(engine, tmp_path):
    whole = optimize(LINE, engine, initial=GIVEN, **SMALL)
    assert np.array_equal(whole.log[["x0", "x1"]][:11], GIVEN)
    run = start(LINE, engine, initial=GIVEN, **SMALL)
    while run.evaluations < 3:
        run.tell_one(candidate := run.ask_one(), line(candidate.solution))
    run.save(tmp_path / "run.npz")
    assert optimize(LINE, engine, initial=GIVEN, checkpoint=tmp_path / "run.npz", **SMALL).texts == whole.texts
    with pytest.raises(UserError, match="initial=11 solutions"):
        optimize(LINE, engine, initial=GIVEN[::-1], checkpoint=tmp_path / "run.npz", **SMALL)


def test_initial_solutions_come_in_any_usual_form(tmp_path):
    earlier = optimize(LINE, "nsga2", **SMALL)
    table = pd.DataFrame(earlier.solutions, columns=["X0", "X1"]).assign(note="known")
    table.to_csv(tmp_path / "designs.csv", sep=";", decimal=",", index=False)
    earlier.to_frame().to_csv(tmp_path / "front.csv", index=False)
    (tmp_path / "designs.txt").write_text("\n\n".join(earlier.texts))
    files = [tmp_path / name for name in ("designs.csv", "front.csv", "designs.txt")]
    for given in (earlier, earlier.solutions, earlier.texts, earlier.to_frame(), table, *files):
        log = optimize(LINE, "nsga2", seed=2, initial=given, **SMALL).log
        assert np.array_equal(log[["x0", "x1"]][: len(table)], earlier.solutions)
    assert start(LINE, "nsga2", initial=[0.25, 0.5], **SMALL).ask()[0].tolist() == [0.25, 0.5]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([[0, 0], [0, 2]], "Initial solution 2 does not fit"),
        ([[0, 0, 0]], "Initial solution 1 does not fit"),
        (pd.DataFrame({"a": [0]}), "needs the columns x0, x1"),
        (np.zeros((61, 2)), "Give a budget of at least that"),
    ],
)
def test_unfit_initial_solutions_are_refused_before_the_first_evaluation(given, message):
    with pytest.raises(UserError, match=message):
        optimize(FunctionProblem(pytest.fail, bounds=[(0, 1)] * 2), "nsga2", initial=given, **SMALL)
