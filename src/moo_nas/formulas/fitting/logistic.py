"""Logistic regression of the class on a few scores."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from moo_nas.core.arrays import Floats
from moo_nas.formulas.fitting.sample import Sample

_STEPS = 50


class Logistic(NamedTuple):
    weights: Floats
    intercept: float
    log_odds: Floats
    loss: float
    """In units where chance alone lowers it by a half for each useless score."""

    @staticmethod
    def fit(scores: Floats, sample: Sample, prior: Floats, stiffness: float) -> "Logistic":
        """Newton's method on (scores, rows), with the weights drawn towards `prior` by about 4 x `stiffness` rows.

        The labels are softened as Platt's are, so that separable classes give finite weights.
        """
        design = np.vstack([scores, np.ones(len(sample.weights))])
        counts = 4 * sample.weights / sample.noise**2
        doubt = 1 / (counts.sum() + 2)
        wanted = np.where(sample.positive, 1 - doubt, doubt)
        penalty, centre = np.append(np.full(len(scores), 4 * stiffness), 0) + 1e-6, np.append(prior, 0)
        factors = np.zeros(len(design))
        for _ in range(_STEPS):
            chance = expit(factors @ design)
            curvature = (design * counts * chance * (1 - chance)) @ design.T + np.diag(penalty)
            step = np.linalg.solve(curvature, design @ (counts * (wanted - chance)) - penalty * (factors - centre))
            factors += step
            if np.abs(step).max() < 1e-6:
                break
        odds = factors @ design
        loss = penalty @ (factors - centre) ** 2 / 2 - counts @ (log_expit(odds) - (1 - wanted) * odds)
        return Logistic(factors[:-1], float(factors[-1]), odds, float(loss))
