"""The work of `moo-nas fit`: a classifier from all of a table's rows, and what to expect of it on new ones."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from moo_nas.analysis.confusion import Confusion, Estimate, share
from moo_nas.analysis.risks import Risks
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError, silenced
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.labelled import LabelledTable
from moo_nas.estimator import columns
from moo_nas.estimator.classifier import GPClassifier
from moo_nas.estimator.folds import Fold, forward_folds, shuffled_folds
from moo_nas.formulas.fitting.operating import Promise, Rate
from moo_nas.formulas.model import Model, winners

FEWEST_CASES = 3
"""Of each class: two to learn from, and one to test on."""

_MOST_ROWS = 20_000
"""Of each class, that a column's worth is judged on."""

PEERS = {
    "logistic regression": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "gradient boosting": HistGradientBoostingClassifier(early_stopping=False, random_state=0),
}


@dataclass(frozen=True)
class Assessment:
    table: LabelledTable
    mode: str
    """That of the model to use."""
    classifiers: dict[str, GPClassifier]
    """By mode, fitted on all rows. Their labels are positions in the table's classes."""
    folds: Sequence[Fold]
    groups: Ints | None
    """Of the tested rows."""
    risks: dict[str, Risks]
    """Of each mode and each peer, on the tested rows."""
    confusions: dict[str, Confusion]
    """Of each mode."""
    importances: pd.DataFrame
    """The fall in ROC AUC, with a row for each fold and a column for each of the table's."""
    giveaways: dict[str, float]
    refusals: int
    """In how many folds the operating point could not be met."""

    @property
    def rates(self) -> dict[str, dict[str, Estimate]]:
        """Each mode's scores at its threshold.

        Every fold sets a threshold of its own. So an interval also spans what the final model's own threshold
        gives on the rows that its parts left out.
        """
        return {mode: _rates(each, self.classifiers[mode].promise_) for mode, each in self.confusions.items()}


def assess(
    table: LabelledTable,
    classifier: GPClassifier,
    count: int,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Assessment:
    """Fit on all rows, and then on each of `count` folds, which go forward in time if the table has times."""
    seed, folds = classifier.random_state, _folds(table, count, classifier.random_state)
    encoder = Encoder.fit(table.frame, trends=table.trends)
    progress(0, len(folds) + 1)
    final = _fitted(classifier, table, np.arange(table.size))
    point, refusals = classifier.operating_point or {}, 0
    _move(final[classifier.mode], point)
    for fitted in final.values():  # The other mode may miss a point that the chosen one meets.
        with contextlib.suppress(UserError):
            _move(fitted, point)
    related, giveaways = _looked_at_alone(table, encoder, folds, seed)
    chances, predicted, falls = defaultdict(list), defaultdict(list), []
    for done, (training, test) in enumerate(folds, 1):
        progress(done, len(folds) + 1)
        for mode, fitted in _fitted(classifier, table, training).items():
            try:
                model = _move(fitted, point)
            except UserError:
                model, refusals = _at_risk_of(fitted.model_, final[mode].model_), refusals + (mode == classifier.mode)
            features = model.encoder.transform(table.frame, test)
            margins = model.margins(features)
            chances[mode].append(model.chances(margins))
            predicted[mode].append(winners(margins))
            if mode == classifier.mode and np.ptp(table.labels[test]):
                falls.append(_importances(model, features, table.labels[test], related, seed))
        for name, found in _of_peers(table, training, test).items():
            chances[name].append(found)
    tested = np.concatenate([fold.test for fold in folds])
    labels, groups = table.labels[tested], None if table.groups is None else table.groups[tested]
    return Assessment(
        table,
        classifier.mode,
        final,
        folds,
        groups,
        {name: Risks(labels, np.concatenate(each)) for name, each in chances.items()},
        {mode: Confusion.of(table.classes, labels, np.concatenate(each), groups) for mode, each in predicted.items()},
        pd.DataFrame(falls),
        giveaways,
        refusals,
    )


def cases_by_class(table: LabelledTable, rows: Ints) -> Ints:
    """How many groups among the rows have each class. Without groups, how many rows."""
    groups = rows if table.groups is None else table.groups[rows]
    pairs = np.unique(groups * len(table.classes) + table.labels[rows])
    return np.bincount(pairs % len(table.classes), minlength=len(table.classes))


def _rates(confusion: Confusion, promise: Promise | None) -> dict[str, Estimate]:
    summary = confusion.summary()
    if promise is None:
        return {name: summary[name] for name in ("accuracy", "balanced_accuracy")}
    recall, specificity, precision = promise.rates.values()
    # The errors of the two rates are independent, and so add in squares.
    below, above = (np.hypot(recall[end] - recall.value, specificity[end] - specificity.value) / 2 for end in (1, 2))
    balanced = (recall.value + specificity.value) / 2
    own = recall, specificity, precision, Rate(balanced, balanced - below, balanced + above)
    tested = confusion.rates() | {"balanced_accuracy": summary["balanced_accuracy"]}
    return {
        name: each._replace(low=np.fmin(each.low, rate.low), high=np.fmax(each.high, rate.high))
        for (name, each), rate in zip(tested.items(), own, strict=True)
    } | {"npv": share(confusion.counts[0, 0], confusion.counts[:, 0].sum(), confusion.worth)}


def _folds(table: LabelledTable, count: int, seed: int) -> list[Fold]:
    cases, times = cases_by_class(table, np.arange(table.size)), table.times
    if cases.min() < FEWEST_CASES:
        unit, other = ("rows", "") if table.groups is None else ("groups", ", or add --groups off")
        raise UserError(
            f"The class {table.classes[cases.argmin()]!r} has too few {unit} to learn from and test on: "
            f"{cases.min()}.\nBring at least {FEWEST_CASES}, or check the labels{other}."
        )
    if times is None:
        count = FEWEST_CASES if cases.min() == FEWEST_CASES else min(count, int(cases.min()))
        folds = shuffled_folds(table.labels, table.groups, count, seed)
    else:
        folds = forward_folds(times, table.groups, count)
    folds = [fold for fold in folds if cases_by_class(table, fold.training).min() >= FEWEST_CASES - 1]
    if not any(np.ptp(table.labels[fold.test]) for fold in folds):
        advice = "Bring more rows of the rarer class" + ", or leave out --time" * (times is not None)
        raise UserError(f"No fold has each class to learn from and two classes to test on.\n{advice}.")
    return folds


def _fitted(classifier: GPClassifier, table: LabelledTable, rows: Ints) -> dict[str, GPClassifier]:
    """The table's ids, groups and positive class have been chosen and announced already."""
    keep = [name for name, column in table.frame.items() if column.dtype.kind != "M" or name in table.trends]
    copy = clone(classifier).set_params(keep=keep, pos_label=1 if len(table.classes) == 2 else None)
    groups = "off" if table.groups is None else table.groups[rows]
    with silenced():
        fitted: dict[str, GPClassifier] = copy.fit_both(table.frame.iloc[rows], table.labels[rows], groups)
    return fitted


def _move(fitted: GPClassifier, point: Mapping[str, float]) -> Model:
    with silenced():
        return fitted.set_operating_point(**point).model_


def _at_risk_of(model: Model, other: Model) -> Model:
    """Cut at the same risk as the other."""
    (score,) = model.scores
    return replace(model, scores=[score.cut_at(score.threshold_at(expit(other.risks[0].shift)))])


def _of_peers(table: LabelledTable, training: Ints, test: Ints) -> dict[str, Floats]:
    with silenced():
        encoder = Encoder.fit(table.frame, training, trends=table.trends)
    known, new = (encoder.transform(table.frame, rows) for rows in (training, test))
    return {name: clone(peer).fit(known, table.labels[training]).predict_proba(new) for name, peer in PEERS.items()}


def _looked_at_alone(
    table: LabelledTable, encoder: Encoder, folds: Sequence[Fold], seed: int
) -> tuple[list[str], dict[str, float]]:
    """The columns that are most related to the class, and those of them that give it away."""
    rows = _some(table.labels, _MOST_ROWS, seed)
    features, labels = encoder.transform(table.frame, rows), table.labels[rows]
    related = columns.most_related(encoder, features, np.eye(len(table.classes))[labels])
    within = [Fold(*(np.flatnonzero(np.isin(rows, part)) for part in fold)) for fold in folds]
    return related, columns.giveaways(encoder, features, labels, related, [each for each in within if len(each.test)])


def _importances(model: Model, features: Floats, labels: Ints, related: list[str], seed: int) -> dict[str, float]:
    rows = _some(labels, 1000, seed)

    def area(features: Floats) -> float:
        repeated = np.resize(labels[rows], len(features))
        return Risks(repeated, model.chances(model.margins(features))).scores(np.ones(len(features)))["roc_auc"]

    return columns.importances(model.encoder, features[rows], area, related, seed)


def _some(labels: Ints, most: int, seed: int) -> Ints:
    """At most so many rows of each class."""
    random = np.random.default_rng(seed)
    return np.concatenate([random.permutation(np.flatnonzero(labels == label))[:most] for label in np.unique(labels)])
