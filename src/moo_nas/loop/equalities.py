"""Equality constraints. Chance almost never meets one, so each child is first moved to where a model says it holds.

The model is made of evaluations that the run has paid for anyway. Its trend is the polynomial of degree 1 or 2 that
predicts them best, so it is exact for linear and quadratic equalities. A variable on a log scale enters as its
logarithm, unless the plain values predict far better. For other equalities, radial basis functions (Hardy's
inverse multiquadrics) correct the trend near the child. A child that still misses, and might have joined the front,
takes its row of the next brood to try again, now that the model knows that place. Each try is a counted candidate.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.compiling.jit import allocating_kernel, kernel
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import MEASURED, Population
from moo_nas.core.random import Random
from moo_nas.core.representation import Genes
from moo_nas.loop.breeder import Breeder
from moo_nas.loop.repair import Repair
from moo_nas.loop.scoring import PythonScoring

MEMORY = 1000
"""The latest evaluations that the model keeps."""

NEIGHBOURS = 40
WIDTH = 4.0
"""Of a bump, as a multiple of the distance to the farthest neighbour."""

RETRIES = 5
NEWTON_STEPS, LONGEST_STEP = 12, 0.25

_STATE = ("count", "fitted", "points", "objectives", "residuals", "trend", "growth", "misses")


class Model(NamedTuple):
    """Genes are scaled to [-1/2, 1/2] here."""

    points: Floats
    """(evaluations, 1 + genes). Each starts with a 1, so that a matrix holds a whole polynomial."""
    residuals: Floats
    """(evaluations, equalities): what the trend leaves unexplained."""
    trend: Floats
    """(equalities, 1 + genes, 1 + genes), symmetric. For the inputs x it predicts x' T x."""
    growth: Floats
    """(equalities, 1 + genes). Where it is above 0, the input is the exponential of the gene times this."""


class Correction(NamedTuple):
    """A bump at each of some evaluations."""

    centres: Floats
    heights: Floats
    """(centres, equalities)."""
    spread: float
    """The square of a bump's width."""


class EqualityRepair:
    def __init__(
        self, first: Repair, genes: Genes, breeder: Breeder, population: Population, scoring: PythonScoring
    ) -> None:
        self._first, self._genes, self._breeder, self._population = first, genes, breeder, population
        problem = scoring.evaluator.problem
        self._scoring, self._tolerance = scoring, problem.equality_tolerance
        self._signs = np.array([-1.0 if objective.maximize else 1.0 for objective in problem.objectives])
        self._middle, self._width = (
            genes.low / 2 + genes.high / 2,
            np.where(genes.high > genes.low, genes.high - genes.low, 1),
        )
        self._is_free = np.append(False, genes.is_real & (genes.high > genes.low))
        self._log_widths = np.append(0.0, (genes.high - genes.low) * genes.is_log)
        self.count = self.fitted = 0
        """The evaluations so far, and when the trend was last fitted."""
        self.points = np.ones((MEMORY, 1 + len(genes.low)))
        self.objectives = np.zeros((MEMORY, population.values.shape[1]))
        self.residuals, self.trend, self.growth = np.zeros((MEMORY, 0)), np.zeros((0, 0, 0)), np.zeros((0, 0))
        self.misses: list[Any] = []
        """For each row of the last brood: None, or the genome to try again, its tries so far and how far off it was."""

    def mend(self, children: Ints, told: int, row: int, random: Random) -> None:
        self._first.mend(children, told, row, random)
        if not self.fitted:
            return
        genomes, genes = self._breeder.genomes, self._genes
        for slot, miss in zip(children.tolist(), self.misses[row:], strict=False):
            if miss:
                genomes[slot] = miss[0]
        points = self._scaled(children)
        model = Model(self.points[: self.count], self.residuals, self.trend, self.growth)
        bred = genomes[children, : len(genes.low)]
        moved = bred + _steps(model, points, self._is_free)[:, 1:] * self._width
        genomes[children, : len(genes.low)] = np.where(genes.is_real, np.clip(moved, genes.low, genes.high), bred)

    def learn(self, children: Ints) -> None:
        population, earlier = self._population, self.misses
        self.misses = [None] * len(children)
        for row, (slot, point) in enumerate(zip(children.tolist(), self._scaled(children), strict=True)):
            outcome = self._scoring.outcomes.get(slot)
            if not (population.status[slot] == MEASURED and outcome and outcome.equalities):
                continue
            self._remember(point, outcome.equalities, population.objectives[slot, : self.objectives.shape[1]])
            _, tries, before = (row < len(earlier) and earlier[row]) or (None, 0, np.inf)
            off = max(map(abs, outcome.equalities))
            if self._tolerance < off < before and tries < RETRIES and not self._is_dominated(slot):
                self.misses[row] = [self._breeder.genomes[slot].copy(), tries + 1, off]
        if self.count > max(1.3 * self.fitted, min(self.points.shape[1], MEMORY) + 2):
            self._fit()

    def state(self) -> dict[str, Any]:
        return {"first": self._first.state(), **{name: getattr(self, name) for name in _STATE}}

    def restore(self, saved: dict[str, Any]) -> None:
        self._first.restore(saved["first"])
        vars(self).update({name: saved[name] for name in _STATE})

    def _remember(self, point: Floats, equalities: tuple[float, ...], objectives: Floats) -> None:
        if not self.count:
            self.residuals = np.zeros((MEMORY, len(equalities)))
            self.trend = np.zeros((len(equalities), len(point), len(point)))
            self.growth = np.zeros((len(equalities), len(point)))
        if len(equalities) == len(self.trend):
            at = self.count % MEMORY
            self.points[at], self.objectives[at] = point, objectives
            self.residuals[at] = equalities - _predicted(self.trend, self.growth, point[None])[0]
            self.count += 1

    def _fit(self) -> None:
        """Points that meet an equality say nothing of its steepness, so a trend stays while few miss."""
        points = self.points[: self.count]
        levels = self.residuals[: self.count] + _predicted(self.trend, self.growth, points)
        for equality, level in enumerate(levels.T):
            if not self.fitted or np.mean(np.abs(level) > self._tolerance) > 0.25:
                (error, self.trend[equality]), self.growth[equality] = _trend(points, level), 0
                if self._log_widths.any():
                    plain_error, plain = _trend(_inputs(points, self._log_widths), level)
                    if plain_error < error / 10:
                        self.trend[equality], self.growth[equality] = plain, self._log_widths
        self.residuals[: self.count], self.fitted = levels - _predicted(self.trend, self.growth, points), self.count

    def _is_dominated(self, slot: int) -> bool:
        """By a feasible candidate, were this one feasible too."""
        return _is_covered(self._population.values[slot] * self._signs, self.objectives[: self.count])

    def _scaled(self, slots: Ints) -> Floats:
        points = np.ones((len(slots), self.points.shape[1]))
        points[:, 1:] = (self._breeder.genomes[slots, : len(self._middle)] - self._middle) / self._width
        return points


@allocating_kernel
def _inputs(points: Floats, growth: Floats) -> Floats:
    """The points with their logarithms undone, again from -1/2 to 1/2."""
    inputs = points.copy()
    for gene in range(len(growth)):
        if growth[gene] > 0:
            for row in range(len(points)):
                inputs[row, gene] = 0.5 - np.expm1(growth[gene] * (points[row, gene] - 0.5)) / np.expm1(-growth[gene])
    return inputs


@allocating_kernel
def _predicted(trend: Floats, growth: Floats, points: Floats) -> Floats:
    """(points, equalities)."""
    levels = np.zeros((len(points), len(trend)))
    for equality in range(len(trend)):
        inputs = _inputs(points, growth[equality])
        for row in range(len(points)):
            for gene in range(points.shape[1]):
                levels[row, equality] += inputs[row, gene] * _dot(trend[equality, gene], inputs[row])
    return levels


def _trend(points: Floats, levels: Floats) -> tuple[float, Floats]:
    """Least squares with linear terms, with squares too, or with all products: whichever has the least error when
    each point is left out in turn. Returns that error too."""
    first, second = np.triu_indices(points.shape[1])
    best, trend = np.inf, np.zeros((points.shape[1],) * 2)
    for used in (first == 0, (first == 0) | (first == second), first >= 0):
        if used.sum() + 2 > len(points):
            break
        terms = points[:, first[used]] * points[:, second[used]]
        inverse = np.linalg.pinv(terms, 1e-10)
        weights, leverage = inverse @ levels, (terms * inverse.T).sum(axis=1)
        error = np.abs((terms @ weights - levels) / np.maximum(1 - leverage, 1e-6)).mean()
        if error < best / 1.2:
            best, trend[first[used], second[used]] = error, weights
    return best, (trend + trend.T) / 2


@allocating_kernel
def _steps(model: Model, points: Floats, is_free: NDArray[np.bool_]) -> Floats:
    """For each point, a short step to the model's zeros."""
    moved = points.copy()
    for row in range(len(points)):
        _newton(model, _correction(model, moved[row]), moved[row], is_free.copy())
    return moved - points


@allocating_kernel
def _correction(model: Model, point: Floats) -> Correction:
    """The bumps that pass through the residuals of the nearest evaluations."""
    near = _nearest(model.points, point)
    centres, heights, system = model.points[near], model.residuals[near], np.zeros((len(near), len(near)))
    spread = WIDTH**2 * _squared_distance(centres[-1], point) + 1e-12
    for row in range(len(near)):
        for other in range(row, len(near)):
            system[row, other] = _bump(centres[row], centres[other], spread) + 1e-11 * (row == other)
    _solve(system, heights)
    return Correction(centres, heights, spread)


@allocating_kernel
def _nearest(points: Floats, point: Floats) -> Ints:
    """The rows of the neighbours, nearest first."""
    count = min(NEIGHBOURS, len(points))
    rows, squares = np.zeros(count + 1, np.int64), np.full(count + 1, np.inf)
    for row in range(len(points)):
        square, place = _squared_distance(points[row], point), count
        while place > 0 and square < squares[place - 1]:
            rows[place], squares[place], place = rows[place - 1], squares[place - 1], place - 1
        rows[place], squares[place] = row, square
    return rows[:count]


@allocating_kernel
def _newton(model: Model, correction: Correction, point: Floats, is_free: NDArray[np.bool_]) -> None:
    """Move the point by the shortest steps that zero the linearised model. A gene that reaches a bound stays there."""
    count, size = len(model.trend), len(point)
    levels, slopes, system, step = (
        np.zeros((count, 1)),
        np.zeros((count, size)),
        np.zeros((count, count)),
        np.zeros(size),
    )
    for _ in range(NEWTON_STEPS):
        for equality in range(count):
            levels[equality, 0] = _linearise(model, correction, equality, point, slopes[equality])
            for gene in range(size):
                slopes[equality, gene] *= is_free[gene]
            for other in range(equality + 1):
                system[other, equality] = _dot(slopes[other], slopes[equality])
            system[equality, equality] += 1e-9 * system[equality, equality] + 1e-200  # Equalities may repeat.
        _solve(system, levels)
        for gene in range(size):
            step[gene] = _dot(levels[:, 0], slopes[:, gene])
        length = np.sqrt(_dot(step, step))
        if not 1e-12 < length < np.inf:
            return
        for gene in range(size):
            if is_free[gene]:
                change, growth = -step[gene] * min(1.0, LONGEST_STEP / length), model.growth[:, gene].max()
                if change > 0 and growth > 0:  # The exponential would overshoot.
                    change = np.log1p(growth * change) / growth
                moved = point[gene] + change
                point[gene], is_free[gene] = min(max(moved, -0.5), 0.5), abs(moved) <= 0.5


@allocating_kernel
def _linearise(model: Model, correction: Correction, equality: int, point: Floats, slopes: Floats) -> float:
    """The model's value at the point. It also writes the gradient."""
    growth = model.growth[equality]
    inputs = _inputs(np.expand_dims(point, 0), growth)[0]
    for gene in range(len(point)):
        slopes[gene] = 2 * _dot(model.trend[equality, gene], inputs)
    level = _dot(slopes, inputs) / 2
    for gene in range(len(point)):
        if growth[gene] > 0:
            slopes[gene] *= growth[gene] * np.exp(growth[gene] * (point[gene] - 0.5)) / -np.expm1(-growth[gene])
    for row in range(len(correction.centres)):
        centre, height = correction.centres[row], correction.heights[row, equality]
        bump = _bump(centre, point, correction.spread)
        level, pull = level + height * bump, height * bump**3 / correction.spread
        for gene in range(len(point)):
            slopes[gene] += pull * (centre[gene] - point[gene])
    return level


@kernel
def _solve(system: Floats, targets: Floats) -> None:
    """Gaussian elimination in place, for the upper triangle of a positive definite matrix. It never raises."""
    count, columns = targets.shape
    for pivot in range(count):
        for row in range(pivot + 1, count):
            factor = system[pivot, row] / system[pivot, pivot]
            for column in range(row, count):
                system[row, column] -= factor * system[pivot, column]
            for column in range(columns):
                targets[row, column] -= factor * targets[pivot, column]
    for row in range(count - 1, -1, -1):
        for column in range(columns):
            targets[row, column] -= _dot(system[row, row + 1 :], targets[row + 1 :, column])
            targets[row, column] /= system[row, row]


@kernel
def _is_covered(point: Floats, others: Floats) -> bool:
    """Whether one of the others is no worse in any objective."""
    for row in range(len(others)):
        is_no_worse = True
        for objective in range(len(point)):
            is_no_worse &= others[row, objective] <= point[objective]
        if is_no_worse:
            return True
    return False


@kernel
def _bump(centre: Floats, point: Floats, spread: float) -> float:
    return float(1 / np.sqrt(1 + _squared_distance(centre, point) / spread))


@kernel
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
        total += one[index] * other[index]
    return total


@kernel
def _squared_distance(one: Floats, other: Floats) -> float:
    total = 0.0
    for index in range(len(one)):
        total += (one[index] - other[index]) ** 2
    return total
