"""Non-dominated sorting for a steady-state engine."""

from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.dominance import BETTER, EQUAL, WORSE, SolutionSet, relation
from moo_nas.algorithms.kernels.ranking import precedes
from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population


class Fronts(NamedTuple):
    """A population that keeps its non-dominated ranks as members come and go."""

    members: SolutionSet
    ranks: Ints
    order: Ints
    """The members' indices, in lexicographic order of their points."""
    listed: Ints
    """Room for a list of members' indices."""
    listed_points: Floats
    """Room for their points, a row each."""

    @staticmethod
    def empty(capacity: int, objectives: int) -> "Fronts":
        ranks, order, listed = np.zeros((3, capacity), np.int64)
        return Fronts(SolutionSet.empty(capacity, objectives), ranks, order, listed, np.zeros((capacity, objectives)))

    @kernel
    def insert(self, population: Population, child: int) -> None:
        """Members that the child dominates sink one front, if one that dominates them has just joined theirs."""
        members, ranks, order, points = self.members, self.ranks, self.order, population.objectives
        members.compare(points[child])
        newest, relations, rank = members.filled[0], members.relations, 0
        for index in range(newest):
            rank = max(rank, (ranks[index] + 1) * (relations[index] == WORSE))
        sinks = members.count_of(BETTER) > 0
        members.put(newest, child, points[child])
        place, high = 0, newest
        while place < high:
            middle = (place + high) // 2
            place, high = (place, middle) if precedes(members.points, newest, order[middle]) else (middle + 1, high)
        for later in range(newest, place, -1):
            order[later] = order[later - 1]
        order[place], ranks[newest] = newest, rank
        moved, count, deepest = self.listed, 1, rank
        moved[0] = newest
        for index in order[place + 1 : (newest + 1) * sinks]:
            if relations[index] == BETTER and ranks[index] <= deepest:
                for earlier in moved[:count][::-1]:
                    own, other = points[members.slots[index]], points[members.slots[earlier]]
                    if ranks[earlier] == ranks[index] and relation(other, own) == BETTER:
                        ranks[index] += 1
                        moved[count], count, deepest = index, count + 1, max(deepest, ranks[index])
                        break

    @kernel
    def list_worst(self, sizes: Ints) -> int:
        """Put the worst front in `listed` and `listed_points`, in order, and return its size.

        A repeated point contributes nothing, so if the front has one, only that is listed.
        """
        members, listed, last, count = self.members, self.listed, 0, 0
        for rank in self.ranks:
            last = max(last, rank)
        for index in self.order:
            listed[count] = index
            count += self.ranks[index] == last
        for row in range(count):
            if row and not precedes(members.points, listed[row - 1], listed[row]):
                listed[0] = _redundant(members.slots, listed[row - 1], listed[row], sizes)
                return 1
            for objective in range(len(members.points)):
                self.listed_points[row, objective] = members.points[objective, listed[row]]
        return count

    @kernel
    def find_repeat(self, sizes: Ints) -> int:
        """A member of any front that repeats another's point, or -1."""
        ranks, points = self.ranks, self.members.points
        for place in range(1, len(self.order)):
            older, newer = self.order[place - 1], self.order[place]
            if ranks[older] == ranks[newer] and relation(points[:, older], points[:, newer]) == EQUAL:
                return _redundant(self.members.slots, older, newer, sizes)
        return -1

    @kernel
    def remove(self, index: int) -> None:
        """From a full population, a repeat or a member of the worst front. Neither changes anybody's rank."""
        last, order = len(self.order) - 1, self.order
        self.members.remove(index)
        self.ranks[index], place = self.ranks[last], 0
        for member in order:
            order[place] = index if member == last else member
            place += member != index

    def state(self) -> dict[str, Any]:
        return {"members": self.members.state(), "ranks": self.ranks, "order": self.order}


@kernel
def _redundant(slots: Ints, older: int, newer: int, sizes: Ints) -> int:
    """Of two members on one point, the larger, or else the older."""
    return newer if sizes[slots[newer]] > sizes[slots[older]] else older
