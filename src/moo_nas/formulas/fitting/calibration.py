"""From a score's values on rows that it was not fitted on, to the risk that each value stands for."""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from moo_nas.core.arrays import Floats
from moo_nas.formulas.algebra import rounded, snapped
from moo_nas.formulas.fitting.logistic import Logistic
from moo_nas.formulas.fitting.sample import Sample
from moo_nas.formulas.score import Risk, Score

_LEAST_SLOPE = 0.1
"""In log-odds for each deviation of the score. Below it the score tells nothing, and is only kept from turning over."""


def calibrated(score: Score, left_out: Floats, sample: Sample, prevalence: float) -> Score:
    """The score cut where the classes count alike, with margins that are log-odds, and with its risk.

    This is Platt's scaling on the balanced sample. The odds then move until the mean risk is the prevalence.
    """
    centre = float(left_out @ sample.weights)
    spread = float(np.sqrt((left_out - centre) ** 2 @ sample.weights)) or 1.0
    standard = (left_out - centre) / spread
    (slope,), shift, *_ = Logistic.fit(standard[None], sample, np.zeros(1), 0)
    if slope < _LEAST_SLOPE:
        slope, shift = _LEAST_SLOPE, 0.0
    odds, weights = slope * standard + shift, sample.shares(prevalence)
    reach = np.abs(odds).max() + abs(logit(prevalence)) + 1
    prior = brentq(lambda prior: expit(odds + prior) @ weights - prevalence, -reach, reach)
    threshold = _cut_near(left_out, centre - spread * shift / slope, spread)
    return replace(score, threshold=threshold, scale=rounded(slope / spread, 6), risk=Risk(1.0, round(prior, 3)))


def _cut_near(scores: Floats, threshold: float, spread: float) -> float:
    """A short decimal close to the threshold, that cuts the scores as it does and that no score is on."""
    below = scores[scores < threshold].max(initial=threshold - spread / 50)
    above = scores[scores >= threshold].min(initial=threshold + spread / 50)
    return snapped((below + above) / 2, (above - below) / 4)
