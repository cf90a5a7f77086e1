"""How far a regression's predictions are from the truth, with intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.analysis.confusion import Estimate
from moo_nas.analysis.records import Floats
from moo_nas.analysis.resampling import bootstrapped

MEASURES = {
    "r2": ("R2", "The share of the target's variance that is explained; 0 is no better than its mean"),
    "rmse": ("RMSE", "The root of the mean squared error, in the target's units"),
    "mae": ("MAE", "The mean size of an error"),
    "bias": ("bias", "The mean of the prediction less the truth"),
}


@dataclass(frozen=True, eq=False)
class Errors:
    truth: Floats
    predicted: Floats
    groups: NDArray[Any] | None = None

    def scores(self, weights: Floats | None = None) -> dict[str, float]:
        """R2 is NaN where the truth never varies."""

        def mean(values: Floats) -> float:
            return float(np.average(values, weights=weights))

        errors = np.clip(self.predicted - self.truth, -1e150, 1e150)
        squared = mean(errors**2)
        variance = mean((self.truth - mean(self.truth)) ** 2) if np.ptp(self.truth) else np.nan
        return {"r2": 1 - squared / variance, "rmse": squared**0.5, "mae": mean(np.abs(errors)), "bias": mean(errors)}

    def estimates(self) -> dict[str, Estimate]:
        return bootstrapped(self.scores, len(self.truth), self.groups)
