"""Work from before an edit is never passed off as current, and finished work is never stranded."""

import json
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from moo_nas import FunctionProblem, get_algorithm, get_problem, get_representation
from moo_nas.analysis.report.provenance import cautions
from moo_nas.core.errors import UserError
from moo_nas.study import models, open_study, run_study, tasks, unnamed
from moo_nas.study.api import Study

SMALL = {"problem": "zdt1", "algo": "nsga2", "pop": 10, "evaluations": 60, "runs": 2, "workers": 1, "out": "study"}
MAIN = """
from moo_nas import FunctionProblem
import {helper}
p = FunctionProblem(lambda x: (x[0], {helper}.SLOPE * (1 - x[0])), bounds=[(0, 1)])
if __name__ == "__main__":
    raise SystemExit("not imported")
"""
ENGINE = """
from moo_nas.algorithms.nsga2 import NSGA2
class Mine(NSGA2):
    note = {}
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(Study, "report", lambda self, force: None)
    return lambda **flags: run_study(**SMALL | flags)


@pytest.fixture
def version_1(study, tmp_path):
    """Studies by moo-nas 0.1.0 at its defaults. Those called `-whole` are what it made of a larger command."""
    zipfile.ZipFile(Path(__file__).parent / "version-1-studies.zip").extractall(tmp_path)


def stopper(finished):
    def stop(progress):
        if progress.finished >= finished:
            raise KeyboardInterrupt

    return stop


def same(first, second):
    pd.testing.assert_frame_equal(first.fronts, second.fronts, check_exact=True)


def script(folder, helper, slope):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "main.py").write_text(MAIN.format(helper=helper))
    Path(folder, f"{helper}.py").write_text(f"SLOPE = {slope}")
    return f"{folder}/main.py:p"


def test_an_edited_module_is_refused_unless_the_edit_is_accepted(study):
    problem = script("code", "slopes", 1)
    study(problem=problem, workers=None, runs=1)
    Path("code/slopes.py").write_text("# steel\n\nSLOPE = 1")
    assert study(problem=f"./{problem}", workers=None, runs=1).folder.problems.keys() == {problem}
    Path("code/slopes.py").write_text("SLOPE = 1.0")
    with pytest.raises(UserError, match=r"change to slopes\.py.\n.*--accept-edits"):
        study(problem=problem, algo="pesa2")
    study(problem=problem, workers=None, runs=1, accept_edits=True)
    assert len(study(problem=problem, workers=None, runs=1, seed=2).runs) == 2


def test_each_script_has_the_modules_beside_it_in_workers_too(study):
    found = study(problem=[script("a", "gradients", 1), script("b", "gradients", 5)], workers=2)
    slopes = (found.fronts["f2"] / (1 - found.fronts["f1"])).groupby(found.fronts["problem"]).median()
    assert list(slopes) == pytest.approx([1, 5])


def test_an_edited_engine_is_refused_even_on_another_problem(study):
    Path("engine.py").write_text(ENGINE.format(1))
    assert set(study(algo="engine.py:Mine").runs["algo"]) == {"mine"}
    Path("engine.py").write_text(ENGINE.format(2))
    with pytest.raises(UserError, match=r"change to .*engine\.py"):
        study(algo="engine.py:Mine", problem="zdt2")


def test_a_checkpoint_binds_the_function_that_made_it(study, monkeypatch):
    calls = []

    def problem(slope):
        def score(x):
            calls.append(x)
            if len(calls) == 25:
                raise KeyboardInterrupt
            return x[0], slope * (1 - x[0])

        return FunctionProblem(score, bounds=[(0, 1)])

    monkeypatch.setattr(tasks, "WORTH_A_CHECKPOINT", 0)
    with pytest.raises(KeyboardInterrupt):
        study(problem=problem(1))
    study()  # which drops the unfinished method from study.json
    with pytest.raises(UserError, match="change to slope"):
        study(problem=problem(2))
    same(study(problem=problem(1)), study(problem=["zdt1", problem(1)], out=None))


def test_data_is_known_by_its_contents(study, csv):
    shutil.copy(csv, "t.csv")
    study(problem="t.csv")
    assert list(study(problem="./t.csv", runs=3).runs["problem"]) == ["t.csv"] * 3
    Path("moved").mkdir()
    Path("t.csv").rename("moved/u.csv")
    folder = open_study("study").folder
    run = models.choices(folder, {})["t.csv"][0]
    with pytest.raises(UserError, match="--data"):
        models.export(folder, run, Path("model.json"))
    assert models.export(folder, run, Path("model.json"), data="moved/u.csv") == [Path("model.json")]
    assert list(study(problem="moved/u.csv", algo="random").runs["problem"]) == ["t.csv"] * 5
    assert models.export(open_study("study").folder, run, Path("model.py"))
    pd.read_csv(csv)[:200].to_csv("moved/u.csv", index=False)
    with pytest.raises(UserError, match="same problem"):
        study(problem="./moved/u.csv")


def test_a_study_of_objects_gives_commands_that_repeat_it(study):
    engines = [get_algorithm("moead", decomposition="pbi", pop_size=7), get_algorithm("nsga2+sdo", ubss=0.25)]
    first = study(
        algo=engines,
        repr=get_representation("tree", max_depth=6),
        problem=get_problem("wine", "paper", held_out=0.3),
        set={"ubss": 0.75},
    )
    for command in first.folder.commands:
        words = shlex.split(command)[1:]
        pairs = list(zip(words[::2], words[1::2], strict=True))
        settings = dict(value.split("=") for flag, value in pairs if flag == "--set")
        again = run_study(**{flag[2:]: value for flag, value in pairs} | {"set": settings}, workers=1, out="again")
    same(first, again)
    assert [each.settings for each in first.folder.methods] == [each.settings for each in again.folder.methods]


def test_a_function_is_repeated_by_its_script(study, monkeypatch):
    problem = FunctionProblem(lambda x: x, bounds=[(0, 1)] * 2)
    monkeypatch.setattr(sys.modules["__main__"], "__file__", "", raising=False)
    provenance = study(problem=problem).provenance
    assert (provenance.commands, provenance.by_hand) == ([], ["nsga2 with real on function"])
    monkeypatch.setattr(sys.modules["__main__"], "__file__", "my search.py", raising=False)
    monkeypatch.setattr(sys, "argv", ["my search.py", "5"])
    assert study(problem=problem).provenance.commands == [f"cd {Path.cwd()} && python 'my search.py' 5"]


def test_a_lost_manifest_strands_no_run(study):
    study(algo="pesa2")
    whole = study()
    Path("study/study.json").unlink()
    same(open_study("study"), whole)
    with pytest.raises(UserError, match="pop_size = 10"):
        study(pop=20)
    heard = []
    same(study(progress=heard.append), whole)
    assert (heard[0].runs, Path("study/study.json").exists()) == (0, True)


def test_a_raised_budget_that_is_stopped_leaves_the_earlier_tables(study):
    earlier = study(algo="nsga2,pesa2")
    with pytest.raises(KeyboardInterrupt):
        study(algo="nsga2,pesa2", evaluations=500, progress=stopper(finished=1))
    stopped = open_study("study")
    same(stopped, earlier)
    assert stopped.provenance.cautions == [
        "The runs to 500 evaluations are unfinished, so these results are at 60 evaluations."
    ]
    same(study(algo="nsga2,pesa2"), earlier)
    assert set(study(algo="nsga2,pesa2", evaluations=500).runs["evaluations"]) == {500}


def test_a_study_without_a_folder_is_kept_if_it_is_unfinished_or_costly(study, monkeypatch, caplog):
    assert (len(study(out=None).fronts) > 0, list(Path().iterdir())) == (True, [])
    with pytest.raises(KeyboardInterrupt) as stop:
        study(out=None, progress=stopper(finished=1))
    (kept,) = Path.cwd().iterdir()
    assert str(kept) in stop.value.__notes__[0]
    heard = []
    assert (study(out=None, progress=heard.append).folder.path, heard[0].runs) == (kept, 1)
    monkeypatch.setattr(unnamed, "COSTLY_SECONDS", 0)
    assert study(out=None).folder.path == kept.with_name(f"{kept.name}-2")
    assert f"kept in {kept}-2" in caplog.text


@pytest.mark.parametrize("lost", [False, True])
def test_a_refined_study_of_version_1_opens_but_takes_no_new_run(study, version_1, lost):
    flags, before = {"problem": "t.csv", "out": "table", "workers": 1}, open_study("table").fronts
    if lost:
        Path("table/study.json").unlink()
    for more in ({"runs": 3}, {"evaluations": 100}, {"algo": "nsga2,random"}):
        with pytest.raises(UserError, match=r"refined with a scorecard.*\n.*another --out"):
            study(**flags | more)
    found = study(**flags)
    pd.testing.assert_frame_equal(found.fronts, before)
    assert "scorecard" in " ".join(cautions(found.findings, found.provenance))


@pytest.mark.parametrize("lost", [False, True])
def test_a_version_1_study_goes_on_with_its_defaults(study, version_1, lost):
    out = "words"
    if lost:
        Path(out, "study.json").unlink()
    flags = {"problem": "words.py:p", "evaluations": 200, "out": out, "workers": None}
    study(**flags, runs=1)
    found, whole = study(**flags, runs=1, seed=3), open_study(f"{out}-whole")
    assert [each.settings for each in found.folder.methods] == [each.settings for each in whole.folder.methods]
    assert len(list(Path(out, "runs").iterdir())) == 1
    same(found, whole)
    assert json.loads(Path(out, "study.json").read_text())["version"] == 2


def test_a_version_1_study_exports_and_notices_an_edit(study, version_1):
    folder = open_study("table").folder
    assert models.export(folder, models.choices(folder, {})["t.csv"][0], Path("model.json"))
    Path("words.py").write_text(Path("words.py").read_text().replace('"ab"', '"ba"'))
    with pytest.raises(UserError, match=r"change to words\.py"):
        study(problem="words.py:p", out="words")


@pytest.mark.parametrize("value", ["text", None, [[None]], {"a": []}, -1.5])
def test_a_bad_field_is_named_or_harmless(study, value):
    study(runs=1)
    manifest, record = Path("study/study.json"), next(Path().glob("study/runs/*/*.json"))
    for path, part in ((record, ["run"]), (manifest, []), (manifest, ["methods", 0]), (manifest, ["problems", 0])):
        whole = fields = json.loads(text := path.read_text())
        for step in part:
            fields = fields[step]
        for name, sound in list(fields.items()):
            fields[name] = value
            path.write_text(json.dumps(whole))
            fields[name] = sound
            try:
                opened = open_study("study")
                assert None not in (len(opened.runs), len(opened.fronts), len(opened.history), opened.provenance)
            except UserError as error:
                assert "study" in str(error)
        path.write_text(text)
