"""The problem's side of a search: a space, named objectives, and scores for phenotypes."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.spaces import Space

MAX_OBJECTIVES = 30


@dataclass(frozen=True)
class Objective:
    name: str
    maximize: bool = False
    reference: float | None = None
    """Where hypervolume is measured from, in the user's sign."""
    unit: float | None = None
    """The width of its range, if known (1 for a rate). Otherwise engines that need one follow the population's."""


@dataclass
class Scores:
    """What a batch of n phenotypes scored."""

    values: Floats
    """(n, objectives), in the user's sign."""
    violation: Floats | None = None
    """(n,), above 0 where constraints are broken."""
    semantics: Array | None = None
    """(n, cases), if they were asked for."""
    errors: dict[int, str] = field(default_factory=dict)
    """Why a row failed."""
    measured: NDArray[np.bool_] | None = None
    """(n,), false for a prediction, which steers the search but never reaches a front."""

    def feasible(self, row: int) -> bool:
        """Whether the row succeeded and meets its constraints."""
        met = self.violation is None or self.violation[row] <= 0
        return bool(met and row not in self.errors and np.isfinite(self.values[row]).all())


@dataclass(frozen=True)
class Refinement:
    """What `Problem.refine` made."""

    phenotypes: Sequence[Any]
    evaluations: int
    """How many phenotypes it ran on the way."""


def reason(error: Exception) -> str:
    """Why a candidate failed, as results list it."""
    return f"{type(error).__name__}: {error}"


class Scorer(Protocol):
    def score(self, phenotype: Array, values: Floats, semantics: NDArray[np.float32]) -> float:
        """Fill `values`, and `semantics` unless it is empty, for a packed phenotype. Return the violation."""


class Problem:
    """Set `space` and `objectives`, and override `score` (one phenotype) or `evaluate` (a batch)."""

    space: Space
    objectives: Sequence[Objective]
    name: str = "problem"
    section: ClassVar[str] = "problem"
    """The prefix of its settings in `--set`."""
    preset: str = "default"
    expensive: bool = False
    """Whether scoring is the cost. The front is then drawn from every measured candidate."""
    refines: bool = False
    """Whether a result's front comes from `refine`."""
    trains: bool = False
    """Whether it sends its own work to workers and keeps it in a store. A study then calls its `connect`."""
    cases: int = 0
    """The length of a candidate's semantics; 0 if the problem has none."""

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> "Problem":
        """Build the problem that the registry knows as `name`."""
        known = inspect.signature(cls).parameters
        if "data" not in known:  # a study gives its data to all its problems
            settings.pop("data", None)
        for setting in settings.keys() - known.keys():
            raise unknown(f"{name} setting", setting, known)
        problem = cls(**settings)
        problem.name, problem.preset = name, preset
        return problem

    def defaults(self) -> Mapping[str, Any]:
        """What the preset suggests, in the keys of `--set`: `pop_size`, `generations`, `tree.max_depth` and so on."""
        return {}

    def for_run(self, seed: int, representation: str) -> "Problem":
        """The problem as one run meets it, such as with that seed's split of the data."""
        return self

    def score(self, phenotype: Any) -> ArrayLike:
        """The objective values, in the user's sign. To fail a candidate, raise."""
        raise NotImplementedError(f"{type(self).__name__} must define score or evaluate")

    def constraints(self, phenotype: Any) -> ArrayLike | None:
        """Values that must not exceed 0."""
        return None

    def semantics(self, phenotype: Any) -> ArrayLike:
        """The outputs on the `cases` probe inputs, which never come from test data."""
        raise NotImplementedError(f"{type(self).__name__} must define semantics")

    def scorer(self) -> Scorer | None:
        """A compiled scorer for one run's own use, which takes the place of the three methods above."""
        return None

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool = False) -> Scores:
        """Score a batch. A candidate that raises fails alone."""
        count, scorer = len(phenotypes), self.scorer()
        values, violation = np.zeros((count, len(self.objectives))), np.zeros(count)
        outputs = np.zeros((count, self.cases * semantics), np.float32)
        errors = {}
        for row, phenotype in enumerate(phenotypes):
            try:
                if scorer is None:
                    violation[row] = self.measure(phenotype, values[row], outputs[row])
                else:
                    violation[row] = scorer.score(self.space.pack(phenotype), values[row], outputs[row])
            except Exception as error:
                errors[row] = reason(error)
        return Scores(values, violation, outputs if semantics else None, errors)

    def measure(self, phenotype: Any, values: Floats, semantics: NDArray[np.float32]) -> float:
        """What a `Scorer` does, by `score`, `constraints` and `semantics`."""
        scored: Any = self.score(phenotype)
        if (count := len(scored) if isinstance(scored, tuple | list) else np.size(scored)) != len(values):
            raise UserError(f"the problem has {len(values)} objectives but returned {count} values")
        values[:] = scored
        limits = self.constraints(phenotype)
        if len(semantics):
            semantics[:] = self.semantics(phenotype)
        return 0.0 if limits is None else float(np.maximum(limits, 0).sum())

    @property
    def batched(self) -> bool:
        """Whether it must be given whole batches through `evaluate`."""
        return type(self).evaluate is not Problem.evaluate

    def evaluator(self, workers: int | None, surrogate: Mapping[str, Any] | None) -> "Evaluator":
        """What scores one run's candidates. `surrogate` holds that run's `surrogate.*` settings, if it has one."""
        if surrogate is not None:
            raise UserError(f"A surrogate saves training, and {self.name} trains nothing. Leave the surrogate out.")
        return Evaluator(self) if workers in (None, 1) else ParallelEvaluator(self, workers)

    def refine(self, phenotypes: Sequence[Any], values: Floats) -> Refinement:
        """Rework what the engine holds when a result is drawn, such as by fitting constants. Never on test data.

        The run scores the new phenotypes, and its front is drawn from them alone. The search is not affected.
        """
        raise NotImplementedError(f"{type(self).__name__} must define refine")

    def test(self, phenotypes: Sequence[Any]) -> Floats | None:
        """The objective values on held-out data, if there is any. Search never calls this."""
        return None

    def true_front(self) -> Floats | None:
        """Points of the optimal front, where it is known."""
        return None

    def describe(self) -> dict[str, Any]:
        """Plain data that tells this problem from any other: its settings, and its data's size and fingerprint."""
        return {}


class Evaluator:
    """Stands between the loop and the problem. This one passes batches straight through."""

    oversample = 1
    """Above 1, the run samples that many initial populations and lets `preselect` choose among them."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.tick: Callable[[int], None] = lambda done: None
        """A slow evaluator calls this with how many of the current batch are done, for the progress bar."""

    @property
    def direct(self) -> bool:
        """Whether the loop may skip `evaluate`, and score candidates one by one."""
        return type(self).evaluate is Evaluator.evaluate and not self.problem.batched

    def scorer(self) -> Scorer | None:
        """The problem's compiled scorer, if the loop may call it."""
        return self.problem.scorer() if self.direct else None

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool) -> Scores:
        return self.problem.evaluate(phenotypes, semantics)

    def probe(self, phenotype: Any) -> Array | None:
        """One phenotype's semantics, outside the budget; None if it fails."""
        scores = self.problem.evaluate([phenotype], semantics=True)
        return None if scores.errors or scores.semantics is None else scores.semantics[0]

    def preselect(self, phenotypes: Sequence[Any], count: int) -> Sequence[int]:
        """Which `count` of the samples start the run."""
        return range(count)

    def state(self) -> dict[str, Any]:
        """What a checkpoint must keep: arrays, numbers, text, and lists and dictionaries of them."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` returned."""

    def report(self) -> dict[str, Any]:
        """Plain data about the run, for its result."""
        return {}

    def close(self) -> None:
        """The run is over."""


class ParallelEvaluator(Evaluator):
    """Shares each batch among processes."""

    def __init__(self, problem: Problem, workers: int) -> None:
        super().__init__(problem)
        self.workers = workers

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool) -> Scores:
        from pickle import PicklingError

        from joblib import Parallel, delayed

        share = -(-len(phenotypes) // self.workers)
        starts = range(0, len(phenotypes), share)
        jobs = (delayed(self.problem.evaluate)(phenotypes[start : start + share], semantics) for start in starts)
        try:
            parts: list[Scores] = Parallel(self.workers)(jobs)
        except PicklingError:
            raise UserError("This problem cannot be sent to other processes. Leave workers out.") from None

        def joined(column: str) -> Any:
            columns = [getattr(part, column) for part in parts]
            return None if columns[0] is None else np.concatenate(columns)

        errors = {
            start + row: why for start, part in zip(starts, parts, strict=True) for row, why in part.errors.items()
        }
        return Scores(joined("values"), joined("violation"), joined("semantics"), errors, joined("measured"))
