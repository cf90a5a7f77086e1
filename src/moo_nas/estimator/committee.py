"""Finding formulas for a numeric target, and telling how well each will predict new rows.

The formula with the least error on a small table is mostly the luckiest. So each fold gets a search of its own, and
the best formulas of all folds form a committee with ridge regression, weighted by their errors on left-out rows. A
formula's expected error is the committee's, plus its distance from the committee. That distance is also taken at
points between and beyond the rows, where a wild formula shows itself.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import RidgeCV

from moo_nas.api import optimize
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.problem import Problem
from moo_nas.data.tables.encoder import Encoder
from moo_nas.estimator.folds import Fold, shuffled_folds
from moo_nas.formulas.algebra import outputs
from moo_nas.formulas.operations import NODE, OP
from moo_nas.formulas.regression.fitter import EXACT, Limits
from moo_nas.formulas.regression.space import Fitted, Rows, Sketches
from moo_nas.loop.run import Run
from moo_nas.problems.regression.search import FormulaSearch
from moo_nas.programs.program import CONSTANT, Program, nodes_of

FOLDS = 4
FIRST_EVALUATIONS, FIRST_ROWS = 6000, 512
"""Of each fold's first search. With fewer rows it has time for more evaluations, up to four times as many."""
FEW_ROWS, MANY_ROWS = 128, 1024
"""Of a long search for a law, and of a short one for weak effects in noise."""
CLEAN = 0.01
"""With less than this share of the variance unexplained, a table may follow a law."""
WORTH_MORE = 1000
"""The least ratio of the rows to that share at which searching on finds more than noise."""

_THRIFT = (0.5, 1, 2)
"""What a node must gain, in rows times the log of the squared error, for each of a fold's members."""
_PEER = 1.5
"""A member whose error is over this many times another's has no say."""
_SURE_ROWS = 250
"""So many left-out rows can tell members apart. On fewer, the luckiest would win."""
_PROBES, _REACH, _MOST_JUDGED = 400, 0.3, 2000
_ROUND = 3000
"""The fewest evaluations between two looks for an exact formula."""


class Candidate(NamedTuple):
    formula: Program
    error: float
    """The expected mean squared error on new rows, over the target's variance."""


class _Member(NamedTuple):
    formula: Fitted
    """With its constants fitted to all rows."""
    fold: int
    left_out: float
    """Its mean squared error on that fold's test rows, before then."""
    error: float
    """What its say rests on: the error of the refitted formula, or the left-out one if that is worse and sure."""


@dataclass
class Committee:
    rows: Rows
    groups: Ints | None
    encoder: Encoder
    functions: Collection[str]
    limits: Limits
    start: Callable[[Problem, int], Run]
    """Sets up a search with a seed."""
    seed: int
    threads: int | None = None

    def __post_init__(self) -> None:
        rows, self.names, self.random = self.rows, self.encoder.names, np.random.default_rng(self.seed)
        as_written = np.column_stack([self.limits.box[:, :2], np.ones(len(self.names))])
        self.whole = Sketches(self.names, self.functions, rows, replace(self.limits, box=as_written, iterations=10))
        self.variance = float(rows.mean((rows.target - rows.mean(rows.target)) ** 2))
        self.formulas = {self._refitted(Program(nodes_of([(OP[CONSTANT], (), (1,))], NODE), self.whole)): None}

    def candidates(self, evaluations: int) -> list[Candidate]:
        """Every formula that was found, with up to so many evaluations in each search."""
        cases = len(self.rows) if self.groups is None else len(np.unique(self.groups))
        if not np.ptp(self.rows.target) or cases < 2:
            return [Candidate(formula, float(np.ptp(self.rows.target) > 0)) for formula in self.formulas]
        folds = shuffled_folds(np.zeros(len(self.rows), np.int64), self.groups, min(FOLDS, cases), self.seed)
        parts = ((self.rows[known], self.rows[new]) for known, new in folds)
        ridge = np.array([self._squared_error(_ridge(known, new.features), new) for known, new in parts])
        samples = self._samples(folds, FIRST_ROWS)
        spent = min(evaluations, FIRST_EVALUATIONS * FIRST_ROWS // max(len(samples[0]), FIRST_ROWS // 4))
        members = self._search(folds, samples, spent)

        def unexplained() -> float:
            return min(_left_out_error(members, ridge), float(ridge.mean()))

        def is_worth_more(doubt: float) -> bool:
            return evaluations > spent and not self._exact() and len(self.rows) > doubt * unexplained()

        if is_worth_more(WORTH_MORE / 2) and unexplained() < max(CLEAN, ridge.mean() / 2):
            first, *others = self._samples(folds, FEW_ROWS)
            members += self._search(folds, [first, *map(_relative, others)], evaluations)
        if is_worth_more(WORTH_MORE) and unexplained() > CLEAN and len(folds[0].training) > FIRST_ROWS:
            members += self._search(folds, self._samples(folds, MANY_ROWS), max(spent, evaluations // 10))
        return self._judged(members, ridge)

    def _samples(self, folds: Sequence[Fold], most: int) -> list[Rows]:
        return [self.rows[self.random.permutation(fold.training)[:most]] for fold in folds]

    def _search(self, folds: Sequence[Fold], samples: Sequence[Rows], evaluations: int) -> list[_Member]:
        """A search for each fold. They end together, a round after one has found an exact formula."""
        runs = [self.start(self._problem(self.functions, each), int(self.random.integers(2**31))) for each in samples]
        stride, was_exact = max(_ROUND, evaluations // 10), False
        for budget in [*range(stride, evaluations, stride), evaluations]:
            for run in runs:
                run.budget = budget
            results = Parallel(self.threads, prefer="threads")(delayed(run.finish)() for run in runs)
            fronts = [cast(list[Fitted], result.solutions) for result in results]
            if was_exact:
                break
            was_exact = any(self._refitted(each).error == 0 for front in fronts for each in front[:1] if not each.error)
        members = []
        for fold, (front, sample) in enumerate(zip(fronts, samples, strict=True)):
            refitted, test = [*map(self._refitted, front)], self.rows[folds[fold].test]
            self.formulas |= dict.fromkeys(refitted)
            fits = len(sample) * np.log([each.error**2 + EXACT**2 for each in front])
            for thrift in _THRIFT if front else ():
                best = int(np.argmin(fits + thrift * np.array([*map(len, front)])))
                left_out = self._squared_error(outputs([front[best]], test.features)[0], test)
                error = max(refitted[best].error, left_out**0.5 if len(test) >= _SURE_ROWS else 0)
                members.append(_Member(refitted[best], fold, left_out, error))
        return members

    def _judged(self, members: Sequence[_Member], ridge: Floats) -> list[Candidate]:
        points, weights = self._points()
        if exact := self._exact():
            opinion, error = outputs([min(exact, key=len)], points)[0], 0.0
        else:
            errors = np.array([ridge.mean(), _left_out_error(members, ridge)]) + EXACT**2
            shares, error = (errors.min() / errors) ** (np.sqrt(len(self.rows)) / 2), float(errors.min())
            evolved = np.median(outputs([each.formula for each in _peers(members)], points), axis=0) if members else 0
            opinion = (shares[0] * _ridge(self.rows, points) + shares[1] * evolved) / shares.sum()
        judged = Rows(points, opinion, weights)
        found = [*self.formulas, *([] if exact else self._sums(judged, error))]
        found = [each for each in dict.fromkeys(found) if len(each) <= self.limits.max_size]
        with np.errstate(over="ignore"):
            distances = judged.mean((outputs(found, points) - opinion) ** 2) / self.variance
        return [
            Candidate(Program(each.nodes, each.vocabulary), 0.0 if each in exact else error + distance)
            for each, distance in zip(found, np.nan_to_num(distances, nan=np.inf).tolist(), strict=True)
        ]

    def _points(self) -> tuple[Floats, Floats]:
        """Some rows, and probes of as much weight. A probe is a row moved along the gap between two others."""
        known, box = self.rows[self.random.permutation(len(self.rows))[:_MOST_JUDGED]], self.limits.box
        rows, one, other = self.random.choice(len(known), (3, _PROBES), p=known.weights / known.weights.sum())
        probes = known.features[rows] + _REACH * (known.features[one] - known.features[other])
        is_flag = (box[:, 0] == 0) & (box[:, 1] == 1)
        probes = np.where(is_flag, known.features[rows], np.clip(probes, box[:, 0], box[:, 1]))
        weights = np.concatenate([known.weights / known.weights.sum(), np.full(_PROBES, 1 / _PROBES)])
        return np.vstack([known.features, probes]), weights

    def _sums(self, judged: Rows, error: float) -> list[Fitted]:
        """Weighted sums of columns that follow the committee. They inherit the shrinkage of its ridge regression."""
        if "add" not in self.functions:
            return []
        problem = self._problem(["add"], judged[self.random.permutation(len(judged))[: 2 * FEW_ROWS]])
        front = optimize(problem, "nsga2", "tree", evaluations=2500, seed=self.seed, log=False).solutions
        space = Sketches(self.names, ["add"], judged, replace(self.limits, doubt=(error / len(self.rows)) ** 0.5))
        return [space.unpack(each.nodes) for each in front]

    def _problem(self, functions: Collection[str], rows: Rows) -> Problem:
        space = Sketches(self.names, functions, rows, self.limits)
        space.table_columns = self.encoder.positions(self.encoder.columns)
        return FormulaSearch(space)

    def _refitted(self, formula: Program) -> Fitted:
        return self.whole.unpack(formula.nodes)

    def _exact(self) -> list[Fitted]:
        return [each for each in self.formulas if each.error == 0 and len(each) <= self.limits.max_size]

    def _squared_error(self, predicted: Floats, rows: Rows) -> float:
        return float(rows.mean((predicted - rows.target) ** 2)) / self.variance


def _relative(rows: Rows) -> Rows:
    """Weighted for relative errors, so that a few large values do not hide the law that all follow."""
    sizes = np.abs(rows.target) / (np.abs(rows.target).max() or 1)
    return replace(rows, weights=rows.weights / (sizes + np.median(sizes) + 1e-6) ** 2)


def _peers(members: Sequence[_Member]) -> list[_Member]:
    least = min((each.error for each in members), default=0)
    return [each for each in members if each.error <= _PEER * least]


def _left_out_error(members: Sequence[_Member], ridge: Floats) -> float:
    """Folds differ in how hard they are, so it is taken in proportion to ridge regression's on the same ones."""
    if not (peers := _peers(members)):
        return np.inf
    own, usual = sum(each.left_out for each in peers), sum(ridge[each.fold] for each in peers)
    return float(own / (usual + EXACT**2) * ridge.mean())


def _ridge(rows: Rows, points: Floats) -> Floats:
    """Its predictions, on standardised columns, with the penalty that has the least leave-one-out error."""
    if len(rows) < 3:
        return np.full(len(points), rows.mean(rows.target))
    centres = rows.features.mean(axis=0)
    scales = np.where(np.ptp(rows.features, axis=0) > 0, rows.features.std(axis=0) + 1e-300, np.inf)
    model = RidgeCV(np.logspace(-5, 3, 17))
    model.fit((rows.features - centres) / scales, rows.target, rows.weights / rows.weights.mean())
    return np.asarray(model.predict((points - centres) / scales))
