"""What everything evaluated so far says of new candidates: their promise.

Promise is the expected gain in hypervolume, times the chance of meeting each constraint and of not failing (Gardner,
Kusner, Xu, Weinberger and Cunningham 2014). Each of those scores has a Gaussian process of its own.
"""

from collections.abc import Mapping
from typing import NamedTuple

import moocore
import numpy as np
from scipy.special import log_ndtr

from moo_nas.algorithms.guided.features import Described
from moo_nas.algorithms.guided.gain import Certain, Forecast, Gaps, Uncertain
from moo_nas.algorithms.guided.process import Kernel, Process, Scaling, constraint_scales, fitted, objective_scales
from moo_nas.core.arrays import Array, Floats, Ints

MAX_LEARNT, MAX_FITTED = 300, 120
"""The most candidates that a process learns from, and that its kernel is fitted to."""

MAX_CONSTRAINTS = 8
"""Beyond so many, those that are broken least often are modelled as one."""

REFIT = 1.15
"""A kernel is fitted again when the candidates have grown by this factor."""

NEAR = 0.15
"""How far the reference point lies beyond the front, as a share of its range. That fills the front in."""

FAR_EVERY, FEW = 3, 4
"""In one step of so many, and while the front has so few points, it lies far beyond. That extends the front."""

BOLDNESS = 1.2
"""A factor on the objectives' deviations. A process is too sure of what lies away from the candidates that it chose."""

CAUTION = 4
"""A power of the chance of not failing. A failure teaches nothing of the objectives, so they would go on tempting."""

Fits = dict[str, Floats]
"""For each score: the candidates at its last fit, and then its kernel's shares and weights."""


class Evidence(NamedTuple):
    """A row for each evaluation."""

    described: Described
    points: Floats
    """The objectives, minimised. NaN where it failed."""
    violation: Floats
    constraints: Floats
    """No columns, unless these alone make up the violation."""

    @property
    def succeeded(self) -> Array:
        return ~np.isnan(self.points[:, 0])

    def best_first(self) -> tuple[Ints, int]:
        """The rows by violation and then Pareto rank, the latest first among equals; and how many are on the front."""
        ranks, is_feasible = np.zeros(len(self.points)), self.succeeded & (self.violation <= 0)
        if is_feasible.any():
            ranks[is_feasible] = moocore.pareto_rank(self.points[is_feasible])
        violation = np.where(self.succeeded, np.maximum(self.violation, 0), np.inf)
        rows = np.lexsort([-np.arange(len(ranks)), ranks, violation])
        return rows, int((is_feasible & (ranks == ranks[rows[0]])).sum())


class Model:
    def __init__(self, evidence: Evidence, free: Mapping[int, tuple[int, float]], fits: Fits, count: int) -> None:
        """For choosing `count` candidates. It updates `fits`.

        `free` has the column and sign of each objective that is among the free values.
        """
        points, succeeded, values = evidence.points, evidence.succeeded, evidence.described.free
        self._fits, (self.ranked, self.front_size) = fits, evidence.best_first()
        self._least_free = np.fmin.reduce(values, axis=0, initial=np.inf)
        self._worst_free = np.fmax.reduce(values, axis=0, initial=0)
        features = self._unscaled(evidence.described)
        self._origin, self._ranges = (features.min(axis=0) + features.max(axis=0)) / 2, np.ptp(features, axis=0)
        self._features = self._scaled(evidence.described)
        self._free = {
            objective: (column, sign)
            for objective, (column, sign) in free.items()
            if np.allclose(sign * values[succeeded, column], points[succeeded, objective], rtol=1e-6, atol=0)
        }
        self._limits = {name: self._process(name, each, constraint_scales) for name, each in _limits(evidence).items()}
        self._count, self._objectives, self._gaps = points.shape[1], dict[int, Process](), None
        if self.front_size:
            for objective in sorted(set(range(self._count)) - set(self._free)):
                self._objectives[objective] = self._process(f"f{objective}", points[:, objective], objective_scales)
            front = np.unique(points[self.ranked[: self.front_size]], axis=0)
            turn = succeeded.sum() // (1 if count % FAR_EVERY else count)  # or every step would have the same turn
            is_far = turn % FAR_EVERY == 0 or len(front) < FEW
            self._gaps = Gaps(front, _reference(front, points[succeeded], is_far))

    def promise(self, candidates: Described) -> Floats:
        """Its logarithm. Until some candidate is feasible, only the chance of that counts."""
        features, promise = self._scaled(candidates), np.zeros(len(candidates.free))
        if self._gaps:
            forecasts = self._forecasts(features, candidates.free)
            # Where no gain is expected at all, the least certain candidate teaches most.
            doubt = sum(forecast.deviation for forecast in forecasts if isinstance(forecast, Uncertain))
            promise += np.log(self._gaps.expected_gain(forecasts) + 1e-15 * doubt + 1e-300)
        for name, limit in self._limits.items():
            mean, deviation = limit.predict(features)
            promise += log_ndtr(-mean / deviation) * (CAUTION if name == "failure" else 1)
        return np.where(np.isnan(candidates.free).any(axis=1), -np.inf, np.nan_to_num(promise, nan=-1e300))

    def believe(self, candidate: Described) -> None:
        """Go on as if it had scored as predicted (Ginsbourger, Le Riche and Carraro 2010)."""
        features = self._scaled(candidate)
        if self._gaps and not np.isnan(candidate.free).any():
            self._gaps.fill(np.concatenate([each.likely() for each in self._forecasts(features, candidate.free)]))
        for process in (*self._objectives.values(), *self._limits.values()):
            process.believe(features)

    def _forecasts(self, features: Floats, free: Floats) -> list[Forecast]:
        forecasts: dict[int, Forecast] = {
            at: Certain(sign * free[:, column]) for at, (column, sign) in self._free.items()
        }
        for objective, process in self._objectives.items():
            mean, deviation = process.predict(features)
            forecasts[objective] = Uncertain(mean, BOLDNESS * deviation, process.knee, process.width)
        return [forecasts[objective] for objective in range(self._count)]

    def _unscaled(self, candidates: Described) -> Floats:
        """Free values are features too. Costs span powers of ten, so positive ones are on a log scale."""
        free = np.where(np.isnan(candidates.free), self._worst_free, candidates.free)
        is_positive = (self._least_free > 0) & (self._worst_free > 0)
        free[:, is_positive] = np.log(np.maximum(free[:, is_positive], self._least_free[is_positive] / 10))
        return np.hstack([free, candidates.features])

    def _scaled(self, candidates: Described) -> Floats:
        scaled: Floats = (self._unscaled(candidates) - self._origin) / np.where(self._ranges > 0, self._ranges, 1)
        return scaled.clip(-9, 9)

    def _process(self, name: str, values: Floats, scaling: Scaling) -> Process:
        """From the rows that have a value."""
        ranked, fit = self.ranked[~np.isnan(values[self.ranked])], self._fits.get(name)
        if fit is None or len(values) >= REFIT * fit[0]:
            rows = _sample(ranked, MAX_FITTED)
            varies = np.ptp(self._features[rows], axis=0) > 0
            last = None if fit is None else Kernel(self._weights(fit)[varies], fit[1:4])
            kernel = fitted(self._features[rows][:, varies], scaling(values[rows]), last)
            fit = self._fits[name] = np.array([len(values), *kernel.shares, *np.zeros(len(varies))])
            fit[4:][varies] = kernel.weights
        rows = _sample(ranked, MAX_LEARNT)
        return Process(self._features[rows], scaling(values[rows]), Kernel(self._weights(fit), fit[1:4]))

    def _weights(self, fit: Floats) -> Floats:
        """A feature that was constant or unknown at the fit has the median."""
        weights = np.pad(fit[4:], (0, len(self._ranges) + 4 - len(fit)))
        return np.where(weights > 0, weights, np.median(weights[weights > 0]) if weights.any() else 1)


def _sample(ranked: Ints, most: int) -> Ints:
    """Of too many rows: the best, the latest, and some from the whole run."""
    if len(ranked) <= most:
        return ranked
    best, rest = ranked[: most // 2], np.sort(ranked[most // 2 :])
    latest, rest = rest[-(most // 4) :], rest[: -(most // 4)]
    return np.concatenate([best, latest, rest[np.linspace(0, len(rest) - 1, most // 4).astype(int)]])


def _limits(evidence: Evidence) -> dict[str, Floats]:
    """The scores that must not exceed 0, and sometimes have."""
    succeeded, violation, constraints = evidence.succeeded, evidence.violation, evidence.constraints
    limits = {} if succeeded.all() else {"failure": np.where(succeeded, -1.0, 1.0)}
    if constraints.shape[1] == 0 and (is_broken := violation > 0).any():
        limits["violation"] = np.where(violation <= 0, -np.median(violation[is_broken]), violation)
    breaches = (constraints > 0).sum(axis=0)
    columns = np.argsort(-breaches, kind="stable")[: np.count_nonzero(breaches)]
    limits |= {f"g{column}": constraints[:, column] for column in columns[:MAX_CONSTRAINTS]}
    if len(others := constraints[:, columns[MAX_CONSTRAINTS:]].T):
        limits["others"] = (others / np.nanmax(np.abs(others), axis=1, keepdims=True)).max(axis=0)
    return limits


def _reference(front: Floats, points: Floats, is_far: bool) -> Floats:
    """Beyond the front's worst values. Far is the front's range again, or out to the poor values seen."""
    best, worst = front.min(axis=0), front.max(axis=0)
    poor = np.maximum(*(np.quantile(each, 0.9, axis=0) for each in (points, points[:10])))
    room = np.maximum(worst - best, poor - worst) if is_far else NEAR * (worst - best)
    least = 1e-9 * np.abs(worst)
    room = np.where(room > least, room, 0.1 * np.ptp(points, axis=0))
    return np.asarray(worst + np.where(room > least, room, np.maximum(np.abs(worst), 1)))
