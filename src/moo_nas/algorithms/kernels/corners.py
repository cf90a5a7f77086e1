"""DBEA's normalisation: the ideal point, and where the plane through the extreme corner solutions meets the axes."""

from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import copy, kernel
from moo_nas.core.arrays import Floats
from moo_nas.core.population import BARRIER


class Corners(NamedTuple):
    ideal: Floats
    intercepts: Floats
    """Measured from the ideal point."""
    points: Floats
    """(2m, m): the least in each objective, then the least in all objectives but each."""
    system: Floats
    """Room for the equations of the plane."""

    @staticmethod
    def empty(objectives: int) -> "Corners":
        points = np.full((2 * objectives, objectives), BARRIER)
        return Corners(points[0].copy(), np.ones(objectives), points, np.zeros((objectives, objectives + 1)))

    @kernel
    def offer(self, point: Floats) -> bool:
        """Take in a feasible point; return whether it became a corner."""
        objectives, changed = len(point), False
        for objective in range(objectives):
            self.ideal[objective] = min(self.ideal[objective], point[objective])
        for corner in range(2 * objectives):
            if self.remoteness(point, corner) < self.remoteness(self.points[corner], corner):
                copy(point, self.points[corner])
                changed = True
        return changed

    @kernel
    def strictly_dominate(self, point: Floats) -> bool:
        """Whether some corner is better in every objective. There is none until a point is feasible."""
        for corner in self.points:
            better = corner[0] < BARRIER
            for objective in range(len(point)):
                better &= corner[objective] < point[objective]
            if better:
                return True
        return False

    @kernel
    def remoteness(self, point: Floats, corner: int) -> float:
        """The norm of the objectives that a corner minimises.

        The others count a little, or a point that is least by a rounding error would stay a corner for ever.
        """
        wanted = other = 0.0
        for objective in range(len(point)):
            square = ((point[objective] - self.ideal[objective]) / self.intercepts[objective]) ** 2
            if (objective == corner % len(point)) == (corner < len(point)):
                wanted += square
            else:
                other += square
        return float(np.sqrt(wanted) + 1e-3 * np.sqrt(other))

    @kernel
    def fit(self, largest: Floats) -> None:
        """Set the intercepts. Where the plane is undefined, they come from `largest`, a value for each objective."""
        system, objectives = self.system, len(self.ideal)
        for objective in range(objectives):
            if largest[objective] > self.ideal[objective]:
                self.intercepts[objective] = largest[objective] - self.ideal[objective]
        for objective in range(objectives):
            extreme = self.points[0]
            for corner in self.points:
                extreme = corner if corner[objective] > extreme[objective] else extreme
            for column in range(objectives):
                system[objective, column] = (extreme[column] - self.ideal[column]) / self.intercepts[column]
            system[objective, objectives] = 1.0
        if solve_positive(system):
            for objective in range(objectives):
                self.intercepts[objective] /= system[objective, objectives]

    def state(self) -> dict[str, Any]:
        return {"ideal": self.ideal, "intercepts": self.intercepts, "points": self.points}


@kernel
def solve_positive(system: Floats) -> bool:
    """Gauss-Jordan on an augmented matrix. Whether the solution, left in its last column, exists and is positive."""
    size = len(system)
    for pivot in range(size):
        best = pivot
        for row in range(pivot, size):
            best = row if abs(system[row, pivot]) > abs(system[best, pivot]) else best
        divisor = system[best, pivot]
        if abs(divisor) < 1e-9:
            return False
        for column in range(size + 1):
            system[best, column], system[pivot, column] = system[pivot, column], system[best, column] / divisor
        for row in range(size):
            factor = system[row, pivot] * (row != pivot)
            for column in range(size + 1):
                system[row, column] -= factor * system[pivot, column]
    positive = True
    for row in range(size):
        positive &= system[row, size] > 1e-6
    return positive
