"""Weighted training rows in which the two classes count alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Floats, Ints

MAX_VALUES = 1_000_000
"""Rows times columns that fitting uses, if that leaves `MIN_ROWS`. More rows hardly move the result."""
MIN_ROWS, MAX_ROWS = 4000, 40_000


@dataclass(frozen=True)
class Sample:
    features: Floats
    positive: NDArray[np.bool_]
    weights: Floats
    """Those of each class sum to a half."""
    copies: Floats
    """How many separate cases each row stands for, which happen to be equal."""
    groups: Ints | None = None
    """Rows that are left out together, numbered from 0. None if each row stands alone."""

    @staticmethod
    def of(
        features: Floats,
        positive: NDArray[np.bool_],
        weights: Floats,
        seed: int = 0,
        most: int = MAX_ROWS,
        groups: Ints | None = None,
        copies: Floats | None = None,
    ) -> "Sample":
        """The rows, or a draw from each class that has more than its half of the limit."""
        random, parts, shares = np.random.default_rng(seed), [], []
        limit = min(max(MAX_VALUES // features.shape[1], MIN_ROWS), most) // 2
        for side in (positive, ~positive):
            rows = np.flatnonzero(side)
            share = weights[rows] / weights[rows].sum()
            if len(rows) > limit:
                # Evenly spaced along the weights, so that no heavy row is missed and no light one repeats.
                order = random.permutation(len(rows))
                drawn = order[np.searchsorted(np.cumsum(share[order]), (np.arange(limit) + 0.5) / limit)]
                rows, counts = np.unique(rows[drawn], return_counts=True)
                share = counts / limit
            parts.append(rows)
            shares.append(share / 2)
        rows = np.concatenate(parts)
        groups = None if groups is None else np.unique(groups[rows], return_inverse=True)[1]
        copies = np.ones(len(rows)) if copies is None else copies[rows]
        return Sample(features[rows], positive[rows], np.concatenate(shares), copies, groups)

    @property
    def signs(self) -> Floats:
        """1 for a positive row and -1 for a negative."""
        return np.where(self.positive, 1.0, -1.0)

    @property
    def noise(self) -> float:
        """The standard error of a difference between the class means, in deviations."""
        return float(np.sqrt(1 / self.cases(positive=True) + 1 / self.cases(positive=False)))

    def cases(self, *, positive: bool) -> float:
        """How many independent rows a class is worth (Kish's effective size). A group counts once."""
        weights = 2 * self.weights * (self.positive == positive)
        squares = weights**2 / self.copies if self.groups is None else np.bincount(self.groups, weights) ** 2
        return float(1 / squares.sum())

    def shares(self, prevalence: float) -> Floats:
        """The weights with the classes as common as they really are."""
        return np.asarray(2 * self.weights * np.where(self.positive, prevalence, 1 - prevalence))

    def centred(self, values: Floats) -> Floats:
        """(..., rows) less the weighted mean over rows."""
        return np.asarray(values - (values @ self.weights)[..., None])
