"""Which rows a model learns from and is tested on, when its scores are estimated."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from moo_nas.core.arrays import Ints
from moo_nas.core.errors import UserError
from moo_nas.data.splits import split


class Fold(NamedTuple):
    training: Ints
    test: Ints


def shuffled_folds(strata: Ints, groups: Ints | None, count: int, seed: int) -> list[Fold]:
    """Each row is tested once. The strata are spread evenly, and a group stays whole."""
    parts = split(strata, [1] * count, seed, groups=groups)
    return [Fold(np.setdiff1d(np.arange(len(strata)), part), np.sort(part)) for part in parts]


def forward_folds(times: pd.Series, groups: Ints | None, count: int) -> list[Fold]:
    """The later half of the rows, in periods that are each tested by what came before.

    A row is not tested if its group has been seen by then.
    """
    if times.dtype.kind not in "iufM":
        raise UserError(f"The column {times.name!r} is not dates or numbers, so it cannot order the rows in time.")
    if gaps := int(times.isna().sum()):
        raise UserError(f"The column {times.name!r} is empty in {gaps:,} rows. Give each a time, or leave them out.")
    ranks, folds = times.rank(method="dense").to_numpy(), []
    starts = np.unique(np.quantile(ranks, np.linspace(0.5, 1, count + 1)[:-1], method="higher"))
    for start, end in pairwise([*starts, np.inf]):
        past, period = ranks < start, (start <= ranks) & (ranks < end)
        period &= True if groups is None else ~np.isin(groups, groups[past])
        if past.any() and period.any():
            folds.append(Fold(np.flatnonzero(past), np.flatnonzero(period)))
    if not folds:
        advice = "Name another --time" if groups is None else "To test on groups that were seen, add --groups off"
        raise UserError(f"By {times.name!r}, no later rows are left to test on. {advice}.")
    return folds
