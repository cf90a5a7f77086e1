"""SPEA2: Zitzler, Laumanns and Thiele (2001), Algorithm 1.

The loop does steps 1 (initialisation), 4 (termination) and 6 (variation). The paper's sums run over candidates. Here
they run over distinct points, each weighted by its `copies`, which gives the same sums unless `distinct` is on.

Departures from the paper:
- k is 1 by default. The paper takes the square root of the population's and the archive's sizes together.
- The archive is always as large as the population.
- Distances are between objectives scaled by their ranges, in the density and in truncation.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.dominance import BETTER, WORSE, relate
from moo_nas.algorithms.kernels.neighbours import kth_distances, neighbours_among
from moo_nas.algorithms.kernels.scale import divide_by_ranges
from moo_nas.algorithms.kernels.selection import Combined, combine, keep_best, tournaments
from moo_nas.algorithms.repeats import RepeatsLast
from moo_nas.compiling.jit import allocating_kernel, copy, kernel
from moo_nas.core.algorithm import MAX_POPULATION, Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting

ARCHIVED, TRUNCATED, DOMINATED = range(3)
"""The order in which candidates enter the next archive: those chosen, the other non-dominated, then the rest."""


@dataclass(frozen=True, kw_only=True)
class SPEA2(RepeatsLast):
    """Raw fitness plus density. Distances are between objectives scaled by their ranges."""

    variants = ("ssc", "sdo", "psdo")

    neighbour: int = setting(1, "Density is 1 / (2 + the distance to this nearest neighbour)", 1, MAX_POPULATION)

    def start(self, setup: Setup) -> Plan:
        size = self.pop_size
        engine = SPEA2Engine(np.zeros(size, np.int64), np.zeros(1, np.int64), self.neighbour, self.distinct)
        return Plan(engine, initial=size, brood=size, capacity=size)


class SPEA2Engine(NamedTuple):
    members: Ints
    """The archive, sorted by fitness: best first. The paper's population is the latest children."""
    filled: Ints
    """How many members there are so far."""
    neighbour: int
    """The paper's k."""
    distinct: bool

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """Step 5, mating selection: binary tournaments in the archive."""
        tournaments(self.members, 2, parents, random)

    @allocating_kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        combined = combine(population, self.members[: self.filled[0]], children)  # the archive and the population
        points, copies = combined.points, self.counted(combined)

        # Step 2, fitness assignment (3.1)
        raw = raw_fitness(points, copies)  # R
        divide_by_ranges(points, population, combined.slots)
        density = 1 / (2 + kth_distances(points, copies, self.neighbour))  # D
        fitness = raw + density  # F

        # Step 3, environmental selection (3.2)
        archived = copies * (raw == 0)  # how many each point sends to the archive: at first, all the non-dominated
        truncate(points, archived, len(self.members))  # if they are too many
        self.fill_archive(combined, archived, fitness, random)  # topped up, if they are too few

    @allocating_kernel
    def counted(self, combined: Combined) -> Ints:
        """How many candidates count on each point: all of them, or one with `distinct`."""
        return np.ones(len(combined.copies), np.int64) if self.distinct else combined.copies

    @allocating_kernel
    def fill_archive(self, combined: Combined, archived: Ints, fitness: Floats, random: Random) -> None:
        """Take as many from each point as `archived` says. If that leaves room, the fittest of the rest fill it."""
        keys = np.empty((2, len(combined.slots)))
        for candidate, point in enumerate(combined.point_of):
            if combined.repeat[candidate] < archived[point]:
                keys[0, candidate] = ARCHIVED
            else:
                keys[0, candidate] = TRUNCATED if fitness[point] < 1 else DOMINATED  # F < 1 means non-dominated
            keys[1, candidate] = fitness[point]
        self.filled[0] = keep_best(combined, keys, self.distinct, self.members, random)

    def kept(self) -> Ints:
        return self.members[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"members": self.members, "filled": self.filled}


@allocating_kernel
def raw_fitness(points: Floats, copies: Ints) -> Floats:
    """A candidate's strength S is how many it dominates. Its raw fitness R is the sum of its dominators' strengths.

    The points are sorted, so a point's dominators come before it, and one pass finds both.
    """
    count = len(copies)
    raw, summed_strengths = np.empty(count), np.zeros(count, np.int64)  # S times the point's copies
    relations, own = np.empty(count, np.int64), np.empty(len(points))
    for point in range(count):
        copy(points[:, point], own)
        relate(points, count, own, relations)  # BETTER where this point dominates the other
        strength = of_dominators = 0
        for other in range(count):
            strength += copies[other] * (relations[other] == BETTER)
            of_dominators += summed_strengths[other] * (relations[other] == WORSE)
        summed_strengths[point], raw[point] = copies[point] * strength, of_dominators
    return raw


@allocating_kernel
def truncate(points: Floats, archived: Ints, size: int) -> None:
    """The truncation operator: remove the most crowded candidate from `archived` until `size` are left."""
    neighbours = neighbours_among(points, archived)
    for _ in range(archived.sum() - size):
        neighbours.remove(neighbours.most_crowded())
