"""(1+1)-PAES: Knowles and Corne (2000)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.dominance import BETTER, EQUAL, INCOMPARABLE, relation
from moo_nas.algorithms.kernels.grid import BISECTIONS, GridArchive
from moo_nas.compiling.jit import kernel
from moo_nas.core.algorithm import MAX_POPULATION, Algorithm, Plan, Setup
from moo_nas.core.arrays import Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class PAES(Algorithm):
    """One parent, mutation only. `pop_size` is just the length of a generation."""

    archive_size: int = setting(100, "Points in the archive", 1, MAX_POPULATION)
    bisections: int = setting(BISECTIONS, "Times that the grid halves each objective", 1, 30)

    def start(self, setup: Setup) -> Plan:
        archive = GridArchive.empty(self.archive_size, len(setup.objectives), self.bisections)
        engine = PAESEngine(archive, np.full(1, -1))
        return Plan(engine, initial=1, brood=setup.batch, capacity=1 + self.archive_size, step=1, crosses=False)


class PAESEngine(NamedTuple):
    archive: GridArchive
    parent: Ints

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        parents[:, 0] = self.parent[0]

    @kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        archive, points = self.archive, population.objectives
        for child in children:
            parent = self.parent[0]
            outcome = BETTER if parent < 0 else relation(points[child], points[parent])
            if outcome == INCOMPARABLE:
                if archive.add(population, child, random):
                    archive.refit()
                    near_child = archive.shift(archive.cell_of(points[child]), 0) - 1  # as the child found it
                    near_parent = archive.shift(archive.cell_of(points[parent]), 0)
                    if near_child < near_parent:
                        self.parent[0] = child
            elif outcome == BETTER or (outcome == EQUAL and population.size[child] <= population.size[parent]):
                archive.add(population, child, random)
                self.parent[0] = child

    def kept(self) -> Ints:
        return np.concatenate([self.archive.kept(), self.parent[self.parent >= 0]])

    def state(self) -> dict[str, Any]:
        return {"archive": self.archive.state(), "parent": self.parent}
