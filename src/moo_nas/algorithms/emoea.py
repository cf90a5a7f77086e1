"""epsilon-MOEA: Deb, Mohan and Mishra (2003)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.dominance import BETTER, EQUAL, WORSE, SolutionSet, relation
from moo_nas.algorithms.kernels.scale import Scale
from moo_nas.algorithms.repeats import RepeatsLast
from moo_nas.compiling.jit import kernel
from moo_nas.core.algorithm import MAX_POPULATION, Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class EMOEA(RepeatsLast):
    """A population, and an archive with one point in each non-dominated box."""

    epsilon: float | None = setting(
        None,
        "A box's side, as a share of each objective's width; 0.01, or 0.05 for each objective past two",
        1e-9,
        1,
    )
    archive_size: int = setting(2000, "Boxes at most; past it a random one goes", 1, MAX_POPULATION)

    def start(self, setup: Setup) -> Plan:
        objectives, size = len(setup.objectives), self.pop_size
        engine = EMOEAEngine(
            members=SolutionSet.empty(size, objectives),
            boxes=SolutionSet.empty(self.archive_size, objectives),
            scale=Scale.of(setup.objectives),
            epsilon=self.epsilon or min(0.25, max(0.01, 0.05 * (objectives - 2))),
            distinct=self.distinct,
            seen=np.zeros(1, np.int64),
            box=np.zeros(objectives),
        )
        return Plan(engine, initial=size, brood=setup.batch, capacity=size + self.archive_size, step=1)


class EMOEAEngine(NamedTuple):
    members: SolutionSet
    boxes: SolutionSet
    """The archive. Its points are the boxes' corners, in units of a box."""
    scale: Scale
    epsilon: float
    distinct: bool
    seen: Ints
    """Candidates so far."""
    box: Floats
    """Where `locate` writes."""

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        members, points = self.members.slots, population.objectives
        for row in range(len(parents)):
            first, second = members[random.below(len(members))], members[random.below(len(members))]
            winner = second if relation(points[first], points[second]) == WORSE else first
            side = random.below(2)
            parents[row, side] = winner
            parents[row, 1 - side] = self.boxes.slots[random.below(self.boxes.filled[0])]

    @kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        members, size = self.members, len(self.members.slots)
        starting = members.filled[0] < size
        if starting:
            self.scale.follow(population, children)
        for child in children:
            if starting:
                members.put(members.filled[0], child, population.objectives[child])
            else:
                self.add_to_population(population, child, random)
            self.add_to_archive(population, child, random)
            self.seen[0] += 1
            if self.seen[0] % size == 0 and self.scale.follow(population, members.slots):
                count, self.boxes.filled[0] = self.boxes.filled[0], 0
                for slot in self.boxes.slots[:count]:  # the archive refills behind this cursor
                    self.add_to_archive(population, slot, random)

    @kernel
    def add_to_population(self, population: Population, child: int, random: Random) -> None:
        members, point = self.members, population.objectives[child]
        members.compare(point)
        beaten = members.count_of(BETTER)
        if self.distinct and members.count_of(EQUAL):
            members.replace_twin(child, population.size)
        elif beaten:
            members.put(members.pick(BETTER, random.below(beaten)), child, point)
        elif not members.count_of(WORSE):
            members.put(random.below(len(members.slots)), child, point)

    @kernel
    def add_to_archive(self, population: Population, slot: int, random: Random) -> None:
        boxes, box = self.boxes, self.box
        own = self.locate(population, slot)
        boxes.compare(box)
        if boxes.count_of(WORSE):
            return
        if boxes.count_of(EQUAL):
            index = boxes.pick(EQUAL, 0)
            rival = boxes.slots[index]
            if (own, population.size[slot]) <= (self.locate(population, rival), population.size[rival]):
                boxes.slots[index] = slot
            return
        for _ in range(boxes.count_of(BETTER)):
            boxes.remove(boxes.pick(BETTER, 0))
        count = boxes.filled[0]
        boxes.put(count if count < len(boxes.slots) else random.below(count), slot, box)

    @kernel
    def locate(self, population: Population, slot: int) -> float:
        """Write the candidate's box, and return its squared distance from the corner."""
        distance = 0.0
        for objective in range(len(self.box)):
            place = population.objectives[slot, objective] / (self.epsilon * self.scale.widths[objective])
            self.box[objective] = np.floor(place)
            distance += (place - np.floor(place)) ** 2
        return distance

    def kept(self) -> Ints:
        return np.concatenate([self.boxes.kept(), self.members.kept()])

    def state(self) -> dict[str, Any]:
        return {
            "members": self.members.state(),
            "boxes": self.boxes.state(),
            "scale": self.scale.state(),
            "seen": self.seen,
        }
