"""What SDO, PSDO and SNO share (Stapleton's thesis, 4.1): each candidate's semantic distance from a pivot."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.algorithms.kernels.ranking import crowding_distances, non_dominated_ranks
from moo_nas.algorithms.kernels.selection import combine_on
from moo_nas.algorithms.semantic.variant import Variant
from moo_nas.compiling.jit import allocating_kernel, copy, kernel
from moo_nas.core.algorithm import Plan, Probe
from moo_nas.core.arrays import Ints
from moo_nas.core.population import Population
from moo_nas.core.problem import Problem
from moo_nas.core.random import Random
from moo_nas.core.representation import Variation

RECENT, PIVOT = range(2)


@dataclass(frozen=True, kw_only=True)
class PivotVariant(Variant):
    prefers_similar: ClassVar[bool] = False

    def adapt(self, variation: Variation, plan: Plan, problem: Problem, probe: Probe) -> Variation:
        self.require_semantics(problem)
        return variation

    def with_pivot(self, plan: Plan, engine: Any, source: Ints, source_filled: Ints, lookback: int) -> Plan:
        low, high = (self.ubss, np.inf) if self.lbss is None else (self.lbss, self.ubss)
        recent, counts = np.zeros(plan.initial + plan.brood, np.int64), np.zeros(2, np.int64)
        wrapped = PivotEngine(engine, source, source_filled, recent, counts, lookback, low, high, self.prefers_similar)
        return replace(plan, engine=wrapped, capacity=plan.capacity + 1 + len(recent), criteria=1, semantics=True)


class PivotEngine(NamedTuple):
    """Keeps the last column of the objectives, -distance / cases, for an engine with `members` and `filled`."""

    engine: Any
    source: Ints
    """The engine's own array of the slots that the pivot comes from, with the number in use."""
    source_filled: Ints
    recent: Ints
    """The children since the pivot was chosen."""
    counts: Ints
    """At `RECENT`, how many those are. At `PIVOT`, the pivot's slot plus one; 0 until there is one."""
    lookback: int
    """How many of the recent children may become the pivot too."""
    low: float
    high: float
    prefers_similar: bool

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        self.engine.select(population, parents, random)

    @kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        counts, members = self.counts, self.engine.members
        counts[RECENT] += copy(children, self.recent[counts[RECENT] :])
        if counts[RECENT] >= len(members) or counts[PIVOT] == 0:  # a generation has passed, or it is the first
            source = self.source[: self.source_filled[0]]
            recent = self.recent[: min(counts[RECENT], self.lookback)] if len(source) else children
            counts[RECENT], counts[PIVOT] = 0, 1 + choose_pivot(population, source, recent, random)
            self.assign_distances(population, members[: self.engine.filled[0]])
        self.assign_distances(population, children)
        self.engine.survive(population, children, random)

    @kernel
    def assign_distances(self, population: Population, slots: Ints) -> None:
        """Eqs. 4.1 to 4.4."""
        pivot, low, high = population.semantics[self.counts[PIVOT] - 1], np.float32(self.low), np.float32(self.high)
        for slot in slots:
            if population.feasible(slot):
                share = _cases_apart(population.semantics[slot], pivot, low, high) / len(pivot)
                population.objectives[slot, -1] = share - 1 if self.prefers_similar else -share

    def kept(self) -> Ints:
        pivot = self.counts[PIVOT:] - 1
        return np.concatenate([self.engine.kept(), self.recent[: self.counts[RECENT]], pivot[pivot >= 0]])

    def state(self) -> dict[str, Any]:
        return {"engine": self.engine.state(), "recent": self.recent, "counts": self.counts}


@kernel
def _cases_apart(outputs: NDArray[np.float32], pivot: NDArray[np.float32], low: np.float32, high: np.float32) -> int:
    count = 0
    for case in range(len(pivot)):
        gap = abs(outputs[case] - pivot[case])
        count += (low <= gap) & (gap <= high)
    return count


@allocating_kernel
def choose_pivot(population: Population, members: Ints, children: Ints, random: Random) -> int:
    """The first front's distinct point with the largest finite crowding distance; a random one if there is none."""
    combined = combine_on(population.values.shape[1], population, members, children)
    ranks = non_dominated_ranks(combined.points)
    distances = crowding_distances(combined.points, ranks)
    best, best_key = 0, (-np.inf, 0.0)
    for candidate, point in enumerate(combined.point_of):
        if ranks[point] == 0 and combined.repeat[candidate] == 0:
            key = (distances[point] if distances[point] < np.inf else -1.0, random.uniform())
            if key > best_key:
                best, best_key = candidate, key
    return int(combined.slots[best])
