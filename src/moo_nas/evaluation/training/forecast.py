"""Predicting a network's final scores from its partial training."""

from typing import NamedTuple

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.evaluation.training.kpls import MAX_ROWS, Kpls
from moo_nas.evaluation.training.record import TrainingRecord


class EarlyFeatures(NamedTuple):
    """What a forecast may know of a network at one stage. Stacked, each field gains a row per network."""

    scores: Floats
    """The trained objectives now."""
    level: Floats
    """Their mean over the last two epochs, which is steadier."""
    curve: Floats
    """The losses and the validation accuracy: now, and how they moved over the latter half of the epochs."""
    traits: Array
    """Its semantics or the features of its architecture, as the rule has it."""

    @classmethod
    def of(cls, training: TrainingRecord, measures: list[int], traits: Array) -> "EarlyFeatures":
        scores, signals = training.scores[:, measures], training.signals
        curve = np.concatenate([signals[-1], signals[-1] - signals[(training.epochs - 1) // 2]])
        return cls(scores[-1], scores[-2:].mean(axis=0), curve, traits)

    @classmethod
    def stacked(cls, early: list["EarlyFeatures"]) -> "EarlyFeatures":
        return cls(*map(np.array, zip(*early, strict=True)))


class SemanticForecast:
    """The thesis's model: KPLS from the semantics to the final score, one for each objective."""

    def __init__(self, seen: EarlyFeatures, finals: Floats) -> None:
        self._models = [Kpls(seen.traits, final) for final in finals.T]

    def predict(self, early: EarlyFeatures) -> tuple[Floats, Floats]:
        """Means and standard deviations, each (networks, objectives)."""
        return _predictions(self._models, early.traits)


class CurveForecast:
    """KPLS of what training will still add to the level, from the curve and the traits together.

    Where the model knows nothing it predicts the mean gain, and so ranks networks as their early scores do.
    """

    _NOISE = 0.3

    def __init__(self, seen: EarlyFeatures, finals: Floats, components: int | None = None) -> None:
        """With `components`, it reads only so many principal components of the traits."""
        self._axes = np.eye(seen.traits.shape[1]) if components is None else _principal_axes(seen.traits, components)
        self._models = [Kpls(self._inputs(seen), gain, nugget=self._NOISE) for gain in (finals - seen.level).T]

    def predict(self, early: EarlyFeatures) -> tuple[Floats, Floats]:
        gain, spread = _predictions(self._models, self._inputs(early))
        return early.level + gain, spread

    def _inputs(self, early: EarlyFeatures) -> Floats:
        return np.hstack([early.level, early.curve, early.traits @ self._axes.T])


def _principal_axes(rows: Array, count: int) -> Floats:
    latest = rows[-MAX_ROWS:].astype(float)
    return np.asarray(np.linalg.svd(latest - latest.mean(axis=0), full_matrices=False)[2][:count])


def _predictions(models: list[Kpls], inputs: Array) -> tuple[Floats, Floats]:
    means, spreads = zip(*(model.predict(inputs) for model in models), strict=True)
    return np.column_stack(means), np.column_stack(spreads)


def quality(predicted: Floats, actual: Floats) -> dict[str, float | None]:
    """Kendall's tau, the mean squared error and R2. Each is None where it is undefined."""
    from scipy.stats import kendalltau

    error = float(np.mean((predicted - actual) ** 2)) if len(actual) else None
    varied = len(actual) > 1 and np.ptp(actual) > 0
    return {
        "tau": float(kendalltau(predicted, actual).statistic) if varied and np.ptp(predicted) > 0 else None,
        "mse": error,
        "r2": 1 - error / float(actual.var()) if varied and error is not None else None,
    }
