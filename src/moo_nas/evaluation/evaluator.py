"""What stands between the loop and a problem that Python scores."""

import math
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.core.problem import (
    Problem,
    call_constraints,
    is_constrained,
    measure,
    names_of,
    returned_by,
    split_constraints,
)
from moo_nas.core.scores import Outcome, Scores, failure

Outcomes = Generator[tuple[int, Outcome], None, None]


class Evaluator:
    """Turns phenotypes into outcomes. This one does it here and now; subclasses use workers, a cache or training."""

    oversample = 1
    """Above 1, the run samples that many initial populations and lets `preselect` choose among them."""
    streams = False
    """Whether a batch's outcomes come one by one, so that a run may stop between them."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.batched = problem, problem.defines("evaluate")
        """`batched`: whether it should be given whole broods, through `outcomes`."""
        self.tick: Callable[[int], None] = lambda done: None
        """One whose outcomes all come at the end calls this with how many are done, for the progress bar."""
        self.is_bare = not (self.batched or is_constrained(problem))
        """Whether `score` is all there is to call, and it is called here."""

    def outcome(self, phenotype: Any, semantics: bool) -> Outcome:
        """For one phenotype."""
        if self.batched:
            return dict(self.outcomes([phenotype], semantics))[0]
        started = time.perf_counter()
        outcome = measure(self.problem, phenotype, semantics)
        outcome.seconds = time.perf_counter() - started
        return outcome

    def outcomes(self, phenotypes: Sequence[Any], semantics: bool) -> Outcomes:
        """Each phenotype's position and outcome, as soon as it is known."""
        if not self.batched:
            yield from enumerate(self.outcome(phenotype, semantics) for phenotype in phenotypes)
            return
        started = time.perf_counter()
        try:
            scores = self.problem.evaluate(list(map(self.problem.space.copy, phenotypes)), semantics)
        except UserError:
            raise
        except (Exception, SystemExit) as error:
            if len(phenotypes) == 1:
                yield 0, replace(failure(error), seconds=time.perf_counter() - started)
            else:  # One at a time, so that only the candidates at fault fail.
                yield from enumerate(self.outcome(phenotype, semantics) for phenotype in phenotypes)
            return
        yield from enumerate(accepted(self.problem, phenotypes, scores, semantics, time.perf_counter() - started))

    def probe(self, phenotype: Any) -> Array | None:
        """One phenotype's semantics, outside the budget; None if it fails."""
        return self.outcome(phenotype, True).semantics

    def preselect(self, phenotypes: Sequence[Any], count: int) -> Sequence[int]:
        """Which `count` of the samples start the run."""
        return range(count)

    def finalists(self) -> tuple[list[Any], Floats] | None:
        """The phenotypes that the front is to be drawn from, with better values than the search had, if it has any."""
        return None

    def final_report(self, front: Sequence[Any]) -> dict[str, Any]:
        """What `report` gains once the front has been scored on held-out data."""
        return {}

    def state(self) -> dict[str, Any]:
        """What a checkpoint must keep: arrays, numbers, text, and lists and dictionaries of them."""
        return {}

    def restore(self, state: dict[str, Any]) -> None:
        """Take back what `state` returned."""

    def report(self) -> dict[str, Any]:
        """Plain data about the run, for its result."""
        return {}

    def close(self) -> None:
        """Stop any workers, until they are needed again."""


@runtime_checkable
class Trains(Protocol):
    """A problem that sends its own work to workers, and keeps it in a store."""

    def evaluator(
        self,
        workers: int | None,
        surrogate: Mapping[str, Any] | None,
        timeout: float | None = None,
        cluster: str | None = None,
    ) -> Evaluator:
        """For one run. `surrogate` holds that run's `surrogate.*` settings, if it has one."""

    def connect(self, store: Any = None, workers: Any = None) -> None:
        """Keep trainings in this file, and do them on this executor, for all runs from now on."""

    def training_seconds(self, phenotypes: Sequence[Any]) -> float:
        """A rough mean of the seconds that one of these takes."""


@runtime_checkable
class Planned(Protocol):
    """A problem that has long work to do after the search, and fits the whole to the time that it is given."""

    search_share: float
    """Of a run's seconds."""

    def within(self, seconds: float) -> Any:
        """The problem as a run of so many seconds meets it."""


def accepted(
    problem: Problem, phenotypes: Sequence[Any], scores: Scores, semantics: bool, seconds: float = math.nan
) -> list[Outcome]:
    """A batch's scores, from the problem or from the user, checked and under the problem's constraints."""
    if not isinstance(scores, Scores):
        raise UserError(f"evaluate must return Scores(values), not a {type(scores).__name__}.")
    are_apart = scores.constraints is not None or scores.equalities is not None
    names = names_of(problem) if are_apart else returned_by(problem)[0]
    outcomes = scores.outcomes(len(phenotypes), names, problem.cases * semantics, problem.equality_tolerance)
    unconstrained = not scores.complete and is_constrained(problem)
    for row, phenotype in enumerate(phenotypes):
        if unconstrained and not outcomes[row].failure:
            try:
                split_constraints(problem, outcomes[row])
                call_constraints(problem, phenotype, outcomes[row])
            except (Exception, SystemExit) as error:
                outcomes[row] = failure(error)
        outcomes[row].seconds = seconds / len(phenotypes)
    return outcomes
