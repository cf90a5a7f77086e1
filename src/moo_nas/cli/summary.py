"""What `benchmark` and `report` print: a plan, one run's front, or a comparison of methods."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from moo_nas.analysis.records import RunRecord, variant_name
from moo_nas.analysis.results import ProblemResults
from moo_nas.analysis.selection import CORNER
from moo_nas.cli.display import printable, say, show_table
from moo_nas.core.errors import notices
from moo_nas.loop.configuration import UNLIMITED
from moo_nas.output.wording import counted, duration, number
from moo_nas.study.api import Study
from moo_nas.study.folder import Folder
from moo_nas.study.grid import StudyGrid
from moo_nas.study.methods import MethodRecord
from moo_nas.study.plan import StudyPlan
from moo_nas.study.problems import located

_MOST_ROWS = 20
_SOLUTION_WIDTH = 60


def show_plan(
    grids: Sequence[StudyGrid], out: Path | None, workers: int | None, accept_edits: bool, force: bool
) -> None:
    import tempfile

    from moo_nas.execution.processes import cores
    from moo_nas.study.estimate import costs

    with tempfile.TemporaryDirectory() as empty:
        folder = Folder(out or Path(empty), force)
        plan = StudyPlan(grids, folder)
        folder.extend(plan.methods, plan.problems, accept_edits)
        found = list(costs(plan.cells, folder))
    rows = [
        [
            method.problem,
            variant_name(method.algo, method.swept),
            method.repr,
            len(method.seeds),
            pending,
            str(method.limits),
            duration(seconds),
        ]
        for method, pending, seconds in found
    ]
    show_table(["problem", "algo", "repr", "runs", "to do", "budget of each", "core time"], rows)
    runs, seconds = sum(cost.pending for cost in found), sum(cost.seconds for cost in found)
    evaluations = sum(cost.pending * (cost.method.evaluations % UNLIMITED) for cost in found)
    work = f" and {counted(evaluations, 'evaluation')}" * (not any(cost.method.seconds for cost in found))
    trains = any(cell.trains for cell in plan.cells)
    count = max(1, min(workers or cores(), evaluations if trains else runs))
    say(
        f"\n{counted(runs, 'run')}{work} to do: "
        f"roughly {duration(seconds)} of core time, "
        f"or {duration(seconds / count)} on {counted(count, 'core')}."
    )
    if trains:
        say("That trains every candidate in full on a CPU. Repeats, surrogates and GPUs cut it.")


def show_study(study: Study) -> None:
    results = [result for result in study.results if result.methods]
    if len(results) == 1 and results[0].only_run:
        _show_front(results[0].only_run, results[0])
        for caution in study.folder.cautions:
            notices.warning(caution)
    else:
        _show_methods(study)
    for method in study.folder.methods:
        if study.folder.problems[method.problem].is_table and located(method.source):
            notices.info(
                f"This shows what the engines evolve from some of the rows. For a model to use: {_fit(method)}"
            )
    for note in list(dict.fromkeys(note for result in results for note in result.notes))[:3]:
        notices.warning("%s", printable(note, 400))


def _fit(method: MethodRecord) -> str:
    """The command that learns the best model from a method's table."""
    assert method.source
    own = {key.rpartition(".")[2]: value for key, value in method.source["settings"].items()}
    flags = [word for name in ("target", "task", "positive") if name in own for word in (f"--{name}", str(own[name]))]
    return shlex.join(["moo-nas", "fit", method.problem, *flags, "--out", "model"])


def scores_of(run: RunRecord, index: int) -> list[float]:
    return [
        *run.values[index].tolist(),
        *([] if run.test_values is None else run.test_values[index].tolist()),
    ]


def score_names(run: RunRecord, objectives: Sequence[str]) -> list[str]:
    return [*objectives, *(f"test_{name}" for name in objectives if run.test_values is not None)]


def _show_front(run: RunRecord, result: ProblemResults) -> None:
    (row,) = next(iter(result.methods.values())).rows
    say(
        f"{run.label} with {run.repr} on {printable(run.problem)}, seed {run.seed}: "
        f"{counted(run.evaluations, 'evaluation')} in {duration(run.seconds)}\n"
    )
    if run.selected is None:
        say("The front is empty.")
        return
    count, names = len(run.values), score_names(run, result.problem.objectives)
    shown = sorted({run.selected, *np.linspace(0, count - 1, _MOST_ROWS).round().astype(int).tolist()})
    rows = [
        [
            "*" * (index == run.selected),
            *scores_of(run, index),
            printable(run.solutions[index], _SOLUTION_WIDTH),
        ]
        for index in shown
    ]
    show_table(["", *names, "solution"], rows)
    size = f"{len(shown)} of {count:,} points" if len(shown) < count else counted(count, "point")
    say(f"\n{size}; hypervolume {_volume(row, result)}.")
    if run.failures:
        reason = printable(max(run.failures, key=run.failures.__getitem__), 200)
        say(f"{counted(row['failures'], 'candidate')} failed, most often because: {reason}")
    _show_training(run.report)
    scores = zip(names, scores_of(run, run.selected), strict=True)
    say("* Borda choice:", ", ".join(f"{name} {number(value)}" for name, value in scores))
    say(" ", printable(run.solutions[run.selected]))
    if result.chooses_corners:
        say(f"  That is {CORNER}")
    if "held_out" in run.report and (counts := run.report["held_out"][run.selected]):
        _show_counts(counts)


def _volume(row: dict[str, Any], result: ProblemResults) -> str:
    """As a share. Papers on test functions print the volume itself, so that comes first where it is small."""
    volume, share = row["hypervolume"], row["hypervolume"] / result.whole
    if result.problem.true_front is not None:
        return f"{number(volume)}, or " * (result.whole < 1000) + f"{share:.1%} of the true front's"
    held_out = f" (held out {number(row['test_hypervolume'] / result.whole)})" if result.held_out else ""
    return number(share) + " of its box" * (result.whole != 1) + held_out


def _show_counts(counts: dict[str, Any]) -> None:
    def spelt(share: dict[str, Any]) -> str:
        return f"{share['right']:,} of {share['images']:,} (95% interval {share['low']:.3f} to {share['high']:.3f})"

    say(f"  Held-out images that it labels rightly: {spelt(counts['accuracy'])}.")
    if recalls := counts["recall"]:
        worst = min(recalls, key=lambda name: recalls[name]["right"] / recalls[name]["images"])
        say(f"  In its worst class, {printable(worst)}: {spelt(recalls[worst])}.")


def _show_training(report: dict[str, Any]) -> None:
    def cost(end: str) -> str:
        epochs, seconds, kwh = (report["training"][key + end] for key in ("epochs", "seconds", "kwh"))
        return f"{counted(epochs, 'epoch')}, {duration(seconds)} and about {kwh:.2g} kWh"

    if "training" in report:
        say(f"Training {counted(report['training']['networks'], 'network')} took {cost('')}.")
    if "surrogate" in report:
        say(f"The surrogate saved {cost('_saved')}.")
        for name, fit in report["surrogate"]["objectives"].items():
            if None not in (fit["tau"], fit["early_tau"]):
                say(f"  Kendall's tau on {name}: {fit['tau']:.2f}; for the early score alone, {fit['early_tau']:.2f}.")


def _show_methods(study: Study) -> None:
    from moo_nas.analysis.report.costs import store_saving
    from moo_nas.analysis.report.provenance import cautions

    findings = study.findings
    for result in findings.results:
        measures = findings.tabulated(result)
        rows: list[list[Any]] = []
        for method in result.methods.values():
            columns = [result.column(method, measure.key) for measure in measures]
            rows.append([findings.name(method), len(method.rows), *map(_spread, columns)])
        show_table([result.problem.name, "runs", *(measure.name for measure in measures)], rows)
        say()
    if any(result.whole != 1 for result in findings.results):
        say("Hypervolume is a share of the true front's, or of its box where that is unknown.")
    for sentence in [finding.sentence for finding in findings.headlines] or [findings.conclusion]:
        say(printable(sentence))
    if saving := store_saving(findings, study.provenance.trained):
        say(saving)
    for caution in cautions(findings, study.provenance):
        notices.warning("%s", caution)


def _spread(values: Sequence[float]) -> str:
    known = [value for value in values if not np.isnan(value)]
    deviation = f" +- {number(float(np.std(known, ddof=1)))}" if len(known) > 1 else ""
    return number(float(np.mean(known))) + deviation if known else ""
