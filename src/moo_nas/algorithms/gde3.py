"""GDE3: Kukkonen and Lampinen (2005), figure 2.

The loop writes violations into the objectives, so plain dominance here is the paper's constraint-domination.

Departures from the paper:
- Two infeasible vectors are compared by the sum of their violations, not by dominance among the constraints.
- A variable that leaves its bounds is put on the bound.
- Repeats of a point stay only if there are too few distinct points to fill the population.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.dominance import INCOMPARABLE, WORSE, relation
from moo_nas.algorithms.kernels.ranking import non_dominated_ranks
from moo_nas.algorithms.kernels.selection import combine
from moo_nas.algorithms.kernels.truncation import keep_fronts, last_front, prune_by_crowding
from moo_nas.compiling.jit import allocating_kernel, kernel
from moo_nas.core.algorithm import Algorithm, Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.population import Genomes, Population
from moo_nas.core.random import Random
from moo_nas.core.representation import NOBODY
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class GDE3(Algorithm):
    """Differential evolution of real vectors. A trial replaces a target that it beats; then rank and crowding."""

    variants = ()

    crossover_rate: float = setting(
        0.1, "CR: chance that a variable comes from the mutant; raise it if they interact", 0, 1
    )
    step_size: float = setting(0.5, "F: the weight of the difference between two members", 1e-6, 2)

    def start(self, setup: Setup) -> Plan:
        size, box = self.pop_size, setup.box(self.label)
        if size < 4:
            raise UserError("gde3 makes each trial from four members. Give a population of at least 4.")
        members, filled = np.zeros(size, np.int64), np.zeros(1, np.int64)
        engine = GDE3Engine(members, filled, box.low, box.high, self.crossover_rate, self.step_size)
        return Plan(engine, initial=size, brood=size, capacity=size)


class GDE3Engine(NamedTuple):
    members: Ints
    filled: Ints
    """How many members there are so far."""
    low: Floats
    high: Floats
    crossover_rate: float
    step_size: float

    @kernel
    def propose(self, population: Population, genomes: Genomes, brood: Genomes, random: Random) -> None:
        """DE/rand/1/bin: a trial vector for each member, which is its target and its mother."""
        count, vectors = self.filled[0], genomes.vectors
        first = random.below(count)
        for row in range(len(brood.vectors)):
            target = (first + row) % count
            r1 = _another(count, target, target, target, random)
            r2 = _another(count, target, r1, r1, random)
            r3 = _another(count, target, r1, r2, random)
            plus, minus, base = vectors[self.members[r1]], vectors[self.members[r2]], vectors[self.members[r3]]
            trial, own, always = brood.vectors[row], vectors[self.members[target]], random.below(len(self.low))
            for j in range(len(trial)):
                trial[j] = own[j]
                if random.uniform() < self.crossover_rate or j == always:
                    trial[j] = min(max(base[j] + self.step_size * (plus[j] - minus[j]), self.low[j]), self.high[j])
            brood.parents[row, 0] = self.members[target]

    @allocating_kernel
    def update(self, population: Population, genomes: Genomes, children: Ints, random: Random) -> None:
        """Trials meet their targets. Where both stay the population grows, and is then cut back."""
        beaten = losers(population, genomes, children)
        combined = combine(population, _without(self.members[: self.filled[0]], beaten), _without(children, beaten))
        ranks = non_dominated_ranks(combined.points)
        front, room = last_front(ranks, len(self.members))
        distances = prune_by_crowding(combined.points, front, room)
        self.filled[0] = keep_fronts(combined, ranks, front, distances, self.members, random)

    def kept(self) -> Ints:
        return self.members[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"members": self.members, "filled": self.filled}


@allocating_kernel
def losers(population: Population, genomes: Genomes, trials: Ints) -> Ints:
    """1 for the slot of each trial that its target dominates, and of each target that its trial weakly dominates."""
    beaten = np.zeros(len(population.size), np.int64)
    for trial in trials:
        target = genomes.parents[trial, 0]
        if target != NOBODY:
            standing = relation(population.objectives[trial], population.objectives[target])
            if standing != INCOMPARABLE:
                beaten[trial if standing == WORSE else target] = 1
    return beaten


@allocating_kernel
def _without(slots: Ints, beaten: Ints) -> Ints:
    left, count = np.empty(len(slots), np.int64), 0
    for slot in slots:
        left[count], count = slot, count + 1 - beaten[slot]
    return left[:count]


@kernel
def _another(count: int, first: int, second: int, third: int, random: Random) -> int:
    """A number below `count` that is none of the three, if there are four."""
    while True:
        drawn = random.below(count)
        if count < 4 or drawn not in (first, second, third):
            return drawn
