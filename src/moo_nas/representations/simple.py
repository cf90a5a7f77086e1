"""Representations in plain Python, and the checks on what their operators return."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from moo_nas.core.arrays import Array
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.random import Random
from moo_nas.core.representation import Representation, Variation
from moo_nas.core.settings import setting
from moo_nas.core.spaces import Box, Space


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
