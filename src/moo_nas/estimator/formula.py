"""One short formula that stands in for a vote."""

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.estimator.vote import Vote
from moo_nas.formulas.algebra import outputs, rounded, tidy_parts, weighted_sum
from moo_nas.formulas.fitting.sample import MIN_ROWS, Sample
from moo_nas.formulas.fitting.scorecard import distil
from moo_nas.formulas.score import Score
from moo_nas.programs.program import Program
from moo_nas.programs.vocabulary import Vocabulary

CUT_NODES = 2
"""The comparison and its threshold."""

_TERM_NODES = 3
"""A factor, its product and the sum. The first term needs none of them."""


def one_formula(vote: Vote, sample: Sample, space: Vocabulary, max_nodes: int) -> tuple[Score, Floats]:
    """The formula, and its values had each row been left out."""
    score = Score([1.0], [_distilled(vote, sample, space, max_nodes)])
    return score, _left_out(score(sample.features), vote.score(sample.features), vote.left_out, sample)


def _left_out(formula: Floats, vote: Floats, vote_left_out: Floats, sample: Sample) -> Floats:
    """The formula follows the vote, so each row raises it as that row raises the vote, but by less.

    What the vote gained between the classes must lie in the formula or in the rest of the vote. The rest can hold
    no more than its own gap between the classes, and is never credited with more than half.
    """
    gains, (own, voted) = vote - vote_left_out, sample.centred(np.array([formula, vote]))
    together, signed = (own * voted) @ sample.weights, sample.signs * sample.weights
    slope, back = (together / (each**2 @ sample.weights + 1e-300) for each in (voted, own))
    in_proportion, at_least = slope * back * gains @ signed, (gains - (voted - back * own)) @ signed
    share = np.clip(at_least / in_proportion, 0.5, 1) if in_proportion > 0 else 1
    return np.asarray(formula - share * slope * gains)


def _distilled(vote: Vote, sample: Sample, space: Vocabulary, max_nodes: int) -> Program:
    """The sum of columns, hinges and parts of the voters that follows the vote's score most closely.

    A formula fitted to the labels of a few rare rows follows their noise. The vote's score has less of it.
    """
    sample = Sample.of(sample.features, sample.positive, sample.weights, most=MIN_ROWS)
    parts = sorted(set().union(*map(tidy_parts, vote.voters)) - set(vote.card.hinges))
    budget = max_nodes - CUT_NODES + _TERM_NODES
    terms = [term for term in map(space.parse, vote.card.hinges + parts) if len(term) + _TERM_NODES <= budget]
    values = outputs(terms, sample.features)
    values[~(np.abs(values).max(axis=1) < 1e100)] = 0
    costs, target = np.array([len(term) + _TERM_NODES for term in terms]), vote.score(sample.features)
    tries = (distil(values, costs, target, sample.weights, budget, thrift) for thrift in (0, 0.5, 1, 2))
    chosen, factors, _ = min(tries, key=lambda found: found[2])
    if not factors.any():
        return space.parse("0")
    order = np.argsort(factors < 0, kind="stable")
    unit = abs(factors[order[0]])
    return weighted_sum([rounded(factors[at] / unit) for at in order], [terms[chosen[at]] for at in order])
