"""How MOEA/D makes a point into one number for each subproblem: Zhang and Li (2007), section II.

Each cost is of (f - z) / width. That is never negative, so Tchebycheff needs no absolute value, and in the weighted
sum z moves every cost of a subproblem alike.
"""

# ruff: noqa: B905  # Numba's zip has no `strict`

from typing import NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.scale import Scale
from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Floats
from moo_nas.core.population import BARRIER


class Decomposition(NamedTuple):
    weights: Floats
    """Lambda, a row for each subproblem."""
    ideal: Floats
    """z: the best value so far in each objective."""
    scale: Scale
    theta: float
    """PBI's penalty."""

    def cost(self, point: Floats, subproblem: int) -> float:
        """g(x | lambda, z). An infeasible point costs more than any other, and more as its violation grows."""
        raise NotImplementedError

    @kernel
    def update_ideal(self, point: Floats) -> None:
        for objective in range(len(self.ideal)):
            self.ideal[objective] = min(self.ideal[objective], point[objective])


class WeightedSum(Decomposition):
    @kernel
    def cost(self, point: Floats, subproblem: int) -> float:
        if point[0] >= BARRIER:
            return float(point[0])
        total = 0.0
        for f, z, width, weight in zip(point, self.ideal, self.scale.widths, self.weights[subproblem]):
            total += weight * ((f - z) / width)
        return total


class Tchebycheff(Decomposition):
    @kernel
    def cost(self, point: Floats, subproblem: int) -> float:
        if point[0] >= BARRIER:
            return float(point[0])
        largest = 0.0
        for f, z, width, weight in zip(point, self.ideal, self.scale.widths, self.weights[subproblem]):
            largest = max(largest, weight * ((f - z) / width))
        return largest


class PBI(Decomposition):
    """Penalty-based boundary intersection. Its weights have unit length."""

    @kernel
    def cost(self, point: Floats, subproblem: int) -> float:
        if point[0] >= BARRIER:
            return float(point[0])
        d1 = squared_length = 0.0
        for f, z, width, weight in zip(point, self.ideal, self.scale.widths, self.weights[subproblem]):
            offset = (f - z) / width
            d1 += weight * offset  # the distance along the direction
            squared_length += offset**2
        d2 = np.sqrt(max(0.0, squared_length - d1**2))  # the distance from it
        return float(d1 + self.theta * d2)
