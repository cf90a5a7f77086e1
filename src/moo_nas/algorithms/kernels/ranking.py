"""Sorting points: lexicographically, into non-dominated fronts, and by crowding. All objectives are minimised.

`points` are as `selection.combine` leaves them: a row for each objective, and a column for each distinct point, in
lexicographic order.
"""

import numpy as np

from moo_nas.compiling.jit import allocating_kernel, kernel
from moo_nas.core.arrays import Floats, Ints


@kernel
def precedes(keys: Floats, first: int, second: int) -> bool:
    """Whether column `first` of `keys` is lexicographically less than column `second`."""
    for key in range(len(keys)):
        if keys[key, first] != keys[key, second]:
            return bool(keys[key, first] < keys[key, second])
    return False


@allocating_kernel
def lexical_order(keys: Floats) -> Ints:
    """The columns of `keys` (keys, n) in ascending order, by a stable merge sort."""
    count = keys.shape[1]
    order, merged = np.arange(count), np.empty(count, np.int64)
    leading, merged_leading = keys[0].copy(), np.empty(count)  # the first key travels with its index
    width = 1
    while width < count:
        for start in range(0, count, 2 * width):
            middle, stop = min(start + width, count), min(start + 2 * width, count)
            left, right, out = np.uint64(start), np.uint64(middle), np.uint64(start)  # unsigned: no wrap-around checks
            while left < np.uint64(middle) and right < np.uint64(stop):
                swap = leading[right] < leading[left]
                if leading[right] == leading[left]:
                    swap = precedes(keys, order[right], order[left])
                taken = right if swap else left
                merged[out], merged_leading[out] = order[taken], leading[taken]
                left, right, out = left + np.uint64(not swap), right + np.uint64(swap), out + np.uint64(1)
            taken = left if left < np.uint64(middle) else right
            while out < np.uint64(stop):
                merged[out], merged_leading[out] = order[taken], leading[taken]
                taken, out = taken + np.uint64(1), out + np.uint64(1)
        order, merged, leading, merged_leading, width = merged, order, merged_leading, leading, 2 * width
    return order


@allocating_kernel
def non_dominated_ranks(points: Floats) -> Ints:
    """The front of each distinct, sorted point; 0 is non-dominated.

    A point's rank is one more than the highest among its dominators, and in sorted order those all come before it.
    """
    return _ranks_in_a_plane(points[-1]) if len(points) <= 2 else _ranks_in_space(points)


@allocating_kernel
def _ranks_in_a_plane(last_objective: Floats) -> Ints:
    """O(n log n): a front dominates a point if its lowest value is no higher, and those values rise with the rank."""
    ranks, lowest, fronts = np.empty(len(last_objective), np.int64), np.empty(len(last_objective)), 0
    for point, value in enumerate(last_objective):
        low, high = 0, fronts
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if lowest[middle] <= value else (low, middle)
        ranks[point], lowest[low], fronts = low, value, max(fronts, low + 1)
    return ranks


@allocating_kernel
def _ranks_in_space(points: Floats) -> Ints:
    """O(m n^2)."""
    objectives, count = points.shape
    ranks, behind = np.empty(count, np.int64), np.empty(count, np.int64)
    for point in range(count):
        for earlier in range(point):
            behind[earlier] = ranks[earlier] + 1
        for objective in range(1, objectives):
            values, own = points[objective], points[objective, point]
            for earlier in range(point):
                behind[earlier] *= values[earlier] <= own  # 0 unless the earlier point dominates
        rank = 0
        for earlier in range(point):
            rank = max(rank, behind[earlier])
        ranks[point] = rank
    return ranks


@allocating_kernel
def crowding_distances(points: Floats, ranks: Ints) -> Floats:
    """Deb's crowding distance of each distinct, sorted point within its front.

    For each objective, it adds the gap between the point's two neighbours, as a share of the front's range. A point on
    a boundary gets infinity. An objective that is constant over the front adds nothing.
    """
    distances = np.zeros(len(ranks))
    for objective in range(len(points)):
        values = points[objective]
        ascending = lexical_order(points[objective : objective + 1]) if objective else np.arange(len(ranks))
        below, above, least, greatest = _link_fronts(ascending, ranks)
        for point, rank in enumerate(ranks):
            span = values[greatest[rank]] - values[least[rank]]
            on_boundary, alone = below[point] < 0 or above[point] < 0, least[rank] == greatest[rank]
            if alone or (on_boundary and span > 0):
                distances[point] = np.inf
            elif span > 0:
                distances[point] += (values[above[point]] - values[below[point]]) / span
    return distances


@allocating_kernel
def _link_fronts(ascending: Ints, ranks: Ints) -> tuple[Ints, Ints, Ints, Ints]:
    """Each point's neighbours below and above in its own front, or -1; and each front's least and greatest point."""
    count = len(ranks)
    below, above, least, greatest = np.full(count, -1), np.full(count, -1), np.full(count, -1), np.full(count, -1)
    for point in ascending:
        below[point], greatest[ranks[point]] = greatest[ranks[point]], point
        if below[point] < 0:
            least[ranks[point]] = point
        else:
            above[below[point]] = point
    return below, above, least, greatest
