"""The surrogate's rules: where training pauses, what predicts its end, and which networks go on."""

from typing import NamedTuple, Protocol

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.evaluation.training import promotion
from moo_nas.evaluation.training.forecast import CurveForecast, EarlyFeatures, SemanticForecast
from moo_nas.evaluation.training.record import Trainable, TrainingRecord


class Forecast(Protocol):
    def predict(self, early: EarlyFeatures) -> tuple[Floats, Floats]: ...


class Predictions(NamedTuple):
    """A stage's networks beside the measured ones, in all objectives, signed so that more is better."""

    mean: Floats
    spread: Floats
    measured: Floats
    trained: Array
    """Which objectives training decides."""
    reference: Floats


class Rule(Protocol):
    stages: tuple[float, ...]
    """Where training pauses, as shares of the epochs."""
    promote: float
    """The share of the networks at a stage that go on."""
    by_generation: bool
    """Whether the first generation trains in full, and each later one competes only within itself."""
    fewest: int
    """Until so many networks are measured, the learning curve stands in for the model."""

    def traits(self, network: Trainable, training: TrainingRecord) -> Array:
        """What the model reads of a network beside its learning curve. By default, the semantics."""
        return np.array(training.probes[-1])

    def fit(self, seen: EarlyFeatures, finals: Floats) -> Forecast: ...

    def acquisition(self, predictions: Predictions) -> Floats:
        """Higher for the networks that should go on."""


class Thesis(Rule):
    """NeuroLGP-SM (Stapleton's thesis, 5.3.2)."""

    stages: tuple[float, ...] = (1 / 3,)
    promote = 0.4
    by_generation = True
    fewest = 0

    def fit(self, seen: EarlyFeatures, finals: Floats) -> Forecast:
        return SemanticForecast(seen, finals)

    def acquisition(self, predictions: Predictions) -> Floats:
        mean, spread, measured, trained, reference = predictions
        if len(trained) == 1:
            return promotion.expected_improvement(mean[:, 0], spread[:, 0], measured.max())
        gains = promotion.expected_hypervolume_improvement(mean, spread, measured, reference)
        # Where no draw improves on the front, the nearer miss comes first.
        misses = promotion.lead(mean + 3 * spread, np.vstack([mean, measured]), trained) - 1
        return np.where(gains > 0, gains, misses)


class Staged(Rule):
    """Successive halving, steered by a forecast from the learning curve and the semantics. Release 0.1.0's."""

    stages: tuple[float, ...] = (0.1, 1 / 3)
    promote = 0.4
    by_generation = False
    fewest = 4

    def fit(self, seen: EarlyFeatures, finals: Floats) -> Forecast:
        return CurveForecast(seen, finals, 3)  # Thousands of outputs would drown the few numbers of the curve.

    def acquisition(self, predictions: Predictions) -> Floats:
        mean, spread, measured, trained, _ = predictions
        return promotion.lead(mean + 0.5 * spread, np.vstack([mean, measured]), trained)


class Joint(Staged):
    """The same, with the architecture in place of the semantics."""

    def traits(self, network: Trainable, training: TrainingRecord) -> Array:
        return np.array([*network.features.values()])

    def fit(self, seen: EarlyFeatures, finals: Floats) -> Forecast:
        return CurveForecast(seen, finals)


RULES: dict[str, Rule] = {"joint": Joint(), "staged": Staged(), "thesis": Thesis()}
