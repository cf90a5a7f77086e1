"""NSGA-III: Deb and Jain (2014), algorithms 1 to 4, with the constraint handling of Jain and Deb (2014).

Departures from the papers:
- The population has one member for each reference direction, not the next multiple of four.
- Extreme points are sought among the earlier ones and the first front, scaled by its ranges. As in Blank, Deb and Roy
  (2019), a value near the ideal counts as ideal, and the first front's ranges serve where the plane is undefined.
- Niching is one sort, which picks with the same chances as the paper's loop.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.corners import solve_positive
from moo_nas.algorithms.kernels.directions import directions
from moo_nas.algorithms.kernels.ranking import non_dominated_ranks
from moo_nas.algorithms.kernels.selection import combine, contenders, keep_contenders
from moo_nas.algorithms.kernels.truncation import last_front
from moo_nas.algorithms.repeats import RepeatsLast
from moo_nas.compiling.jit import allocating_kernel, kernel
from moo_nas.core.algorithm import Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import BARRIER, Population
from moo_nas.core.random import Random

NEAR_IDEAL = 1e-3
"""As a share of the first front's range."""


@dataclass(frozen=True, kw_only=True)
class NSGA3(RepeatsLast):
    """Rank, then the reference directions that have fewest members. For three objectives and more."""

    def defaults(self) -> Mapping[str, Any]:
        """Parents are seldom alike, so the paper keeps children near them."""
        return {"crossover_index": 30}

    def start(self, setup: Setup) -> Plan:
        weights = directions(self.label, self.pop_size, len(setup.objectives))
        size, lines = len(weights), weights / np.linalg.norm(weights, axis=1, keepdims=True)
        ideal, extremes = np.full(len(lines.T), BARRIER), np.full((len(lines.T), len(lines.T)), BARRIER)
        engine = NSGA3Engine(np.zeros(size, np.int64), np.zeros(1, np.int64), ideal, extremes, lines, self.distinct)
        return Plan(engine, initial=size, brood=size, capacity=size)


class NSGA3Engine(NamedTuple):
    members: Ints
    """The population P."""
    filled: Ints
    """How many members there are so far."""
    ideal: Floats
    """The least feasible value so far in each objective."""
    extremes: Floats
    """The extreme point of each axis, a column each."""
    lines: Floats
    """The reference directions, as rows of length 1."""
    distinct: bool

    @kernel
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """Binary tournaments on violation. Between feasible members, chance decides."""
        for row in range(len(parents)):
            for side in range(2):
                first, second = self.members[random.below(self.filled[0])], self.members[random.below(self.filled[0])]
                is_beaten = population.objectives[first, 0] > max(population.objectives[second, 0], BARRIER)
                parents[row, side] = second if is_beaten else first

    @allocating_kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        """Algorithm 1. Infeasible candidates only fill what room is left."""
        combined = combine(population, self.members[: self.filled[0]], children)  # R = P + Q
        chosen, points = contenders(population, combined, self.distinct)
        ranks, keys = np.empty(len(chosen), np.int64), np.empty(len(chosen))
        if len(chosen):
            ranks_of_points = non_dominated_ranks(combined.points)
            for index, candidate in enumerate(chosen):
                ranks[index] = ranks_of_points[combined.point_of[candidate]]
            front, _ = last_front(ranks, len(self.members))  # F_l
            normalise(points, ranks, self.ideal, self.extremes)
            niches, distances = associate(points, self.lines)
            turns = niching(ranks, front, niches, distances, len(self.lines), random)
            for index in range(len(chosen)):
                keys[index] = ranks[index] + turns[index] / len(chosen)
        self.filled[0] = keep_contenders(combined, chosen, keys, self.distinct, self.members, random)

    def kept(self) -> Ints:
        return self.members[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"members": self.members, "filled": self.filled, "ideal": self.ideal, "extremes": self.extremes}


@allocating_kernel
def normalise(points: Floats, ranks: Ints, ideal: Floats, extremes: Floats) -> None:
    """Algorithm 2, in place: move the ideal point to 0, and the plane through the extreme points to 1 on each axis."""
    objectives, count = points.shape
    widths, plane = np.zeros(objectives), np.full((objectives, objectives + 1), 1.0)
    for objective in range(objectives):
        values, worst_of_front, worst = points[objective], -np.inf, -np.inf
        for point in range(count):
            ideal[objective], worst = min(ideal[objective], values[point]), max(worst, values[point])
            worst_of_front = max(worst_of_front, values[point]) if ranks[point] == 0 else worst_of_front
        of_front, of_all = worst_of_front - ideal[objective], worst - ideal[objective]
        widths[objective] = of_front if of_front > 1e-12 * of_all else of_all if of_all > 0 else 1.0
    for axis in range(objectives):
        least = achievement(extremes, axis, axis, ideal, widths)
        for point in range(count):
            if ranks[point] == 0 and achievement(points, point, axis, ideal, widths) < least:
                least = achievement(points, point, axis, ideal, widths)
                for objective in range(objectives):
                    extremes[objective, axis] = points[objective, point]
        for objective in range(objectives):
            plane[axis, objective] = (extremes[objective, axis] - ideal[objective]) / widths[objective]
    is_defined = solve_positive(plane)
    for objective in range(objectives):
        intercept = widths[objective] / (plane[objective, objectives] if is_defined else 1.0)
        for point in range(count):
            points[objective, point] = (points[objective, point] - ideal[objective]) / intercept


@kernel
def achievement(points: Floats, point: int, axis: int, ideal: Floats, widths: Floats) -> float:
    """The achievement scalarising function along an axis: the other objectives weigh a million times as much."""
    largest = 0.0
    for objective in range(len(points)):
        share = (points[objective, point] - ideal[objective]) / widths[objective]
        largest = max(largest, share if objective == axis else 1e6 * share if share > NEAR_IDEAL else 0.0)
    return largest


@allocating_kernel
def associate(points: Floats, lines: Floats) -> tuple[Ints, Floats]:
    """Algorithm 3: each point's nearest line, which is the one that it reaches furthest along, and its distance."""
    objectives, count = points.shape
    niches, furthest, along = np.zeros(count, np.int64), np.zeros(count), np.zeros(count)
    for line in range(len(lines)):
        for objective in range(objectives):
            values, weight = points[objective], lines[line, objective]
            for point in range(count):
                along[point] += weight * values[point]
        for point in range(count):
            niches[point] = line if along[point] > furthest[point] else niches[point]
            furthest[point], along[point] = max(furthest[point], along[point]), 0.0
    squares = np.zeros(count)
    for point in range(count):
        for objective in range(objectives):
            squares[point] += (points[objective, point] - furthest[point] * lines[niches[point], objective]) ** 2
    return niches, squares


@allocating_kernel
def niching(ranks: Ints, front: Ints, niches: Ints, distances: Floats, lines: int, random: Random) -> Ints:
    """Algorithm 4: for each point of the last front, how many members its niche has when its turn comes.

    An empty niche takes its nearest point first; all other turns are by chance. The least counts get the places.
    """
    counts, nearest, turns = np.zeros(lines, np.int64), np.full(lines, -1), np.zeros(len(ranks), np.int64)
    for point in range(len(ranks)):
        counts[niches[point]] += ranks[point] < ranks[front[0]]
    for point in front:
        niche = niches[point]
        if counts[niche] == 0 and (nearest[niche] < 0 or distances[point] < distances[nearest[niche]]):
            nearest[niche] = point
    for left in range(len(front), 0, -1):
        drawn = random.below(left)
        point, front[drawn] = front[drawn], front[left - 1]
        niche = niches[point]
        if point != nearest[niche]:
            turns[point] = counts[niche] + (nearest[niche] >= 0)
            counts[niche] += 1
    return turns
