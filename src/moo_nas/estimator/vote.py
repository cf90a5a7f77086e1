"""Two classes told apart by a scorecard and a vote over fronts that are evolved on resampled rows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.problem import CompiledProblem, Problem, Scorer
from moo_nas.formulas.algebra import at_least, outputs, rounded
from moo_nas.formulas.fitting.logistic import Logistic
from moo_nas.formulas.fitting.sample import Sample
from moo_nas.formulas.fitting.scorecard import Scorecard
from moo_nas.formulas.operations import SEARCH
from moo_nas.formulas.scaled import ScaledVocabulary
from moo_nas.formulas.score import Score
from moo_nas.loop.result import Result
from moo_nas.problems.tabular.rates import OBJECTIVES, Rates, cut
from moo_nas.programs.program import Program

SUBSET_ROWS = 300
"""Rows of each class that one run draws, at most."""

VOTERS = 8
"""Formulas from each front: those with the best balanced accuracy."""

FOLDS = 4
PATIENCE = 2
"""Rounds in a row that may gain nothing."""

_TIE = -1e-9
"""A formula is often exactly 0, which counts as positive. A cut just below holds however the sum is rounded."""

Search = Callable[[Iterable[tuple[Problem, int]]], Sequence[Result]]
"""Runs each problem with its seed."""


class SubsetProblem(CompiledProblem):
    """The thesis's task on some of the rows."""

    name = "the table"
    objectives = OBJECTIVES
    space: ScaledVocabulary

    def __init__(self, sample: Sample, rows: Ints, space: ScaledVocabulary) -> None:
        self.sample, self.rows, self.space, self.cases = sample, rows, space, len(rows)

    def defaults(self) -> Mapping[str, Any]:
        return SEARCH

    def scorer(self) -> Scorer:
        return Rates.over(self.space.widened(self.sample.features[self.rows]), self.sample.positive[self.rows])


@dataclass(frozen=True)
class Part:
    """`weights @ formulas + offset`, and its value for each row from what was fitted without that row."""

    weights: Floats
    formulas: Sequence[Program]
    offset: float
    left_out: Floats


class Vote(NamedTuple):
    score: Score
    left_out: Floats
    """Each row's score, on the same scale, from the parts that were fitted without it."""
    card: Scorecard
    voters: Sequence[Program]


class VoteFitter:
    """Bagging, then boosting, of evolved formulas."""

    def __init__(self, sample: Sample, space: ScaledVocabulary, search: Search, seed: int) -> None:
        self.sample, self.space, self.search = sample, space, search
        self.random = np.random.default_rng(seed)
        self.voters: list[Program] = []
        self.groups = np.arange(len(sample.weights)) if sample.groups is None else sample.groups

    def fit(self, runs: int, rounds: int) -> Vote:
        """First `runs` on bootstrap samples, then smaller rounds on the rows still wrong, while they help."""
        sample, card = self.sample, Scorecard.fit(self.sample)
        terms = [self.space.parse(text) for text in card.terms]
        centre = float(card.weights @ outputs(terms, sample.features) @ sample.weights)
        subsets = [self._draw(sample.weights * self._resampled_groups()) for _ in range(runs)]
        unseen = np.array([~np.isin(self.groups, self.groups[rows]) for rows in subsets])
        parts = [Part(card.weights, terms, -centre, card.left_out), self._round(subsets, unseen)]

        # Few rows cannot tell the two apart, so their weights are drawn towards a common one.
        together = parts[0].left_out + parts[1].left_out
        common = max(Logistic.fit(together[None], sample, np.zeros(1), 0).weights[0], 0.5)
        fit, idle = self._weigh(parts, common), 0
        for _ in range(rounds):
            part = self._correction(fit.log_odds, FOLDS * -(-runs // FOLDS**2))
            trial = self._weigh([*parts, part], common)
            if trial.weights[-1] > 0 and trial.loss < fit.loss - 0.5:
                parts, fit, idle = [*parts, part], trial, 0
            elif (idle := idle + 1) == PATIENCE:
                break
        factors = np.maximum(fit.weights, 0.01)
        weights = np.concatenate([factor * part.weights for factor, part in zip(factors, parts, strict=True)])
        score = Score([rounded(weight, 8) for weight in weights], [each for part in parts for each in part.formulas])
        return Vote(score, factors @ [part.left_out - part.offset for part in parts], card, self.voters)

    def _weigh(self, parts: Sequence[Part], common: float) -> Logistic:
        prior = np.where(np.arange(len(parts)) < 2, common, 0)
        return Logistic.fit(np.array([part.left_out for part in parts]), self.sample, prior, 1)

    def _correction(self, log_odds: Floats, runs: int) -> Part:
        """Rows are drawn by how wrong they are. Each run spares a fold, or the worst would never be left out."""
        wrongness = self.sample.weights * (expit(-self.sample.signs * log_odds) + 1e-9)
        folds = [self.random.permutation(self.groups.max() + 1)[self.groups] % FOLDS for _ in range(runs // FOLDS)]
        unseen = np.array([each == fold for each in folds for fold in range(FOLDS)])
        return self._round([self._draw(wrongness * np.where(spared, 1e-30, 1)) for spared in unseen], unseen)

    def _resampled_groups(self) -> Floats:
        """How often a bootstrap sample of the groups holds each row's."""
        if self.sample.groups is None:
            return np.ones(len(self.groups))
        count = self.groups.max() + 1
        return np.asarray(np.bincount(self.random.integers(count, size=count), minlength=count)[self.groups] + 1e-30)

    def _draw(self, chances: Floats) -> Ints:
        """Rows of each class, with replacement."""
        sides = (np.flatnonzero(side) for side in (self.sample.positive, ~self.sample.positive))
        draws = [
            self.random.choice(rows, min(len(rows), SUBSET_ROWS), p=chances[rows] / chances[rows].sum())
            for rows in sides
        ]
        return np.concatenate(draws)

    def _round(self, subsets: Sequence[Ints], unseen: Array) -> Part:
        """A run on each subset, and their vote from -1 to 1. `unseen` (subsets, rows) marks each one's test rows."""
        seeds = self.random.integers(2**31, size=len(subsets)).tolist()
        results = self.search(
            zip((SubsetProblem(self.sample, rows, self.space) for rows in subsets), seeds, strict=True)
        )
        best = [
            [each.solutions[row] for row in np.argsort(-each.F.sum(axis=1), kind="stable")[:VOTERS]] for each in results
        ]
        voters, sizes = [formula for each in best for formula in each], np.array([*map(len, best)])
        self.voters += voters
        rules = [at_least(formula, cut(formula.nodes) + _TIE) for formula in voters]
        votes = np.add.reduceat(outputs(rules, self.sample.features), np.cumsum(sizes) - sizes) / sizes[:, None]
        counted = unseen | ~unseen.any(axis=0)
        left_out = 2 * (votes * counted).sum(axis=0) / counted.sum(axis=0) - 1
        return Part(np.repeat(2 / sizes / len(subsets), sizes), rules, -1, left_out)
