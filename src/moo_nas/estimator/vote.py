"""Two classes told apart by a scorecard and a vote over fronts that are evolved on resampled rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.problem import Problem, Scorer
from moo_nas.core.program import Program
from moo_nas.core.result import Result
from moo_nas.problems.tabular.formulas import at_least, outputs, rounded
from moo_nas.problems.tabular.model import Score
from moo_nas.problems.tabular.operations import SMALL_FORMULAS
from moo_nas.problems.tabular.rates import OBJECTIVES, Rates
from moo_nas.problems.tabular.sample import Sample
from moo_nas.problems.tabular.scaled import ScaledVocabulary
from moo_nas.problems.tabular.scorecard import Scorecard

BAG_ROWS = 300
"""Rows of each class that one run draws, at most."""

VOTERS = 8
"""Formulas from each front: those with the best balanced accuracy."""

_TIE = -1e-9
"""A formula is often exactly 0, which counts as positive. A cut just below holds however the sum is rounded."""

Search = Callable[[Iterable[tuple[Problem, int]]], Sequence[Result]]
"""Runs each problem with its seed."""


class Bag(Problem):
    """The thesis's task on some of the rows."""

    name = "the table"
    objectives = OBJECTIVES
    space: ScaledVocabulary

    def __init__(self, sample: Sample, rows: Ints, space: ScaledVocabulary) -> None:
        self.sample, self.rows, self.space, self.cases = sample, rows, space, len(rows)

    def defaults(self) -> dict[str, Any]:
        return {"nsga2.distinct": True, **SMALL_FORMULAS}

    def scorer(self) -> Scorer:
        return Rates.over(self.space.widened(self.sample.features[self.rows]), self.sample.positive[self.rows])


@dataclass(frozen=True)
class Vote:
    score: Score
    """Not yet cut or scaled."""
    left_out: Floats
    """Each row's score from the parts that were fitted without it."""
    results: Sequence[Result]
    voters: Sequence[Program]
    card: Scorecard

    @staticmethod
    def fit(sample: Sample, space: ScaledVocabulary, runs: int, search: Search, seed: int) -> "Vote":
        random, card = np.random.default_rng(seed), Scorecard.fit(sample)
        bags = [Bag(sample, _draw(sample, random), space) for _ in range(runs)]
        results = search(zip(bags, random.integers(2**31, size=runs).tolist(), strict=True))
        panels = [_panel(result) for result in results]
        voters = [formula for panel in panels for formula in panel]
        rules = [at_least(formula, _TIE) for formula in voters]
        shares = np.array([1 / len(panel) / runs for panel in panels for _ in panel])
        votes = outputs(rules, sample.features)
        unseen = np.ones((runs, len(sample.weights)), bool)
        for row, bag in zip(unseen, bags, strict=True):
            row[bag.rows] = False
        unseen = np.repeat(unseen | ~unseen.any(axis=0), [len(panel) for panel in panels], axis=0)
        tally = shares @ (votes * unseen) / (shares @ unseen)

        terms = [space.parse(text) for text in card.terms]
        trend = card.weights @ outputs(terms, sample.features)
        weights = [*card.weights, *(2 * shares)]
        score = Score([rounded(weight, 8) for weight in weights], [*terms, *rules])
        return Vote(score, card.left_out + trend @ sample.weights + 2 * tally, results, voters, card)


def _draw(sample: Sample, random: np.random.Generator) -> Ints:
    """A bootstrap sample of each class."""
    sides = (np.flatnonzero(side) for side in (sample.positive, ~sample.positive))
    return np.concatenate([random.choice(rows, min(len(rows), BAG_ROWS), p=2 * sample.weights[rows]) for rows in sides])


def _panel(result: Result) -> list[Program]:
    return [result.solutions[row] for row in np.argsort(-result.F.sum(axis=1), kind="stable")[:VOTERS]]
