"""A study's runs, measured and gathered by problem and method. Of a run's text only its choice is kept."""

import collections
import dataclasses
import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from moo_nas.analysis import indicators
from moo_nas.analysis.records import Floats, ProblemRecord, RunRecord
from moo_nas.analysis.selection import REGRESSION, choose, is_corner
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

    @property
    def is_of_choice(self) -> bool:
        """Whether it is a score of the Borda choice, and not of the whole front."""
        return self.name != self.key


@dataclasses.dataclass
class MethodResults:
    """The runs of one method on one problem, in the order of their seeds."""

    algo: str
    repr: str
    swept: dict[str, Any]
    rows: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    fronts: list[Floats] = dataclasses.field(default_factory=list)
    """Held-out values where the problem has them."""
    validated: list[Floats] = dataclasses.field(default_factory=list)
    """The same fronts, with the values that they were chosen on."""
    curves: list[Floats] = dataclasses.field(default_factory=list)
    """Each has the rows evaluations and hypervolume."""
    choices: list[RunRecord] = dataclasses.field(default_factory=list)
    """Each run, cut down to its chosen point."""
    reports: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    failures: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)
    corners: int = 0
    """How many of the choices are a corner of their front."""

    @property
    def trains(self) -> bool:
        return any("training" in report for report in self.reports)

    @property
    def median_front(self) -> Floats:
        """That of the run with the median hypervolume."""
        return self.fronts[int(np.argsort([row["hypervolume"] for row in self.rows])[len(self.rows) // 2])]


class ProblemResults:
    """All the runs on one problem. `runs` is read only to derive a reference point.

    A front with more than `most_points` is measured on that many, so that methods compare like with like.
    """

    def __init__(self, problem: ProblemRecord, runs: Iterable[RunRecord], most_points: int | None = None) -> None:
        self.problem, self.most_points = problem, most_points
        self._signs = np.where(problem.maximise, -1.0, 1.0)
        self._best = np.full(len(problem.objectives), np.inf)
        """Of each objective on any front, minimised."""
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
        method.validated.append(run.values)
        method.failures.update(run.failures)
        if run.selected is not None:
            method.choices.append(narrowed(run, run.selected))
            method.corners += is_corner(run.values, self.problem.maximise, run.selected)
            self._best = np.minimum(self._best, (run.values * self._signs).min(axis=0))
        if run.report:
            method.reports.append(run.report)
        return row, curve

    def hypervolume(self, values: Floats) -> float:
        return indicators.hypervolume(values, self.problem.maximise, self.reference)

    def share(self, values: Floats) -> float:
        return self.hypervolume(values) / self.whole

    @functools.cached_property
    def whole(self) -> float:
        """The hypervolume that counts as a share of 1: the true front's, or else that of a box.

        A rate's side runs from 0 to 1, and a capped cost's from its cap to 0. Any other ends at the best value found.
        """
        if self.problem.true_front is not None:
            return self.hypervolume(np.array(self.problem.true_front)) or 1.0
        reference, units = np.array(self.reference), np.array(self.problem.units)
        reached = reference * self._signs - self._best
        is_known = (reference == np.where(self.problem.maximise, 0, units)) & (reached <= units)
        sides = np.where(is_known, units, reached)
        return float(sides.prod()) if (sides > 0).all() else 1.0

    @property
    def whole_name(self) -> str:
        return "box" if self.problem.true_front is None else "true front"

    @property
    def chooses_corners(self) -> bool:
        """Whether most Borda choices are a corner of their front."""
        methods = self.methods.values()
        are_most = 2 * sum(method.corners for method in methods) > sum(len(method.choices) for method in methods)
        return are_most and self.problem.objectives != REGRESSION

    def column(self, method: MethodResults, key: str) -> list[float]:
        """Each run's score, as it is shown and tested: a hypervolume as a share."""
        whole = self.whole if key in ("hypervolume", "test_hypervolume") else 1
        return [row.get(key, np.nan) / whole for row in method.rows]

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
        scored = indicators.evenly_spread(run.values, self.most_points or len(run.values))
        row = {
            "problem": run.problem,
            "algo": run.label,
            "repr": run.repr,
            "seed": run.seed,
            "evaluations": run.evaluations,
            "seconds": round(run.seconds, 4),
            "hypervolume": self.hypervolume(run.values[scored]),
            "test_hypervolume": np.nan if run.test_values is None else self.hypervolume(run.test_values[scored]),
            "points": len(run.values),
            "points_scored": len(scored),
            "failures": sum(run.failures.values()),
        }
        if self._true_front is not None:
            scaled = run.values[scored] / np.array(self.problem.units)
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
