"""What a problem searches over: a box of numbers here, and sentences or programs in `programs/`."""

from collections.abc import Mapping, Sequence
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
                "For a switch, give (0, 1) and test x > 0.5."
            )
        self._centre = self.low / 2 + self.high / 2
        self._reach = self.high / 2 - self.low / 2 + 1e-6 * np.maximum(np.abs(self.low), np.abs(self.high))

    def buffer(self) -> Floats:
        return np.zeros(len(self.low))

    def pack(self, phenotype: Any) -> Floats:
        vector = np.ascontiguousarray(phenotype, dtype=float)
        if vector.shape != self.low.shape:
            raise UserError(f"The space has {len(self.low)} variables, but a vector has shape {vector.shape}.")
        return vector

    def holds(self, vector: Floats) -> bool:
        """Whether it is within the bounds, but for rounding."""
        return not np.count_nonzero(np.abs(vector - self._centre) > self._reach)

    def features(self, phenotypes: Sequence[Floats]) -> Features:
        return np.array(phenotypes)

    def show(self, phenotype: Floats) -> str:
        return str(phenotype.tolist())

    def columns(self, phenotypes: Sequence[Floats | None]) -> dict[str, Any]:
        vectors = np.reshape([self.low * np.nan if each is None else each for each in phenotypes], (-1, len(self.low)))
        return {f"x{variable}": column for variable, column in enumerate(vectors.T)}
