"""The expected gain in hypervolume (Emmerich, Giannakoglou and Naujoks 2006), for minimised objectives.

The region that the front does not dominate is cut into boxes. With independent objectives, the volume that a candidate
is expected to dominate in a box is a product, with a factor for each objective.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr

from moo_nas.core.arrays import Floats

MAX_BOXES = 300
"""Beyond so many, the smallest are left out."""


class Forecast(Protocol):
    """One objective of some candidates."""

    def likely(self) -> Floats:
        """Each one's median."""

    def shortfall(self, levels: Floats) -> Floats:
        """(levels, candidates): the expectation of max(level - value, 0). The levels ascend."""


class Certain(NamedTuple):
    values: Floats

    def likely(self) -> Floats:
        return self.values

    def shortfall(self, levels: Floats) -> Floats:
        return np.maximum(levels[:, None] - self.values, 0)


class Uncertain(NamedTuple):
    """Normal on a scale that is (value - knee) / width up to the knee, and the logarithm of 1 plus that beyond it."""

    mean: Floats
    deviation: Floats
    knee: float
    width: float

    def likely(self) -> Floats:
        steps: Floats = np.minimum(self.mean, 0) + np.expm1(self.mean.clip(0, 200))
        return self.knee + self.width * steps

    def shortfall(self, levels: Floats) -> Floats:
        """The integral of the distribution function: a normal one up to the knee, and then a log-normal one."""
        steps = np.maximum((levels - self.knee) / self.width, -1e100)[:, None]
        below, beyond = steps[steps[:, 0] < 0], steps[steps[:, 0] >= 0]
        at_knee = self._normal(np.zeros((1, 1))) - self._log_normal(np.zeros((1, 1)))
        return self.width * np.vstack([self._normal(below), at_knee + self._log_normal(beyond)])

    def _normal(self, steps: Floats) -> Floats:
        scores = (steps - self.mean) / self.deviation
        return np.asarray(self.deviation * (scores * ndtr(scores) + np.exp(-(scores**2) / 2) / np.sqrt(2 * np.pi)))

    def _log_normal(self, steps: Floats) -> Floats:
        deviation = np.minimum(self.deviation, 10)
        scores, expected = (
            (np.log1p(steps) - self.mean) / deviation,
            np.exp(np.minimum(self.mean, 200) + deviation**2 / 2),
        )
        return np.asarray((1 + steps) * ndtr(scores) - expected * ndtr(scores - deviation))


class Gaps:
    """The boxes between a front and the reference point."""

    def __init__(self, front: Floats, reference: Floats) -> None:
        best = front.min(axis=0)
        self._widths = reference - best
        self._depth = best - self._widths
        if len(reference) in (2, 3):
            self._keep(*_swept(front, reference))
            return
        self._keep(np.full((1, len(reference)), -np.inf), reference[None])
        for point in front[front[:, 0].argsort(kind="stable")]:
            self.fill(point)

    def fill(self, point: Floats) -> None:
        """Take out what a further point dominates."""
        is_hit = (point < self.upper).all(axis=1)
        lowers, uppers = [self.lower[~is_hit]], [self.upper[~is_hit]]
        lower, upper = self.lower[is_hit], self.upper[is_hit]
        for objective, level in enumerate(point):
            is_cut = lower[:, objective] < level
            lowers.append(lower[is_cut])
            uppers.append(upper[is_cut])
            uppers[-1][:, objective] = lower[is_cut, objective] = level
        self._keep(np.vstack(lowers), np.vstack(uppers))

    def expected_gain(self, forecasts: Sequence[Forecast]) -> Floats:
        """For each candidate, as a share of the front's own box."""
        volumes: Floats = np.ones((1, 1))
        for objective, forecast in enumerate(forecasts):
            levels, places = np.unique([self.lower[:, objective], self.upper[:, objective]], return_inverse=True)
            shortfalls = forecast.shortfall(levels) / self._widths[objective]
            volumes = volumes * (shortfalls[places[1]] - shortfalls[places[0]])
        return np.asarray(volumes.sum(axis=0).clip(0))

    def _keep(self, lower: Floats, upper: Floats) -> None:
        volumes = (np.maximum(upper - np.maximum(lower, self._depth), 0) / self._widths).prod(axis=1)
        largest = np.argsort(-volumes, kind="stable")[:MAX_BOXES]
        self.lower, self.upper = lower[largest], upper[largest]


def _swept(front: Floats, reference: Floats) -> tuple[Floats, Floats]:
    """The corners of at most 2n + 1 boxes, for two or three objectives (Yang, Emmerich, Deutz and Fonseca 2017).

    Points join a staircase in the order of their third objective. What each newly covers is free below that level.
    """
    objectives = len(reference)
    points = np.pad(front, [(0, 0), (0, 3 - objectives)], constant_values=-np.inf)
    right, top, ceiling = [*reference, np.inf][:3]
    xs, ys, boxes = [-np.inf, right], [top, -np.inf], []
    for x, y, z in points[np.lexsort(points.T)].tolist():
        first = last = bisect_left(xs, x)
        while ys[last - 1] > y:
            boxes.append((max(x, xs[last - 1]), y, -np.inf, xs[last], ys[last - 1], z))
            last += 1
        xs[first : last - 1], ys[first : last - 1] = [x], [y]
    boxes += [(xs[step], -np.inf, -np.inf, xs[step + 1], ys[step], ceiling) for step in range(len(xs) - 1)]
    corners = np.array([box for box in boxes if box[5] > -np.inf and box[0] < box[3]])
    return corners[:, :objectives], corners[:, 3 : 3 + objectives]
