"""Equality constraints. Chance almost never meets one, so each child is first moved to where a model says it holds.

The model is made of evaluations that the run has paid for anyway. Its trend is the polynomial of degree 1 or 2 that
predicts the first of them best, so it is exact for linear and quadratic equalities. For others, a plane through the
nearest evaluations corrects the trend. A child that still misses, and might have joined the front, takes its row
of the next brood to try again from there. That try is a candidate like any other, and the misses make it a secant step.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.jit import allocating_kernel, kernel
from moo_nas.core.population import MEASURED, Population
from moo_nas.core.random import Random
from moo_nas.core.representation import Genes
from moo_nas.loop.breeder import Breeder
from moo_nas.loop.repair import Repair
from moo_nas.loop.scoring import PythonScoring

MEMORY = 1000
"""Evaluations. The trend is fitted to the first so many, and the correction to the latest."""

NEIGHBOURS = 20
REACH = 0.2
"""How far, as a share of the ranges, a neighbour's slope is worth as much as the trend's."""

RETRIES = 5
NEWTON_STEPS = 12

_STATE = ("count", "fitted", "points", "objectives", "residuals", "trend", "misses")


class Model(NamedTuple):
    """Genes are scaled to [-1/2, 1/2] here."""

    points: Floats
    """(evaluations, 1 + genes). Each starts with a 1, so that a matrix holds a whole polynomial."""
    residuals: Floats
    """(evaluations, equalities): what the trend leaves unexplained."""
    trend: Floats
    """(equalities, 1 + genes, 1 + genes), symmetric. At x it predicts x' T x."""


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
        self.count = self.fitted = 0
        """The evaluations so far, and when the trend was last fitted."""
        self.points = np.ones((MEMORY, 1 + len(genes.low)))
        self.objectives = np.zeros((MEMORY, population.values.shape[1]))
        self.residuals, self.trend = np.zeros((MEMORY, 0)), np.zeros((0, 0, 0))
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
        points, model = self._scaled(children), Model(self.points[: self.count], self.residuals, self.trend)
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
        if self.points.shape[1] + 2 < self.count <= MEMORY and self.count >= 1.5 * self.fitted:
            points = self.points[: self.count]
            levels = self.residuals[: self.count] + _predicted(self.trend, points)
            self.trend, self.fitted = np.array([_trend(points, level) for level in levels.T]), self.count
            self.residuals[: self.count] = levels - _predicted(self.trend, points)

    def state(self) -> dict[str, Any]:
        return {"first": self._first.state(), **{name: getattr(self, name) for name in _STATE}}

    def restore(self, saved: dict[str, Any]) -> None:
        self._first.restore(saved["first"])
        vars(self).update({name: saved[name] for name in _STATE})

    def _remember(self, point: Floats, equalities: tuple[float, ...], objectives: Floats) -> None:
        if not self.count:
            self.residuals = np.zeros((MEMORY, len(equalities)))
            self.trend = np.zeros((len(equalities), len(point), len(point)))
        if len(equalities) == len(self.trend):
            at = self.count % MEMORY
            self.points[at], self.objectives[at] = point, objectives
            self.residuals[at], self.count = equalities - self.trend @ point @ point, self.count + 1

    def _is_dominated(self, slot: int) -> bool:
        """By a feasible candidate, were this one feasible too."""
        own = self._population.values[slot] * self._signs
        return bool((self.objectives[: self.count] <= own).all(axis=1).any())

    def _scaled(self, slots: Ints) -> Floats:
        points = np.ones((len(slots), self.points.shape[1]))
        points[:, 1:] = (self._breeder.genomes[slots, : len(self._middle)] - self._middle) / self._width
        return points


def _predicted(trend: Floats, points: Floats) -> Floats:
    return np.asarray((points @ trend * points).sum(axis=2).T)


def _trend(points: Floats, levels: Floats) -> Floats:
    """Least squares with linear terms, with squares too, or with all products: whichever has the least error when
    each point is left out in turn."""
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
    return (trend + trend.T) / 2


@allocating_kernel
def _steps(model: Model, points: Floats, is_free: NDArray[np.bool_]) -> Floats:
    """For each point, a short step to the model's zeros. A second round has the neighbours of where it led."""
    moved = points.copy()
    for row in range(len(points)):
        for _ in range(2):
            _newton(model.trend, _correction(model, moved[row]), moved[row], is_free.copy())
    return moved - points


@allocating_kernel
def _correction(model: Model, point: Floats) -> Floats:
    """A plane for each equality that meets the nearest residual, and comes close to the next nearest.

    The slope towards a neighbour errs in proportion to its distance, and is weighted by that. Slopes in directions
    that no neighbour shows stay 0.
    """
    points, residuals, size = model.points, model.residuals, len(point)
    near = _nearest(points, point)
    offsets, rises = np.zeros((len(near), size)), np.zeros((len(near), residuals.shape[1]))
    for row in range(len(near)):
        square = _squared_distance(points[near[row]], points[near[0]]) + 1e-6
        for gene in range(size):
            offsets[row, gene] = (points[near[row], gene] - points[near[0], gene]) * REACH / square
        for equality in range(rises.shape[1]):
            rises[row, equality] = (residuals[near[row], equality] - residuals[near[0], equality]) * REACH / square
    planes = _shortest(offsets, rises, 1.0)
    for equality in range(len(planes)):
        planes[equality, 0] = residuals[near[0], equality] - _dot(planes[equality], points[near[0]])
    return planes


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
def _newton(trend: Floats, planes: Floats, point: Floats, is_free: NDArray[np.bool_]) -> None:
    """Move the point by the shortest steps that zero the linearised model. A gene that reaches a bound stays there."""
    slopes, levels = np.zeros(planes.shape), np.zeros((len(planes), 1))
    for _ in range(NEWTON_STEPS):
        for equality in range(len(planes)):
            level = 0.0
            for gene in range(len(point)):
                half = _dot(trend[equality, gene], point)
                level += (half + planes[equality, gene]) * point[gene]
                slopes[equality, gene] = (2 * half + planes[equality, gene]) * is_free[gene]
            steepness = np.sqrt(_dot(slopes[equality], slopes[equality]))
            scale = 1 / steepness if steepness > 0 else 0.0
            levels[equality, 0] = level * scale
            for gene in range(len(point)):
                slopes[equality, gene] *= scale
        step = _shortest(slopes, levels, 1e-9)[0]
        length = np.sqrt(_dot(step, step))
        if not 1e-13 < length < np.inf:
            return
        for gene in range(len(point)):
            if is_free[gene]:
                moved = point[gene] - step[gene] * min(1.0, 0.5 / length)
                point[gene], is_free[gene] = min(max(moved, -0.5), 0.5), abs(moved) <= 0.5


@allocating_kernel
def _shortest(rows: Floats, targets: Floats, ridge: float) -> Floats:
    """For each column t of `targets`, the x with the least |rows x - t|^2 + ridge |x|^2. By Gauss and Jordan."""
    count, columns = targets.shape
    system = np.zeros((count, count + columns))
    for row in range(count):
        for other in range(count):
            system[row, other] = _dot(rows[row], rows[other]) + ridge * (row == other)
        for column in range(columns):
            system[row, count + column] = targets[row, column]
    for pivot in range(count):  # The matrix is positive definite, so any order of pivots will do.
        for row in range(count):
            factor = (row != pivot) * system[row, pivot] / system[pivot, pivot]
            for column in range(pivot, count + columns):
                system[row, column] -= factor * system[pivot, column]
    solutions = np.zeros((columns, rows.shape[1]))
    for row in range(count):
        for column in range(columns):
            for gene in range(rows.shape[1]):
                solutions[column, gene] += rows[row, gene] * system[row, count + column] / system[row, row]
    return solutions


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
