"""What an evolved formula takes from the held-out rows when it leaves a study: its risk, and perhaps its threshold."""

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Floats, Ints
from moo_nas.formulas.fitting.calibration import calibrated
from moo_nas.formulas.fitting.operating import OperatingPoint, TradeOff
from moo_nas.formulas.fitting.sample import Sample
from moo_nas.formulas.score import Risk, Score
from moo_nas.problems.tabular.rates import cut
from moo_nas.programs.program import Program

_HUGE = 1e100


def fitted_on(
    formula: Program, features: Floats, positive: NDArray[np.bool_], groups: Ints | None, point: OperatingPoint
) -> tuple[Score, str]:
    """The formula as a score in its own units, and what its threshold promises, if there is a `point`."""
    score, prevalence = Score([1.0], [formula]), float(positive.mean())
    values = np.clip(np.nan_to_num(score(features), nan=-_HUGE), -_HUGE, _HUGE)
    sample = Sample.of(values[:, None], positive, np.ones(len(values)), groups=groups)
    values = sample.features[:, 0]
    # Near a pole a few values are so large that they would decide the slope alone.
    tamed = np.clip(values, *np.quantile(values, [0.01, 0.99], method="nearest"))
    score, threshold, text = calibrated(score, tamed, sample, prevalence), cut(formula.nodes), ""
    if point:
        promise = TradeOff.of(values, sample, prevalence).promise(point, score)
        promise.announce()
        threshold, text = promise.threshold, str(promise)
    return Score([1.0], [formula], threshold, risk=Risk(score.scale, score.log_odds_at(threshold))), text
