"""A threshold that is set on a few left-out scores keeps its promise on average. The scores' true laws are normal."""

import numpy as np
import pytest
from scipy.stats import norm

from moo_nas import UserError
from moo_nas.formulas.fitting.operating import OperatingPoint, TradeOff
from moo_nas.formulas.fitting.sample import Sample
from moo_nas.formulas.score import Score

GAP, PREVALENCE = 1.5, 0.1


def promise(seed, positives, visits=1, **point):
    random, cases = np.random.default_rng(seed), round(positives / PREVALENCE)
    positive = np.repeat(np.arange(cases) < positives, visits)
    scores = np.repeat(random.normal(size=cases), visits) + GAP * positive + random.normal(0, 0.02, len(positive))
    groups = np.repeat(np.arange(cases), visits) if visits > 1 else None
    sample = Sample.of(scores[:, None], positive, np.ones(len(scores)), groups=groups)
    return TradeOff.of(sample.features[:, 0], sample, PREVALENCE).promise(OperatingPoint(**point), Score([], []))


def true_rates(thresholds):
    recall, specificity = norm.sf(thresholds, GAP), norm.cdf(thresholds)
    precision = PREVALENCE * recall / (PREVALENCE * recall + (1 - PREVALENCE) * (1 - specificity))
    return {"recall": recall, "specificity": specificity, "precision": precision}


@pytest.mark.parametrize(
    ("name", "least", "positives", "visits"),
    [
        ("recall", 0.9, 12, 1),
        ("recall", 0.9, 20, 5),
        ("recall", 0.95, 8, 1),
        ("specificity", 0.95, 5, 1),
        ("precision", 0.3, 40, 1),
    ],
)
def test_a_rate_is_met_on_average_and_its_interval_holds_the_truth(name, least, positives, visits):
    promises = [promise(seed, positives, visits, **{name: least}) for seed in range(100)]
    truths = true_rates(np.array([each.threshold for each in promises]))[name]
    assert least - 0.015 < truths.mean() < least + 0.04
    lows, highs = np.transpose([each.rates[name][1:] for each in promises])
    assert np.mean((lows <= truths) & (truths <= highs)) >= 0.9


def test_it_says_how_few_rows_a_threshold_rests_on():
    found = promise(0, 8, 3, recall=0.95)
    assert "24 positive rows in 8 groups" in str(found)
    assert "cannot vouch for a recall above 0.889" in str(found)
    assert found.is_shaky and not promise(0, 1000, recall=0.95).is_shaky


@pytest.mark.parametrize("point", [{"recall": 0.95, "specificity": 0.95}, {"recall": 0.9, "precision": 0.9}], ids=str)
def test_what_cannot_be_had_is_refused(point):
    with pytest.raises(UserError, match="No point of the front"):
        promise(0, 50, **point)
