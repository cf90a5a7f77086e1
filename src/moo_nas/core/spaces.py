"""What a problem searches over: a box of numbers here, designs in `variables`, and programs in `programs/`."""

import copy
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError

Features = Floats | Sequence[Mapping[Any, float]]
"""A row for each phenotype; or for each, numbers by name, where a name that it lacks stands for 0."""


class Space:
    """Kernels hold a phenotype as a vector; a space converts between that and what users see."""

    usual_representation: str

    @property
    def designs(self) -> Sequence[str]:
        """The texts of known good phenotypes. Where the evaluator picks the first population, they fill up to half."""
        return ()

    @property
    def count(self) -> int | None:
        """How many distinct phenotypes there are, if that is finite and known."""
        return None

    def accept(self, given: Any) -> Any:
        """The phenotype for a solution as a user gives it, or a `UserError` that says what to change."""
        return self.unpack(self.pack(given))

    def including(self, phenotypes: Sequence[Any]) -> "Space":
        """The space as representations meet it in a run that starts from these, with any parts that they add."""
        return self

    def buffer(self) -> Array:
        """Room for the largest phenotype."""
        raise NotImplementedError

    def unpack(self, vector: Array) -> Any:
        """The phenotype that `vector` holds. It shares no memory with it."""
        raise NotImplementedError

    def pack(self, phenotype: Any) -> Array:
        """The inverse of `unpack`."""
        raise NotImplementedError

    def key(self, phenotype: Any) -> bytes:
        """Equal for two phenotypes exactly when they are the same."""
        return self.pack(phenotype).tobytes()

    def features(self, phenotypes: Sequence[Any]) -> Features:
        """What guided search learns from: numbers, on any scale, that are near for phenotypes that score alike."""
        vectors = [self.pack(each) for each in phenotypes]
        return [dict(enumerate((each.view(np.uint8) if each.dtype.names else each).tolist())) for each in vectors]

    def copy(self, phenotype: Any) -> Any:
        """One that the user's code may change."""
        return copy.copy(phenotype)

    def stack(self, phenotypes: Sequence[Any]) -> Any:
        """A batch, as a vectorized function takes it."""
        return np.array(phenotypes)

    def show(self, phenotype: Any) -> str:
        """Readable text."""
        return str(phenotype)

    def columns(self, phenotypes: Sequence[Any]) -> dict[str, Any]:
        """The phenotypes as columns of a table. None stands for a genome that has no phenotype."""
        return {"solution": [None if each is None else self.show(each) for each in phenotypes]}


class Box(Space):
    """Real vectors between bounds."""

    usual_representation = "real"
    unpack: Any = staticmethod(np.ndarray.copy)
    key: Any = staticmethod(np.ndarray.tobytes)

    def __init__(self, bounds: Sequence[tuple[float, float]] | Floats) -> None:
        advice = "bounds must be a list of finite (low, high) pairs with low <= high, such as [(0, 1), (-5, 5)]."
        try:
            self.low, self.high = np.array(bounds, dtype=float, ndmin=2).T.copy()
        except (TypeError, ValueError):
            raise UserError(advice) from None
        if not (np.isfinite([self.low, self.high]).all() and (self.low <= self.high).all()):
            raise UserError(advice)
        if any(isinstance(end, bool | np.bool_) for end in np.array(bounds, dtype=object).flat):
            raise UserError(
                "bounds must be numbers, not True or False: every value between them is tried.\n"
                'For a switch, give variables={"name": Binary(), ...} in place of bounds.'
            )
        self._centre = self.low / 2 + self.high / 2
        self._reach = self.high / 2 - self.low / 2 + 1e-6 * np.maximum(np.abs(self.low), np.abs(self.high))

    def accept(self, given: Any) -> Floats:
        """From a vector, the text of one, or a table's row with the columns x0, x1 and so on."""
        names = list(self.columns([]))
        try:
            listed = [given[name] for name in names] if hasattr(given, "keys") and "x0" in given else given
            vector = np.array(json.loads(listed) if isinstance(listed, str) else listed, float, ndmin=1)
        except (KeyError, TypeError, ValueError):
            raise UserError(f"A solution must be a list of {len(names)} numbers, not {given!r:.60}.") from None
        vector = onto_ends(self.pack(vector), self.low, self.high)
        for name, value, low, high in zip(names, vector, self.low, self.high, strict=True):
            if not low <= value <= high:
                raise UserError(f"Its {name} is {value}, outside its bounds. Give {low} to {high}, or widen them.")
        return vector

    def buffer(self) -> Floats:
        return np.zeros(len(self.low))

    def pack(self, phenotype: Any) -> Floats:
        vector = np.ascontiguousarray(phenotype, dtype=float)
        if vector.shape != self.low.shape:
            raise UserError(
                f"The space has {len(self.low)} variables, but a vector has shape {vector.shape}.\n"
                "Give one number for each."
            )
        return vector

    def holds(self, vector: Floats) -> bool:
        """Whether it is within the bounds, but for rounding."""
        return not np.count_nonzero(np.abs(vector - self._centre) > self._reach)

    def features(self, phenotypes: Sequence[Floats]) -> Features:
        return np.array(phenotypes)

    def show(self, phenotype: Floats) -> str:
        return str(phenotype.tolist())

    def columns(self, phenotypes: Sequence[Floats | None]) -> dict[str, Any]:
        return vector_columns(phenotypes, len(self.low))


def onto_ends(values: Any, low: Any, high: Any) -> Floats:
    """A spreadsheet saves about ten digits, which can round a value at an end to just beyond it. Move those back."""
    within = np.clip(values, low, high)
    is_rounded = np.abs(values - within) <= 1e-8 * np.minimum(np.abs(within), high - low)
    return np.asarray(np.where(is_rounded, within, values), float)


def vector_columns(vectors: Sequence[Array | None], length: int) -> dict[str, Any]:
    rows = np.reshape([np.full(length, np.nan) if each is None else each for each in vectors], (-1, length))
    return {f"x{variable}": column for variable, column in enumerate(rows.T)}


def beside(columns: dict[str, Any], taken: Collection[str], prefix: str) -> dict[str, Any]:
    """The columns, with a prefix on each name that other columns of their table have."""
    return {f"{prefix}_{name}" if name in taken else name: column for name, column in columns.items()}
