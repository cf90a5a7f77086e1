"""PESA-II: Corne, Jerram, Knowles and Oates (2001)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.grid import BISECTIONS, GridArchive
from moo_nas.compiling.jit import copy, kernel
from moo_nas.core.algorithm import MAX_POPULATION, Algorithm, Plan, Setup
from moo_nas.core.arrays import Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class PESA2(Algorithm):
    """A parent is a random member of the emptier of two occupied cells of the archive."""

    archive_size: int = setting(100, "Points in the archive", 1, MAX_POPULATION)
    bisections: int = setting(BISECTIONS, "Times that the grid halves each objective", 1, 30)

    def start(self, setup: Setup) -> Plan:
        size = self.pop_size
        archive = GridArchive.empty(self.archive_size, len(setup.objectives), self.bisections)
        engine = PESA2Engine(archive, np.zeros(size, np.int64), np.zeros(1, np.int64))
        return Plan(engine, initial=size, brood=size, capacity=size + self.archive_size)


class PESA2Engine(NamedTuple):
    archive: GridArchive
    members: Ints
    """The latest generation."""
    filled: Ints

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        self.archive.refit()
        for row in range(len(parents)):
            for side in range(2):
                first, second = self.in_random_cell(random), self.in_random_cell(random)
                emptier = first if self.archive.crowd[first] <= self.archive.crowd[second] else second
                parents[row, side] = self.archive.members.slots[emptier]

    @kernel
    def in_random_cell(self, random: Random) -> int:
        """Accepting a member with chance 1 / crowd makes every cell, and every member of it, equally likely."""
        while True:
            index = random.below(self.archive.members.filled[0])
            if random.below(self.archive.crowd[index]) == 0:
                return index

    @kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        self.filled[0] = copy(children, self.members)
        for child in children:
            self.archive.add(population, child, random)

    def kept(self) -> Ints:
        return np.concatenate([self.archive.kept(), self.members[: self.filled[0]]])

    def state(self) -> dict[str, Any]:
        return {"archive": self.archive.state(), "members": self.members, "filled": self.filled}
