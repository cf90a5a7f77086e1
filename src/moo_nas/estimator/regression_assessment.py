"""The work of `moo-nas fit` for a numeric target: a formula from all rows, and what to expect of it on new ones."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from moo_nas.analysis.errors import Errors
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError, silenced
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.labelled import LabelledTable
from moo_nas.estimator import columns
from moo_nas.estimator.folds import Fold, forward_folds, shuffled_folds
from moo_nas.estimator.regressor import GPRegressor
from moo_nas.formulas.model import RegressionModel

FORMULA = "the formula"
PEERS = {
    "linear regression": make_pipeline(StandardScaler(), LinearRegression()),
    "gradient boosting": HistGradientBoostingRegressor(early_stopping=False, random_state=0),
}
FEWEST_CASES = 6

_MOST_ROWS = 2000
"""That a column's worth is judged on."""
_TWIN = 0.99
"""The rank correlation at which a column may be the target in other words."""


@dataclass(frozen=True)
class RegressionAssessment:
    table: LabelledTable
    regressor: GPRegressor
    """Fitted on all rows."""
    folds: Sequence[Fold]
    errors: dict[str, Errors]
    """Of the formula and each peer, on the tested rows."""
    formulas: list[str]
    """Each fold's own."""
    importances: pd.DataFrame
    """The fall in R2, with a row for each fold and a column for each of the table's."""
    twins: dict[str, float]
    """Columns that rise and fall with the target almost perfectly, with their rank correlations."""


def assess_regression(
    table: LabelledTable,
    regressor: GPRegressor,
    count: int,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> RegressionAssessment:
    """Fit on all rows, and then on each of `count` folds, which go forward in time if the table has times."""
    assert table.numbers is not None
    target, seed = pd.Series(table.numbers, name=table.target), regressor.random_state
    folds, random = _folds(table, count, seed), np.random.default_rng(seed)
    progress(0, len(folds) + 1)
    final = _fitted(regressor, table, target, np.arange(table.size))
    related, twins = _looked_at_alone(table, table.numbers, random.permutation(table.size)[:_MOST_ROWS])
    predicted, formulas, falls = defaultdict(list), [], []
    for done, (training, test) in enumerate(folds, 1):
        progress(done, len(folds) + 1)
        model = _fitted(regressor, table, target, training).model_
        predicted[FORMULA].append(model.margins(model.encoder.transform(table.frame, test)))
        formulas.append(str(model))
        falls.append(_importances(model, table, table.numbers, random.permutation(test)[:_MOST_ROWS], related))
        with silenced():
            encoder = Encoder.fit(table.frame, training, trends=table.trends)
        known, new = (encoder.transform(table.frame, rows) for rows in (training, test))
        for name, peer in PEERS.items():
            predicted[name].append(clone(peer).fit(known, table.numbers[training]).predict(new))
    tested = np.concatenate([fold.test for fold in folds])
    groups = None if table.groups is None else table.groups[tested]
    errors = {name: Errors(table.numbers[tested], np.concatenate(each), groups) for name, each in predicted.items()}
    return RegressionAssessment(table, final, folds, errors, formulas, pd.DataFrame(falls), twins)


def _folds(table: LabelledTable, count: int, seed: int) -> list[Fold]:
    cases = table.size if table.groups is None else len(np.unique(table.groups))
    if cases < (FEWEST_CASES if table.groups is None else 2):
        unit, other = ("rows", "") if table.groups is None else ("groups", ", or add --groups off")
        raise UserError(f"{table.name} has too few {unit} to learn from and test on: {cases}.\nBring more{other}.")
    if table.times is not None:
        return forward_folds(table.times, table.groups, count)
    return shuffled_folds(table.labels, table.groups, min(count, cases), seed)


def _fitted(regressor: GPRegressor, table: LabelledTable, target: pd.Series, rows: Ints) -> GPRegressor:
    """The table's ids and groups have been chosen and announced already."""
    keep = [name for name, column in table.frame.items() if column.dtype.kind != "M" or name in table.trends]
    copy: GPRegressor = clone(regressor).set_params(keep=keep)
    groups = "off" if table.groups is None else table.groups[rows]
    with silenced():
        return copy.fit(table.frame.iloc[rows], target.iloc[rows], groups=groups)


def _looked_at_alone(table: LabelledTable, target: Floats, rows: Ints) -> tuple[list[str], dict[str, float]]:
    """The columns that are most related to the target, and those of them that may be its twins."""
    encoder = Encoder.fit(table.frame, trends=table.trends)
    features = encoder.transform(table.frame, rows)
    related, places = columns.most_related(encoder, features, target[rows, None]), columns.features_of(encoder)
    with np.errstate(all="ignore"):
        alike = pd.DataFrame(features).rank().corrwith(pd.Series(target[rows]).rank()).abs().fillna(0).to_numpy()
    twins = {name: float(alike[places[name]].max()) for name in related if len(places) > 1}
    return related, {name: correlation for name, correlation in twins.items() if correlation >= _TWIN}


def _importances(
    model: RegressionModel, table: LabelledTable, target: Floats, rows: Ints, related: list[str]
) -> dict[str, float]:
    def r2(features: Floats) -> float:
        """Against the variance of the whole table, since a fold may be one row."""
        return float(
            1 - np.mean((model.margins(features) - np.resize(target[rows], len(features))) ** 2) / target.var()
        )

    looked_at = dict.fromkeys([*related, *model.encoder.columns])
    return columns.importances(model.encoder, model.encoder.transform(table.frame, rows), r2, looked_at, 0)
