"""The numerics of fitting, each beside a slow and obvious version."""

import numpy as np
import pytest

from moo_nas.formulas.algebra import outputs
from moo_nas.formulas.fitting import scorecard
from moo_nas.formulas.fitting.sample import MAX_ROWS, Sample
from moo_nas.formulas.operations import vocabulary


def sample_of(rows, seed=0):
    random = np.random.default_rng(seed)
    features = random.normal(size=(rows, 4))
    return Sample.of(features, features[:, 0] + abs(features[:, 1]) + random.normal(size=rows) > 2, np.ones(rows))


def test_left_out_scores_are_those_of_refitting(monkeypatch):
    monkeypatch.setattr(scorecard, "_PENALTIES", np.array([0.1]))
    sample = sample_of(40)
    design = sample.centred(sample.features.T)
    _, left_out = scorecard._ridge(design, sample)
    for row in range(40):
        weights = sample.weights * (np.arange(40) != row)
        refitted = np.linalg.solve((design * weights) @ design.T + 0.1 * np.eye(4), design @ (weights * sample.signs))
        assert left_out[row] == pytest.approx(refitted @ design[:, row])


def test_a_scorecard_finds_a_bend_and_its_terms_give_its_scores():
    sample, space = sample_of(2000), vocabulary(list("abcd"))
    card = scorecard.Scorecard.fit(sample)
    total = card.weights @ outputs([space.parse(term) for term in card.terms], sample.features)
    assert sample.centred(total) == pytest.approx(card.scores)
    terms = [space.parse(term) for term in card.terms]
    low, middle, high = card.weights @ outputs(terms, np.outer([-2, 0, 2], [0, 1, 0, 0]))
    assert min(low, high) > middle + 0.2


def test_distil_picks_what_refitting_each_term_would():
    random = np.random.default_rng(1)
    values, weights = random.normal(size=(12, 60)) + random.normal(size=60), random.random(60)
    target = random.normal(size=12) @ values

    def error(terms):
        design = np.vstack([values[terms], np.ones(60)]) * np.sqrt(weights)
        return np.linalg.lstsq(design.T, target * np.sqrt(weights), rcond=None)[1][0]

    expected = []
    for _ in range(4):
        expected.append(min(set(range(12)) - set(expected), key=lambda term: error([*expected, term])))
    chosen, _, left = scorecard.distil(values, np.ones(12), target, weights, budget=4)
    assert chosen == expected
    assert left == pytest.approx(error(expected) / error([]))


def test_a_large_class_is_thinned_and_keeps_its_heavy_row():
    weights = np.ones(100_000)
    weights[-1] = 99_900
    sample = Sample.of(np.arange(100_000.0)[:, None], np.arange(100_000) < 100, weights)
    assert sample.positive.sum() == 100
    assert len(sample.weights) <= MAX_ROWS
    assert sample.weights[sample.features[:, 0] == 99_999] == pytest.approx([0.25], abs=1e-3)
