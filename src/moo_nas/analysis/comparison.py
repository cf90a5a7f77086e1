"""Which methods differ: `compare` for any table of scores, and the thesis's payoff tables."""

import dataclasses
import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from moo_nas.analysis import statistics
from moo_nas.analysis.statistics import Floats, Significance
from moo_nas.core.errors import UserError
from moo_nas.output.wording import listed, p_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_METHODS = 500


@dataclasses.dataclass(frozen=True, eq=False)
class Comparison:
    """The rank tests of one table. Two methods are judged by a paired test, and more by Friedman's."""

    scores: pd.DataFrame
    higher_is_better: bool
    alpha: float
    mean_ranks: pd.Series
    """By method, in the table's order; 1 is best."""
    friedman: Significance
    friedman_uncorrected: Significance
    iman_davenport: Significance
    aligned_ranks: Significance
    critical_difference: float
    paired: Significance | None
    """Wilcoxon's signed-rank test, when there are two methods."""

    @property
    def pvalue(self) -> float:
        """The p-value that decides whether the methods differ at all."""
        return (self.paired or self.friedman).pvalue

    @property
    def significant(self) -> bool:
        """Whether they do, at the level `alpha`."""
        return self.pvalue < self.alpha

    @property
    def powerless(self) -> bool:
        """Whether the blocks are so few that even the same order in all of them would not be significant."""
        n, k = self.scores.shape
        unanimous = np.tile(np.arange(k, dtype=float), (n, 1))
        test = statistics.signed_rank(*unanimous.T) if self.paired else statistics.friedman(unanimous)
        return test.pvalue >= self.alpha

    @property
    def verdict(self) -> str:
        """The deciding test in a few words."""
        return f"{'Wilcoxon signed-rank' if self.paired else 'Friedman'} {p_text(self.pvalue)}"

    @functools.cached_property
    def order(self) -> list[Any]:
        """The methods, best first. Of two, the paired test says which is ahead."""
        if self.paired and self.paired.statistic:
            return list(self.scores.columns[:: 1 if self.paired.statistic < 0 else -1])
        return list(self.mean_ranks.sort_values(kind="stable").index)

    @functools.cached_property
    def groups(self) -> list[tuple[Any, ...]]:
        """The largest sets, best first, within which no two methods can be told apart."""
        if not self.significant:
            return [tuple(self.order)]
        if self.paired:
            return [(method,) for method in self.order]
        ranks = self.mean_ranks.loc[self.order].to_numpy()
        ends = np.searchsorted(ranks, ranks + self.critical_difference)
        starts = np.flatnonzero(np.diff(ends, prepend=0))
        return [tuple(self.order[start : ends[start]]) for start in starts]

    @functools.cached_property
    def wilcoxon(self) -> pd.DataFrame:
        """Signed-rank tests of every pair: the method ahead, the other, and p before and after Holm."""
        losses = dict(zip(self.scores.columns, _losses(self.scores, self.higher_is_better).T, strict=True))
        rows = []
        for first, second in itertools.combinations(self.order, 2):
            shift, pvalue = statistics.signed_rank(losses[first], losses[second])
            rows.append((second, first, pvalue) if shift > 0 else (first, second, pvalue))
        frame = pd.DataFrame(rows, columns=["ahead", "behind", "pvalue"])
        return frame.assign(holm=statistics.holm(frame["pvalue"].to_numpy()))

    def conclusion(self, measure: str = "", blocks: str = "") -> str:
        """The finding in a sentence, about `measure` over `blocks`."""
        scope = (f" in {measure}" if measure else "") + f" over {blocks or f'{len(self.scores)} blocks'}"
        best, *others = map(str, self.order)
        if not self.significant:
            between = f"between {best} and {others[0]}" if self.paired else f"among the {len(self.order)} methods"
            return f"There is no significant difference {between}{scope} ({self.verdict})."
        if self.paired:
            return f"{best} is significantly better than {others[0]}{scope} ({self.verdict})."
        level = len(self.groups[0]) - 1
        tests = f"{self.verdict}; Nemenyi CD = {self.critical_difference:.3f}"
        if level == len(others):
            return f"The methods differ{scope}, but Nemenyi's test can tell no two of them apart ({tests})."
        first = int((self.mean_ranks == self.mean_ranks.min()).sum())
        leaders = f"{best} ranks first{scope}, and is"
        if first > 1:
            leaders = f"{listed([best, *others][:first])} share first rank{scope}, and are"
        beaten = listed(others[level:]) if level else "every other method"
        rivals = f", but not clearly ahead of {listed(others[first - 1 : level])}" if level >= first else ""
        return f"{leaders} significantly better than {beaten}{rivals} ({tests})."

    def plot(self) -> "Figure":
        """The critical-difference diagram."""
        from moo_nas.analysis.diagram import plot_critical_difference

        return plot_critical_difference(
            self.mean_ranks, self.groups, self.critical_difference, self.verdict, significant=self.significant
        )

    def __str__(self) -> str:
        return self.conclusion()


def compare(frame: Any, higher_is_better: bool = True, alpha: float = 0.05) -> Comparison:
    """Compare the columns (methods) of `frame` over its rows (blocks: data sets, or seeds on one)."""
    if not 0 < alpha < 1:
        raise UserError(f"alpha must lie between 0 and 1, not {alpha}.")
    scores = _checked(pd.DataFrame(frame))
    losses = _losses(scores, higher_is_better)
    n, k = losses.shape
    return Comparison(
        scores=scores,
        higher_is_better=higher_is_better,
        alpha=alpha,
        mean_ranks=pd.Series(statistics.ranks(losses).mean(axis=0), index=scores.columns, name="mean rank"),
        friedman=statistics.friedman(losses),
        friedman_uncorrected=statistics.friedman_uncorrected(losses),
        iman_davenport=statistics.iman_davenport(losses),
        aligned_ranks=statistics.aligned_ranks(losses),
        critical_difference=statistics.critical_difference(k, n, alpha),
        paired=statistics.signed_rank(*losses.T) if k == 2 else None,
    )


def payoff(
    scores: pd.DataFrame,
    higher_is_better: bool = True,
    alpha: float = 0.05,
    variants: Mapping[str, tuple[str, Mapping[str, Any]]] | None = None,
) -> pd.DataFrame:
    """How often the row's method is significantly better than the column's (thesis 4.3.1).

    `variants` gives a column's method and swept settings. Two methods then meet once for each choice of
    settings on which they do not disagree. Tests are rank-sum, with Bonferroni's correction over them all.
    """
    variants = variants or {name: (name, {}) for name in scores.columns}
    methods, settings = zip(*(variants[name] for name in scores.columns), strict=True)
    pairs = [
        (first, second)
        for first, second in itertools.combinations(range(len(methods)), 2)
        if methods[first] != methods[second]
        and all(settings[second].get(key, value) == value for key, value in settings[first].items())
    ]
    names: Sequence[str] = list(dict.fromkeys(methods))
    wins = np.zeros((len(names), len(names)), dtype=int)
    if pairs:
        losses = _losses(scores, higher_is_better).T
        firsts, seconds = np.array(pairs).T
        shifts, pvalues = statistics.rank_sum(losses[firsts], losses[seconds])
        for pair, shift, pvalue in zip(pairs, shifts, pvalues, strict=True):
            winner, loser = (names.index(methods[index]) for index in pair[:: 1 if shift < 0 else -1])
            wins[winner, loser] += pvalue * len(pairs) < alpha
    return pd.DataFrame(wins, index=names, columns=names)


def _losses(scores: pd.DataFrame, higher_is_better: bool) -> Floats:
    values: Floats = scores.to_numpy(dtype=float)
    return -values if higher_is_better else values


def _checked(frame: pd.DataFrame) -> pd.DataFrame:
    if len(frame) < 2 or not 2 <= frame.shape[1] <= MOST_METHODS:
        raise UserError(
            f"A comparison needs at least 2 rows (blocks) and 2 to {MOST_METHODS} columns (methods), "
            f"not {len(frame)} and {frame.shape[1]}."
        )
    if frame.columns.has_duplicates:
        raise UserError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}. Rename one.")
    scores = frame.apply(pd.to_numeric, errors="coerce").astype(float)
    missing = ~np.isfinite(scores.to_numpy())
    if missing.all(axis=0).any():
        name = frame.columns[missing.all(axis=0)][0]
        raise UserError(f"The column {name!r} holds no scores. If it names the blocks, make it the index.")
    if missing.any():
        cells = [f"{frame.columns[column]} on {frame.index[row]}" for row, column in np.argwhere(missing)]
        raise UserError(f"No finite score for {listed(cells, 10)}.\nFill those in, or remove their rows.")
    return scores
