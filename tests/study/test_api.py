import errno
import gc
import json
import os
import threading
import time

import pandas as pd
import pytest

from moo_nas import FunctionProblem, Run, optimize
from moo_nas.core.errors import UserError
from moo_nas.study import open_study, run_study, tasks
from moo_nas.study.api import Study
from moo_nas.study.folder import claimed

SMALL = {"problem": "zdt1", "algo": "nsga2", "pop": 10, "evaluations": 200, "runs": 2, "workers": 1}
SOURCE = """
from moo_nas import FunctionProblem
mine = FunctionProblem(lambda x: (x[0], {} - x[0]), bounds=[(0, 1)], objectives=2)
"""


@pytest.fixture
def study(tmp_path, tmp_path_factory, monkeypatch):
    """Runs a small study in one folder. Reports have their own tests."""
    monkeypatch.setattr(Study, "report", lambda self, force: None)
    monkeypatch.chdir(tmp_path_factory.mktemp("here"))
    return lambda **flags: run_study(**SMALL | {"out": tmp_path} | flags)


def records(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.glob("runs/*/*.json")}


def same(first, second):
    pd.testing.assert_frame_equal(first.runs.drop(columns="seconds"), second.runs.drop(columns="seconds"))
    pd.testing.assert_frame_equal(first.fronts, second.fronts, check_exact=True)
    pd.testing.assert_frame_equal(first.history, second.history)


def test_a_study_is_its_runs(tmp_path):
    found = run_study(**SMALL | {"algo": "NSGA-II,pesa2", "seed": 5}, out=tmp_path)
    assert found.runs[["algo", "seed"]].to_numpy().tolist() == [
        ["nsga2", 5],
        ["nsga2", 6],
        ["pesa2", 5],
        ["pesa2", 6],
    ]
    alone = optimize("zdt1", "pesa2", pop_size=10, evaluations=200, seed=6)
    front = pd.read_csv(tmp_path / "fronts.csv").query("algo == 'pesa2' and seed == 6")
    assert front[["f1", "f2"]].to_numpy() == pytest.approx(alone.F, rel=1e-12)
    assert list(front["selected"]) == list(alone.to_frame()["selected"])
    assert (found.runs["igd_plus"] > 0).all()
    assert found.conclusion in (tmp_path / "report.html").read_text()
    assert "numba" in json.loads((tmp_path / "study.json").read_text())["versions"][0]
    same(found, open_study(tmp_path))


@pytest.mark.parametrize("threshold", [0, 100])
def test_more_runs_methods_and_budget_extend_it(study, tmp_path, monkeypatch, threshold):
    monkeypatch.setattr(tasks, "WORTH_A_CHECKPOINT", threshold)
    study(evaluations=105)
    before = records(tmp_path)
    study(evaluations=105)
    assert records(tmp_path) == before
    assert len(list(tmp_path.glob("runs/*/*.npz"))) == (0 if threshold else 2)
    study(evaluations=105, runs=1, seed=3)
    study()
    extended = study(algo="pesa2", runs=3)
    assert before.items() <= records(tmp_path).items()
    same(extended, study(algo="nsga2,pesa2", runs=3, out=None))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pop": 20}, "pop_size = 10, not 20"),
        ({"set": {"real.crossover": 0.5}}, "real.crossover"),
        ({"evaluations": 100}, "can only grow"),
        ({"preset": "paper"}, "preset = default, not paper"),
    ],
)
def test_a_conflict_is_refused_and_changes_nothing(study, tmp_path, change, message):
    study()
    before = records(tmp_path), (tmp_path / "study.json").read_bytes()
    with pytest.raises(UserError, match=message):
        study(**change)
    assert (records(tmp_path), (tmp_path / "study.json").read_bytes()) == before


def test_an_edited_problem_is_a_conflict_even_for_a_new_method(study, tmp_path):
    (tmp_path / "mine.py").write_text(SOURCE.format(1))
    study(problem=f"{tmp_path}/mine.py:mine")
    (tmp_path / "mine.py").write_text(SOURCE.format(2))
    with pytest.raises(UserError, match=r"change to .*mine\.py"):
        study(problem=f"{tmp_path}/mine.py:mine", algo="pesa2")


def test_a_plan_that_finished_nothing_binds_nothing(study):
    def stop(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study(pop=50, runs=1000, evaluations=10**9, progress=stop)
    assert len(study().runs) == 2


def test_a_sweep_multiplies_only_the_methods_that_have_the_setting(study):
    found = study(algo="nsga2,moead", runs=1, sweep={"moead.decomposition": "pbi,tchebycheff"})
    assert list(found.runs["algo"]) == [
        "nsga2",
        "moead (decomposition=pbi)",
        "moead (decomposition=tchebycheff)",
    ]
    assert found.runs["chosen_f1"].nunique() == 3


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"set": {"popsize": 5}}, "Did you mean 'pop_size'"),
        ({"set": {"moead.decomposition": "pbi"}}, "moead.decomposition"),
        ({"repr": "real,tree"}, "cannot search"),
        ({"set": {"surrogate.warm_up": 3}}, "no effect without a surrogate"),
        ({"algo": "nsga2+sdo"}, "compares outputs on data"),
        ({"on": "acuracy"}, "Unknown measure"),
        ({"runs": 10**6, "algo": "nsga2,pesa2"}, "limits"),
    ],
)
def test_a_mistake_is_refused_before_the_folder_is_made(study, tmp_path, flags, message):
    with pytest.raises(UserError, match=message):
        study(**flags, out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_somebody_elses_files_are_not_overwritten(study, tmp_path):
    (tmp_path / "runs.csv").write_text("mine")
    with pytest.raises(UserError, match="not a study's folder"):
        study()


def test_a_second_process_is_turned_away(study, tmp_path):
    with claimed(tmp_path), pytest.raises(UserError, match="Another process"):
        study()


def test_a_full_disk_loses_no_finished_run(study, tmp_path, monkeypatch):
    def full(descriptor):
        if len(records(tmp_path)) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(OSError, match="No space"):
            study(runs=4)
    stopped = open_study(tmp_path)
    assert (len(stopped.runs), len(stopped.provenance.missing)) == (2, 2)
    same(study(runs=4), study(runs=4, out=None))


@pytest.mark.parametrize(("text", "message"), [("{", "damaged"), ("[]", "damaged"), ('{"version": 3}', "newer")])
@pytest.mark.parametrize("pattern", ["study.json", "runs/*/seed1-*.json"])
def test_damaged_and_newer_files_are_named(study, tmp_path, pattern, text, message):
    study()
    next(tmp_path.glob(pattern)).write_text(text)
    with pytest.raises(UserError, match=message):
        open_study(tmp_path).runs  # noqa: B018


def test_a_run_that_fails_stops_no_other(study, tmp_path):
    broken = FunctionProblem(lambda x: 1 / 0, bounds=[(0, 1)], objectives=2)
    with pytest.raises(UserError, match="ZeroDivisionError"):
        study(problem=[broken, "zdt1"])
    assert list(open_study(tmp_path).runs["problem"]) == ["zdt1"] * 2


def test_a_reference_point_is_derived_from_all_runs_and_recorded(tmp_path):
    problem = FunctionProblem(lambda x: (x[0], 1 - x[0] + x[1]), bounds=[(0, 1)] * 2, objectives=2)
    found = run_study(**SMALL | {"problem": problem}, out=tmp_path)
    (reference,) = json.loads((tmp_path / "reference-points.json").read_text()).values()
    assert all(reference[name] > found.fronts[name].max() for name in ("f1", "f2"))
    assert list(found.history.groupby("seed")["hypervolume"].last()) == list(found.runs["hypervolume"])


def test_seconds_are_a_budget_that_can_grow(study, tmp_path):
    problem = FunctionProblem(lambda x: (time.sleep(0.01) or x[0], 1 - x[0]), bounds=[(0, 1)])
    flags = {"problem": problem, "evaluations": None, "runs": 1}
    (first,) = study(**flags, seconds=0.6).records()
    (second,) = study(**flags, seconds=0.9).records()
    assert (first.seconds >= 0.6, second.seconds >= 0.9, 0 < first.evaluations < second.evaluations <= 91) == (
        True,
    ) * 3
    logs = [pd.read_csv(next(tmp_path.glob(f"runs/*/seed1-{each}s.log.csv"))) for each in (0.6, 0.9)]
    pd.testing.assert_frame_equal(logs[0], logs[1][: first.evaluations])  # with their seconds: none was made again
    with pytest.raises(UserError, match=r"at 0\.9 s, and a budget can only grow"):
        study(**flags, seconds=0.7)


def test_each_run_has_its_log_beside_its_record(study, tmp_path):
    study(runs=1)
    log, alone = (
        pd.read_csv(next(tmp_path.glob("runs/*/seed1-200.log.csv"))),
        optimize("zdt1", "nsga2", pop_size=10, evaluations=200),
    )
    assert list(log) == list(alone.log)
    study(runs=1, evaluations=2001)
    study(runs=1, evaluations=2002, log=True)
    assert sorted(path.name for path in tmp_path.glob("runs/*/*.csv")) == ["seed1-200.log.csv", "seed1-2002.log.csv"]
    assert list(log["f2"]) == pytest.approx(list(alone.log["f2"]))


@pytest.mark.parametrize(
    ("flags", "notice"),
    [
        ({"batch": 4}, "batch has no effect on nsga2"),
        ({"workers": 2}, "Only 1 of the 2 workers"),
        ({"workers": 2, "algo": "paes", "problem": FunctionProblem(abs, bounds=[(0, 1)] * 2)}, "add --batch N"),
    ],
)
def test_what_has_no_effect_is_mentioned(study, caplog, flags, notice):
    study(**flags, runs=1, evaluations=20)
    assert notice in caplog.text


def test_workers_change_nothing_and_take_lambdas(study):
    problem = FunctionProblem(lambda x: (x[0], 1 - x[0] + x[1]), bounds=[(0, 1)] * 2, objectives=2)
    flags = {"problem": [problem, "zdt1"], "runs": 3, "out": None}
    same(study(**flags), study(**flags, workers=2))


def test_a_problem_that_holds_a_lock_runs_here(study):
    lock = threading.Lock()
    problem = FunctionProblem(lambda x: (x[0], lock.locked() - x[0]), bounds=[(0, 1)], objectives=2)
    assert len(study(problem=problem, workers=2).runs) == 2


def test_a_worker_that_dies_costs_no_run(study, tmp_path):
    def score(x):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return x[0], 1 - x[0]

    problem = FunctionProblem(score, bounds=[(0, 1)], objectives=2)
    same(study(problem=problem, workers=2), study(problem=problem, out=None))


def test_an_expensive_run_continues_exactly_from_its_checkpoint(study, monkeypatch):
    monkeypatch.setattr(tasks, "WORTH_A_CHECKPOINT", 0)
    problem = FunctionProblem(lambda x: (x[0], 1 - x[0] + x[1]), bounds=[(0, 1)] * 2, objectives=2)
    problem.expensive = True
    study(problem=problem, evaluations=100)
    same(study(problem=problem), study(problem=problem, out=None))


@pytest.mark.parametrize(("objectives", "runs"), [(1, 2), (3, 1), (8, 2)])
def test_any_number_of_objectives_gets_a_report(tmp_path, objectives, runs):
    problem = FunctionProblem(lambda x: x, bounds=[(0, 1)] * objectives, objectives=objectives)
    flags = {"problem": problem, "algo": ["nsga2", "random"][:runs], "evaluations": 30, "runs": runs}
    assert (run_study(**SMALL | flags, out=tmp_path).runs["hypervolume"] > 0).all()
    assert list(tmp_path.glob("figures/front*.pdf"))


@pytest.mark.parametrize("runs", [1, 2])
def test_runs_that_find_nothing_feasible_are_reported(tmp_path, runs):
    problem = FunctionProblem(lambda x: x, bounds=[(0, 1)] * 2, objectives=2, constraints=lambda x: 1 + x[0])
    found = run_study(**SMALL | {"problem": problem, "algo": ["nsga2", "random"][:runs], "runs": runs}, out=tmp_path)
    assert (found.fronts.empty, found.runs["hypervolume"].any()) == (True, False)
    assert "no candidate met the constraints" in (tmp_path / "report.html").read_text()


def test_runs_that_train_share_a_store(tmp_path):
    flags = {"problem": "digits", "epochs": 1, "set": {"train_images": 100, "edition": 1}, "pop": 2, "evaluations": 3}
    found = run_study(**SMALL | flags | {"algo": "nsga2,smsemoa"}, out=tmp_path)
    alone = sum(run.report["training"]["networks"] for run in found.records())
    saved = alone - found.provenance.trained["networks"]
    assert saved >= 4  # Both engines start from the same two networks for a seed.
    assert f"its store saved {saved} trainings" in (tmp_path / "report.html").read_text()


def test_a_finished_run_is_freed_without_the_garbage_collector(study):
    def alive():
        return sum(type(each) is Run for each in gc.get_objects())

    study(out=None)  # Compiling leaves cycles of its own.
    gc.collect()
    gc.disable()
    try:
        before = alive()
        study(runs=5)
        assert alive() == before
    finally:
        gc.enable()
