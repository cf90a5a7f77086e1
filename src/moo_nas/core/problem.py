"""The problem's side of a search: a space, named objectives, and scores for phenotypes."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeGuard, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.core.scores import EQUALITY_TOLERANCE, MAX_VALUE, Outcome, Scores, failure, numbers_in, objective_values
from moo_nas.core.spaces import Space

MAX_OBJECTIVES = 30


@dataclass(frozen=True)
class Objective:
    """One score of a candidate. It is minimised unless `maximize` is true."""

    name: str
    maximize: bool = False
    reference: float | None = None
    """Where hypervolume is measured from, in the user's sign."""
    unit: float | None = None
    """The width of its range, if known (1 for a rate). Otherwise engines that need one follow the population's."""

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise UserError(f"An objective's name must be text, not {self.name!r}.")
        if not isinstance(self.maximize, numbers.Integral | np.bool_):
            raise UserError(f"maximize must be True or False for {self.name}, not {self.maximize!r}.")
        for name, value, least in (("reference", self.reference, -MAX_VALUE), ("unit", self.unit, math.ulp(0))):
            if value is not None and not (isinstance(value, numbers.Real) and least <= float(value) <= MAX_VALUE):
                wanted = "a positive number" if least > 0 else "a finite number"
                raise UserError(f"The {name} of {self.name} must be {wanted}, at most {MAX_VALUE:g}, not {value!r}.")


class Problem:
    """Set `space` and `objectives`, and override `score` (one phenotype) or `evaluate` (a batch)."""

    space: Space
    objectives: Sequence[Objective]
    name: str = "problem"
    preset: str = "default"
    expensive: bool = False
    """Whether scoring is the cost. The front is then drawn from every measured candidate."""
    cases: int = 0
    """The length of a candidate's semantics; 0 if the problem has none."""
    constraint_names: Sequence[str] = ()
    """Of values that `score` returns after the objectives, which must not exceed 0."""
    equality_names: Sequence[str] = ()
    """Of values that `score` returns after those, which must be 0."""
    equality_tolerance: float = EQUALITY_TOLERANCE

    def score(self, phenotype: Any) -> ArrayLike:
        """The objective values, in the user's sign. To fail a candidate, raise."""
        raise NotImplementedError(f"{type(self).__name__} must define score or evaluate")

    def constraints(self, phenotype: Any) -> ArrayLike | None:
        """Values that must not exceed 0. They apply however the candidate is scored."""
        return None

    def equalities(self, phenotype: Any) -> ArrayLike | None:
        """Values that must be 0, within `equality_tolerance`. They too apply however the candidate is scored."""
        return None

    def semantics(self, phenotype: Any) -> ArrayLike:
        """The outputs on the `cases` probe inputs, which never come from test data."""
        raise NotImplementedError(f"{type(self).__name__} must define semantics")

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool = False) -> Scores:
        """Score a batch. A candidate that raises fails alone."""
        outcomes = [measure(self, each, semantics) for each in phenotypes]
        return Scores.of(outcomes, len(self.objectives), self.cases * semantics)

    def test(self, phenotypes: Sequence[Any]) -> Floats | None:
        """The objective values on held-out data, if there is any. Search never calls this."""
        return None

    def for_run(self, seed: int, representation: str) -> "Problem":
        """The problem as one run meets it, such as with that seed's split of the data."""
        return self

    def defaults(self) -> Mapping[str, Any]:
        """What the preset suggests, in the keys of `--set`: `pop_size`, `generations`, `tree.max_depth` and so on."""
        return {}

    def describe(self) -> dict[str, Any]:
        """Plain data that tells this problem from any other: its settings, and its data's size and fingerprint."""
        return {}

    def defines(self, method: str) -> bool:
        """Whether it has its own version of one of the methods above."""
        return getattr(getattr(self, method), "__func__", None) is not getattr(Problem, method)


def names_of(problem: Problem) -> list[str]:
    return [objective.name for objective in problem.objectives]


def returned_by(problem: Problem) -> tuple[list[str], int]:
    """The names of all that `score` returns, and how many of the last are constraints."""
    constraints = [*problem.constraint_names, *problem.equality_names]
    return names_of(problem) + constraints, len(constraints)


def has_equalities(problem: Problem) -> bool:
    return bool(problem.equality_names) or problem.defines("equalities")


def is_constrained(problem: Problem) -> bool:
    return bool(problem.constraint_names) or problem.defines("constraints") or has_equalities(problem)


def split_constraints(problem: Problem, outcome: Outcome) -> None:
    """Take the named constraints out of the values that came with them."""
    if len(values := outcome.values) > (start := len(problem.objectives)):
        stop, outcome.values = start + len(problem.constraint_names), values[:start]
        outcome.constrain(values[start:stop])
        outcome.equate(values[stop:] or None, problem.equality_tolerance)


def call_constraints(problem: Problem, phenotype: Any, outcome: Outcome) -> None:
    """Add those that have functions of their own."""
    if problem.defines("constraints"):
        outcome.constrain(problem.constraints(problem.space.copy(phenotype)))
    if problem.defines("equalities"):
        outcome.equate(problem.equalities(problem.space.copy(phenotype)), problem.equality_tolerance)


def measure(problem: Problem, phenotype: Any, semantics: bool) -> Outcome:
    """One candidate's `score`, `constraints` and `semantics`. Each gets its own copy, in case it changes that."""
    try:
        outcome = Outcome(objective_values(problem.score(problem.space.copy(phenotype)), *returned_by(problem)))
        split_constraints(problem, outcome)
        call_constraints(problem, phenotype, outcome)
        if semantics:
            outputs = numbers_in(problem.semantics(problem.space.copy(phenotype)), "semantics")
            if len(outputs) != problem.cases:
                raise UserError(f"the problem has {problem.cases} cases but its semantics have {len(outputs)} values")
            outcome.semantics = outputs.astype(np.float32)
        return outcome
    except (Exception, SystemExit) as error:
        return failure(error)


class Scorer(Protocol):
    def score(self, phenotype: Array, values: Floats, semantics: NDArray[np.float32]) -> float:
        """Fill `values`, and `semantics` unless it is empty, for a packed phenotype. Return the violation."""


class CompiledProblem(Problem):
    """A problem whose scoring is a kernel, which the loop calls without leaving compiled code."""

    def scorer(self) -> Scorer:
        """For one run's own use."""
        raise NotImplementedError

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool = False) -> Scores:
        count, scorer = len(phenotypes), self.scorer()
        values, outputs = np.zeros((count, len(self.objectives))), np.zeros((count, self.cases * semantics), np.float32)
        violation = [scorer.score(self.space.pack(phenotypes[row]), values[row], outputs[row]) for row in range(count)]
        return Scores(values, np.array(violation), outputs if semantics else None)


def has_kernel(problem: Problem) -> TypeGuard[CompiledProblem]:
    """Whether a kernel scores it, and no subclass has added Python that this would skip."""
    whole = type(problem).evaluate is CompiledProblem.evaluate and not is_constrained(problem)
    return isinstance(problem, CompiledProblem) and whole


def compiled_scorer(problem: Problem) -> Scorer | None:
    """A new one. For a table, making it copies the rows."""
    return problem.scorer() if has_kernel(problem) else None


@runtime_checkable
class Loadable(Protocol):
    """A class of problems that are built from a name and settings, such as a table from its path.

    It may declare their class as `Settings`, and their prefix in `--set` as `section`.
    """

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> Problem: ...


@runtime_checkable
class KnownFront(Protocol):
    def true_front(self) -> Floats | None:
        """Points of the optimal front."""


@runtime_checkable
class FreeObjectives(Protocol):
    def free_objectives(self, phenotype: Any) -> Mapping[str, float]:
        """What is known without evaluating, such as a size, by name. Raise for a candidate that is sure to fail.

        Guided search calls it for hundreds of children for each evaluation. Every number helps to predict the scores,
        and one that has an objective's name and value is used as that objective.
        """


@runtime_checkable
class Exportable(Protocol):
    def export(self, solution: Any, path: Any) -> list[Any]:
        """Write a solution, or its text, as a model. Return the files."""
