"""A sum of one curve for each column: the smooth trend that evolved formulas are slow to find from few rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moo_nas.core.arrays import Floats, Ints
from moo_nas.formulas.algebra import snapped
from moo_nas.formulas.fitting.sample import Sample

MAX_LINES, MAX_CURVES = 1000, 100
"""Columns that enter as straight lines, and with bends. Of more, the most telling are taken."""

RAMP_SIZE = 0.4
"""A ramp's deviation beside a straight line's 1, so that the penalty favours lines."""

_PENALTIES = np.logspace(-4, 1, 11)
_FOLDS = 16
"""In which groups of rows are left out."""


class _Ramp(NamedTuple):
    """A column held between two bounds."""

    column: int
    low: float
    high: float

    def __str__(self) -> str:
        floored = f"x[{self.column}]" if self.low == -np.inf else f"max(x[{self.column}],{self.low!r})"
        return floored if self.high == np.inf else f"min({floored},{self.high!r})"


@dataclass(frozen=True)
class Scorecard:
    """The mean of two ridge regressions on the class: one on the columns, one on those and ramps between quartiles."""

    terms: list[str]
    """Formulas, as text."""
    weights: Floats
    scores: Floats
    """For the sample's rows, with a weighted mean of 0."""
    left_out: Floats
    """The same for each row had it been left out of the fit."""
    hinges: list[str]
    """Shorter terms that add up to the same curves."""

    @staticmethod
    def fit(sample: Sample) -> "Scorecard":
        columns = sample.features.T
        ranking = np.argsort(-_relevance(sample), kind="stable")
        lines: list[_Ramp] = []
        ramps: list[_Ramp] = []
        hinges: list[_Ramp] = []
        chosen, bent = np.sort(ranking[:MAX_LINES]), set(ranking[:MAX_CURVES])
        quantiles = np.quantile(columns[chosen], [0.02, 0.25, 0.5, 0.75, 0.98], axis=1).T
        for column, (low, *quartiles, high) in zip(chosen, quantiles, strict=True):
            floor, ceiling = _fences(columns[column], low, high)
            knots = _knots(columns[column], quartiles) if column in bent else []
            lines.append(_Ramp(column, floor, ceiling))
            ramps += [_Ramp(column, *ends) for ends in pairwise([floor, *knots, ceiling] if knots else [])]
            hinges += [_Ramp(column, *ends) for knot in knots for ends in ((floor, knot), (knot, ceiling))]
        design = sample.centred(np.array([np.clip(columns[at], low, high) for at, low, high in lines + ramps]))
        varies = np.ptp(design, axis=1) > 1e-100
        units = varies / np.where(varies, design.std(axis=1), 1)
        units[len(lines) :] *= RAMP_SIZE
        design *= units[:, None]
        weights, left_out = _ridge(design, sample)
        straight, straight_left_out = _ridge(design[: len(lines)], sample)
        weights[: len(lines)] += straight
        terms, shorter = [*map(str, lines + ramps)], [*map(str, lines + hinges)]
        return Scorecard(terms, weights * units / 2, weights @ design / 2, (left_out + straight_left_out) / 2, shorter)


def distil(
    values: Floats, costs: Floats, target: Floats, weights: Floats, budget: float, thrift: float = 0.5
) -> tuple[list[int], Floats, float]:
    """Forward selection of the terms (terms, rows) that best add up to `target`, at a cost within the budget.

    Gain is divided by cost to the power `thrift`. Return the terms, their factors, and the share of the variance left.
    """
    roots = np.sqrt(weights / weights.sum())
    design, goal = (((each - (each @ roots**2)[..., None]) * roots) for each in (values, target))
    lengths = np.sqrt(np.einsum("ij,ij->i", design, design)) + 1e-100
    design /= lengths[:, None]
    reach, novelty = design @ goal, (np.ptp(values, axis=1) > 1e-90).astype(float)
    total = left = float(goal @ goal) + 1e-300
    chosen: list[int] = []
    overlaps = np.empty((0, len(values)))
    while True:
        gains = np.where((costs <= budget) & (novelty > 1e-4), reach**2 / np.maximum(novelty, 1e-4), 0)
        best = int((gains / costs**thrift).argmax())
        if gains[best] <= 1e-3 * total:
            break
        # One step of Gram-Schmidt, kept as each term's overlap with the new direction.
        overlap = (design @ design[best] - overlaps[:, best] @ overlaps) / np.sqrt(novelty[best])
        reach = reach - overlap * reach[best] / np.sqrt(novelty[best])
        novelty, overlaps = novelty - overlap**2, np.vstack([overlaps, overlap])
        budget, left = budget - costs[best], left - gains[best]
        chosen.append(best)
    if not chosen:
        return [int(costs.argmin())], np.zeros(1), 1.0
    factors = np.linalg.lstsq(design[chosen].T, goal, rcond=None)[0] / lengths[chosen]
    return chosen, factors, left / total


def _relevance(sample: Sample) -> Floats:
    """How far the classes differ in each column's mean or spread."""
    centred = sample.centred(sample.features.T)
    shapes = (centred, sample.centred(np.abs(centred)))
    gaps = [(each @ (sample.signs * sample.weights)) ** 2 / (each**2 @ sample.weights + 1e-300) for each in shapes]
    return np.asarray(np.maximum(*gaps))


def _fences(column: Floats, low: float, high: float) -> tuple[float, float]:
    """Bounds for wild values, such as 99999 for "unknown", which would flatten the line through all the others."""
    span = high - low
    floor = snapped(low - span, span / 10) if span and column.min() < low - 2 * span else -np.inf
    return floor, snapped(high + span, span / 10) if span and column.max() > high + 2 * span else np.inf


def _knots(column: Floats, quartiles: Sequence[float]) -> list[float]:
    """Short decimals near the quartiles, with some of the column's values on either side."""
    low, high = column.min(), column.max()
    error = (quartiles[-1] - quartiles[0]) / 40
    knots = sorted({snapped(knot, error) for knot in quartiles if low < knot < high})
    bends = ((low < column) & (column < high)).any()
    return [knot for knot in knots if bends and low < knot < high]


def _ridge(design: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """The weights for centred (terms, rows), at the penalty that does best on left-out rows; and those scores."""
    roots = np.sqrt(sample.weights)
    rows, goal = design.T * roots[:, None], sample.signs * roots
    spectrum, axes = np.linalg.eigh(rows.T @ rows)
    rotated = rows @ axes
    damping = 1 / (spectrum[:, None] + _PENALTIES)
    factors = damping * (goal @ rotated)[:, None]
    misses, leverage = goal[:, None] - rotated @ factors, rotated**2 @ damping / sample.copies[:, None]
    if sample.groups is not None:
        misses = _misses_by_fold(rows, goal, roots, sample.groups % _FOLDS)
        best = (misses**2).sum(axis=0).argmin()
        return axes @ factors[:, best], (goal - misses[:, best]) / roots
    slack = np.maximum(1 - leverage - (sample.weights / sample.copies)[:, None], 1e-6)  # The intercept has some too.
    best = ((misses / slack) ** 2).sum(axis=0).argmin()
    return axes @ factors[:, best], (goal - misses[:, best] / (1 - leverage[:, best])) / roots


def _misses_by_fold(rows: Floats, goal: Floats, roots: Floats, folds: Ints) -> Floats:
    """The (rows, penalties) residuals of each fold under a fit to the others. `roots` is the intercept's column."""
    design, misses = np.column_stack([rows, 100 * roots]), np.empty((len(goal), len(_PENALTIES)))
    products = design.T @ design
    for out in (folds == fold for fold in np.unique(folds)):
        spectrum, axes = np.linalg.eigh(products - design[out].T @ design[out])
        factors = ((goal * ~out) @ design @ axes)[:, None] / (spectrum[:, None] + _PENALTIES)
        misses[out] = goal[out, None] - design[out] @ axes @ factors
    return misses
