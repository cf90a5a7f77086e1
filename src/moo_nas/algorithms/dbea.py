"""I-DBEA: Asafuddoula, Ray and Sarker (2015)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.corners import Corners
from moo_nas.algorithms.kernels.directions import directions
from moo_nas.algorithms.kernels.dominance import BETTER, SolutionSet
from moo_nas.compiling.jit import kernel
from moo_nas.core.algorithm import Algorithm, Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import BARRIER, Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class DBEA(Algorithm):
    """One member for each direction. A child replaces a member that is further from its direction."""

    strict: bool = setting(True, "Discard a child only if another is better in every objective, not if it is dominated")

    def start(self, setup: Setup) -> Plan:
        objectives = len(setup.objectives)
        weights = directions(self.name, self.pop_size, objectives)
        size = len(weights)
        engine = DBEAEngine(
            members=SolutionSet.empty(size, objectives),
            corners=Corners.empty(objectives),
            turn=np.zeros(1, np.int64),
            distances=np.zeros((2, size)),
            directions=(weights / np.linalg.norm(weights, axis=1, keepdims=True)).T.copy(),
            strict=self.strict,
            child_distances=np.zeros((2, size)),
            largest=np.zeros(objectives),
        )
        return Plan(engine, initial=size, brood=setup.batch, capacity=size, step=size)

    def identity(self, space: Any) -> dict[str, Any]:
        """Runs that discard every dominated child are stored without this setting."""
        return {name: value for name, value in self.values().items() if name != "strict" or value}


class DBEAEngine(NamedTuple):
    members: SolutionSet
    corners: Corners
    turn: Ints
    distances: Floats
    """(2, members): each one's squared distance from its direction (d2), and its distance along it (d1)."""
    directions: Floats
    """(objectives, members), of unit length."""
    strict: bool
    child_distances: Floats
    """Room for a child's `distances`, to every direction."""
    largest: Floats
    """Room for the largest value of each objective."""

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """Each member in turn, with a random mate."""
        slots = self.members.slots
        for row in range(len(parents)):
            parents[row, 0] = slots[(self.turn[0] + row) % len(slots)]
            parents[row, 1] = slots[random.below(len(slots))]

    @kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        members, size = self.members, len(self.members.slots)
        for child in children:
            point, starting = population.objectives[child], members.filled[0] < size
            self.turn[0] = (self.turn[0] + 1) % size
            if starting:
                members.put(members.filled[0], child, point)
            elif is_strictly_dominated(point, members, self.corners) if self.strict else members.dominate(point):
                continue
            moved = population.feasible(child) and self.corners.offer(point)
            if members.filled[0] == size and (moved or starting):
                self.normalise(population)
            if not starting:
                self.replace(child, point, random)

    @kernel
    def normalise(self, population: Population) -> None:
        """Find the intercepts again, and with them each member's distances."""
        self.find_largest(population)
        self.corners.fit(self.largest)
        for index, slot in enumerate(self.members.slots):
            self.find_distances(population.objectives[slot], index, index + 1, self.distances)

    @kernel
    def find_largest(self, population: Population) -> None:
        """Among the feasible members. The strict rule lets dominated ones in, and they would stretch the scale."""
        members, largest = self.members, self.largest
        largest[:] = -np.inf
        for slot in members.slots:
            point, extends = population.objectives[slot], False
            for objective in range(len(largest)):
                extends |= point[objective] > largest[objective]
            if extends and population.feasible(slot) and not (self.strict and members.dominate(point)):
                for objective in range(len(largest)):
                    largest[objective] = max(largest[objective], point[objective])

    @kernel
    def replace(self, child: int, point: Floats, random: Random) -> None:
        """A random one of the members that the child beats on d2, or ties on d2 and beats on d1."""
        members, own, held = self.members, self.child_distances, self.distances
        self.find_distances(point, 0, len(members.slots), own)
        for index in range(len(members.slots)):
            nearer, level = own[0, index] < held[0, index], own[0, index] == held[0, index]
            members.relations[index] = BETTER * (nearer | (level & (own[1, index] < held[1, index])))
        beaten = members.count_of(BETTER)
        if beaten:
            index = members.pick(BETTER, random.below(beaten))
            members.put(index, child, point)
            held[0, index], held[1, index] = own[0, index], own[1, index]

    @kernel
    def find_distances(self, point: Floats, start: int, stop: int, distances: Floats) -> None:
        """The normalised point's d2 and d1 for a range of directions. An infeasible point is further than any other."""
        across, along = distances[0, start:stop], distances[1, start:stop]
        along[:] = length = 0.0
        if point[0] >= BARRIER:
            across[:] = point[0]
            return
        for objective in range(len(point)):
            offset = (point[objective] - self.corners.ideal[objective]) / self.corners.intercepts[objective]
            length += offset**2
            components = self.directions[objective, start:stop]
            for index in range(len(along)):
                along[index] += offset * components[index]
        for index in range(len(along)):
            across[index] = length - along[index] ** 2

    def kept(self) -> Ints:
        return self.members.kept()

    def state(self) -> dict[str, Any]:
        return {
            "members": self.members.state(),
            "corners": self.corners.state(),
            "turn": self.turn,
            "distances": self.distances,
        }


@kernel
def is_strictly_dominated(point: Floats, members: SolutionSet, corners: Corners) -> bool:
    """Whether a member or a corner solution is better in every objective."""
    return members.strictly_dominate(point) or corners.strictly_dominate(point)
