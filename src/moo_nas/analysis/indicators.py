"""Measures of a front, by moocore. Values keep the user's sign, and rows that are not finite are left out."""

from collections.abc import Iterable, Sequence

import moocore
import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Floats, Ints

MOST_EXACT = 6
"""Past this many objectives, the exact hypervolume of a usual front takes seconds."""


def hypervolume(values: Floats, maximise: Sequence[bool], reference: Sequence[float]) -> float:
    """The volume that the points dominate, up to the reference point."""
    points = _finite(values)
    margins = np.where(maximise, 1.0, -1.0) * (points - reference)
    inside = (margins > 0).all(axis=1)
    if not inside.any():
        return 0.0
    if len(reference) <= MOST_EXACT:
        return float(moocore.hypervolume(points[inside], ref=reference, maximise=maximise))
    # The approximation looks along evenly spread rays, so it is right only where the objectives have one scale.
    sides = margins[inside].max(axis=0)
    return float(moocore.hv_approx(margins[inside] / sides, ref=0, maximise=True) * sides.prod())


def igd_plus(values: Floats, maximise: Sequence[bool], true_front: Floats) -> float:
    """How far the true front's points lie, on average, from the region that `values` dominate."""
    points = _finite(values)
    return float(moocore.igd_plus(points, ref=true_front, maximise=maximise)) if len(points) else np.nan


def front_rows(points: Floats, sizes: Ints) -> Ints:
    """The smallest row on each non-dominated point, sorted. The points are minimised."""
    rows = np.lexsort([sizes, *points.T[::-1]])
    points = points[rows]
    distinct = np.concatenate([[True], (points[1:] != points[:-1]).any(axis=1)])[: len(rows)]
    rows, points = rows[distinct], points[distinct]
    return np.compress(moocore.is_nondominated(points), rows) if len(rows) > 1 else np.asarray(rows)


def merged(fronts: Sequence[Floats], maximise: Sequence[bool]) -> Floats:
    """The distinct non-dominated points of all the fronts together."""
    points = _finite(np.concatenate(fronts))
    if len(points) < 2:
        return points
    if points.shape[1] == 1:
        return points[[points.argmax() if maximise[0] else points.argmin()]]
    return np.asarray(moocore.filter_dominated(points, maximise=maximise))


def evenly_spread(values: Floats, count: int) -> NDArray[np.intp]:
    """The rows of at most `count` points: each objective's ends, and then always the farthest from those chosen.

    This is the distance-based subset selection of Singh, Bhattacharjee and Ray (2019). It favours no indicator.
    """
    if len(values) <= count:
        return np.arange(len(values))
    points = (values - values.min(axis=0)) / np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0), 1)
    ends, chosen = list(dict.fromkeys([*points.argmin(axis=0), *points.argmax(axis=0)])), list[int]()
    nearest = np.full(len(points), np.inf)
    for turn in range(count):
        chosen.append(ends[turn] if turn < len(ends) else int(nearest.argmax()))
        nearest = np.minimum(nearest, np.square(points - points[chosen[-1]]).sum(axis=1))
    return np.sort(chosen)


def median_attainment(fronts: Sequence[Floats], maximise: Sequence[bool]) -> Floats:
    """The corners of the region that at least half of the fronts reach. For two objectives."""
    sign = np.where(maximise, -1.0, 1.0)
    reached = [points * sign for points in map(_finite, fronts) if len(points)]
    needed = (len(fronts) + 1) // 2
    if len(reached) < needed:
        return np.empty((0, 2))
    owners = np.repeat(np.arange(len(reached)), [len(points) for points in reached])
    percentile = 100 * (needed - 0.5) / len(reached)
    return np.asarray(moocore.eaf(np.concatenate(reached), owners, percentiles=[percentile])[:, :2] * sign)


def derive_reference(fronts: Iterable[Floats], maximise: Sequence[bool]) -> list[float]:
    """A point a tenth of the range beyond the worst value of each objective on any front."""
    sign = np.where(maximise, -1.0, 1.0)
    best, worst = np.full(len(sign), np.inf), np.full(len(sign), -np.inf)
    for points in map(_finite, fronts):
        best = np.minimum(best, (points * sign).min(axis=0, initial=np.inf))
        worst = np.maximum(worst, (points * sign).max(axis=0, initial=-np.inf))
    if not np.isfinite(worst).all():
        return [0.0] * len(sign)
    margin = np.where(worst > best, worst - best, np.where(worst != 0, np.abs(worst), 1)) / 10
    return [float(value) for value in (worst + margin) * sign]


def _finite(values: Floats) -> Floats:
    return np.asarray(values[np.isfinite(values).all(axis=1)])
