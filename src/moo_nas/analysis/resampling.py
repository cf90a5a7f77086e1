"""Intervals for any score of labelled rows, by a bootstrap over their groups."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.analysis.confusion import Estimate
from moo_nas.analysis.records import Floats

_FEWEST_DRAWS, _MOST_DRAWS, _WORK = 100, 1000, 2_000_000


def bootstrapped(
    measure: Callable[[Floats], Mapping[str, float]], rows: int, groups: NDArray[Any] | None = None
) -> dict[str, Estimate]:
    """What `measure` makes of a weight for each row, with 95% intervals.

    The weights are Rubin's Bayesian bootstrap, so that no draw loses a rare class. The same rows give the same draws.
    """
    random, members = np.random.default_rng(0), np.arange(rows) if groups is None else groups
    count = min(max(_WORK // rows, _FEWEST_DRAWS), _MOST_DRAWS)
    draws = [measure(random.exponential(size=members.max() + 1)[members]) for _ in range(count)]
    return {
        name: Estimate(value, *np.quantile([draw[name] for draw in draws], [0.025, 0.975]).tolist())
        for name, value in measure(np.ones(rows)).items()
    }
