import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris

from moo_nas.data.tables.encoder import Encoder
from moo_nas.estimator.columns import giveaways
from moo_nas.estimator.folds import forward_folds, shuffled_folds


def named(frame, labels):
    encoder, labels = Encoder.fit(frame), np.asarray(labels, int)
    folds = shuffled_folds(labels, None, 3, 0)
    return set(giveaways(encoder, encoder.transform(frame), labels, list(frame), folds))


def test_two_imperfect_leaks_do_not_hide_each_other():
    random = np.random.default_rng(0)
    died = random.random(900) < 0.2
    columns = {
        "age": random.normal(60 + 10 * died, 12),
        "stay": random.normal(5 - 3.5 * died),
        "note": np.where(died ^ (random.random(900) < 0.05), "morgue", "home"),
    }
    assert named(pd.DataFrame(columns), died) == {"stay", "note"}


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
def test_a_strong_honest_column_is_not_named(load):
    assert not named(*load(return_X_y=True, as_frame=True))


def test_going_forward_tests_only_later_rows_of_unseen_groups():
    groups = np.repeat(np.arange(100), 3)
    times = pd.Series(groups + np.tile([0, 4, 8], 100))
    folds = forward_folds(times, groups, 4)
    assert len(folds) == 4
    for training, test in folds:
        assert times[training].max() < times[test].min()
        assert not set(groups[training]) & set(groups[test])
