"""`GPRegressor`: symbolic regression with scikit-learn's interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from moo_nas.api import start
from moo_nas.core.algorithm import Algorithm
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.problem import Problem
from moo_nas.core.representation import Representation
from moo_nas.core.settings import Settings, setting
from moo_nas.estimator.base import TableEstimator
from moo_nas.estimator.committee import Candidate, Committee
from moo_nas.estimator.training import TrainingRows, checked_table
from moo_nas.formulas.model import RegressionModel
from moo_nas.formulas.regression.fitter import EXACT, Limits
from moo_nas.formulas.regression.space import FUNCTIONS, MAX_SIZE, MOST_NODES, Rows, box_around
from moo_nas.loop.run import Run

MAX_ROWS = 50_000
"""Of a larger table, constants are fitted to a sample of so many rows."""

_NODE_COST, _LEAST_NODE_COST = 0.25, 0.0005
"""A node must lower the expected squared error by a share of the first over the rows, plus the second."""


@dataclass(frozen=True, kw_only=True)
class _Checked(Settings):
    """The parameters that no engine or representation checks."""

    evaluations: int = setting(0, "", 1, 10**9)
    max_nodes: int = setting(0, "", 1, MOST_NODES)
    functions: tuple[str, ...]
    keep: tuple[str, ...]


class GPRegressor(RegressorMixin, TableEstimator):  # type: ignore[misc]
    """One short formula that predicts a number, evolved for error and size at once.

    The formula is in the table's own columns and units. A data frame may hold text, dates, booleans and gaps.

    Parameters
    ----------
    algorithm, representation : name or object
        Any engine, such as "moead+sno", and "tree", "lgp" or "ge".
    pop_size, evaluations : int
        The size of each search, and the most candidates in one. Searches are shorter on a noisy table, and end
        once a formula is exact.
    functions : names
        What evolution builds formulas from.
    max_nodes : int
        The most columns, numbers and operators in the formula.
    settings : dict, optional
        Further settings of the engine and representation, such as `{"tree.max_depth": 6}`.
    keep : names
        Columns that are features although they look like ids, and dates whose trend is a feature.
    n_jobs : int, optional
        Threads that share the searches. The result does not depend on it.
    random_state : int or RandomState, optional

    Attributes
    ----------
    model_ : RegressionModel
        What predicts, and what is exported.
    front_ : DataFrame
        The best formula of each size: its `size`, the `rmse` and `r2` that are expected of it on new rows, whether
        it is `selected`, and the `formula`.
    """

    def __init__(
        self,
        *,
        algorithm: str | Algorithm = "nsga2",
        representation: str | Representation = "tree",
        pop_size: int = 100,
        evaluations: int = 60_000,
        functions: tuple[str, ...] = FUNCTIONS,
        max_nodes: int = MAX_SIZE,
        settings: Mapping[str, Any] | None = None,
        keep: Sequence[str] = (),
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.algorithm, self.representation = algorithm, representation
        self.pop_size, self.evaluations = pop_size, evaluations
        self.functions, self.max_nodes, self.settings = functions, max_nodes, settings
        self.keep, self.n_jobs, self.random_state = keep, n_jobs, random_state

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "front_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, and choose a formula by what left-out rows say.

        Rows of one group, such as a patient, are left out together. `groups` has a value for each row, or names a
        column, or is "off". By default they are found in the table.
        """
        checked = _Checked(**{name: getattr(self, name) for name in _Checked.names()})
        table = checked_table(X)
        training = TrainingRows.of(table, y, sample_weight, groups, checked.keep, numeric=True)
        seed, encoder = int(check_random_state(self.random_state).randint(2**31)), training.encoder
        rows, members = _cases(training, seed)
        limits = Limits(box_around(training.features, encoder.names), checked.max_nodes)
        committee = Committee(rows, members, encoder, checked.functions, limits, self._start, seed, self.n_jobs)
        front = _front(committee.candidates(checked.evaluations))

        validate_data(self, table, skip_check_array=True)
        name, errors = str(getattr(y, "name", None) or "y"), np.array([each.error for each in front])
        self._models = [RegressionModel.predicting(name, encoder, each.formula, training.ranges) for each in front]
        sizes = np.array([len(each.formula) for each in front])
        self._costs = np.log(errors + EXACT**2) + (_NODE_COST / len(rows) + _LEAST_NODE_COST) * sizes
        scores = {"size": sizes, "rmse": np.sqrt(errors * committee.variance), "r2": 1 - errors}
        self.front_ = pd.DataFrame(scores | {"selected": False, "formula": [*map(str, self._models)]})
        return self.select()

    def select(self, max_nodes: int | None = None, *, row: int | None = None) -> Self:
        """Move along `front_`, without a new search: to the choice among formulas of up to so many nodes, or to a row.

        With neither, return to the choice of `fit`.
        """
        check_is_fitted(self)
        sizes = self.front_["size"].to_numpy()
        if row is None and max_nodes is not None and max_nodes < sizes[0]:
            raise UserError(f"The smallest formula has {sizes[0]} nodes, so max_nodes cannot be {max_nodes}.")
        if row is not None and (max_nodes is not None or row not in self.front_.index):
            raise UserError(f"Give either max_nodes, or a row of front_ from 0 to {len(sizes) - 1}.")
        row = int(self._costs[sizes <= (max_nodes or MOST_NODES)].argmin()) if row is None else row
        self.model_, self.front_["selected"] = self._models[row], self.front_.index == row
        return self

    def predict(self, X: Any) -> Floats:
        table = self._new_rows(X)
        return self.model_.predict(table)

    @property
    def formula_(self) -> str:
        """The whole model as text, in the table's own columns and units."""
        check_is_fitted(self)
        return str(self.model_)

    @property
    def n_nodes_(self) -> int:
        """The columns, numbers and operators in `formula_`."""
        check_is_fitted(self)
        return len(self.model_.formula)

    def export(self, path: str | Path) -> Path:
        """Write the model as .json, .py (NumPy), .sympy or .tex."""
        check_is_fitted(self)
        return self.model_.export(path)

    def _start(self, problem: Problem, seed: int) -> Run:
        options = {"pop_size": self.pop_size, "evaluations": self.evaluations, "settings": self.settings}
        return start(problem, self.algorithm, self.representation, seed=seed, log=False, **options)


def _cases(training: TrainingRows, seed: int) -> tuple[Rows, Ints | None]:
    """The rows to learn from, and their groups.

    Where most rows share their features with others, equal rows are separate cases that happen to agree.
    """
    rows = Rows(training.features, training.classes[training.labels], training.weights)
    cases, counts = np.arange(len(rows)), training.weights
    is_counted = training.groups is None and not (counts % 1).any() and len(rows) < counts.sum() <= 20 * MAX_ROWS
    if is_counted and 2 * len(np.unique(rows.features, axis=0)) <= len(rows):
        cases, rows = np.repeat(cases, counts.astype(np.int64)), Rows(rows.features, rows.target, np.ones(len(rows)))
    cases = np.random.default_rng(seed).permutation(cases)[:MAX_ROWS]
    return rows[cases], None if training.groups is None else training.groups[cases]


def _front(candidates: Sequence[Candidate]) -> list[Candidate]:
    """From the smallest up, each that beats all smaller ones."""
    front: list[Candidate] = []
    for each in sorted(candidates, key=lambda each: (len(each.formula), each.error)):
        if not front or each.error < front[-1].error:
            front.append(each)
    return front
