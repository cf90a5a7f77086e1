"""The comparisons that a study's results allow, and what they conclude.

On one problem the blocks are seeds. Across problems the blocks are problems, and seeds are averaged first.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from moo_nas.analysis.comparison import MOST_METHODS, Comparison, compare
from moo_nas.analysis.records import variant_name
from moo_nas.analysis.results import Measure, MethodResults, ProblemResults
from moo_nas.analysis.statistics import holm, rank_sum
from moo_nas.core.errors import notices, unknown
from moo_nas.output.wording import counted, listed, number
from moo_nas.registry import simplified

FEWEST_MARKED = 4
"""Runs. With fewer, no rank-sum test can be significant."""


@dataclasses.dataclass(frozen=True)
class Finding:
    """One comparison, with what was measured and where."""

    measure: Measure
    problems: tuple[str, ...]
    comparison: Comparison

    @property
    def blocks(self) -> str:
        if len(self.problems) > 1:
            return counted(len(self.problems), "problem")
        return f"{counted(len(self.comparison.scores), 'seed')} on {self.problems[0]}"

    @property
    def sentence(self) -> str:
        return self.comparison.conclusion(self.measure.title, self.blocks)


class Findings:
    """Compares a study's methods on the measures named in `on`; the conclusion rests on the first.

    By default these are the hypervolume and the scores of the Borda choice, held out where possible. Unless it is asked
    for or leads, a score of the choice is not tested across problems, nor where the choice is a corner.
    `against` names the method that tables mark the others against; by default, the first.
    """

    def __init__(
        self, results: Sequence[ProblemResults], on: Sequence[str] = (), alpha: float = 0.05, against: str = ""
    ) -> None:
        self.results = [result for result in results if result.methods]
        self.alpha = alpha
        methods = [method for result in self.results for method in result.methods.values()]
        engines = {method.algo for method in methods}
        self._name_representation = any(
            len({method.repr for method in result.methods.values()}) > 1 for result in self.results
        )
        self._name_engine = len(engines) > 1 or not self._name_representation
        self.methods = list(dict.fromkeys(map(self.name, methods)))
        self.baseline = _named(against, self.methods) if against else next(iter(self.methods), "")
        self.measures = {result.problem.name: _chosen(result, on) for result in self.results}

        self.gaps: list[str] = []
        """The cells that have no score, and so keep their seed out of a comparison."""
        self.within = [
            finding
            for result in self.results
            for measure in self.measures[result.problem.name][: 1 if len(self.results) > 1 else None]
            if (finding := self._within(result, measure))
        ]
        every = dict.fromkeys(
            measure
            for measures in self.measures.values()
            for measure in measures
            if measure.name in on or measure == measures[0] or not measure.is_of_choice
        )
        self.across = [finding for measure in every for finding in self._across(measure)]

    def family(self, method: MethodResults) -> str:
        """A method's name without its swept settings. What every method shares is left out."""
        return "/".join([method.algo] * self._name_engine + [method.repr] * self._name_representation)

    def name(self, method: MethodResults) -> str:
        return variant_name(self.family(method), method.swept)

    def lead(self, result: ProblemResults) -> Measure:
        return self.measures[result.problem.name][0]

    def tabulated(self, result: ProblemResults) -> list[Measure]:
        """The measures that are compared, and the hypervolumes whether or not they are."""
        volumes = [measure for measure in result.measures if measure.key.endswith("hypervolume")]
        return list(dict.fromkeys([*self.measures[result.problem.name], *volumes]))

    def scores(self, result: ProblemResults, key: str) -> pd.DataFrame:
        """A table of seeds by methods."""
        columns = {
            self.name(method): dict(zip((row["seed"] for row in method.rows), result.column(method, key), strict=True))
            for method in result.methods.values()
        }
        return pd.DataFrame(columns, dtype=float).sort_index()

    def marks(self, result: ProblemResults, measure: Measure) -> dict[str, str]:
        """For each method but the baseline: + if it is significantly better on this problem, - if worse, or else =."""
        scores = self.scores(result, measure.key).dropna()
        if self.baseline not in scores or scores.shape[1] < 2 or len(scores) < FEWEST_MARKED:
            return {}
        others = scores.drop(columns=self.baseline)
        shifts, pvalues = rank_sum(others.to_numpy().T, scores[[self.baseline]].to_numpy().T)
        signs = np.where((shifts > 0) == measure.higher_is_better, "+", "-")
        return dict(zip(others, np.where(holm(pvalues) < self.alpha, signs, "=").tolist(), strict=True))

    def thinned(self, result: ProblemResults) -> list[str]:
        """The methods with a front that was scored on only some of its points."""
        methods = result.methods.values()
        return [self.name(each) for each in methods if any(row["points_scored"] < row["points"] for row in each.rows)]

    @property
    def headlines(self) -> list[Finding]:
        """The findings on the leading measure: across problems if there are any, else problem by problem."""
        across, within = (
            [finding for finding in group if finding.measure == self.measures[finding.problems[0]][0]]
            for group in (self.across, self.within)
        )
        return across or within

    @property
    def conclusion(self) -> str:
        """The study's result in one sentence."""
        if self.headlines:
            return self.headlines[0].sentence
        if not self.results:
            return "No run has finished yet."
        result = self.results[0]
        measure = self.lead(result)
        means = self.scores(result, measure.key).mean().sort_values(ascending=not measure.higher_is_better)
        score = f"{measure.title} on {result.problem.name}"
        if len(means) == 1:
            runs = counted(len(self.scores(result, measure.key)), "run")
            return f"For {means.index[0]}, the mean {score} is {number(means.iloc[0])} over {runs}."
        reason = f"over {MOST_METHODS} methods" if len(means) > MOST_METHODS else "fewer than two runs each"
        return f"{means.index[0]} has the best {score}, but with {reason} no difference can be tested."

    def _within(self, result: ProblemResults, measure: Measure) -> Finding | None:
        scores = self.scores(result, measure.key)
        for method, column in scores.items():
            if seeds := [str(seed) for seed in column.index[column.isna()]]:
                where = f"{result.problem.name}, seed{'s' * (len(seeds) > 1)} {listed(seeds, 10)}"
                self.gaps.append(f"{method} has no {measure.title} on {where}.")
        return self._finding(scores.dropna(), measure, (result.problem.name,))

    def _across(self, measure: Measure) -> list[Finding]:
        """One finding for each set of problems that some method ran on, among all that ran on them."""
        means = pd.DataFrame(
            {
                result.problem.name: self.scores(result, measure.key).dropna().mean()
                for result in self.results
                if measure in self.measures[result.problem.name]
            }
        ).T
        covered = dict.fromkeys(tuple(column.dropna().index) for _, column in means.items())
        found = (self._finding(means.loc[list(names)].dropna(axis=1), measure, names) for names in covered)
        return sorted(filter(None, found), key=lambda finding: -finding.comparison.scores.size)

    def _finding(self, scores: pd.DataFrame, measure: Measure, problems: tuple[str, ...]) -> Finding | None:
        if len(scores) < 2 or not 2 <= scores.shape[1] <= MOST_METHODS:
            return None
        return Finding(measure, problems, compare(scores, measure.higher_is_better, self.alpha))


def _named(wanted: str, methods: Sequence[str]) -> str:
    for method in (method for method in methods if simplified(method) == simplified(wanted)):
        return method
    raise unknown("method", wanted, methods)


def _chosen(result: ProblemResults, on: Sequence[str]) -> list[Measure]:
    by_name = {measure.name: measure for measure in result.measures}
    for name in (name for name in on if name not in by_name):
        notices.warning("%s has no %s to compare on.", result.problem.name, name)
    usual = [measure for name, measure in by_name.items() if f"test_{name}" not in by_name]
    usual[1:] = [measure for measure in usual[1:] if not (measure.is_of_choice and result.chooses_corners)]
    return [by_name[name] for name in on if name in by_name] or usual
