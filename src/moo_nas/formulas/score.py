"""What a model computes: a weighted sum of formulas for each class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.data.tables.encoder import Encoder
from moo_nas.formulas.algebra import each_output, snapped
from moo_nas.formulas.operations import FUNCTIONS, Function
from moo_nas.programs.program import Program

_CHUNK = 8192
"""Rows that all formulas run over before the next ones, so that they stay in the processor's cache."""

Label = str | int | float | bool


class Risk(NamedTuple):
    """The log-odds of a class, at its prevalence in the training table, are `slope * margin + shift`."""

    slope: float
    shift: float


@dataclass(frozen=True)
class Score:
    """One class's margin: `scale * (weights[0] * formulas[0] + ... - threshold)`."""

    weights: Sequence[float]
    formulas: Sequence[Program]
    threshold: float = 0.0
    scale: float = 1.0
    risk: Risk | None = None

    def __call__(self, features: Floats) -> Floats:
        total = np.zeros(len(features))
        with np.errstate(all="ignore"):
            for start in range(0, len(features), _CHUNK):
                part, values = total[start : start + _CHUNK], features[start : start + _CHUNK]
                for weight, output in zip(self.weights, each_output(self.formulas, values), strict=True):
                    part += weight * output
            return self.scale * (total - self.threshold)

    def cut_at(self, threshold: float) -> Self:
        """With another threshold, and the same risk for every row."""
        return replace(self, threshold=threshold, risk=self.risk and Risk(self.risk.slope, self.log_odds_at(threshold)))

    def log_odds_at(self, total: float) -> float:
        """Of a row whose weighted formulas add up to so much."""
        assert self.risk
        return self.risk.shift + self.risk.slope * self.scale * (total - self.threshold)

    def threshold_at(self, risk: float) -> float:
        """The threshold that flags the rows with at least this risk."""
        assert self.risk
        slope, odds = self.risk.slope * self.scale, math.log(risk / max(1 - risk, 1e-300))
        return snapped(self.threshold + (odds - self.risk.shift) / slope, 1e-3 / slope)


@dataclass(frozen=True, repr=False)
class DecisionRule:
    """With two classes there is one score, and 0 or more means the second. With more, the highest score wins."""

    encoder: Encoder
    classes: Sequence[Label]
    scores: Sequence[Score]

    @property
    def labelled_scores(self) -> list[tuple[Label, Score]]:
        """Each score with the class that it speaks for."""
        return list(zip(self.classes[-len(self.scores) :], self.scores, strict=True))

    @property
    def risks(self) -> list[Risk]:
        """One for each score; none in a model of version 1."""
        return [score.risk for score in self.scores if score.risk]

    @property
    def functions(self) -> list[Function]:
        """Those that its formulas use."""
        used = {op for score in self.scores for formula in score.formulas for op in formula.nodes["op"].tolist()}
        return [function for function in FUNCTIONS.values() if function.code in used]
