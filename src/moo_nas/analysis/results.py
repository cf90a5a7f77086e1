"""A study's runs, measured and gathered by problem and method. Of a run's text only its choice is kept."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from moo_nas.analysis import indicators
from moo_nas.analysis.records import Floats, ProblemRecord, RunRecord
from moo_nas.analysis.selection import choose
from moo_nas.core.errors import unknown

BALANCED = "balanced_accuracy"


@dataclasses.dataclass(frozen=True)
class Measure:
    """Something that runs can be compared on. `key` is its column in runs.csv."""

    key: str
    title: str
    higher_is_better: bool

    @property
    def name(self) -> str:
        """What users call it."""
        return self.key.replace("chosen_", "", 1)


@dataclasses.dataclass
class MethodResults:
    """The runs of one method on one problem, in the order of their seeds."""

    algo: str
    repr: str
    swept: dict[str, Any]
    rows: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    fronts: list[Floats] = dataclasses.field(default_factory=list)
    """Held-out values where the problem has them."""
    curves: list[Floats] = dataclasses.field(default_factory=list)
    """Each has the rows evaluations and hypervolume."""
    choices: list[RunRecord] = dataclasses.field(default_factory=list)
    """Each run, cut down to its chosen point."""
    reports: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    failures: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)


class ProblemResults:
    """All the runs on one problem. `runs` is read only to derive a reference point."""

    def __init__(self, problem: ProblemRecord, runs: Iterable[RunRecord]) -> None:
        self.problem = problem
        self.reference = problem.reference or indicators.derive_reference(
            (run.values for run in runs), problem.maximise
        )
        self.methods: dict[tuple[str, str], MethodResults] = {}
        self.notes: dict[str, None] = {}
        self.held_out = False
        self.only_run: RunRecord | None = None
        """The run in full, while there is just one."""
        self._true_front = None if problem.true_front is None else np.divide(problem.true_front, problem.units)

    def add(self, run: RunRecord) -> tuple[dict[str, Any], Floats]:
        """Take in a run, and return its row of runs.csv and its convergence curve."""
        self.only_run = None if self.methods else run
        method = self.methods.setdefault((run.label, run.repr), MethodResults(run.algo, run.repr, run.swept))
        row, curve = self._row(run), self._curve(run)
        self.held_out |= run.test_values is not None
        self.notes |= dict.fromkeys(run.notes)
        method.rows.append(row)
        method.curves.append(curve)
        method.fronts.append(run.values if run.test_values is None else run.test_values)
        method.failures.update(run.failures)
        if run.selected is not None:
            method.choices.append(narrowed(run, run.selected))
        if run.report:
            method.reports.append(run.report)
        return row, curve

    def hypervolume(self, values: Floats) -> float:
        return indicators.hypervolume(values, self.problem.maximise, self.reference)

    @functools.cached_property
    def measures(self) -> list[Measure]:
        """Everything these runs can be compared on. The first is the usual one.

        Held-out hypervolume counts the points that turn out best on the held-out rows, and so rewards a front for
        having many. On a table the chosen model comes first, except in the thesis's protocol.
        """
        problem = self.problem
        fronts = [Measure("hypervolume", "hypervolume", True)]
        fronts += [Measure("igd_plus", "IGD+", False)] * (self._true_front is not None)
        chosen = [
            Measure(f"chosen_{name}", f"{name} of the Borda choice", higher)
            for name, higher in zip(problem.objectives, problem.maximise, strict=True)
        ]
        if problem.is_two_class_table:
            chosen.insert(0, Measure(f"chosen_{BALANCED}", "balanced accuracy of the Borda choice", True))
        search = chosen + fronts if problem.is_table and problem.data.get("preset") != "paper" else fronts + chosen
        held_out = [
            Measure(f"test_{measure.key}", f"held-out {measure.title}", measure.higher_is_better)
            for measure in search
            if self.held_out and measure.key != "igd_plus"
        ]
        return held_out + search

    def _row(self, run: RunRecord) -> dict[str, Any]:
        row = {
            "problem": run.problem,
            "algo": run.label,
            "repr": run.repr,
            "seed": run.seed,
            "evaluations": run.evaluations,
            "seconds": round(run.seconds, 4),
            "hypervolume": self.hypervolume(run.values),
            "test_hypervolume": np.nan if run.test_values is None else self.hypervolume(run.test_values),
            "points": len(run.values),
            "failures": sum(run.failures.values()),
        }
        if self._true_front is not None:
            scaled = run.values / np.array(self.problem.units)
            row["igd_plus"] = indicators.igd_plus(scaled, self.problem.maximise, self._true_front)
        for prefix, values in (("chosen_", run.values), ("test_chosen_", run.test_values)):
            if values is not None and run.selected is not None:
                names = [prefix + name for name in self.problem.objectives]
                row |= dict(zip(names, values[run.selected].tolist(), strict=True))
                if self.problem.is_two_class_table:
                    row[prefix + BALANCED] = float(values[run.selected].mean())
        return row

    def _curve(self, run: RunRecord) -> Floats:
        volumes = run.history.get("hypervolume")
        if volumes is None:
            width = len(self.problem.objectives)
            volumes = [self.hypervolume(np.reshape(front, (-1, width))) for front in run.history["front"]]
        return np.array([run.history["evaluations"], volumes], dtype=float)


def check_measures(on: str | Sequence[str], problems: Iterable[ProblemRecord]) -> list[str]:
    """The names in `on`, which may be one text with commas. A mistake is found before any run is made."""
    names = [name.strip() for name in (on.split(",") if isinstance(on, str) else on) if name.strip()]
    scores = (name for problem in problems for name in [*problem.objectives, *[BALANCED] * problem.is_two_class_table])
    known = ["hypervolume", *dict.fromkeys(scores)]
    for name in names:
        if name != "igd_plus" and name.removeprefix("test_") not in known:
            raise unknown("measure", name, [*known, *(f"test_{each}" for each in known), "igd_plus"])
    return names


def narrowed(run: RunRecord, index: int) -> RunRecord:
    """The run with one point of its front, and without its history."""
    return dataclasses.replace(
        run,
        values=run.values[[index]],
        test_values=None if run.test_values is None else run.test_values[[index]],
        sizes=[run.sizes[index]],
        solutions=[run.solutions[index]],
        selected=0,
        history={},
        report={},
    )


def best_of(choices: list[RunRecord], problem: ProblemRecord, **preference: Any) -> RunRecord:
    """The preferred one of several runs' choices. Held-out scores play no part."""
    values = np.concatenate([choice.values for choice in choices])
    sizes = [choice.sizes[0] for choice in choices]
    return choices[choose(values, problem.objectives, problem.maximise, sizes, **preference)]
