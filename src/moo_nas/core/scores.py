"""Scores for a batch and the outcome for one candidate. Whatever a problem returns is checked here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError

MAX_VALUE = 1e99
"""A candidate fails if an objective is larger than this, of either sign. Engines need the room above it."""

EQUALITY_TOLERANCE = 1e-4
"""As in pymoo and the CEC competitions."""

_are_plain = frozenset([float, np.float64, np.float32, np.int64]).issuperset
_are_floats = frozenset([float, np.float64]).issuperset
_are_numbers = frozenset([float, np.float64, np.float32, np.int64, int]).issuperset


class ShapeError(UserError):
    """A function returned the wrong number of scores, or the wrong names. It is likely to do so every time."""


@dataclass(slots=True)
class Outcome:
    """What one candidate scored, or why it failed."""

    values: tuple[float, ...]
    constraints: tuple[float, ...] = ()
    violation: float = 0.0
    semantics: Array | None = None
    failure: str = ""
    predicted: bool = False
    equalities: tuple[float, ...] = ()
    seconds: float = 0.0

    def constrain(self, constraints: Any) -> None:
        """Add values that must not exceed 0."""
        if constraints is not None:
            added = _constraint_values(constraints)
            self.constraints += added
            self.violation += sum([0.0 if value <= 0 else value for value in added])

    def equate(self, equalities: Any, tolerance: float) -> None:
        """Add values that must be within `tolerance` of 0."""
        if equalities is not None:
            added = _constraint_values(equalities)
            self.equalities += added
            self.violation += sum([0.0 if abs(value) <= tolerance else abs(value) - tolerance for value in added])


def _constraint_values(returned: Any) -> tuple[float, ...]:
    if type(returned) in (tuple, list) and _are_floats(map(type, returned)):
        return tuple(returned)
    returned = list(returned.values()) if isinstance(returned, Mapping) else returned
    refuse_truth(returned)
    return tuple(numbers_in(returned, "constraints").tolist())


def failure(cause: BaseException) -> Outcome:
    return Outcome((), failure=f"{type(cause).__name__}: {cause}"[:500])


def objective_values(scored: Any, names: Sequence[str], constraints: int = 0) -> tuple[float, ...]:
    """What a function returned for one candidate, as a number for each name. The last few may be of constraints."""
    if type(scored) is tuple and len(scored) == len(names) and _are_plain(map(type, scored)):
        return scored
    items = scored.tolist() if type(scored) is np.ndarray else scored
    if type(items) is dict:
        items = list(map(items.get, names))
    if type(items) in (tuple, list) and len(items) == len(names) and _are_numbers(map(type, items)):
        return tuple(map(float, items))
    if scored is None:
        raise UserError("the function returned None")
    scored = in_order(scored, names)
    values = numbers_in(scored, "objectives")
    if constraints and isinstance(scored, tuple | list):
        refuse_truth(scored[-constraints:])
    error = ShapeError if len(values) > 1 else UserError  # A lone NaN may be how it says that it has failed.
    if constraints and len(values) != len(names):
        raise error(f"the function returned {len(values)} values. Return one number for each of {list(names)}")
    if len(values) != len(names):
        nested = isinstance(scored, tuple | list) and len(scored) != len(values)
        advice = ". If some are constraints, name them: constraints=[...]" * (nested or len(values) > len(names))
        raise error(f"the problem has {len(names)} objectives but returned {len(values)} values{advice}")
    return tuple(values.tolist())


def in_order(scored: Any, names: Sequence[str]) -> Any:
    """Scores that are labelled with the objectives' names, in a dictionary or by pandas, in the order of those."""
    labels = list(scored.keys()) if hasattr(scored, "keys") else []
    if not (isinstance(scored, Mapping) or set(labels) & set(names)):
        return scored
    if not set(labels) >= set(names):
        error = ShapeError if len(labels) > 1 else UserError
        advice = ". Name the objectives: objectives=[...]" * (names[0] == "f1" and "f1" not in labels)
        raise error(f"the scores are named {labels}, but the problem needs {list(names)}{advice}")
    return [scored[name] for name in names] if isinstance(scored, Mapping) else scored[list(names)]


def real(given: Any) -> Floats:
    """As an array of floats, with NaN for what is missing, masked or complex. Text raises `TypeError`."""
    if hasattr(given, "to_numpy"):
        given = given.to_numpy(object, na_value=np.nan).tolist()
    array = np.ma.filled(given.astype(complex), np.nan) if isinstance(given, np.ma.MaskedArray) else np.asarray(given)
    if array.dtype.kind == "c":
        return np.where(array.imag == 0, array.real, np.nan)
    if array.dtype.kind in "US":
        raise TypeError
    return array.astype(float)


def numbers_in(returned: Any, what: str) -> Floats:
    """A number, an array, or a sequence of either, as one vector."""
    try:
        return real(returned).ravel()
    except (TypeError, ValueError):
        if isinstance(returned, tuple | list):  # pieces of different lengths
            return np.concatenate([numbers_in(piece, what) for piece in returned])
        raise UserError(f"the {what} must be real numbers, not {returned!r:.80}") from None


def refuse_truth(constraints: Any) -> None:
    """True could mean met or broken."""
    pieces = constraints if isinstance(constraints, tuple | list) else [constraints]
    if any(type(piece) is bool or getattr(piece, "dtype", None) == np.bool_ for piece in pieces):
        raise UserError("a constraint is a number that must not exceed 0, not True or False. For a >= b, return b - a")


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
    constraints: Sequence[Sequence[float]] | Floats | None = None
    """A row of values for each candidate, none of which may exceed 0."""
    complete: bool = False
    """Whether `Problem.constraints` and `Problem.equalities` have been applied already."""
    equalities: Sequence[Sequence[float]] | Floats | None = None
    """A row of values for each candidate, each of which must be 0."""

    @staticmethod
    def of(outcomes: Sequence[Outcome], objectives: int, cases: int = 0) -> "Scores":
        values, semantics = np.full((len(outcomes), objectives), np.nan), np.zeros((len(outcomes), cases), np.float32)
        for row, outcome in enumerate(outcomes):
            if not outcome.failure:
                values[row], semantics[row] = outcome.values, 0 if outcome.semantics is None else outcome.semantics
        return Scores(
            values,
            violation=np.array([outcome.violation for outcome in outcomes]),
            semantics=semantics if cases else None,
            errors={row: outcome.failure for row, outcome in enumerate(outcomes) if outcome.failure},
            constraints=[outcome.constraints for outcome in outcomes],
            complete=True,
            equalities=[outcome.equalities for outcome in outcomes],
        )

    @staticmethod
    def constrained(values: Floats, below: Floats, equal: Floats, tolerance: float, **others: Any) -> "Scores":
        """From matrices of objectives, constraints and equalities. The last two may have no columns."""
        if not (below.size or equal.size):
            return Scores(values, **others)
        violation = np.maximum(np.hstack([below, np.abs(equal) - tolerance]), 0).sum(axis=1)
        return Scores(values, violation, constraints=below, equalities=equal if equal.size else None, **others)

    @staticmethod
    def told(rows: Any, names: Sequence[str], constraints: int = 0) -> "Scores":
        """From a user's rows of values. None or NaN in place of a row fails that candidate."""
        if not isinstance(rows, Sequence):
            return Scores(rows)
        errors = {row: f"it was told {given}" for row, given in enumerate(rows) if given is None or _is_nan(given)}
        blank = [np.nan] * len(names)
        values: Any = [
            blank if row in errors else objective_values(given, names, constraints) for row, given in enumerate(rows)
        ]
        return Scores(values, errors=errors)

    def feasible(self, row: int) -> bool:
        """Whether the row succeeded and meets its constraints."""
        met = self.violation is None or self.violation[row] <= 0
        return bool(met and row not in self.errors and (np.abs(self.values[row]) <= MAX_VALUE).all())

    def outcomes(
        self, count: int, names: Sequence[str], cases: int, tolerance: float = EQUALITY_TOLERANCE
    ) -> list[Outcome]:
        """The rows one by one, once their shapes are checked. `cases` is 0 unless semantics are needed."""
        outcomes = [
            Outcome(tuple(row)) for row in _shaped(in_order(self.values, names), "scores", count, len(names)).tolist()
        ]
        columns: dict[str, Any] = {}
        if isinstance(self.constraints, np.ndarray) and self.constraints.ndim == 2:
            constraints = _shaped(self.constraints, "constraints", count, self.constraints.shape[1])
            excess = np.maximum(constraints, 0).sum(axis=1)
            for outcome, row, violation in zip(outcomes, constraints.tolist(), excess.tolist(), strict=True):
                outcome.constraints, outcome.violation = tuple(row), violation
        elif self.constraints is not None:
            if len(self.constraints) != count:
                raise UserError(f"The constraints must be {count} rows, not {len(self.constraints)}.")
            for outcome, own in zip(outcomes, self.constraints, strict=True):
                outcome.constrain(own)
        if self.equalities is not None:
            if len(self.equalities) != count:
                raise UserError(f"The equalities must be {count} rows, not {len(self.equalities)}.")
            rows = self.equalities.tolist() if isinstance(self.equalities, np.ndarray) else self.equalities
            for outcome, own in zip(outcomes, rows, strict=True):
                outcome.equate(own, tolerance)
        if self.violation is not None:
            given = _shaped(self.violation, "violation", count)
            columns["violation"] = np.maximum(given, [outcome.violation for outcome in outcomes]).tolist()
        if self.measured is not None:
            columns["predicted"] = (_shaped(self.measured, "measured", count) == 0).tolist()
        if cases:
            if self.semantics is None:
                raise UserError("This engine needs semantics. Give them as Scores(values, semantics=...).")
            columns["semantics"] = _shaped(self.semantics, "semantics", count, cases).astype(np.float32)
        for name, column in columns.items():
            for outcome, value in zip(outcomes, column, strict=True):
                setattr(outcome, name, value)
        for row, reason in self.errors.items():
            outcomes[row] = Outcome((), failure=str(reason) or "no reason was given")
        return outcomes


def _is_nan(given: Any) -> bool:
    return isinstance(given, float) and given != given


def _shaped(given: Any, what: str, *shape: int) -> Floats:
    wanted = f"{shape[0]} rows of {shape[1]} values" if len(shape) > 1 else f"{shape[0]} numbers"
    try:
        array = real(given)
    except (TypeError, ValueError):
        raise UserError(f"The {what} must be {wanted}, not {given!r:.80}.") from None
    if array.shape != shape and not (array.shape == shape[:1] and shape[1:] == (1,)):
        raise UserError(f"The {what} must be {wanted}, one for each candidate, not the shape {array.shape}.")
    return array.reshape(shape)
