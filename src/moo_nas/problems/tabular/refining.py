"""The default preset's last step: evolved formulas are added to a scorecard, and given fitted thresholds."""

from collections.abc import Sequence

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.problem import Refinement
from moo_nas.core.program import MAX_NODES, Program
from moo_nas.core.vocabulary import Vocabulary
from moo_nas.problems.tabular.formulas import outputs, rounded, snapped, tidy, weighted_sum
from moo_nas.problems.tabular.sample import Sample
from moo_nas.problems.tabular.scorecard import Scorecard, distil
from moo_nas.problems.tabular.spreading import spread

FORMULAS = 40
"""Evolved formulas that are tried. They are drawn evenly from twice as many of the best, for variety."""

CARD_NODES = 80
EVOLVED_SHARE = 0.7
"""The evolved formula's weight beside the scorecard's 1, when each is a least-squares fit to the class."""


def refine(formulas: Sequence[Program], values: Floats, sample: Sample, space: Vocabulary) -> Refinement:
    """Solutions of the form `scorecard + weight * formula - threshold`. `values` are the formulas' rates."""
    ranked = list(dict.fromkeys(formulas[row] for row in np.argsort(-values.sum(axis=1), kind="stable")))
    ranked = ranked[: 2 * FORMULAS : 2] if len(ranked) >= 2 * FORMULAS else ranked[:FORMULAS]
    card = _short_scorecard(sample, space)
    evolved = [each for each in map(tidy, ranked) if len(each) + len(card) + 8 < MAX_NODES]
    card_scores, *evolved_scores = outputs([card, *evolved], sample.features)
    models, scores = [], []
    for formula, output in zip(evolved, evolved_scores, strict=True):
        if slope := rounded(EVOLVED_SHARE * _slope(output, sample)):
            models.append(weighted_sum([1, slope], [card, formula]))
            scores.append(card_scores + slope * output)
    models, stacked = models or [card], np.array(scores or [card_scores])
    means = stacked @ sample.weights
    chosen, thresholds, step = spread(stacked - means[:, None], sample)
    solutions = [
        weighted_sum([1], [models[model]], -_short_cut(stacked[model], means[model] + threshold, step))
        for model, threshold in zip(chosen, thresholds, strict=True)
    ]
    return Refinement(solutions, len(evolved) + 1)


def _short_scorecard(sample: Sample, space: Vocabulary) -> Program:
    card = Scorecard.fit(sample)
    terms = [space.parse(text) for text in card.hinges]
    costs = np.array([len(term) + 3.0 for term in terms])
    chosen, factors, _ = distil(outputs(terms, sample.features), costs, card.scores, sample.weights, CARD_NODES)
    return weighted_sum([rounded(factor) for factor in factors], [terms[index] for index in chosen])


def _slope(output: Floats, sample: Sample) -> float:
    """Of the class on the output; 0 if that is constant or overflows."""
    if not (np.abs(output).max() < 1e100 and np.ptp(output) > 1e-9 * np.abs(output).max()):
        return 0.0
    centred = sample.centred(output)
    return float((centred * sample.signs) @ sample.weights / (centred**2 @ sample.weights + 1e-300))


def _short_cut(scores: Floats, threshold: float, step: float) -> float:
    """A short decimal near the threshold, with the same scores on each side."""
    return snapped(threshold, min(step / 2, np.abs(scores - threshold).min() / 2))
