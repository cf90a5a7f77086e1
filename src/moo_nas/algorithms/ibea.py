"""IBEA: Zitzler and Kuenzli (2004), the adaptive version of algorithm 2.

The loop does steps 1 (initialisation), 4 (termination) and 6 (variation).

Departures from the paper:
- Only feasible candidates are scaled and compared. The others fill what room is left, least violating first.
- Of equally fit candidates on one point, the largest leaves first. See also `distinct`.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.contributions import normalise
from moo_nas.algorithms.kernels.selection import combine, contenders, keep_contenders, tournaments
from moo_nas.algorithms.repeats import RepeatsLast
from moo_nas.compiling.jit import allocating_kernel, kernel
from moo_nas.core.algorithm import Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class IBEA(RepeatsLast):
    """A member's fitness is the loss in a quality indicator if it left. The least fit leave, one at a time."""

    indicator: Literal["hypervolume", "epsilon"] = setting("hypervolume", "Compares two points: hypervolume or epsilon")
    kappa: float = setting(0.05, "Scales the indicator; lower gives dominance more weight", 0.002, 100)

    def start(self, setup: Setup) -> Plan:
        size, by_volume = self.pop_size, self.indicator == "hypervolume"
        engine = IBEAEngine(np.zeros(size, np.int64), np.zeros(1, np.int64), by_volume, self.kappa, self.distinct)
        return Plan(engine, initial=size, brood=size, capacity=size)


class IBEAEngine(NamedTuple):
    members: Ints
    """The population P, fittest first."""
    filled: Ints
    """How many members there are so far."""
    by_volume: bool
    kappa: float
    distinct: bool

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """Step 5, mating selection: binary tournaments with replacement."""
        tournaments(self.members[: self.filled[0]], 2, parents, random)

    @allocating_kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        """Steps 2 and 3."""
        combined = combine(population, self.members[: self.filled[0]], children)
        chosen, points = contenders(population, combined, self.distinct)
        normalise(points.T, 1.0)
        losses = environmental_selection(points, len(self.members), self.by_volume, self.kappa)
        self.filled[0] = keep_contenders(combined, chosen, losses, self.distinct, self.members, random)

    def kept(self) -> Ints:
        return self.members[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"members": self.members, "filled": self.filled}


@allocating_kernel
def environmental_selection(points: Floats, size: int, by_volume: bool, kappa: float) -> Floats:
    """For each scaled point, its fitness with the sign changed once `size` are left; infinity if it is not among them.

    Each also counts itself, for a constant 1, so that repeats tie exactly. No matrix is held: memory is O(n).
    """
    count = points.shape[1]
    losses, indicator, scratch, c = np.zeros(count), np.empty(count), np.empty((2, count)), 1e-300
    for point in range(count):
        indicate(points, point, by_volume, indicator, scratch)
        for other in range(count):
            c = max(c, abs(indicator[other]))
    for point in range(count):  # step 2, fitness assignment
        indicate(points, point, by_volume, indicator, scratch)
        for other in range(count):
            losses[other] += np.exp(-indicator[other] / (c * kappa))
    for _ in range(count - size):  # step 3
        worst, most = 0, -np.inf
        for point in range(count):
            if most <= losses[point] < np.inf:
                worst, most = point, losses[point]
        losses[worst] = np.inf
        indicate(points, worst, by_volume, indicator, scratch)
        for other in range(count):
            if losses[other] < np.inf:
                losses[other] -= np.exp(-indicator[other] / (c * kappa))
    return losses


@kernel
def indicate(points: Floats, point: int, by_volume: bool, indicator: Floats, scratch: Floats) -> None:
    """I({point}, {other}) for every other point. It is negative where the point dominates the other.

    Epsilon is how far the point must move to dominate. Hypervolume is what only the other dominates, up to 2 in each
    objective; or if there is none, minus what only the point does.
    """
    volumes, shared, volume = scratch[0], scratch[1], 1.0
    for other in range(len(indicator)):
        indicator[other], volumes[other], shared[other] = -np.inf, 1.0, 1.0
    for objective in range(len(points)):
        values, own = points[objective], points[objective, point]
        volume *= 2 - own
        for other in range(len(indicator)):
            indicator[other] = max(indicator[other], own - values[other])
            volumes[other] *= 2 - values[other]
            shared[other] *= 2 - max(own, values[other])
    if by_volume:
        for other in range(len(indicator)):
            indicator[other] = volumes[other] - (volume if indicator[other] <= 0 else shared[other])
