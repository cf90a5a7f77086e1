"""Scores from Python: phenotypes go out to an evaluator or the user, and `Scores` come back into the columns."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from moo_nas.core.arrays import Ints
from moo_nas.core.population import INVALID, MEASURED, PREDICTED, RAISED, Population
from moo_nas.core.problem import Evaluator, Scores
from moo_nas.core.representation import Breeder

MAX_REASONS = 20


class EvaluatorJudge:
    def __init__(self, breeder: Breeder, evaluator: Evaluator) -> None:
        self.decode, self.buffer, self.evaluator = breeder.decode, breeder.phenotype, evaluator
        self.unpack = evaluator.problem.space.unpack
        self.reasons: Counter[str] = Counter()

    def judge(self, population: Population, children: Ints) -> None:
        slots, phenotypes = self.phenotypes(population, children)
        if slots:
            self.record(population, slots, self.evaluator.evaluate(phenotypes, population.semantics.shape[1] > 0))

    def phenotypes(self, population: Population, children: Ints) -> tuple[list[int], list[Any]]:
        """The slots that decode, and what they decode to. The others are marked invalid."""
        slots, phenotypes = [], []
        for slot in children.tolist():
            population.size[slot] = size = self.decode(slot)
            if size < 0:
                population.status[slot] = INVALID
            else:
                slots.append(slot)
                phenotypes.append(self.unpack(self.buffer[:size]))
        return slots, phenotypes

    def record(self, population: Population, slots: Sequence[int], scores: Scores) -> None:
        rows = slice(slots[0], slots[0] + 1) if len(slots) == 1 else np.array(slots)
        population.values[rows] = scores.values
        population.violation[rows] = 0.0 if scores.violation is None else scores.violation
        population.status[rows] = (
            MEASURED if scores.measured is None else np.where(scores.measured, MEASURED, PREDICTED)
        )
        if scores.semantics is not None and population.semantics.shape[1]:
            population.semantics[rows] = scores.semantics
        for row, reason in sorted(scores.errors.items()):
            population.status[slots[row]] = RAISED
            listed = reason in self.reasons or len(self.reasons) < MAX_REASONS
            self.reasons[reason if listed else "other causes"] += 1
