"""A Gaussian process for one score: Rasmussen and Williams (2006), algorithm 2.1 and equation 5.9.

The kernel is Matern 5/2 with a length for each feature, plus a linear and a quadratic trend. The score is modelled on
whichever of a few scales makes it most likely (Snelson, Rasmussen and Ghahramani 2003), so that a few very bad
candidates do not drown the good ones.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize

from moo_nas.core.arrays import Floats

JITTER = 1e-10
ITERATIONS = 20

BENDS = np.array([(0.5, 0.1), (0.5, 0.3), (0.5, 1), (0, 1), (0, 1000)])
"""An objective's scales: the quantile at the knee, and the width in spreads. The last is a straight line."""

SHARES = np.array([(-6, 4), (-1, 3), (-1, 3)])
"""The prior's mean and deviation for the logarithm of each of a kernel's shares."""

COMMON, OF_A_NUMBER, OF_A_SWITCH = 1.5, 2.0, 0.6
"""The prior's deviations for the logarithms of the weights: of all together, and of each feature's own."""

NUGGET = 0.3
"""How much of the noise counts as a chance to do better. Some is roughness, but a repeat would not change that."""


class Scales(NamedTuple):
    """One score on several scales."""

    targets: Floats
    """(candidates, scales)"""
    log_slopes: Floats
    """For each scale, the logarithm of its derivative, summed over the candidates."""
    knees: Floats
    widths: Floats


Scaling = Callable[[Floats], Scales]


def objective_scales(values: Floats) -> Scales:
    """Each is (value - knee) / width up to its knee, and the logarithm of 1 plus that beyond it."""
    least, middle, high = np.quantile(values, [0, 0.5, 0.95])
    spread = max(middle - least, 0.1 * (high - least)) or np.ptp(values) or max(abs(least), 1)
    knees, widths = np.quantile(values, BENDS[:, 0]), max(spread, 1e-9 * abs(least)) * BENDS[:, 1]
    if least > 1e-3 * spread:  # the plain logarithm
        knees, widths = np.append(knees, least), np.append(widths, least)
    steps = (values[:, None] - knees) / widths
    beyond = np.log1p(np.maximum(steps, 0))
    return Scales(np.minimum(steps, 0) + beyond, -beyond.sum(axis=0) - len(values) * np.log(widths), knees, widths)


def constraint_scales(values: Floats) -> Scales:
    """Scales that keep the sign, and draw in large values more or less."""
    widths = (np.median(np.abs(values)) or np.abs(values).max() or 1.0) * np.array([0.1, 1, 1000])
    return Scales(
        np.arcsinh(values[:, None] / widths), -np.log(np.hypot(values[:, None], widths)).sum(axis=0), 0 * widths, widths
    )


class Kernel(NamedTuple):
    weights: Floats
    """For each feature, 1 over its length."""
    shares: Floats
    """The variances of the noise, the linear trend and the curvature, as shares of the Matern term's."""

    def embedded(self, features: Floats) -> tuple[Floats, Floats]:
        """The points whose distances the Matern term reads, and those whose products make the trend."""
        _, linear, curved = np.sqrt(self.shares)
        return features * self.weights, np.hstack([linear * features, curved * (np.square(features) - 0.25)])


class Process:
    """The posterior, given the kernel. The mean, the variance and the scale are those of greatest likelihood."""

    def __init__(self, features: Floats, scales: Scales, kernel: Kernel) -> None:
        self.kernel, (self.points, self.trends), count = kernel, kernel.embedded(features), len(features)
        self.distances = _distances(self.points, self.points)
        covariance = _matern(self.distances) + self.trends @ self.trends.T
        self.noise = kernel.shares[0] + JITTER * (covariance.max() + 1e-3 * np.square(self.points).sum(axis=1).max())
        covariance.flat[:: count + 1] += self.noise
        factor = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0]
        self.whitener: Floats = lapack.dtrtri(factor, lower=True)[0]
        ones, centres = self.whitener.sum(axis=1), scales.targets.mean(axis=0)
        whitened = self.whitener @ (scales.targets - centres)
        means = ones @ whitened / (ones @ ones)
        whitened -= means * ones[:, None]
        variances = np.square(whitened).sum(axis=0) / count + 1e-24
        costs = count / 2 * np.log(variances) - scales.log_slopes
        best = costs.argmin()
        self.mean, self.variance = centres[best] + means[best], variances[best]
        self.knee, self.width = scales.knees[best], scales.widths[best]
        self.coefficients: Floats = whitened[:, best] @ self.whitener
        self.cost = float(costs[best] + np.log(factor.diagonal()).sum())
        """Minus the log likelihood, but for a constant."""

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """The mean and standard deviation of what an evaluation would give, on the chosen scale."""
        covariances, _, unexplained = self._conditioned(features)
        return self.mean + covariances @ self.coefficients, np.sqrt(self.variance * unexplained)

    def believe(self, features: Floats) -> None:
        """Go on as if this one row had scored its prediction: the means stay, and the doubt near it shrinks."""
        _, whitened, unexplained = self._conditioned(features)
        row = np.append(-whitened @ self.whitener, 1) / np.sqrt(unexplained)
        self.whitener = np.vstack([np.column_stack([self.whitener, np.zeros(len(self.whitener))]), row])
        self.points, self.trends = map(
            np.vstack, zip((self.points, self.trends), self.kernel.embedded(features), strict=True)
        )
        self.coefficients = np.append(self.coefficients, 0)

    def slopes(self) -> Floats:
        """Of the cost, by the logarithm of each of the kernel's shares and then of each weight."""
        pulls = self.whitener.T @ self.whitener - self.coefficients[:, None] * (self.coefficients / self.variance)
        by_trend = (self.trends * (pulls @ self.trends)).sum(axis=0).reshape(2, -1).sum(axis=1) / 2
        by_noise = self.kernel.shares[0] * pulls.trace() / 2
        pulls *= (1 + self.distances) * np.exp(-self.distances) / 3
        by_weight = (self.points * (pulls @ self.points - pulls.sum(axis=1)[:, None] * self.points)).sum(axis=0)
        return np.concatenate([[by_noise], by_trend, by_weight])

    def _conditioned(self, features: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's covariances with the evidence, the same whitened, and the variance that they leave."""
        points, trends = self.kernel.embedded(features)
        covariances = _matern(_distances(points, self.points))
        covariances += trends @ self.trends.T
        whitened = covariances @ self.whitener.T
        left = 1 + np.einsum("ij,ij->i", trends, trends) - np.einsum("ij,ij->i", whitened, whitened)
        return covariances, whitened, np.maximum(left, 0) + NUGGET * self.noise


def fitted(features: Floats, scales: Scales, last: Kernel | None) -> Kernel:
    """The most probable kernel, for features from -1/2 to 1/2. A prior draws the lengths towards one another.

    The prior on each logarithm is normal. A position counts in its deviations: the shares', one that all the weights
    have in common, and each weight's own.
    """
    spread = 2 * features.var(axis=0).sum() or 1
    is_switch = ((features == features.min(axis=0)) | (features == features.max(axis=0))).all(axis=0)
    centres, widths, usual = SHARES[:, 0] - np.log([1, spread, spread]), SHARES[:, 1], -np.log(spread) / 2
    freedom = np.where(is_switch, OF_A_SWITCH, OF_A_NUMBER)

    def kernel_of(position: Floats) -> Kernel:
        weights = np.exp(usual + COMMON * position[3] + freedom * position[4:])
        return Kernel(weights, np.exp(centres + widths * position[:3]))

    def cost(position: Floats) -> tuple[float, Floats]:
        process = Process(features, scales, kernel_of(position))
        by_share, by_weight = np.split(process.slopes(), [3])
        slopes = np.concatenate([widths * by_share, [COMMON * by_weight.sum()], freedom * by_weight])
        return process.cost + float(position @ position) / 2, slopes + position

    # A noisy guess, a smooth one, a wiggly one and the last fit. Each favours other scales, so the start matters.
    starts = [np.append(start, np.zeros(len(freedom))) for start in ([0.5, 0, 0, 0], [-3, 2, 1, -1], [-1, 0, 0, 0.7])]
    if last is not None and len(freedom):
        logs = np.log(last.weights) - usual
        shares = (np.log(last.shares) - centres) / widths
        starts.append(np.concatenate([shares, [logs.mean() / COMMON], (logs - logs.mean()) / freedom]))
    start = min(starts, key=lambda start: Process(features, scales, kernel_of(start)).cost + start @ start / 2)
    bounds = [(-4, 2.5)] + [(-3, 3)] * (len(start) - 1)
    options = {"maxfun": ITERATIONS, "ftol": 1e-4}
    return kernel_of(minimize(cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)


def _distances(some: Floats, others: Floats) -> Floats:
    squares: Floats = some @ (-2 * others.T)
    squares += np.square(some).sum(axis=1)[:, None]
    squares += np.square(others).sum(axis=1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _matern(distances: Floats) -> Floats:
    """The usual factor of the square root of 5 is part of the weights."""
    values: Floats = distances / 3
    values += 1
    values *= distances
    values += 1
    values *= np.exp(-distances)
    return values
