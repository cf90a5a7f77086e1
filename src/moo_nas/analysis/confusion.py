"""A classifier's scores on labelled cases, each with a 95% interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_Z = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    counts: str = ""


@dataclass(frozen=True, eq=False)
class Confusion:
    classes: Sequence[str]
    counts: NDArray[np.int64]
    """A row for each true class, and a column for each predicted one."""
    worth: float = 1.0
    """How many independent cases each is worth. Those of one group are taken to be worth one together."""

    @classmethod
    def of(
        cls, classes: Sequence[str], labels: NDArray[Any], predicted: NDArray[Any], groups: NDArray[Any] | None = None
    ) -> Self:
        """From each case's true and predicted position in `classes`."""
        counts = np.zeros((len(classes), len(classes)), np.int64)
        np.add.at(counts, (labels, predicted), 1)
        return cls(classes, counts, 1.0 if groups is None else len(groups) / float(np.sum(np.bincount(groups) ** 2)))

    def summary(self) -> dict[str, Estimate]:
        """Balanced accuracy is over the classes that occur; macro F1 also counts those that are only predicted."""
        hits, true = np.diag(self.counts), self.counts.sum(axis=1)
        involved = true + self.counts.sum(axis=0) - hits
        return {
            "accuracy": share(hits.sum(), true.sum(), self.worth),
            "balanced_accuracy": _mean_recall(self.worth * hits[true > 0], self.worth * true[true > 0]),
            "macro_f1": _mean_f1(self.worth * hits[involved > 0], self.worth * involved[involved > 0]),
        }

    def recalls(self) -> dict[str, Estimate]:
        rows = enumerate(zip(self.classes, self.counts, strict=True))
        return {f"recall of {name}": share(row[index], row.sum(), self.worth) for index, (name, row) in rows}

    def rates(self) -> dict[str, Estimate]:
        """Of two classes, where the second is the positive one."""
        (true_negatives, false_positives), (false_negatives, true_positives) = self.counts.tolist()
        return {
            "tpr": share(true_positives, true_positives + false_negatives, self.worth),
            "tnr": share(true_negatives, true_negatives + false_positives, self.worth),
            "precision": share(true_positives, true_positives + false_positives, self.worth),
        }


def share(hits: int, total: int, worth: float = 1.0) -> Estimate:
    """A proportion with Wilson's interval."""
    if not total:
        return Estimate(math.nan, math.nan, math.nan, "0 of 0")
    value, doubt = float(hits / total), _Z**2 / (worth * float(total))
    centre, reach = (
        (value + doubt / 2) / (1 + doubt),
        math.sqrt(doubt * (value * (1 - value) + doubt / 4)) / (1 + doubt),
    )
    return Estimate(value, max(centre - reach, 0.0), min(centre + reach, 1.0), f"{hits:,} of {total:,}")


def _mean_recall(hits: NDArray[Any], totals: NDArray[Any]) -> Estimate:
    return _mean(hits / totals, *_adjusted(hits, totals))


def _mean_f1(hits: NDArray[Any], involved: NDArray[Any]) -> Estimate:
    """F1 is 2J / (1 + J), where J is the share of hits among the cases that have a class or were given it."""
    shares, errors = _adjusted(hits, involved)
    # Each mistake lowers the F1 of two classes, which can double the variance of their mean.
    errors = math.sqrt(2) * errors * 2 / (1 + shares) ** 2
    return _mean(2 * hits / (hits + involved), 2 * shares / (1 + shares), errors)


def _adjusted(hits: NDArray[Any], totals: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Proportions and their standard errors, with two hits and two misses shared out so that no error is zero."""
    extra = 2 / len(hits)
    shares = (hits + extra) / (totals + 2 * extra)
    return shares, np.sqrt(shares * (1 - shares) / (totals + 2 * extra))


def _mean(values: NDArray[Any], centres: NDArray[Any], errors: NDArray[Any]) -> Estimate:
    mean, centre, reach = float(values.mean()), float(centres.mean()), _Z * math.hypot(*errors) / len(errors)
    return Estimate(mean, max(min(centre - reach, mean), 0.0), min(max(centre + reach, mean), 1.0))
