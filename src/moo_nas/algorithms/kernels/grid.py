"""The bounded non-dominated archive of Knowles and Corne, on a grid that follows the archive's own extent."""

from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.dominance import BETTER, EQUAL, WORSE, SolutionSet
from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random

BISECTIONS = 8


class GridArchive(NamedTuple):
    """Only occupied cells exist, as a hash beside each member, so memory does not grow with the objectives."""

    members: SolutionSet
    cells: Ints
    crowd: Ints
    """How many members share each member's cell."""
    bounds: Floats
    """(objectives, 2): the extent that `cells` was computed for."""
    divisions: int

    @staticmethod
    def empty(capacity: int, objectives: int, bisections: int = BISECTIONS) -> "GridArchive":
        cells = np.zeros(capacity + 1, np.int64)
        members = SolutionSet.empty(capacity + 1, objectives)
        return GridArchive(members, cells, cells.copy(), np.zeros((objectives, 2)), 2**bisections)

    @property
    def capacity(self) -> int:
        """The arrays have room for one more, until somebody is dropped."""
        return len(self.cells) - 1

    @kernel
    def add(self, population: Population, slot: int, random: Random) -> bool:
        """Whether the candidate got in and stayed. It replaces one on the same point unless it is larger."""
        members, point = self.members, population.objectives[slot]
        members.compare(point)
        if members.count_of(WORSE):
            return False
        if members.count_of(EQUAL):
            return members.replace_twin(slot, population.size)
        for _ in range(members.count_of(BETTER)):
            self.remove(members.pick(BETTER, 0))
        newest = members.filled[0]
        members.put(newest, slot, point)
        self.cells[newest], self.crowd[newest] = self.cell_of(point), 0
        self.crowd[newest] = self.shift(self.cells[newest], 1)
        if newest + 1 < len(self.cells):
            return True
        self.refit()
        dropped = self.densest(random)
        self.remove(dropped)
        return bool(dropped != newest)

    @kernel
    def cell_of(self, point: Floats) -> int:
        key = 0
        for objective in range(len(self.bounds)):
            low, high = self.bounds[objective, 0], self.bounds[objective, 1]
            share = (point[objective] - low) / (high - low) if high > low else 0.0
            place = int(min(share * self.divisions, self.divisions - 1)) if 0 <= share <= 1 else -1
            key = key * 6364136223846793005 + place
        return key

    @kernel
    def shift(self, cell: int, change: int) -> int:
        """Change the crowd of a cell's members, and return how many they are."""
        count = 0
        for index in range(self.members.filled[0]):
            self.crowd[index] += change * (self.cells[index] == cell)
            count += self.cells[index] == cell
        return count

    @kernel
    def remove(self, index: int) -> None:
        self.shift(self.cells[index], -1)
        self.members.remove(index)
        last = self.members.filled[0]
        self.cells[index], self.crowd[index] = self.cells[last], self.crowd[last]

    @kernel
    def refit(self) -> None:
        """Fit the grid to the members. Call it before reading `crowd`."""
        count, moved = self.members.filled[0], False
        for objective in range(len(self.bounds)):
            values = self.members.points[objective]
            low, high = self.bounds[objective, 0], self.bounds[objective, 1]
            on_low = on_high = outside = 0
            for index in range(count):
                on_low += values[index] == low
                on_high += values[index] == high
                outside += (values[index] < low) | (values[index] > high)
            if outside or not (on_low and on_high):
                low, high, moved = values[0], values[0], True
                for index in range(count):
                    low, high = min(low, values[index]), max(high, values[index])
                self.bounds[objective, 0], self.bounds[objective, 1] = low, high
        if moved:
            for index in range(count):
                self.cells[index] = self.cell_of(self.members.points[:, index])
            for index in range(count):
                self.crowd[index] = self.shift(self.cells[index], 0)

    @kernel
    def densest(self, random: Random) -> int:
        """Who leaves a full archive: the newcomer if its cell is among the fullest, else a random member of those."""
        most = 0
        for index in range(self.members.filled[0]):
            most = max(most, self.crowd[index])
        index = int(self.members.filled[0]) - 1
        while self.crowd[index] < most:
            index = random.below(self.members.filled[0])
        return index

    def kept(self) -> Ints:
        return self.members.kept()

    def state(self) -> dict[str, Any]:
        return {"roster": self.members.state(), "cells": self.cells, "crowd": self.crowd, "bounds": self.bounds}
