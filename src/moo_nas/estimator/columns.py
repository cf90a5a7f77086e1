"""What each column of a table is worth: to a fitted model, and on its own."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np
from sklearn.metrics import confusion_matrix
from sklearn.tree import DecisionTreeClassifier

from moo_nas.core.arrays import Floats, Ints
from moo_nas.data.tables.encoder import Encoder
from moo_nas.estimator.folds import Fold

MOST_COLUMNS = 60
"""That are looked at closely. Of more, those most related to the target."""

_FEW_MISTAKES, _SOME_MISTAKES = 0.03, 0.1


def features_of(encoder: Encoder) -> dict[str, list[int]]:
    """The positions of each column's features."""
    places: dict[str, list[int]] = {}
    for position, feature in enumerate(encoder.features):
        places.setdefault(feature["column"], []).append(position)
    return places


def most_related(encoder: Encoder, features: Floats, targets: Floats) -> list[str]:
    """The columns with a feature that is most correlated with any of the `targets`, which are (rows, targets)."""
    features, targets = ((each - each.mean(axis=0)) / (each.std(axis=0) + 1e-300) for each in (features, targets))
    strengths, places = np.abs(features.T @ targets).max(axis=1), features_of(encoder)
    return sorted(places, key=lambda column: -strengths[places[column]].max())[:MOST_COLUMNS]


def importances(
    encoder: Encoder, features: Floats, measure: Callable[[Floats], float], columns: Iterable[str], seed: int
) -> dict[str, float]:
    """How far a model's `measure` of the encoded rows falls when each column is shuffled among them."""
    repeats = min(10, 1 + 2000 // len(features))
    random, places, stacked = np.random.default_rng(seed), features_of(encoder), np.tile(features, (repeats, 1))
    donors = np.concatenate([random.permutation(len(features)) for _ in range(repeats)])
    whole, falls = measure(stacked), dict.fromkeys(columns, 0.0)
    for column in falls.keys() & places.keys():
        shuffled = stacked.copy()
        shuffled[:, places[column]] = features[:, places[column]][donors]
        falls[column] = whole - measure(shuffled)
    return falls


def giveaways(
    encoder: Encoder, features: Floats, labels: Ints, columns: Sequence[str], folds: Sequence[Fold]
) -> dict[str, float]:
    """The columns that tell the class too well to be true, with their balanced accuracy alone.

    Such a column makes almost no mistake; or few, and a third as many as all but its like; or, as a date of death
    does, it marks most rows of the rarer of two classes and hardly a row of the other.
    """
    places = features_of(encoder)
    alone = {column: _alone(features[:, places[column]], labels, folds) for column in columns}
    mistakes = {column: 1 - float(np.mean(np.diag(shares))) for column, shares in alone.items()}
    best = sorted(mistakes.values())[: 4 if labels.max() == 1 else 2]
    apart = [few for few, more in pairwise(best) if few <= min(_SOME_MISTAKES, more / 3)]
    limit = max([_FEW_MISTAKES, *apart])
    return {
        column: 1 - mistakes[column]
        for column in columns
        if mistakes[column] <= limit or _marks_a_class(features[:, places[column]], labels)
    }


def _alone(features: Floats, labels: Ints, folds: Sequence[Fold]) -> Floats:
    """The confusion matrix of a small tree on left-out rows, as shares of each class that they have."""
    tree = DecisionTreeClassifier(max_leaf_nodes=2 * labels.max() + 2, class_weight="balanced", random_state=0)
    ranks = np.column_stack([np.unique(feature, return_inverse=True)[1] for feature in features.T])
    guesses = np.concatenate(
        [tree.fit(ranks[training], labels[training]).predict(ranks[test]) for training, test in folds]
    )
    tested = labels[np.concatenate([fold.test for fold in folds])]
    return np.asarray(confusion_matrix(tested, guesses, labels=np.unique(tested), normalize="true"))


def _marks_a_class(features: Floats, labels: Ints) -> bool:
    """Whether some feature leaves its usual value in the rarer of two classes alone."""
    rare = labels == np.bincount(labels).argmin()
    unusual = features != np.median(features[~rare], axis=0)
    marked, slips = unusual[rare].sum(axis=0), unusual[~rare].sum(axis=0)
    return bool(labels.max() == 1 and np.any((marked >= max(10, rare.sum() / 2)) & (slips <= 0.02 * marked)))
