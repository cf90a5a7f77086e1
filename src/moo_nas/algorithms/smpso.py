"""SMPSO: Nebro, Durillo, Garcia-Nieto, Coello Coello, Luna and Alba (2009), algorithm 1.

A particle's next position is a child. Its mother is the present position, and its father the leader.

Departures from the paper:
- A velocity is the step that the particle really took, so it includes a mutation, and ends at a bound.
- On a bound the velocity is reversed, and the constriction is 1 while C1 + C2 <= 4, as in the authors' jMetal.
- The archive takes in a whole swarm before it removes its most crowded leaders, and is as large as the swarm.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.dominance import WORSE, relation
from moo_nas.algorithms.kernels.ranking import non_dominated_ranks
from moo_nas.algorithms.kernels.selection import combine, places_by_slot, tournaments
from moo_nas.algorithms.kernels.truncation import keep_fronts, last_front, prune_by_crowding
from moo_nas.compiling.jit import ZERO, allocating_kernel, kernel
from moo_nas.core.algorithm import Algorithm, Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Genomes, Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting

MUTATION_INDEX = 20


@dataclass(frozen=True, kw_only=True)
class SMPSO(Algorithm):
    """A swarm of real vectors, with a limit on speed. Particles follow their own best and an uncrowded leader."""

    variants = ()

    inertia: float = setting(0.1, "Share of its velocity that a particle keeps", 0, 1)
    turbulence: float = setting(0.15, "Share of particles that are mutated after they move", 0, 1)

    def start(self, setup: Setup) -> Plan:
        size, box = self.pop_size, setup.box(self.label)
        (particles, bests, leaders), (filled, leading) = np.zeros((3, size), np.int64), np.zeros((2, 1), np.int64)
        swarm = Swarm(particles, bests, np.zeros((size, len(box.low))), filled)
        engine = SMPSOEngine(swarm, leaders, leading, box.low, box.high, self.inertia, self.turbulence)
        return Plan(engine, initial=size, brood=size, capacity=3 * size)


class Swarm(NamedTuple):
    positions: Ints
    """Where each particle is, as a slot."""
    bests: Ints
    """Each particle's memory: its latest position that the one remembered before did not dominate."""
    velocities: Floats
    filled: Ints
    """How many particles there are so far."""


class SMPSOEngine(NamedTuple):
    swarm: Swarm
    leaders: Ints
    """The archive, least crowded first."""
    leading: Ints
    """How many leaders there are."""
    low: Floats
    high: Floats
    inertia: float
    turbulence: float

    @kernel
    def propose(self, population: Population, genomes: Genomes, brood: Genomes, random: Random) -> None:
        """computeSpeed, updatePosition and mutation. Each leader wins a binary tournament on crowding."""
        swarm, vectors = self.swarm, genomes.vectors
        tournaments(self.leaders[: self.leading[0]], 2, brood.parents, random)
        first = random.below(swarm.filled[0])
        for row in range(len(brood.vectors)):
            particle = (first + row) % swarm.filled[0]
            brood.parents[row, 0] = swarm.positions[particle]
            x, best = vectors[swarm.positions[particle]], vectors[swarm.bests[particle]]
            leader, velocity, moved = vectors[brood.parents[row, 1]], swarm.velocities[particle], brood.vectors[row]
            c1, c2, r1, r2 = 1.5 + random.uniform(), 1.5 + random.uniform(), random.uniform(), random.uniform()
            chi, mutates = constriction(c1 + c2), random.uniform() < self.turbulence
            for j in range(len(x)):
                width = self.high[j] - self.low[j]
                speed = chi * (self.inertia * velocity[j] + c1 * r1 * (best[j] - x[j]) + c2 * r2 * (leader[j] - x[j]))
                moved[j] = min(max(x[j] + min(max(speed, -width / 2), width / 2), self.low[j]), self.high[j])
                if mutates and random.below(len(x)) == 0:
                    moved[j] = min(max(moved[j] + width * polynomial_step(random), self.low[j]), self.high[j])

    @allocating_kernel
    def update(self, population: Population, genomes: Genomes, children: Ints, random: Random) -> None:
        """updateLeadersArchive, then updateParticlesMemory."""
        combined = combine(population, self.leaders[: self.leading[0]], children)
        ranks = non_dominated_ranks(combined.points)
        front, _ = last_front(ranks, ZERO)
        room = min(len(front), len(self.leaders))
        distances = prune_by_crowding(combined.points, front, room)
        self.leading[0] = keep_fronts(combined, ranks, front, distances, self.leaders[:room], random)

        swarm = self.swarm
        particles = places_by_slot(population, swarm.positions[: swarm.filled[0]])
        for child in children:
            mother = genomes.parents[child, 0]
            particle = particles[mother]
            if particle < 0:  # a sample starts at rest, as a new particle or in place of any
                particle = swarm.filled[0] if swarm.filled[0] < len(swarm.bests) else random.below(len(swarm.bests))
                swarm.filled[0], swarm.bests[particle], mother = max(swarm.filled[0], particle + 1), child, child
            swarm.positions[particle], x = child, genomes.vectors[child]
            for j in range(len(x)):
                step = x[j] - genomes.vectors[mother, j]
                swarm.velocities[particle, j] = step if self.low[j] < x[j] < self.high[j] else -step
            if relation(population.objectives[child], population.objectives[swarm.bests[particle]]) != WORSE:
                swarm.bests[particle] = child

    def kept(self) -> Ints:
        swarm, count = self.swarm, self.swarm.filled[0]
        return np.concatenate([self.leaders[: self.leading[0]], swarm.positions[:count], swarm.bests[:count]])

    def state(self) -> dict[str, Any]:
        return {**self.swarm._asdict(), "leaders": self.leaders, "leading": self.leading}


@kernel
def constriction(phi: float) -> float:
    """Clerc and Kennedy's coefficient. The paper takes no absolute value, so past 4 it turns the particle round."""
    return float(2 / (2 - phi - np.sqrt(phi**2 - 4 * phi))) if phi > 4 else 1.0


@kernel
def polynomial_step(random: Random) -> float:
    """Deb and Goyal's polynomial mutation, as a share of a variable's range."""
    draw = 2 * random.uniform()
    length = 1 - min(draw, 2 - draw) ** (1 / (MUTATION_INDEX + 1))
    return float(-length if draw < 1 else length)
