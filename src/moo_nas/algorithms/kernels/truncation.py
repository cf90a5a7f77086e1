"""Taking whole fronts while they fit, and removing points from the next one by one.

`points` are as in `ranking`. A front is a list of their columns, and `worth` has a number for each of those.
"""

from typing import cast

import numpy as np

from moo_nas.algorithms.kernels.contributions import EstimatedVolumes, exclusive_volume, normalise
from moo_nas.algorithms.kernels.ranking import lexical_order
from moo_nas.algorithms.kernels.selection import Combined, keep_best
from moo_nas.compiling.jit import allocating_kernel, copy, kernel
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.random import Random

REMOVED = -1.0
"""The worth of a point that has no place. Every other is at least 0."""

TRUE = cast(bool, np.True_)
"""As `jit.ZERO`: a literal would compile `keep_best` a second time."""


@allocating_kernel
def last_front(ranks: Ints, size: int) -> tuple[Ints, int]:
    """The last front that `size` places reach, and how many of them the fronts before it leave."""
    counts, last = np.zeros(len(ranks) + 1, np.int64), 0
    for rank in ranks:
        counts[rank] += 1
    while counts[last] < size and counts[last + 1] > 0:
        size, last = size - counts[last], last + 1
    front, filled = np.empty(counts[last], np.int64), 0
    for point in range(len(ranks)):
        if ranks[point] == last:
            front[filled], filled = point, filled + 1
    return front, size


@allocating_kernel
def keep_fronts(combined: Combined, ranks: Ints, front: Ints, worth: Floats, members: Ints, random: Random) -> int:
    """Fill `members` by rank, and within `front` by worth. Repeats take only what room is left. Return how many."""
    shortfall, keys = np.zeros(len(ranks)), np.empty((1, len(combined.slots)))
    for index in range(len(front)):
        shortfall[front[index]] = 0.5 / (2 + worth[index])
    for candidate, point in enumerate(combined.point_of):
        keys[0, candidate] = ranks[point] + shortfall[point]
    return keep_best(combined, keys, TRUE, members, random)


@allocating_kernel
def prune_by_crowding(points: Floats, front: Ints, room: int) -> Floats:
    """Remove the most crowded point until `room` are left. Each of those is worth its crowding distance among them."""
    objectives, count = len(points), len(front)
    values, distances = np.empty((objectives, count)), np.zeros(count)
    below, above = np.full((objectives, count), -1), np.full((objectives, count), -1)
    for objective in range(objectives):
        for index in range(count):
            values[objective, index] = points[objective, front[index]]
        order = lexical_order(values[objective : objective + 1])
        span = values[objective, order[-1]] - values[objective, order[0]]
        for index in range(count):
            values[objective, index] = values[objective, index] / span if span > 0 else np.nan
        for place in range(1, count):
            below[objective, order[place]], above[objective, order[place - 1]] = order[place - 1], order[place]
    for index in range(count):
        distances[index] = _crowding(values, below, above, index)
    for _ in range(count - room):
        leaving = _least(distances)
        distances[leaving] = REMOVED
        for objective in range(objectives):
            lower, upper = below[objective, leaving], above[objective, leaving]
            if lower >= 0:
                above[objective, lower] = upper
                distances[lower] = _crowding(values, below, above, lower)
            if upper >= 0:
                below[objective, upper] = lower
                distances[upper] = _crowding(values, below, above, upper)
    return distances


@kernel
def _crowding(values: Floats, below: Ints, above: Ints, index: int) -> float:
    """`values` are shares of each objective's range, or NaN for one that is constant, which adds nothing."""
    distance = 0.0
    for objective in range(len(values)):
        lower, upper = below[objective, index], above[objective, index]
        if not np.isnan(values[objective, index]):
            distance += np.inf if min(lower, upper) < 0 else values[objective, upper] - values[objective, lower]
    return distance


@allocating_kernel
def prune_by_hypervolume(points: Floats, front: Ints, room: int, estimates: EstimatedVolumes) -> Floats:
    """Remove the least hypervolume contributor until `room` are left. Those are all worth 0.

    A removal can only add to the others' contributions, so one is measured again only when it seems the least.
    """
    worth, count = np.zeros(len(front)), len(front)
    left, indices = np.zeros((count, max(3, len(points)))), np.arange(count)
    for row in range(count):
        for objective in range(len(points)):
            left[row, objective] = points[objective, front[row]]
    normalise(left, 1.0)
    volumes, measured_among, steps = np.zeros(count), np.zeros(count, np.int64), np.empty((count, 2))
    while count > room:
        row = _least(volumes[:count])
        if measured_among[row] != count:
            is_exact, measured_among[row] = len(points) <= 3, count
            volumes[row] = (
                exclusive_volume(left[:count], row, steps) if is_exact else estimates.volume(left[:count], row)
            )
            continue
        worth[indices[row]], count = REMOVED, count - 1
        for later in range(row, count):
            copy(left[later + 1], left[later])
            indices[later], volumes[later] = indices[later + 1], volumes[later + 1]
    return worth


@kernel
def _least(worth: Floats) -> int:
    """The first of the least among those that are left."""
    found, least = -1, np.inf
    for index in range(len(worth)):
        if worth[index] != REMOVED and (worth[index] < least or found < 0):
            found, least = index, worth[index]
    return found
