"""Where to cut a score so that a recall, specificity or precision holds on new rows, or so that mistakes cost least."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError, notices
from moo_nas.core.settings import Settings, setting
from moo_nas.formulas.algebra import snapped
from moo_nas.formulas.fitting.sample import Sample
from moo_nas.formulas.score import Score
from moo_nas.output.wording import counted, listed

_RATES = ("recall", "specificity", "precision")
_ALLOWANCE = 0.01
"""What a threshold aims above its bound, since the weights of a model's parts have seen the left-out scores."""


@dataclass(frozen=True, kw_only=True)
class OperatingPoint(Settings):
    recall: float | None = setting(None, "The least share of positive rows to catch", 0, 1)
    specificity: float | None = setting(None, "The least share of negative rows to pass", 0, 1)
    precision: float | None = setting(None, "The least share of flagged rows that are positive", 0, 1)
    miss_cost: float | None = setting(None, "What a missed positive row costs; 1 unless given", 1e-12, 1e12)
    false_alarm_cost: float | None = setting(None, "What a flagged negative row costs; 1 unless given", 1e-12, 1e12)

    def __bool__(self) -> bool:
        return bool(self.bounds or self.costs)

    def __str__(self) -> str:
        wishes = [f"a {name} of {bound:g}" for name, bound in self.bounds.items()]
        if self.costs:
            wishes.append("the least cost ({:g} for a miss, {:g} for a false alarm)".format(*self.costs))
        return listed(wishes) or "classes that count alike"

    @property
    def bounds(self) -> dict[str, float]:
        return {name: bound for name in _RATES if (bound := getattr(self, name)) is not None}

    @property
    def costs(self) -> tuple[float, float] | None:
        """Of a miss and of a false alarm."""
        return (self.miss_cost or 1, self.false_alarm_cost or 1) if self.miss_cost or self.false_alarm_cost else None


class Rate(NamedTuple):
    """A share with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, cases: float) -> Self:
        """Clopper and Pearson's, which is exact for the share beyond an order statistic too."""
        hits, misses = value * cases, (1 - value) * cases
        low = betaincinv(hits, misses + 1, 0.025) if hits > 1e-9 else 0
        high = betaincinv(hits + 1, misses, 0.975) if misses > 1e-9 else 1
        return cls(float(value), float(low), float(high))


@dataclass(frozen=True)
class Promise:
    """A threshold, and what to expect of it on new rows."""

    threshold: float
    rates: dict[str, Rate]
    """Recall, specificity and precision."""
    basis: str
    """In words: what it was set for, and from how many rows."""
    is_shaky: bool
    """Whether some rate may well fall 0.05 short of its bound."""

    def __str__(self) -> str:
        ranges = [f"a {name} of {rate.low:.2f} to {rate.high:.2f}" for name, rate in self.rates.items()]
        return f"{self.basis} On new rows, expect {listed(ranges)} (95% intervals)."

    def announce(self) -> None:
        (notices.warning if self.is_shaky else notices.info)("%s", self)


@dataclass(frozen=True)
class _Side:
    """One class's left-out scores, rising. The negative class's are negated, so that higher is better for both."""

    scores: Floats
    above: Floats
    """The share of the class at or above each score, and then 0."""
    cases: float
    """How many independent rows they are worth."""
    counts: str

    @classmethod
    def of(cls, scores: Floats, sample: Sample, *, positive: bool) -> Self:
        rows = sample.positive == positive
        own, weights = scores[rows] * (1 if positive else -1), 2 * sample.weights[rows]
        order = np.argsort(own)
        above = np.append(np.cumsum(weights[order][::-1])[::-1], 0).round(9)
        counts = counted(int(sample.copies[rows].sum()), "positive row" if positive else "negative row")
        if sample.groups is not None:
            counts += f" in {counted(len(np.unique(sample.groups[rows])), 'group')}"
        return cls(own[order], above, sample.cases(positive=positive), counts)

    @property
    def reach(self) -> float:
        """The share of new rows that reach the lowest of these n, on average: n / (n + 1)."""
        return self.cases / (self.cases + 1)

    def share(self, thresholds: ArrayLike) -> Floats:
        return np.asarray(self.above[np.searchsorted(self.scores, np.asarray(thresholds))])

    def cut(self, share: float, spread: float) -> float:
        """The threshold that so many new rows reach on average.

        A new row is as likely to fall in any of the n + 1 gaps between n others, so k of n stand for k / (n + 1).
        A larger share than all n can vouch for is sought beyond them, as if their tail were normal.
        """
        share += min(_ALLOWANCE, (1 - share) / 10)
        if share <= self.reach:
            value = self.scores[np.flatnonzero(self.above[:-1] * self.reach >= share)[-1]]
            is_tie = self.share(value) - self.share(np.nextafter(value, np.inf)) > 1.5 / self.cases
            # Where rows tie, new rows will too, and none will fall in the gap above.
            value = value if is_tie else np.interp(-share, -self.above[:-1] * self.reach, self.scores)
        else:
            tail = ndtri(min(share, 1 - 0.1 / (self.cases + 1))) - ndtri(self.reach)
            value = self.scores[0] - tail * (self.scores.std() or spread)
        gap = value - self.scores[self.scores < value].max(initial=value - spread / 100)
        return snapped(value - gap / 4, gap / 8)


@dataclass(frozen=True)
class TradeOff:
    """What a score's thresholds give on rows that it was not fitted on."""

    positives: _Side
    negatives: _Side
    prevalence: float
    spread: float
    """Between the quartiles of the scores."""

    @classmethod
    def of(cls, left_out: Floats, sample: Sample, prevalence: float) -> Self:
        positives, negatives = (_Side.of(left_out, sample, positive=side) for side in (True, False))
        spread = float(np.ptp(np.quantile(left_out, [0.25, 0.75])) or np.ptp(left_out)) or 1.0
        return cls(positives, negatives, prevalence, spread)

    def front(self) -> pd.DataFrame:
        """The thresholds that no other beats on both `tpr` and `tnr`, by rising `tpr`."""
        ranked = np.unique(np.concatenate([self.positives.scores, -self.negatives.scores]))[::-1]
        gaps = ranked - np.append(ranked[1:], ranked[-1] - self.spread / 100)
        middles = ranked - gaps / 2
        table = pd.DataFrame(dict(zip(("tpr", "tnr", "precision"), self._rates(middles), strict=True)))
        table = table[(gaps > 1e-9 * self.spread) & (table.tpr > 0)]
        table = table.drop_duplicates("tpr").drop_duplicates("tnr", keep="last")
        thresholds = list(map(snapped, middles[table.index], gaps[table.index] / 4))
        return table.assign(threshold=thresholds).reset_index(drop=True)

    def promise(self, point: OperatingPoint, score: Score) -> Promise:
        """The threshold that meets the point's bounds on new rows, on average.

        Of those that do, it is the cheapest if there are costs; else the most specific if recall is bounded; else the
        one with most recall. Costs need the score's risk. An empty point keeps the score's threshold.
        """
        if not point:
            return self._described(score.threshold, point)
        ceiling = np.inf if point.recall is None else self.positives.cut(point.recall, self.spread)
        floor = -np.inf if point.specificity is None else -self.negatives.cut(point.specificity, self.spread)
        cheapest = [score.threshold_at(point.costs[1] / sum(point.costs))] if point.costs else []
        options = np.array([*self.front().threshold, floor, ceiling, *cheapest])
        options = options[np.isfinite(options) & (floor <= options) & (options <= ceiling)]
        if not len(options):
            most = self.negatives.share(-ceiling) * self.negatives.reach
            raise _unmet(point, f"At that recall the specificity is {most:.3g}.")
        if point.precision:
            # The last threshold to reach a precision owes some of it to luck. One more false alarm makes up for that.
            precisions = self._rates(options, further_alarms=1)[2]
            if not len(options := options[precisions >= point.precision]):
                raise _unmet(point, f"The most precision that they vouch for is {precisions.max():.3g}.")
        if cheapest:
            return self._described(options[np.abs(options - cheapest).argmin()], point)
        return self._described(options.min() if point.recall is None else options.max(), point)

    def _rates(self, thresholds: ArrayLike, further_alarms: int = 0) -> tuple[Floats, Floats, Floats]:
        recall = self.positives.share(thresholds)
        specificity = self.negatives.share(np.nextafter(np.negative(thresholds), np.inf))
        caught = self.prevalence * recall
        alarms = (1 - self.prevalence) * (1 - specificity + further_alarms / self.negatives.cases)
        return recall, specificity, caught / np.maximum(caught + alarms, 1e-300)

    def _described(self, threshold: float, point: OperatingPoint) -> Promise:
        positives, negatives = self.positives, self.negatives
        recall, specificity, precision = map(float, self._rates(threshold))
        flagged = recall * positives.cases + (1 - specificity) * negatives.cases
        cases = positives.cases, negatives.cases, flagged
        rates = dict(zip(_RATES, map(Rate.of, (recall, specificity, precision), cases), strict=True))
        counts = f"{positives.counts} and {negatives.counts}"
        text = f"The threshold for {point} rests on {counts}, each scored by a fit without it."
        for name, side in (("recall", positives), ("specificity", negatives)):
            if point.bounds.get(name, 0) > side.reach + 1e-9:
                text += f" So few cannot vouch for a {name} above {side.reach:.3f}, so the threshold lies beyond them."
        is_shaky = any(rates[name].low < bound - 0.05 for name, bound in point.bounds.items())
        return Promise(float(threshold), rates, text, is_shaky)


def _unmet(point: OperatingPoint, nearest: str) -> UserError:
    wanted = listed([f"a {name} of {bound:g}" for name, bound in point.bounds.items()])
    return UserError(f"No point of the front has {wanted} on left-out rows.\n{nearest} Ask for less, or add rows.")
