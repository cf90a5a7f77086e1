import numpy as np
import pytest
from sklearn import metrics

from moo_nas.analysis.risks import Risks


def test_weighted_scores_are_those_of_scikit_learn():
    random = np.random.default_rng(0)
    risks, weights = random.random(200).round(1), random.exponential(size=200)
    labels = 1 * (random.random(200) < risks)
    scorers = metrics.roc_auc_score, metrics.average_precision_score, metrics.brier_score_loss
    expected = [scorer(labels, risks, sample_weight=weights) for scorer in scorers]
    assert [*Risks(labels, np.column_stack([1 - risks, risks])).scores(weights).values()][:3] == pytest.approx(expected)


def test_copies_of_a_row_narrow_no_interval():
    random = np.random.default_rng(0)
    chances = random.dirichlet([1, 1, 1], 60)
    labels, copies = (chances + random.random((60, 3))).argmax(axis=1), np.repeat(np.arange(60), 4)
    once, grouped = Risks(labels, chances).estimates(), Risks(labels[copies], chances[copies]).estimates(copies)
    assert once["roc_auc"].value == pytest.approx(metrics.roc_auc_score(labels, chances, multi_class="ovr"))
    assert all(grouped[name][:3] == pytest.approx(once[name][:3]) for name in once)
