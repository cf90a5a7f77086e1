"""`GPClassifier`: scikit-learn's interface to the search."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import logit
from sklearn.base import ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from moo_nas.api import optimize
from moo_nas.core.algorithm import Algorithm
from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.problem import Problem
from moo_nas.core.representation import Representation
from moo_nas.core.settings import Settings, setting
from moo_nas.estimator.base import TableEstimator
from moo_nas.estimator.formula import CUT_NODES, one_formula
from moo_nas.estimator.training import TrainingRows, checked_table
from moo_nas.estimator.vote import VoteFitter
from moo_nas.formulas.fitting.calibration import calibrated
from moo_nas.formulas.fitting.operating import OperatingPoint, TradeOff
from moo_nas.formulas.fitting.sample import Sample
from moo_nas.formulas.model import Model, winners
from moo_nas.formulas.operations import CONSTANTS, USUAL
from moo_nas.formulas.scaled import ScaledVocabulary
from moo_nas.formulas.score import Risk, Score
from moo_nas.loop.result import Result
from moo_nas.programs.program import MAX_NODES

MODES = ("vote", "formula")


@dataclass(frozen=True, kw_only=True)
class _Checked(Settings):
    """The parameters that no engine or representation checks."""

    mode: Literal["vote", "formula"]
    runs: int = setting(0, "", 1, 1000)
    rounds: int = setting(0, "", 0, 1000)
    max_nodes: int = setting(0, "", 5, MAX_NODES // 2)
    functions: tuple[str, ...]
    keep: tuple[str, ...]


class _Fitted(NamedTuple):
    """One class against the rest."""

    score: Score
    trade_off: TradeOff


class GPClassifier(ClassifierMixin, TableEstimator):  # type: ignore[misc]
    """A classifier for imbalanced tables, made of formulas that are evolved for recall and specificity at once.

    The classes count alike however rare one is. A data frame may hold text, dates, booleans and gaps.

    Parameters
    ----------
    mode : "vote" or "formula"
        A vote over the fronts of many runs, or one readable formula that follows that vote.
    algorithm, representation : name or object
        Any engine, such as "moead+sno", and "tree", "lgp" or "ge".
    runs, pop_size, evaluations : int
        The searches, each on its own resample of the rows, and the size and budget of each.
    rounds : int
        At most so many further rounds, of a quarter as many runs, on the rows that are still wrong.
    functions : names
        What evolution builds formulas from.
    settings : dict, optional
        Further settings of the engine and representation, such as `{"tree.max_depth": 6}`.
    max_nodes : int
        The most columns, numbers and operators in the one formula, its comparison included.
    keep : names
        Columns that are features although they look like ids, and dates whose trend is a feature.
    pos_label : optional
        Of two classes, the one whose recall is meant. By default the rarer.
    operating_point : dict, optional
        The arguments of `set_operating_point`, applied after each fit.
    n_jobs : int, optional
        Threads that share the runs. The result does not depend on it.
    random_state : int or RandomState, optional

    Attributes
    ----------
    model_ : Model
        What predicts, and what is exported.
    front_ : DataFrame
        `tpr`, `tnr`, `precision` and `threshold` of each operating point; with several classes also `label`.
    promise_ : Promise or None
        With two classes: the `threshold`, the `rates` to expect of it with their intervals, and their `basis`.
    pos_label_
        The positive class, or None with several classes.
    """

    def __init__(
        self,
        mode: str = "vote",
        *,
        algorithm: str | Algorithm = "nsga2",
        representation: str | Representation = "tree",
        runs: int = 32,
        pop_size: int = 100,
        evaluations: int = 6000,
        rounds: int = 8,
        functions: tuple[str, ...] = USUAL,
        settings: Mapping[str, Any] | None = None,
        max_nodes: int = 25,
        keep: Sequence[str] = (),
        pos_label: Any = None,
        operating_point: Mapping[str, float] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.mode, self.algorithm, self.representation = mode, algorithm, representation
        self.runs, self.pop_size, self.evaluations = runs, pop_size, evaluations
        self.rounds, self.keep = rounds, keep
        self.functions, self.settings, self.max_nodes = functions, settings, max_nodes
        self.pos_label, self.operating_point = pos_label, operating_point
        self.n_jobs, self.random_state = n_jobs, random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search. With several classes, each is told from the rest. Weights count within each class.

        Rows of one group, such as a patient, are left out together. `groups` has a value for each row, or names a
        column, or is "off". By default they are found in the table.
        """
        (fitted,) = self._search_for([self._checked().mode], X, y, sample_weight, groups)
        return self._adopt(*fitted).set_operating_point(**self.operating_point or {})

    def fit_both(self, X: Any, y: Any, groups: Any = None) -> dict[str, Self]:
        """A fitted copy for each mode, from one search. They are not yet moved to the `operating_point`."""
        found = zip(MODES, self._search_for(MODES, X, y, None, groups), strict=True)
        return {mode: copy.copy(self).set_params(mode=mode)._adopt(*fitted) for mode, fitted in found}

    def set_operating_point(
        self,
        *,
        recall: float | None = None,
        specificity: float | None = None,
        precision: float | None = None,
        miss_cost: float | None = None,
        false_alarm_cost: float | None = None,
    ) -> Self:
        """Move the threshold, without a new search, so that new rows have at least these rates on average.

        With costs it is the cheapest threshold that does. With nothing, it returns to where the classes count alike.
        `predict_proba` does not move.
        """
        check_is_fitted(self)
        rates = {"recall": recall, "specificity": specificity, "precision": precision}
        point = OperatingPoint(**rates, miss_cost=miss_cost, false_alarm_cost=false_alarm_cost)
        check_two_classes(point, len(self.classes_))
        model, score = self._balanced, self._balanced.scores[0]
        self.promise_ = None if self.pos_label_ is None else self._trade_off.promise(point, score)
        if point and self.promise_:
            model = replace(model, scores=[score.cut_at(self.promise_.threshold)], promise=str(self.promise_))
            self.promise_.announce()
        self.model_ = model
        return self

    def decision_function(self, X: Any) -> Floats:
        """Log-odds beyond the operating point: above 0 means `classes_[1]`. With several classes, a column each."""
        margins = self._margins(X)
        return -margins if self._flipped else margins

    def predict(self, X: Any) -> Array:
        index = winners(self._margins(X))
        return np.asarray(self.classes_[1 - index if self._flipped else index])

    def predict_proba(self, X: Any) -> Floats:
        """The calibrated chance of each class, with the classes as common as they were in training."""
        margins = self._margins(X)
        chances = self.model_.chances(margins)
        return chances[:, ::-1] if self._flipped else chances

    @property
    def formula_(self) -> str:
        """The model as text, in the table's own columns and units."""
        check_is_fitted(self)
        return str(self.model_)

    @property
    def n_nodes_(self) -> int:
        """The columns, numbers and operators in all formulas, with each class's comparison."""
        check_is_fitted(self)
        return sum(CUT_NODES + sum(map(len, score.formulas)) for score in self.model_.scores)

    def export(self, path: str | Path) -> Path:
        """Write the model at its operating point as .json, .py (NumPy), .sympy or .tex."""
        check_is_fitted(self)
        return self.model_.export(path)

    @property
    def _flipped(self) -> bool:
        """Whether the positive class is scikit-learn's first."""
        return len(self.classes_) == 2 and bool(self.pos_label_ == self.classes_[0])

    def _margins(self, X: Any) -> Floats:
        table = self._new_rows(X)
        return self.model_.decision_function(table)

    def _positive(self, labels: list[Any], totals: Array) -> int:
        if self.pos_label is None:
            return int(totals[1] <= totals[0])
        if self.pos_label not in labels:
            raise unknown("pos_label", str(self.pos_label), map(repr, labels))
        return labels.index(self.pos_label)

    def _checked(self) -> _Checked:
        return _Checked(**{name: getattr(self, name) for name in _Checked.names()})

    def _search_for(
        self, modes: Sequence[str], X: Any, y: Any, sample_weight: Any, groups: Any
    ) -> list[tuple[Any, TrainingRows, dict[int, _Fitted]]]:
        """The arguments of `_adopt` for each mode."""
        checked, point = self._checked(), OperatingPoint.of(self.operating_point or {})
        table = checked_table(X)
        training = TrainingRows.of(table, y, sample_weight, groups, checked.keep)
        labels = training.classes.tolist()
        check_two_classes(point, len(labels))
        totals = np.bincount(training.labels, training.weights)
        wanted = [self._positive(labels, totals)] if len(labels) == 2 else range(len(labels))
        seed = int(check_random_state(self.random_state).randint(2**31))
        found = {label: self._separate(training, label, checked, seed, modes) for label in wanted}
        return [(table, training, {label: found[label][at] for label in wanted}) for at in range(len(modes))]

    def _separate(
        self, training: TrainingRows, label: int, checked: _Checked, seed: int, modes: Sequence[str]
    ) -> list[_Fitted]:
        """One class against the rest, in each mode."""
        positive = training.labels == label
        prevalence = training.weights[positive].sum() / training.weights.sum()
        sample = Sample.of(
            training.features, positive, training.weights, seed, groups=training.groups, copies=training.copies
        )
        space = ScaledVocabulary(training.encoder.names, checked.functions, CONSTANTS, sample.features)
        space.table_columns = training.encoder.positions(training.encoder.columns)
        vote, fitted = VoteFitter(sample, space, self._search, seed).fit(checked.runs, checked.rounds), []
        for mode in modes:
            score, left_out = one_formula(vote, sample, space, checked.max_nodes) if mode == "formula" else vote[:2]
            score = calibrated(score, left_out, sample, prevalence)
            if len(training.classes) > 2:  # Their chances are scaled to a sum of 1, which sets their means.
                score = replace(score, risk=Risk(1.0, float(logit(prevalence))))
            fitted.append(_Fitted(score, TradeOff.of(left_out, sample, prevalence)))
        return fitted

    def _adopt(self, table: Any, training: TrainingRows, fitted: Mapping[int, _Fitted]) -> Self:
        validate_data(self, table, skip_check_array=True)
        self.classes_, labels = training.classes, training.classes.tolist()
        fronts = [each.trade_off.front() for each in fitted.values()]
        if len(labels) == 2:
            ((positive, (_, self._trade_off)),) = fitted.items()
            self.pos_label_, self.front_ = labels[positive], fronts[0]
            labels = [labels[1 - positive], self.pos_label_]
        else:
            self.pos_label_ = None
            self.front_ = pd.concat(fronts, keys=labels, names=["label", None]).reset_index(0).reset_index(drop=True)
        scores = [each.score for each in fitted.values()]
        self.model_ = self._balanced = Model.of(training.encoder, labels, scores, training.ranges)
        return self.set_operating_point()

    def _search(self, jobs: Iterable[tuple[Problem, int]]) -> list[Result]:
        options = {"pop_size": self.pop_size, "evaluations": self.evaluations, "settings": self.settings}
        search = delayed(optimize)
        runs = (search(problem, self.algorithm, self.representation, seed=seed, **options) for problem, seed in jobs)
        return list(Parallel(self.n_jobs, prefer="threads")(runs))


def check_two_classes(point: OperatingPoint, classes: int) -> None:
    if point and classes > 2:
        raise UserError(
            f"An operating point needs two classes, and there are {classes}.\n"
            "Tell the one that matters from the rest: --positive CLASS, or in Python fit on `y == label`."
        )
