import base64
import csv
import dataclasses
import html.parser
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from moo_nas import UserError
from moo_nas.analysis.findings import Findings
from moo_nas.analysis.plots import plot_front
from moo_nas.analysis.records import ProblemRecord, RunRecord
from moo_nas.analysis.report import Provenance, reporting, write_report
from moo_nas.analysis.report.provenance import cautions
from moo_nas.analysis.results import ProblemResults
from moo_nas.analysis.selection import choose

NAMES = ["<script>", "=1+1", "a_b%", r"[$\frac{$"]
TRAINING = {
    "training": {"networks": 10, "epochs": 100, "seconds": 50, "kwh": 0.01, "epochs_saved": 200},
    "surrogate": {"objectives": {"tpr": {"tau": 0.5, "mse": None, "predicted": [0.5, 0.7], "actual": [0.6, 0.8]}}},
    "layers": [
        {"depth": 3, "proportions": {"conv": 1}},
        {"depth": 4, "proportions": {"conv": 0.5, "pool": 0.5}},
    ],
}


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8").partition("<body>")[2])

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.texts += [data.strip()] * bool(data.strip())


def test_the_page_opens_with_its_conclusion_and_needs_no_other_file(made_up, tmp_path):
    findings = Findings([made_up("ion", {"a": 0.7, "b": 0.7, "c": 0.7}, report=TRAINING)])
    provenance = Provenance(commands=["benchmark --runs 10"], trained={"networks": 120, "epochs": 1200})
    page = Page(write_report(findings, provenance, tmp_path))
    assert page.texts[0].startswith("There is no significant difference among the 3 methods in held-out")
    assert "benchmark --runs 10" in page.texts
    assert any("its store saved 180 trainings (1,800 epochs)" in text for text in page.texts)
    assert all(attrs["src"].startswith("data:") for _, attrs in page.tags if "src" in attrs)
    links = [attrs["href"] for tag, attrs in page.tags if tag == "a" and attrs["href"][0] != "#"]
    assert all((tmp_path / link).stat().st_size for link in links)
    for name in ("cd-ion-test-tpr", "attainment-ion", "convergence-ion", "predicted-ion-tpr", "depth-ion"):
        assert {f"figures/{name}.svg", f"figures/{name}.pdf"} <= set(links)


def test_names_stay_text_everywhere(made_up, tmp_path):
    results = made_up("../<script>.csv", dict.fromkeys(NAMES, 0.8), range(3), objectives=("=1+1", "a_b%"))
    page = Page(write_report(Findings([results], ["hypervolume"]), Provenance(commands=NAMES), tmp_path))
    assert "script" not in [tag for tag, _ in page.tags]
    assert set(NAMES) <= set(page.texts)
    image = next(attrs["src"] for tag, attrs in page.tags if tag == "img")
    drawn = "".join(ElementTree.fromstring(base64.b64decode(image.partition(",")[2])).itertext())
    assert all(name in drawn for name in NAMES)

    files = list((tmp_path / "tables").iterdir())
    assert all(re.fullmatch(r"[a-z0-9-]+\.(csv|tex)", path.name) for path in files)
    cells = {
        cell
        for path in tmp_path.glob("tables/*.csv")
        for row in csv.reader(path.read_text().splitlines())
        for cell in row
    }
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)
    latex = "".join(path.read_text() for path in tmp_path.glob("tables/*.tex"))
    assert r"a\_b\%" in latex
    assert r"\textless{}script\textgreater{}" in latex
    assert not re.search(r"(?<!\\)[%_]|\\frac", latex)
    if shutil.which("pdflatex"):
        latex = latex.replace(r"\end{table}", r"\end{table}\clearpage")
        document = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}" + latex + r"\end{document}"
        (tmp_path / "paper.tex").write_text(document)
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True, input=b"")


def test_a_new_report_removes_its_own_old_figures_only(made_up, tmp_path):
    with reporting(tmp_path) as drafts:
        write_report(Findings([made_up("ion", {"a": 0.7}, [1])]), Provenance(), drafts)
    shutil.copy(next(tmp_path.glob("figures/*.svg")), tmp_path / "figures/mine.svg")
    with reporting(tmp_path) as drafts:
        write_report(Findings([]), Provenance(missing=["a on ion, seed 1"]), drafts)
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["mine.svg"]


def test_across_problems_seeds_are_averaged_first(made_up):
    results = [made_up("p" * length, {"a": 0.9, "b": 0.8, "c": 0.7}) for length in range(1, 7)]
    findings = Findings(results)
    scores = findings.headlines[0].comparison.scores
    assert scores.shape == (6, 3)
    assert scores.loc["pp", "b"] == pytest.approx(findings.scores(results[1], "test_hypervolume")["b"].mean())
    assert findings.conclusion.startswith("a ranks first in held-out hypervolume over 6 problems")


def test_methods_that_ran_on_different_problems_are_compared_where_they_met(made_up):
    first, second = {"a": 0.9, "b": 0.8}, {"b": 0.8, "c": 0.7}
    results = [made_up("p", first), made_up("q", first | second), made_up("r", second)]
    met = {(found.problems, *found.comparison.scores) for found in Findings(results).headlines}
    assert met == {(("p", "q"), "a", "b"), (("q", "r"), "b", "c")}


def test_a_missing_run_is_named(made_up):
    findings = Findings([made_up("ion", {"a": 0.9, "b": 0.7}, skip=[("b", 4)])], ["hypervolume"])
    assert findings.gaps == ["b has no hypervolume on ion, seed 4."]
    assert "over 9 seeds on ion" in findings.conclusion


def table(folder, name):
    return list(csv.DictReader((folder / "tables" / f"{name}.csv").read_text().splitlines()))


def test_a_large_study_shows_what_a_paper_would_and_files_the_rest(made_up, tmp_path):
    results = [made_up("p" * length, {"a": 0.8, "b": 0.9, "c": 0.6, "d": 0.8}) for length in range(1, 8)]
    page = Page(write_report(Findings(results), Provenance(settings={"a": "pop_size: 7"}), tmp_path))
    tags = [tag for tag, _ in page.tags]
    assert tags.count("table") <= 12
    assert tags.count("img") <= 15
    links = {attrs["href"] for tag, attrs in page.tags if tag == "a"}
    assert {"tables/scores-ppp.csv", "figures/convergence-ppppppp.svg"} <= links
    assert {(row["a mark"], row["b mark"], row["c mark"]) for row in table(tmp_path, "scores")} == {("", "+", "-")}
    assert {"7/0/0", "0/7/0", "pop_size: 7"} <= set(page.texts)
    assert len(table(tmp_path, "front-sizes")) == 7
    assert {row["measure"] for row in table(tmp_path, "tests")} == {"test_hypervolume"}


def test_marks_are_against_the_chosen_method_and_need_enough_runs(made_up):
    quality = {"a": 0.8, "b": 0.9, "c": 0.6}
    findings = Findings([made_up("ion", quality)], against="B")
    assert findings.marks(findings.results[0], findings.lead(findings.results[0])) == {"a": "-", "c": "-"}
    few = Findings([made_up("ion", quality, range(3))])
    assert few.marks(few.results[0], few.lead(few.results[0])) == {}
    assert any("3 runs" in caution for caution in cautions(few, Provenance()))
    with pytest.raises(UserError, match="Unknown method 'e'"):
        Findings(findings.results, against="e")


def on_sphere(algo, count, seed=1, objectives=3):
    values = np.abs(np.random.default_rng(seed).normal(size=(count, objectives)))
    values = np.vstack([np.eye(objectives), values[objectives:]])
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    names = [f"f{number}" for number in range(objectives)]
    run = RunRecord(
        problem="sphere", algo=algo, repr="real", seed=seed, evaluations=9, seconds=1, values=values, sizes=[1] * count,
        solutions=["x"] * count, selected=choose(values, names, [False] * objectives),
        history={"evaluations": [9], "hypervolume": [1]},
    )  # fmt: skip
    problem = ProblemRecord(name="sphere", objectives=names, maximise=[False] * objectives)
    return dataclasses.replace(problem, reference=[1.1] * objectives), run


@pytest.mark.parametrize("objectives", [3, 5])
def test_a_choice_at_a_corner_is_named_and_not_tested(objectives, tmp_path):
    runs = [on_sphere(algo, 50, seed, objectives) for algo in "ab" for seed in range(4)]
    results = ProblemResults(runs[0][0], [])
    for _, run in runs:
        results.add(run)
    findings = Findings([results])
    assert [finding.measure.name for finding in findings.within] == ["hypervolume"]
    assert "a corner of the front" in write_report(findings, Provenance(), tmp_path).read_text()
    assert any("corner" in caution for caution in cautions(Findings([results], ["f0"]), Provenance()))


def test_a_front_gains_nothing_from_points_beyond_the_limit():
    problem, run = on_sphere("a", 200)
    (whole, _), (thinned, _) = (ProblemResults(problem, [], most).add(run) for most in (None, 50))
    assert (thinned["points"], thinned["points_scored"], whole["points_scored"]) == (200, 50, 200)
    assert 0.85 * whole["hypervolume"] < thinned["hypervolume"] < whole["hypervolume"]


def test_a_networks_hypervolume_is_a_share_of_its_box_and_its_cost_goes_across():
    names, values = ["accuracy", "params"], np.array([[0.8, 500_000], [0.4, 1000]])
    problem = ProblemRecord(name="p", objectives=names, maximise=[True, False], reference=[0, 1e6], units=[1, 1e6])
    results = ProblemResults(problem, [])
    results.add(dataclasses.replace(on_sphere("a", 2, objectives=2)[1], values=values))
    assert Findings([results]).scores(results, "hypervolume").iloc[0, 0] == pytest.approx(0.8 * 0.5 + 0.4 * 0.499)
    (axes,) = plot_front(values, names).axes
    assert (axes.get_xlabel(), axes.get_xscale(), axes.lines[0].get_xdata()[0]) == ("params", "log", 500_000)
