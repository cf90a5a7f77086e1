"""NSGA-II: Deb, Pratap, Agarwal and Meyarivan (2002), section III.

The loop samples the first population, and does make-new-pop with the parents that `select` picks. It also writes
violations into the objectives, so plain dominance here is the paper's constrained-domination.

Departures from the paper:
- The fronts are the paper's, but come from a sweep over sorted points, without its counts n and sets S.
- Crowding is measured between distinct points, so repeats of a point get none. See also `distinct`.
- Crowding counts in the first generation's tournaments too, where the paper names only rank.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.ranking import crowding_distances, non_dominated_ranks
from moo_nas.algorithms.kernels.selection import Combined, combine, keep_best, tournaments
from moo_nas.algorithms.repeats import RepeatsLast
from moo_nas.compiling.jit import allocating_kernel, kernel
from moo_nas.core.algorithm import Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random


@dataclass(frozen=True, kw_only=True)
class NSGA2(RepeatsLast):
    """Rank, then crowding. Of the repeats of a point, only the smallest gets its crowding credit."""

    variants = ("ssc", "sdo", "psdo")

    def start(self, setup: Setup) -> Plan:
        size = self.pop_size
        engine = NSGA2Engine(np.zeros(size, np.int64), np.zeros(1, np.int64), self.distinct)
        return Plan(engine, initial=size, brood=size, capacity=size)

    def identity(self, space: Any) -> dict[str, Any]:
        """Every stored run of NSGA-II names `distinct`, on or off."""
        return self.values()


class NSGA2Engine(NamedTuple):
    members: Ints
    """The population P, sorted by the crowded comparison: best first."""
    filled: Ints
    """How many members there are so far."""
    distinct: bool

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """Binary tournaments on the crowded comparison, which is the order that `survive` left the members in."""
        tournaments(self.members, 2, parents, random)

    @allocating_kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        """The main loop (III-C). One sort takes whole fronts while they fit, then the least crowded of the next."""
        combined = combine(population, self.members[: self.filled[0]], children)  # R = P + Q
        ranks = non_dominated_ranks(combined.points)  # fast-non-dominated-sort (III-A)
        distances = crowding_distances(combined.points, ranks)  # crowding-distance-assignment (III-B)
        keys = crowded_comparison(combined, ranks, distances)
        self.filled[0] = keep_best(combined, keys, self.distinct, self.members, random)  # the next P

    def kept(self) -> Ints:
        return self.members[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"members": self.members, "filled": self.filled}


@allocating_kernel
def crowded_comparison(combined: Combined, ranks: Ints, distances: Floats) -> Floats:
    """The order of III-B as a sort key for each candidate: the lower rank wins, then the larger distance.

    The least key is best. The distance adds from 0, on a boundary, to a half, so it decides only within a front.
    """
    keys = np.empty((1, len(combined.slots)))
    for candidate, point in enumerate(combined.point_of):
        distance = 0.0 if combined.repeat[candidate] else distances[point]
        keys[0, candidate] = ranks[point] + 0.5 / (1 + distance)
    return keys
