"""Pareto dominance: between two points, and between one point and a set. All objectives are minimised."""

from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Floats, Ints

EQUAL, BETTER, WORSE, INCOMPARABLE = range(4)
"""How one point stands to another under Pareto dominance: bit 0 is "less somewhere", bit 1 "greater somewhere"."""


@kernel
def relation(first: Floats, second: Floats) -> int:
    found = EQUAL
    for objective in range(len(first)):
        found |= (first[objective] < second[objective]) | (first[objective] > second[objective]) << 1
    return found


@kernel
def relate(points: Floats, count: int, point: Floats, relations: Ints) -> None:
    """`relation` of `point` to each of the first `count` columns of `points`."""
    for index in range(count):
        relations[index] = EQUAL
    for objective in range(len(points)):
        values, own = points[objective], point[objective]
        for index in range(count):
            relations[index] |= (own < values[index]) | (own > values[index]) << 1


class SolutionSet(NamedTuple):
    """Candidates with their points packed by objective, so that one point is compared with all at SIMD speed."""

    slots: Ints
    points: Floats
    """(objectives, capacity)."""
    filled: Ints
    """How many members there are."""
    relations: Ints
    """How the point last compared stands to each member."""

    @staticmethod
    def empty(capacity: int, objectives: int) -> "SolutionSet":
        slots = np.zeros(capacity, np.int64)
        return SolutionSet(slots, np.zeros((objectives, capacity)), np.zeros(1, np.int64), slots.copy())

    @kernel
    def compare(self, point: Floats) -> None:
        """Note how `point` stands to each member, for `count_of` and `pick`."""
        relate(self.points, self.filled[0], point, self.relations)

    @kernel
    def dominate(self, point: Floats) -> bool:
        """`compare`, and say whether some member dominates the point."""
        self.compare(point)
        return self.count_of(WORSE) > 0

    @kernel
    def strictly_dominate(self, point: Floats) -> bool:
        """Whether some member is better in every objective. What `compare` noted is lost."""
        count, better = self.filled[0], self.relations
        for index in range(count):
            better[index] = self.points[0, index] < point[0]
        for objective in range(1, len(self.points)):
            values, own = self.points[objective], point[objective]
            for index in range(count):
                better[index] &= values[index] < own
        return self.count_of(1) > 0

    @kernel
    def count_of(self, wanted: int) -> int:
        """How many members the compared point stands in this relation to."""
        count = 0
        for index in range(self.filled[0]):
            count += self.relations[index] == wanted
        return count

    @kernel
    def pick(self, wanted: int, skipped: int) -> int:
        """The index of one of those members, after skipping some of them."""
        for index in range(self.filled[0]):
            skipped -= self.relations[index] == wanted
            if skipped < 0:
                return index
        return -1

    @kernel
    def put(self, index: int, slot: int, point: Floats) -> None:
        """Replace a member; or, at the index after the last, add one."""
        self.slots[index] = slot
        for objective in range(len(self.points)):
            self.points[objective, index] = point[objective]
        self.filled[0] = max(self.filled[0], index + 1)

    @kernel
    def replace_twin(self, slot: int, sizes: Ints) -> bool:
        """Replace a member on the compared point, unless the newcomer is larger. Return whether it got in."""
        twin = self.pick(EQUAL, 0)
        if sizes[slot] <= sizes[self.slots[twin]]:
            self.slots[twin] = slot
        return bool(self.slots[twin] == slot)

    @kernel
    def remove(self, index: int) -> None:
        """The last member moves into the gap."""
        self.filled[0] = last = self.filled[0] - 1
        self.slots[index], self.relations[index] = self.slots[last], self.relations[last]
        for values in self.points:
            values[index] = values[last]

    def kept(self) -> Ints:
        return self.slots[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"slots": self.slots, "points": self.points, "filled": self.filled}
