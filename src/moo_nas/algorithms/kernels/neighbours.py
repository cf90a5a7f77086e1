"""Nearest neighbours among distinct points (objectives, n), each of which stands for `copies` candidates."""

from typing import NamedTuple

import numpy as np

from moo_nas.compiling.jit import ZERO, allocating_kernel, kernel
from moo_nas.core.arrays import Floats, Ints

_NO_MORE = np.iinfo(np.int64).max
_UNKNOWN = -1


@kernel
def _squared_distances(points: Floats, point: int, row: Floats) -> None:
    row[:] = 0.0
    for objective in range(len(points)):
        values, own = points[objective], points[objective, point]
        for other in range(len(row)):
            row[other] += (values[other] - own) ** 2


@kernel
def _next_ring(row: Floats, copies: Ints, after: int) -> tuple[int, int]:
    """The least squared distance beyond `after`, and minus the number of candidates at it.

    The minus makes the more crowded of two rings compare as less: the nearer, and then the fuller.
    Distances go by their bit patterns, which sort like non-negative floats and let the minimum vectorise.
    """
    bits, least, members = row.view(np.int64), _NO_MORE, 0
    for other in range(len(bits)):
        least = min(least, bits[other] if (bits[other] > after) & (copies[other] > 0) else _NO_MORE)
    for other in range(len(bits)):
        members += copies[other] * (bits[other] == least)
    return least, -members


@allocating_kernel
def kth_distances(points: Floats, copies: Ints, k: int) -> Floats:
    """From each point to the k-th nearest other candidate, or to the furthest if there are fewer."""
    distances, row = np.empty(len(copies)), np.empty(len(copies))
    for point in range(len(copies)):
        _squared_distances(points, point, row)
        ring, passed = ZERO, copies[point] - 1
        while passed < k:
            further, minus_members = _next_ring(row, copies, ring)
            if further == _NO_MORE:
                break
            ring, passed = further, passed - minus_members
        distances[point] = np.sqrt(np.int64(ring).view(np.float64))
    return distances


class Neighbours(NamedTuple):
    """Candidates that leave one by one. A point's nearest neighbour is sought again only when that one has left."""

    points: Floats
    copies: Ints
    nearest: Ints
    """The squared distance from each point to the nearest other, as bits; or `_UNKNOWN`."""
    row: Floats
    """Scratch space for one point's squared distances, as is `rival_row`."""
    rival_row: Floats

    @kernel
    def most_crowded(self) -> int:
        """The point whose sorted list of distances to the other candidates is lexicographically least.

        A point's own copies are at distance 0, so most copies comes first, then the nearest other point.
        """
        copies, nearest, crowded = self.copies, self.nearest, -1
        for point in range(len(copies)):
            if copies[point] == 0:
                continue
            if nearest[point] == _UNKNOWN:
                _squared_distances(self.points, point, self.row)
                nearest[point] = _next_ring(self.row, copies, ZERO)[0]
            if crowded < 0 or (-copies[point], nearest[point]) < (-copies[crowded], nearest[crowded]):
                crowded = point
        for point in range(crowded + 1, len(copies)):
            tied = copies[point] == copies[crowded] and nearest[point] == nearest[crowded]
            if tied and self.is_more_crowded(point, crowded):
                crowded = point
        return crowded

    @kernel
    def is_more_crowded(self, point: int, rival: int) -> bool:
        """Compare the second nearest neighbours, then the third, and so on."""
        _squared_distances(self.points, point, self.row)
        _squared_distances(self.points, rival, self.rival_row)
        own = other = (ZERO, ZERO)
        while own == other and own[0] != _NO_MORE:
            own, other = _next_ring(self.row, self.copies, own[0]), _next_ring(self.rival_row, self.copies, other[0])
        return own < other

    @kernel
    def remove(self, point: int) -> None:
        """One of the candidates on this point."""
        self.copies[point] -= 1
        if self.copies[point] == 0:
            _squared_distances(self.points, point, self.row)
            bits, nearest = self.row.view(np.int64), self.nearest
            for other in range(len(bits)):
                nearest[other] = _UNKNOWN if nearest[other] == bits[other] else nearest[other]


@allocating_kernel
def neighbours_among(points: Floats, copies: Ints) -> Neighbours:
    return Neighbours(points, copies, np.full(len(copies), _UNKNOWN), np.empty(len(copies)), np.empty(len(copies)))
