"""How well predicted chances rank labelled rows, and how well they agree with what happened."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.analysis.confusion import Estimate
from moo_nas.analysis.records import Floats
from moo_nas.analysis.resampling import bootstrapped


class Ranking:
    """One class against the rest, sorted once so that a bootstrap can weigh the rows again and again."""

    def __init__(self, positive: NDArray[np.bool_], scores: Floats) -> None:
        self.positive, self.scores = positive, scores
        levels, ranks = np.unique(-scores, return_inverse=True)
        self._cells, self._size = 2 * ranks + positive, 2 * len(levels)

    def flagged(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """The positive and the negative rows at or above each distinct score, from the highest."""
        alarms, caught = np.bincount(self._cells, weights, self._size).reshape(-1, 2).cumsum(axis=0, dtype=float).T
        return caught, alarms

    def areas(self, weights: Floats | None = None) -> tuple[float, float]:
        """Under the ROC curve, and the average precision."""
        caught, alarms = self.flagged(weights)
        gains = np.diff(caught, prepend=0)
        roc = (caught - gains / 2) @ np.diff(alarms, prepend=0) / (caught[-1] * alarms[-1])
        return float(roc), float(gains @ (caught / (caught + alarms)) / caught[-1])


class Risks:
    """`chances` is (rows, classes). Of two classes the second is scored; of more, each against the rest."""

    def __init__(self, labels: NDArray[Any], chances: Floats) -> None:
        self.labels, self.chances = labels, chances
        self._is_binary = chances.shape[1] == 2
        scored = [1] if self._is_binary else range(chances.shape[1])
        self.rankings = {
            label: Ranking(labels == label, chances[:, label]) for label in scored if np.ptp(1 * (labels == label))
        }
        self._errors = sum((chances[:, label] - (labels == label)) ** 2 for label in scored)

    def scores(self, weights: Floats) -> dict[str, float]:
        """The areas are means over the classes, and are left out if the rows have only one."""
        found = {}
        if self.rankings:
            areas = np.mean([ranking.areas(weights) for ranking in self.rankings.values()], axis=0)
            found["roc_auc"], found["average_precision"] = areas.tolist()
        found["brier"] = float(weights @ self._errors / weights.sum())
        return found | ({"mean_risk": float(weights @ self.chances[:, 1] / weights.sum())} if self._is_binary else {})

    def estimates(self, groups: NDArray[Any] | None = None) -> dict[str, Estimate]:
        return bootstrapped(self.scores, len(self.labels), groups)
