"""Between breeding and scoring: a child that would waste its evaluation is changed first."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from moo_nas.compiling.jit import copy, kernel, portable
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.random import BREEDING, Random
from moo_nas.loop import checkpoint
from moo_nas.loop.breeder import Breeder

REMEMBERED = 2**16
"""Designs. After so many, or after all that there are, each may come once more."""

MUTATIONS, SAMPLES = 30, 1000
"""How hard a new design is sought: first near the repeat, then anywhere."""


class Repair(Protocol):
    def mend(self, children: Ints, told: int, row: int, random: Random) -> None:
        """Change the genomes in these slots. The first has this row in the brood that follows `told` candidates."""

    def learn(self, children: Ints) -> None:
        """Take note of a whole brood's scores."""

    def state(self) -> dict[str, Any]:
        """What a checkpoint keeps."""

    def restore(self, saved: dict[str, Any]) -> None: ...


class AsBred(NamedTuple):
    unused: int = 0

    @kernel
    def mend(self, children: Ints, told: int, row: int, random: Random) -> None:
        pass

    @kernel
    def learn(self, children: Ints) -> None:
        pass

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, saved: dict[str, Any]) -> None:
        pass


class Unrepeated(NamedTuple):
    """Mutates a child until its phenotype is one that the run has not had."""

    breeder: Breeder
    seen: NDArray[np.uint32]
    """A hash table of the phenotypes' fingerprints, at most half full."""
    filled: Ints

    @staticmethod
    def among(count: int | None, breeder: Breeder) -> "Unrepeated":
        return Unrepeated(breeder, np.zeros(2 * min(count or REMEMBERED, REMEMBERED), np.uint32), np.zeros(1, np.int64))

    @portable
    def mend(self, children: Ints, told: int, row: int, random: Random) -> None:
        breeder = self.breeder
        for birth, slot in enumerate(children, told + row):
            _branch(random, birth)
            child, length = breeder.genomes[slot], breeder.lengths[slot]
            for attempt in range(MUTATIONS + SAMPLES):
                size = breeder.variation.decode(child[:length], breeder.phenotype)
                if _is_new(breeder.phenotype[:size], self.seen, self.filled):
                    break
                if attempt < MUTATIONS:
                    length = breeder.variation.mutate(
                        breeder.spare[: copy(child[:length], breeder.spare)], child, random
                    )
                else:
                    length = breeder.variation.sample(child, random)
            breeder.lengths[slot] = length

    @portable
    def learn(self, children: Ints) -> None:
        pass

    def state(self) -> dict[str, Any]:
        return {"seen": self.seen, "filled": self.filled}

    def restore(self, saved: dict[str, Any]) -> None:
        checkpoint.restore(self.state(), saved)


@kernel
def _branch(random: Random, birth: int) -> None:
    """A stream of this birth's own, apart from the one that bred it."""
    random.restart(birth, BREEDING)
    random.state[0] = random.bits()


@kernel
def _is_new(phenotype: Floats, seen: NDArray[np.uint32], filled: Ints) -> bool:
    """Whether it is not in the table yet. Afterwards it is."""
    if 2 * filled[0] == len(seen):
        seen[:], filled[0] = 0, 0
    digest = np.uint64(1)
    for value in phenotype:
        digest = (digest ^ np.float64(value).view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        digest = (digest ^ (digest >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    fingerprint, place = np.uint32(digest >> np.uint64(32)) | np.uint32(1), np.int64(np.uint32(digest)) % len(seen)
    while seen[place] != 0:
        if seen[place] == fingerprint:
            return False
        place = (place + 1) % len(seen)
    seen[place] = fingerprint
    filled[0] += 1
    return True
