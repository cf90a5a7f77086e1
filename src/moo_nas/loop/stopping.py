"""Reasons for a run to end before its budget. Each is looked at between broods, so timing plays no part."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from moo_nas.analysis.indicators import hypervolume
from moo_nas.core.arrays import Floats

LOOKS = 10
"""How often the front is measured in one stretch of patience."""


@dataclass
class Stall:
    """Whether the front has stopped improving: its hypervolume has not grown by `min_gain` for a while."""

    patience: int | None
    min_gain: float
    record: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    """The front, minimised, as it was when it last improved."""
    improved: int = 0
    looked: int = 0
    """The evaluations at that time, and at the latest look."""

    @property
    def next_look(self) -> float:
        return self.looked + max(1, self.patience // LOOKS) if self.patience else math.inf

    @property
    def reason(self) -> str:
        is_stalled = self.patience and self.looked - self.improved >= self.patience
        return f"the front did not improve in {self.looked - self.improved:,} evaluations" if is_stalled else ""

    def look(self, evaluations: int, front: Floats) -> None:
        """While nothing is feasible, the search goes on."""
        self.looked = evaluations
        if len(self.record) == 0 or (len(front) and _gain(self.record, front) > self.min_gain):
            self.record, self.improved = front, evaluations


def _gain(before: Floats, after: Floats) -> float:
    """The growth in hypervolume, with each objective scaled to the range of both fronts and the reference at 1.1.

    A range counts as at least a thousandth of its values' size, so that a front of one point can stall too.
    """
    both = np.concatenate([before, after])
    worst, count = both.max(axis=0), both.shape[1]
    width = np.maximum(np.ptp(both, axis=0), np.maximum(1e-3 * np.abs(worst), math.ulp(0)))
    old, new = (hypervolume((front - worst) / width, [False] * count, [0.1] * count) for front in (before, after))
    return float((new - old) / 1.1**count)


@dataclass
class Callback:
    """The user's say. It is heard after each brood, but in a long run only once in each hundredth so far."""

    wants_stop: Callable[[], object] | None = None
    looked: int = 0
    reason: str = ""

    @property
    def next_look(self) -> float:
        return self.looked + 1 + self.looked // 100 if self.wants_stop else math.inf

    def look(self, evaluations: int) -> None:
        """Only True stops the run: a callback may end with a call that returns a figure or a count."""
        self.looked, answer = evaluations, self.wants_stop and self.wants_stop()
        self.reason = "the callback asked for it" if answer is True or answer is np.True_ else ""
