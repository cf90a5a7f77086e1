"""The width of each objective, for engines that weigh one against another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population
from moo_nas.core.problem import Objective


@kernel
def span(population: Population, slots: Ints, objective: int) -> float:
    """The range of an objective over the feasible candidates; not positive if there is none."""
    low, high = np.inf, -np.inf
    for slot in slots:
        if population.feasible(slot):
            value = population.objectives[slot, objective]
            low, high = min(low, value), max(high, value)
    return high - low


@kernel
def divide_by_ranges(points: Floats, population: Population, slots: Ints) -> None:
    """Divide each row of `points` by that objective's range among `slots`, if it has one."""
    for objective in range(len(points)):
        width = span(population, slots, objective)
        if width > 0:
            for point in range(points.shape[1]):
                points[objective, point] /= width


class Scale(NamedTuple):
    """An objective's declared unit, or else its range in the population."""

    units: Floats
    """0 where none is declared."""
    widths: Floats

    @staticmethod
    def of(objectives: Sequence[Objective]) -> "Scale":
        units = np.array([objective.unit or 0.0 for objective in objectives])
        return Scale(units, np.where(units > 0, units, 1.0))

    @kernel
    def follow(self, population: Population, slots: Ints) -> bool:
        """Whether a width changed. It does once the range is off by a half, so that it rests between changes."""
        changed = False
        for objective in range(len(self.units)):
            if self.units[objective] == 0:
                width = span(population, slots, objective)
                if width > 0 and not 2 / 3 < width / self.widths[objective] < 3 / 2:
                    self.widths[objective], changed = width, True
        return changed

    def state(self) -> dict[str, Any]:
        return {"units": self.units, "widths": self.widths}
