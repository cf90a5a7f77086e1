"""The genome's side of a search. A representation never sees data or objectives."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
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
