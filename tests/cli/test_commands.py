import html
import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_wine

STUDIES = Path(__file__).parents[2] / "studies"


def imported(line):
    command = [sys.executable, "-X", "importtime", "-m", "moo_nas", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +([\w.]+)$", log, re.MULTILINE))


def test_help_and_a_plain_run_import_only_what_they_need():
    assert not imported("--help") & {"numpy", "numba", "rich"}
    heavy = {"pandas", "matplotlib", "sklearn", "scipy.stats", "joblib", "keras", "tensorflow", "pymoo"}
    assert not imported("benchmark --problem zdt1 --evaluations 1000") & heavy


def test_one_run_shows_its_front_with_the_choice_marked(run, tmp_path):
    status, output, _ = run("benchmark --algo nsga2 --problem wine --pop 20 --generations 3")
    assert status == 0
    assert re.search(r"tpr +tnr +test_tpr +test_tnr +solution", output)
    assert len(re.findall(r"^\* +\d", output, re.MULTILINE)) == 1
    assert not list(tmp_path.iterdir())


def test_repeated_flags_add_up_and_a_test_function_comes_in_several_sizes(run):
    line = "benchmark --algo nsga2 --algo random --problem dtlz2 --problem DTLZ2-m5 --evaluations 100 --workers 1"
    status, output, _ = run(f"{line} --out study")
    assert status == 0
    assert (output.count("\nnsga2 "), output.count("\nrandom "), output.count("dtlz2-m5 ")) == (2, 2, 1)
    assert "f5" in Path("study/fronts.csv").read_text().partition("\n")[0]


def test_from_a_users_table_to_new_labels(run, tmp_path):
    table = load_breast_cancer(as_frame=True).frame.iloc[:, -6:].rename(columns={"worst symmetry": "=1+1"})
    table.to_csv("<script>.csv", index=False)
    line = "benchmark --algo nsga2,random --problem '<script>.csv' --target target --pop 30 --generations 5"
    status, output, _ = run(f"{line} --runs 3 --workers 1 --out study")
    assert (status, "no significant difference" in output) == (0, True)
    assert "<script>" not in Path("study/report.html").read_text()
    fronts = pd.read_csv("study/fronts.csv")
    assert list(fronts.groupby(["algo", "seed"])["selected"].sum()) == [1] * 6
    assert not fronts["solution"].str.match("[=+@-]").any()

    repeat = re.search("<pre>(.*)</pre>", Path("study/report.html").read_text())[1]
    assert "6 runs already finished" in run(html.unescape(repeat))[2]

    status, output, _ = run("select study --algo NSGA2 --bound tpr>=0.95")
    rows = [row.lstrip("* ").split() for row in output.splitlines() if "nsga2" in row]
    assert [row[3] for row in rows] == ["1", "2", "3"]
    assert all(float(row[4]) >= 0.95 for row in rows)

    assert run("export study --algo nsga2 --seed 2 --out model.json")[0] == 0
    assert run("predict model.json '<script>.csv' --out labels.csv")[0] == 0
    assert (pd.read_csv("labels.csv")["label"] == table["target"]).mean() > 0.8
    assert "over 3 blocks" in run("compare study/runs.csv --on test_hypervolume")[1]
    assert "tpr of the Borda choice" in run("report study --on tpr")[1]


def test_any_row_of_the_fronts_is_exported_and_evaluated(run, patients):
    patients.to_csv("all.csv", index=False)
    search = "--algo nsga2,random --pop 20 --evaluations 100 --runs 2 --workers 1"
    assert run(f"benchmark --problem all.csv {search} --out study")[0] == 0
    fronts = pd.read_csv("study/fronts.csv")
    listed = re.findall(r"^(\d+) +\S+ +(\w+) +\w+ +(\d) ", run("select study --all")[1], re.MULTILINE)
    assert listed == [(str(row + 1), algo, str(seed)) for row, algo, seed in fronts[["algo", "seed"]].itertuples()]
    row = (fronts["tpr"] + fronts["tnr"])[fronts["selected"] == 0].idxmax()
    assert fronts["solution"][row].lstrip("'") in run(f"export study --row {row + 1} --out model.json")[1]
    for mistake, cause in {
        "--row 0": f"1 to {len(fronts)}",
        "--row 9999": "no row",
        "--row 1 --seed 1": "--seed",
    }.items():
        assert cause in run(f"export study {mistake}")[2]

    new = patients.rename(columns={"outcome": "truth"}).assign(truth=patients["outcome"].str.upper())
    new.loc[:9, "truth"] = None
    new.to_csv("new.csv", index=False)
    assert run("predict model.json new.csv --out labels.csv")[0] == 0
    (tn, fp), (fn, tp) = pd.crosstab(new["truth"], pd.read_csv("labels.csv")["label"]).to_numpy()[::-1, ::-1]
    status, output, message = run("evaluate model.json new.csv")
    assert (status, "'truth'" in message, "Left out 10 of 300" in message) == (0, True, True)
    for line in [f"accuracy .* {tn + tp} of 290", f"tpr .* {tp} of {tp + fn}", f"precision .* {tp} of {tp + fp}"]:
        assert re.search(f"^{line}$", output, re.MULTILINE)
    assert output.split()[-6:] == ["well", str(tn), str(fp), "sick", str(fn), str(tp)]
    assert "knows only well and sick" in run("evaluate model.json new.csv --target smoker")[2]


def test_one_class_against_the_rest_is_evaluated_on_all_labels(run):
    table = pd.DataFrame({"x": [row**0.5 for row in range(60)], "kind": ["a"] * 20 + ["b"] * 20 + [1.0] * 20})
    table.to_csv("three.csv", index=False)
    assert (
        run("benchmark --algo nsga2 --problem three.csv --target kind --positive 1 --pop 20 --evaluations 60 --out s")[
            0
        ]
        == 0
    )
    assert run("export s --out model.json")[0] == 0
    assert re.search(r"recall of not 1 .* of 40\nrecall of 1 .* of 20\n", run("evaluate model.json three.csv")[1])


QUICK = "--folds 2 --set runs=4 --set evaluations=300 --set rounds=0"


def test_fit_writes_a_model_that_keeps_its_promise_and_knows_its_data(run, csv, patients):
    status, output, _ = run(f"fit {csv} --target outcome --recall 0.9 --out m {QUICK}")
    assert (status, "rests on 57 positive rows" in output) == (0, True)
    page = Path("m/report.html").read_text()
    assert all(words in page for words in ("confusion matrix", "ROC", "Calibration", "logistic regression", "boosting"))
    assert "x); import os" in page and "gives the label away" not in page
    assert pd.read_csv("m/tables/columns.csv")["column"].iloc[-1] in ("seen", "smoker")

    status, output, message = run(f"evaluate m/model.json {csv}")
    scores = {line.split()[0]: float(line.split()[1]) for line in output.splitlines() if re.match(r"\w+ +0\.", line)}
    assert 0.9 <= scores["tpr"] <= 0.99 and scores["roc_auc"] > 0.9 and "unlike" not in message
    assert scores["mean_risk"] == pytest.approx(scores["prevalence"], abs=0.03)

    patients.assign(**{"a b": patients["a b"] * 18}).to_csv("units.csv", index=False)
    status, output, message = run("predict m/formula.json units.csv")
    assert (status, output.split()[0]) == (0, "file,row,label,score,risk")
    assert "units.csv is unlike the training data in 'a b'" in message


def test_fit_goes_forward_in_time_and_names_a_leak(run, patients):
    died = patients.seen.where((patients.outcome == "sick") & (patients.index % 4 > 0))
    patients.assign(buried=died).to_csv("leak.csv", index=False)
    status, output, message = run(f"fit leak.csv --target outcome --time seen {QUICK}")
    assert (status, "'buried' gives the label away" in message) == (0, True)
    assert re.search(r"latest 1[45]\d rows by 'seen', in 2 periods", output)
    assert "not dates or numbers" in run(f"fit leak.csv --target outcome --time smoker {QUICK}")[2]


def test_fit_takes_many_classes_whose_names_stay_text(run):
    frame, kinds = load_wine(return_X_y=True, as_frame=True)
    frame.assign(kind=kinds.map({0: "<b>$a$", 1: "=1+1", 2: "c"})).to_csv("wine.csv", index=False)
    assert "needs two classes" in run("fit wine.csv --target kind --recall 0.9")[2]
    assert run(f"fit wine.csv --target kind --out m {QUICK}")[0] == 0
    assert (
        "<b>$a$" not in Path("m/report.html").read_text() and "\n=1" not in Path("m/tables/confusion.csv").read_text()
    )
    assert float(re.search(r"^accuracy +(\S+)", run("evaluate m/model.json wine.csv")[1], re.MULTILINE)[1]) > 0.95


def test_benchmark_points_to_fit_and_export_keeps_a_bound(run, csv):
    _, output, message = run(
        f"benchmark --problem {csv} --target outcome --pop 30 --evaluations 300 --runs 2 --workers 1 --out s"
    )
    assert f"moo-nas fit {csv} --target outcome" in message and "held-out balanced accuracy" in output
    assert "a recall of 0.9 rests on 2" in run("export s --bound recall>=0.9")[2]
    assert "a precision of 0.2 and the least cost" in run("export s --bound precision>=0.2 --miss-cost 5")[2]


def test_a_dry_run_writes_nothing(run, tmp_path):
    status, output, _ = run(
        "benchmark --algo nsga2,pesa2 --problem zdt1 --runs 7 --evaluations 1000 --out new --dry-run"
    )
    assert (status, "14 runs and 14,000 evaluations to do" in output) == (0, True)
    assert not list(tmp_path.iterdir())


def test_compare_gives_the_published_figures(run, shared):
    status, output, _ = run(f"compare {shared}/data/reference/demsar2006.csv --out page")
    assert status == 0
    assert all(figure in output for figure in ("3.143", "1.929", "9.857", "10.952", "11.640", "CD = 1.254"))
    assert Path("page/figures/critical-difference.pdf").exists()


def test_chagas_goes_from_one_command_to_the_report(run, shared):
    assert (
        run(f"benchmark {STUDIES}/chagas.toml --data {shared}/data/nas --workers 1 --on accuracy --out chagas")[0] == 0
    )
    assert "2.848" in Path("chagas/report.html").read_text()
    assert list(pd.read_csv("chagas/runs.csv")["evaluations"]) == [1550] * 70


@pytest.mark.parametrize(
    ("line", "shown"),
    [("list", "ge-cnn-cifar10"), ("list MOEA/D", "moead.decomposition"), ("data", "built in"), ("", "Usage")],
)
def test_listings(run, line, shown):
    status, output, _ = run(line)
    assert (status, shown in output) == (0, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("benchmark", "Name a problem"),
        ("benchmark --problem zdt1 --algo nsga", "Did you mean 'nsga2'"),
        ("benchmark --problem zdt1 --popsize 3", "--pop"),
        ("benchmark --problem zdt1 --pop many", "whole number"),
        ("benchmark --problem zdt1 --workers 0", "workers must be"),
        ("benchmark --problem zdt1 --set nonsense", "KEY=VALUE"),
        ("benchmark --problem zdt1 --steps 3 --generations 3", "one budget"),
        ("benchmark --problem zdt1 --repr tree", "real"),
        ("benchmark --problem zdt1 --preselect", "--surrogate"),
        ("benchmark --problem absent.csv", "absent.csv"),
        ("benchmark absent.toml", "absent.toml"),
        ("report .", "not a study's folder"),
        ("compare absent.csv", "absent.csv"),
        ("predict model.txt rows.csv", ".json or .keras"),
        ("predict model.json rows.csv", "model.json"),
        ("evaluate model.json rows.csv", "model.json"),
        ("evaluate model.onnx images --target label", "for tables"),
        ("export model.keras", "--out"),
        ("list nsga", "Did you mean"),
        ("data nothing", "Unknown data set"),
        ("frobnicate", "frobnicate"),
    ],
)
def test_a_mistake_is_two_lines_and_status_two(run, line, cause):
    status, output, message = run(line)
    assert (status, output) == (2, "")
    assert cause in message
    assert len(message.splitlines()) <= 2


def test_nobody_elses_file_is_overwritten_unless_forced(run, csv):
    Path("scores.csv").write_text("set,a,b\np,1,2\nq,2,3\nr,1,4")
    for line, file in [
        (f"benchmark --problem {csv} --pop 10 --evaluations 30 --out study", "study/reference-points.json"),
        ("export study --out model", "model.json"),
        ("export study --out formula.py", "formula.py"),
        (f"predict model.json {csv} --out labels.csv", "labels.csv"),
        ("compare scores.csv --out page", "page/report.html"),
    ]:
        Path(file).parent.mkdir(exist_ok=True)
        Path(file).write_text("mine")
        status, _, message = run(line)
        assert (status, "--force" in message, Path(file).read_text()) == (2, True, "mine")
        assert (run(f"{line} --force")[0], Path(file).read_text() != "mine", run(line)[0]) == (0, True, 0)
    assert run("export study --weights 1,0 --out formula.py")[0] == 0
    Path("study/reference-points.json").write_text("edited")
    assert "left as it is" in run("report study")[2]
    assert Path("study/reference-points.json").read_text() == "edited"
    assert not list(Path().rglob(".drafts*"))


def test_names_steer_no_terminal_and_signs_stay_labels(run):
    table = pd.DataFrame({"x\x1b[2J": [row**0.5 for row in range(40)], "class": ["+"] * 15 + ["-"] * 25})
    table.to_csv("t\x1b[31m.csv", index=False)
    lines = [
        "benchmark --problem t\x1b[31m.csv --algo nsga2,random --runs 2 --pop 9 --evaluations 30 --workers 1 --out s",
        "select s",
        "export s --out model.json",
        "report \x1b[2J",
        "predict model.json t\x1b[31m.csv",
    ]
    printed = [run(line) for line in lines]
    assert [status for status, *_ in printed] == [0, 0, 0, 2, 0]
    assert "\x1b" not in "".join(text for _, *texts in printed for text in texts) + Path("s/report.html").read_text()
    assert {row.split(",")[2] for row in printed[-1][1].splitlines()[1:]} == {"+", "-"}
    assert [ElementTree.parse(path) for path in Path("s/figures").glob("*.svg")]


def test_a_missing_extra_is_named_as_a_wheels_user_installs_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install "moo-nas[cluster]"' in run("benchmark --problem zdt1 --cluster unused")[2]


def test_a_lack_of_memory_is_a_message(run, monkeypatch):
    monkeypatch.setattr("moo_nas.loop.run.Run.finish", lambda *_: bytearray(2**62))
    status, _, message = run("benchmark --problem zdt1")
    assert (status, message.startswith("Error: There is not enough memory")) == (2, True)


@pytest.mark.parametrize("module", ["typer", "numpy", "numba"])
def test_ctrl_c_during_an_import_gives_no_traceback(tmp_path, module):
    script = (
        "import signal, sys\n"
        f"sys.addaudithook(lambda event, a: event == 'import' and a[0] == {module!r} and signal.raise_signal(2))\n"
        "from moo_nas.cli import benchmark_main; benchmark_main()"
    )
    ended = subprocess.run([sys.executable, "-c", script, "--problem=zdt1"], capture_output=True, cwd=tmp_path)
    assert (ended.returncode, ended.stderr) in [(-signal.SIGINT, b""), (130, b"Stopped.\n")]
