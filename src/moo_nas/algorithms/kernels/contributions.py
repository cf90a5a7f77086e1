"""The point of a front that adds least to its hypervolume.

The front is scaled to the unit cube and measured from (2, 2, ...); with two objectives its ends always stay.
"""

from typing import NamedTuple, Protocol

import moocore
import numpy as np

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Floats
from moo_nas.core.random import Random

MOST_EXACT = 4
"""Past this many objectives, exact contributions take seconds a child."""

RAYS = 32


class Contributions(Protocol):
    def least(self, points: Floats, random: Random) -> int:
        """The row, among two or more distinct, sorted, non-dominated points, which it may overwrite."""


def contributions_for(objectives: int) -> Contributions:
    if objectives <= 2:
        return Areas(objectives)
    if objectives <= MOST_EXACT:
        return ExactVolumes()
    return EstimatedVolumes.of(objectives)


class Areas(NamedTuple):
    objectives: int

    @kernel
    def least(self, points: Floats, random: Random) -> int:
        least, smallest = random.below(2), np.inf
        for row in range(1, len(points) - 1):
            area = (points[row + 1, 0] - points[row, 0]) * (points[row - 1, 1] - points[row, 1])
            if area < smallest:
                least, smallest = row, area
        return least


class ExactVolumes:
    def least(self, points: Floats, random: Random) -> int:
        normalise(points, 1000.0)  # moocore rounds contributions under 1.5e-8 to zero
        return int(moocore.hv_contributions(points, ref=2000.0).argmin())


class EstimatedVolumes(NamedTuple):
    """Shang, Ishibuchi and Ni (2020): the mean m-th power of how far rays from a point run in its own region."""

    slowness: Floats
    """(objectives, rays): 1 over each unit ray's components."""
    reach: Floats
    entry: Floats

    @staticmethod
    def of(objectives: int) -> "EstimatedVolumes":
        rays = np.abs(np.random.default_rng(0).normal(size=(objectives, RAYS)))
        return EstimatedVolumes(np.linalg.norm(rays, axis=0) / rays, *np.zeros((2, RAYS)))

    @kernel
    def least(self, points: Floats, random: Random) -> int:
        normalise(points, 1.0)
        least, smallest = 0, np.inf
        for row in range(len(points) - 1, -1, -1):
            volume = self.volume(points, row)
            if volume < smallest:
                least, smallest = row, volume
        return least

    @kernel
    def volume(self, points: Floats, row: int) -> float:
        reach, entry, own = self.reach, self.entry, points[row]
        reach[:] = np.inf
        for objective in range(len(own)):
            for ray in range(RAYS):
                reach[ray] = min(reach[ray], (2.0 - own[objective]) * self.slowness[objective, ray])
        for other in range(len(points)):
            entry[:] = np.inf if other == row else 0.0
            for objective in range(len(own)):
                gap, slowness = points[other, objective] - own[objective], self.slowness[objective]
                for ray in range(RAYS):
                    entry[ray] = max(entry[ray], gap * slowness[ray])
            for ray in range(RAYS):
                reach[ray] = min(reach[ray], entry[ray])
        total = 0.0
        for length in reach:
            total += length ** len(own)
        return total


@kernel
def exclusive_volume(points: Floats, row: int, steps: Floats) -> float:
    """What one of some sorted, non-dominated points in three dimensions alone dominates. `steps` is room for them all.

    A sweep along x. In each slice the point's share is a rectangle, less a staircase of the points passed so far.
    """
    x, y, z = points[row, 0], points[row, 1], points[row, 2]
    y_end, z_end, count, volume = 2.0, 2.0, 0, 0.0
    for other in range(len(points) + 1):
        is_past = other == len(points)
        if not is_past and (other == row or points[other, 1] >= y_end or points[other, 2] >= z_end):
            continue
        if other > row:
            area, corner, height = 0.0, y, z_end
            for step in range(count):
                if steps[step, 0] < y_end and steps[step, 1] < height:
                    area += (steps[step, 0] - corner) * (height - z)
                    corner, height = steps[step, 0], steps[step, 1]
            next_x = 2.0 if is_past else points[other, 0]
            volume, x = volume + (area + (y_end - corner) * (height - z)) * (next_x - x), next_x
        if is_past or (points[other, 1] <= y and points[other, 2] <= z):
            break
        if points[other, 1] <= y:
            z_end = points[other, 2]
        elif points[other, 2] <= z:
            y_end = points[other, 1]
        else:
            step, count = count, count + 1
            while step > 0 and steps[step - 1, 0] > points[other, 1]:
                steps[step, 0], steps[step, 1], step = steps[step - 1, 0], steps[step - 1, 1], step - 1
            steps[step, 0], steps[step, 1] = points[other, 1], points[other, 2]
    return volume


@kernel
def normalise(points: Floats, side: float) -> None:
    """Scale each column to run from 0 to `side`."""
    for objective in range(points.shape[1]):
        low, high = np.inf, -np.inf
        for point in points:
            low, high = min(low, point[objective]), max(high, point[objective])
        for point in points:
            point[objective] = side * (point[objective] - low) / (high - low) if high > low else 0.0
