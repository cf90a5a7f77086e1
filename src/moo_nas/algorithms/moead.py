"""MOEA/D: Zhang and Li (2007), section III-A, with the replacement cap of Li and Zhang (2009).

The loop breeds the child of step 2.1 from the parents that `select` picks, and does step 3 (stopping).

Departures from the 2007 paper:
- There is no step 2.2 (improvement), which is particular to a problem.
- A child replaces at most `replacements` of the neighbours that it beats, not all. See also `distinct`.
- EP is bounded, and takes in the initial population too. The result is the front of EP and the members together.
- g divides each objective by its width (`Scale`), and no weight is below 0.0001.
- With a `batch` above 1, several subproblems breed before any of their children is taken in.

Only the cap comes from the 2009 paper: parents are always neighbours, and the operators are the representation's.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.decomposition import PBI, Decomposition, Tchebycheff, WeightedSum
from moo_nas.algorithms.kernels.directions import directions, neighbourhoods
from moo_nas.algorithms.kernels.dominance import EQUAL, relation
from moo_nas.algorithms.kernels.grid import GridArchive
from moo_nas.algorithms.kernels.scale import Scale
from moo_nas.algorithms.repeats import RepeatsLast
from moo_nas.compiling.jit import kernel
from moo_nas.core.algorithm import MAX_POPULATION, Plan, Setup
from moo_nas.core.arrays import Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class MOEAD(RepeatsLast):
    """One member for each weight vector. Children come from, and replace, their neighbours."""

    variants = ("ssc", "sdo", "psdo", "sno")
    # "paper" is the protocol of Stapleton's thesis. The default theta is Zhang and Li's.
    presets = {"paper": {"replacements": MAX_POPULATION, "theta": 0.1, "archive_size": 5000}}  # noqa: RUF012

    decomposition: Literal["tchebycheff", "weighted-sum", "pbi"] = setting(
        "tchebycheff", "How objectives become one number"
    )
    neighbours: int = setting(20, "Size of a neighbourhood, at most the population", 1, 1000)
    replacements: int = setting(2, "Neighbours that one child may replace", 1, MAX_POPULATION)
    theta: float = setting(5.0, "PBI's penalty on distance from the direction", 0, 1e6)
    archive_size: int | None = setting(None, "Points in the external archive; the population's size", 1, MAX_POPULATION)

    def start(self, setup: Setup) -> Plan:
        """Step 1, initialisation. The loop samples the population of step 1.3."""
        objectives = len(setup.objectives)
        weights = directions(self.name, self.pop_size, objectives)
        size, archive_size = len(weights), self.archive_size or self.pop_size
        neighbours = neighbourhoods(weights, min(self.neighbours, size))  # step 1.2
        if self.decomposition == "pbi":
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
        kind = {"tchebycheff": Tchebycheff, "weighted-sum": WeightedSum, "pbi": PBI}[self.decomposition]
        decomposition = kind(
            weights=np.maximum(weights, 1e-4),  # a zero weight would keep weakly dominated points
            ideal=np.full(objectives, np.inf),  # step 1.4; the initial population lowers it
            scale=Scale.of(setup.objectives),
            theta=self.theta,
        )
        engine = MOEADEngine(
            members=np.zeros(size, np.int64),
            filled=np.zeros(1, np.int64),
            turn=np.zeros(1, np.int64),
            archive=GridArchive.empty(archive_size, objectives),  # step 1.1
            decomposition=decomposition,
            neighbours=neighbours,
            replacements=self.replacements,
            distinct=self.distinct,
            beaten=neighbours[0].copy(),
        )
        return Plan(engine, initial=size, brood=setup.batch, capacity=size + archive_size, step=size)


class MOEADEngine(NamedTuple):
    members: Ints
    """The current solution of each subproblem."""
    filled: Ints
    """How many subproblems have one so far."""
    turn: Ints
    """The paper's i: the subproblem whose child comes next."""
    archive: GridArchive
    """EP, the external population."""
    decomposition: Decomposition
    neighbours: Ints
    """B, a row for each subproblem: the T nearest subproblems, starting with itself."""
    replacements: int
    """The 2009 paper's n_r."""
    distinct: bool
    beaten: Ints
    """Scratch space, so that `update_neighbours` allocates nothing."""

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """Step 2.1, reproduction: two different neighbours of the subproblem whose turn it is."""
        for row in range(len(parents)):
            near = self.neighbours[(self.turn[0] + row) % len(self.members)]
            first = random.below(len(near))
            second = (first + 1 + random.below(len(near) - 1)) % len(near)  # any but the first
            parents[row, 0], parents[row, 1] = self.members[near[first]], self.members[near[second]]

    @kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        """Steps 2.3 to 2.5 for each child. The first children are the initial population, one for each subproblem."""
        for child in children:
            self.decomposition.update_ideal(population.objectives[child])  # step 2.3, update of z
            if self.filled[0] < len(self.members):  # step 1.3
                self.members[self.filled[0]] = child
                self.filled[0] += 1
            elif not (self.distinct and self.repeats_member(population, child)):
                self.update_neighbours(population, child, random)  # step 2.4, update of neighbouring solutions
            self.archive.add(population, child, random)  # step 2.5, update of EP
            self.turn[0] = (self.turn[0] + 1) % len(self.members)
            if self.turn[0] == 0:  # every subproblem has had its turn
                self.decomposition.scale.follow(population, self.members)

    @kernel
    def repeats_member(self, population: Population, child: int) -> bool:
        """Whether a member is on the child's point. If so, the child takes its place, unless it is larger."""
        points = population.objectives
        for subproblem, member in enumerate(self.members):
            if points[member, 0] == points[child, 0] and relation(points[member], points[child]) == EQUAL:
                if population.size[child] <= population.size[member]:
                    self.members[subproblem] = child
                return True
        return False

    @kernel
    def update_neighbours(self, population: Population, child: int, random: Random) -> None:
        """The child replaces neighbours that are no better on their own subproblem: at most `replacements` of them."""
        g, points, beaten, count = self.decomposition, population.objectives, self.beaten, 0
        for neighbour in self.neighbours[self.turn[0]]:
            beaten[count] = neighbour  # it stays listed only if the next line counts it
            count += g.cost(points[child], neighbour) <= g.cost(points[self.members[neighbour]], neighbour)
        for _ in range(min(count, self.replacements)):  # draw from the list at random, each at most once
            drawn = random.below(count)
            self.members[beaten[drawn]] = child
            beaten[drawn], count = beaten[count - 1], count - 1

    def kept(self) -> Ints:
        return np.concatenate([self.archive.kept(), self.members[: self.filled[0]]])

    def state(self) -> dict[str, Any]:
        return {
            "members": self.members,
            "filled": self.filled,
            "turn": self.turn,
            "archive": self.archive.state(),
            "ideal": self.decomposition.ideal,
            "scale": self.decomposition.scale.state(),
        }
