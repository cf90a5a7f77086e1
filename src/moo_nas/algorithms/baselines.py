"""What an engine should beat: NeuroLGP's single-objective loop, and random search (Stapleton's thesis, 5.4)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.grid import GridArchive
from moo_nas.algorithms.kernels.selection import combine, tournaments
from moo_nas.compiling.jit import allocating_kernel, copy, kernel
from moo_nas.core.algorithm import Algorithm, Plan, Setup
from moo_nas.core.arrays import Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class GA(Algorithm):
    """Children replace all but the elite. Only the first objective counts; the others break its ties."""

    variants = ()

    tournament: int = setting(5, "Members in a tournament", 1, 1000)
    elite: float = setting(0.2, "Share of the population that stays", 0, 0.99)

    def start(self, setup: Setup) -> Plan:
        size, elite = self.pop_size, int(self.elite * self.pop_size)
        engine = GAEngine(np.zeros(size, np.int64), np.zeros(1, np.int64), self.tournament)
        return Plan(engine, initial=size, brood=size - elite, capacity=size)


class GAEngine(NamedTuple):
    members: Ints
    """Best first."""
    filled: Ints
    tournament: int

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        tournaments(self.members, self.tournament, parents, random)

    @allocating_kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        elite = self.members[: min(self.filled[0], len(self.members) - len(children))]
        self.filled[0] = copy(combine(population, elite, children).slots, self.members)

    def kept(self) -> Ints:
        return self.members[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"members": self.members, "filled": self.filled}


@dataclass(frozen=True, kw_only=True)
class RandomSearch(Algorithm):
    """Every candidate is a new sample. The front comes from an archive of all of them."""

    name = "random"
    variants = ()

    def start(self, setup: Setup) -> Plan:
        size, capacity = self.pop_size, max(100, self.pop_size)
        engine = RandomEngine(GridArchive.empty(capacity, len(setup.objectives)))
        return Plan(engine, initial=size, brood=size, capacity=capacity)


class RandomEngine(NamedTuple):
    archive: GridArchive

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """No parents means a new sample."""

    @kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        for child in children:
            self.archive.add(population, child, random)

    def kept(self) -> Ints:
        return self.archive.kept()

    def state(self) -> dict[str, Any]:
        return {"archive": self.archive.state()}
