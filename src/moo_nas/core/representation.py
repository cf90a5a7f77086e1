"""The genome's side of a search. A representation never sees data or objectives."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.random import Random
from moo_nas.core.settings import Plugin, setting
from moo_nas.core.spaces import Box, Space

NOBODY = -1
"""As a father: mutate the mother. As a mother: sample a new genome."""


class Variation(Protocol):
    """A representation bound to a space. A genome is a vector; each operator fills `child` and returns its length."""

    def blank(self) -> Array:
        """Room for the longest genome."""

    def sample(self, child: Array, random: Random) -> int: ...

    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int: ...

    def mutate(self, parent: Array, child: Array, random: Random) -> int: ...

    def decode(self, genome: Array, out: Array) -> int:
        """Fill the space's buffer and return the phenotype's size; a negative number if the genome is invalid."""


class Genes(NamedTuple):
    """The ranges of the numbers that a genome starts with."""

    low: Floats
    high: Floats
    is_real: Array
    """Whether every value in the range is allowed."""
    is_log: Array | bool = False
    """Whether a gene is the logarithm of its variable."""


@dataclass(frozen=True, kw_only=True)
class Representation(Plugin):
    """One draw decides on both operators, so rates that sum to 1 mean "one or the other"."""

    spaces: ClassVar[tuple[type[Space], ...]] = (Space,)
    """The kinds of space that it can search."""

    crossover: float = setting(1.0, "Share of children that are crossed", 0, 1)
    mutation: float = setting(1.0, "Share of children that are mutated", 0, 1)

    @property
    def avoids_repeats(self) -> bool:
        """Whether the loop should mutate a child until its phenotype is new."""
        return False

    def rates(self, space: Any) -> tuple[float, float]:
        """Of crossover and mutation."""
        return self.crossover, self.mutation

    def stored_as(self, space: Any) -> np.dtype[Any] | None:
        """A smaller type that holds every gene exactly, if there is one. The log keeps genomes in that."""
        return None

    def movable(self, space: Any) -> Genes | None:
        """The genes that the loop may read, and change if they are real, to meet equality constraints."""
        return None

    def bind(self, space: Any) -> Variation:
        raise NotImplementedError

    def encode(self, space: Any, phenotype: Any, sample: Array) -> Array:
        """A genome that decodes to the phenotype, or a `UserError`. Unread genes may be those of `sample`."""
        raise UserError(f"{self.label} has no encode, so it cannot start from given solutions.")

    def numbers(self, space: Any) -> Box | None:
        """The bounds of the leading genes that may be any real number between them. Guided search nudges those."""
        return self.bounds(space)

    def bounds(self, space: Any) -> Box | None:
        """If every real vector between some bounds is a genome, those. An engine may then propose its own."""
        return None


@dataclass(frozen=True, kw_only=True)
class SimpleRepresentation(Representation):
    """For plugins in plain Python: genomes are vectors of numbers that the operators return."""

    max_length: int = setting(1000, "Longest genome", 1, 100_000)

    def sample(self, space: Any, random: np.random.Generator) -> Array:
        """A new, random genome."""
        raise NotImplementedError(f"{type(self).__name__} must define sample")

    def cross(self, space: Any, mother: Array, father: Array, random: np.random.Generator) -> Array:
        """One child of the two."""
        raise NotImplementedError(f"{type(self).__name__} must define cross")

    def mutate(self, space: Any, parent: Array, random: np.random.Generator) -> Array:
        """A changed copy."""
        raise NotImplementedError(f"{type(self).__name__} must define mutate")

    def decode(self, space: Any, genome: Array) -> Any:
        """The phenotype, or None if the genome is invalid."""
        raise NotImplementedError(f"{type(self).__name__} must define decode")

    def bind(self, space: Any) -> Variation:
        return _SimpleVariation(self, space)


@dataclass
class _SimpleVariation:
    operators: SimpleRepresentation
    space: Space

    def blank(self) -> Array:
        example = np.asarray(self.operators.sample(self.space, np.random.default_rng(0)))
        return np.zeros(self.operators.max_length, example.dtype)

    def sample(self, child: Array, random: Random) -> int:
        return _fill(child, self.operators.sample(self.space, random.generator()), "sample")

    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int:
        return _fill(child, self.operators.cross(self.space, mother.copy(), father.copy(), random.generator()), "cross")

    def mutate(self, parent: Array, child: Array, random: Random) -> int:
        return _fill(child, self.operators.mutate(self.space, parent.copy(), random.generator()), "mutate")

    def decode(self, genome: Array, out: Array) -> int:
        phenotype = self.operators.decode(self.space, genome.copy())
        if phenotype is None:
            return -1
        try:
            vector = self.space.pack(phenotype)
        except (AttributeError, TypeError, ValueError) as error:
            raise UserError(f"decode returned {phenotype!r:.60}, which is not in the space: {error}") from None
        if isinstance(self.space, Box) and not self.space.holds(vector):
            warn_once(f"{self.operators.label} decoded a vector outside the bounds. Such candidates fail: clip them.")
            return -1
        return _fill(out, vector, "decode")


def _fill(room: Array, made: Any, operator: str) -> int:
    """Copy what an operator returned, unless something of it would be lost."""
    vector = np.asarray(made)
    if vector.ndim != 1 or vector.dtype.kind in "OUSc":
        raise UserError(f"A representation's {operator} must return a vector of numbers, not {made!r:.60}.")
    if len(vector) > len(room):
        raise UserError(f"A representation made a vector of {len(vector)}, over its max_length or the space's limit.")
    if vector.dtype == room.dtype or room.dtype.kind == "f":
        room[: len(vector)] = vector
        return len(vector)
    with np.errstate(invalid="ignore"):
        room[: len(vector)] = vector
    if not np.array_equal(room[: len(vector)], vector):
        raise UserError(
            f"A representation's {operator} made numbers that do not fit {room.dtype}, the type of its first sample.\n"
            "Have sample return a wider type, such as with .astype(float)."
        )
    return len(vector)
