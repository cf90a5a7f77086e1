"""How a run that is given so many seconds shares them among its steps."""

import math
import time

from moo_nas.compiling.cache import compiling

TRIAL, SEARCH, LAST_CANDIDATE, FINALISTS, END = 0.15, 0.25, 0.4, 0.55, 0.98
"""Shares of the seconds. After SEARCH no brood begins, and after LAST_CANDIDATE no training of one."""
_LEAST_FINAL = 0.25
_WORTHWHILE = 8.0
"""Seconds. In less, a training spends much of its time on building the network."""


class Timetable:
    """One run's. Like the run's own clock, it stands still while kernels compile."""

    def __init__(self, seconds: float = math.inf) -> None:
        self.seconds, self.spent = seconds, 0.0

    @property
    def spent(self) -> float:
        return time.perf_counter() - compiling.seconds - self._start

    @spent.setter
    def spent(self, seconds: float) -> None:
        self._start = time.perf_counter() - compiling.seconds - seconds

    def until(self, share: float) -> float:
        return share * self.seconds - self.spent

    @property
    def for_the_final_training(self) -> float:
        """What is left. However late it is, there must be a network to export."""
        return max(self.until(END), _LEAST_FINAL * self.seconds)


def room(seconds: float, workers: int) -> int:
    """How many trainings are worth starting, if they must share these seconds."""
    return workers * int(min(max(seconds, 0) / _WORTHWHILE, 1e6))
