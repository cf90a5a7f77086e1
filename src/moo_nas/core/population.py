"""Candidates as columns that share one index, the slot."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Array, Floats, Ints

UNSCORED, MEASURED, PREDICTED, INVALID, NOT_FINITE, RAISED, TOO_LARGE = range(-1, 6)
"""A candidate's status. Those from `INVALID` up are failures. Checkpoints hold these numbers."""

BARRIER = 1e100
"""Feasible objectives lie below this, and all others above."""


class Population(NamedTuple):
    objectives: Floats
    """(slots, objectives + criteria), what engines read: finite, minimised, and feasible-first.

    An infeasible candidate is worse than every feasible one in every column, by more the larger its violation, and a
    failed one is worse still. So Pareto dominance alone handles constraints and failures, for every engine.
    """
    values: Floats
    """(slots, objectives), in the user's sign."""
    violation: Floats
    size: Ints
    """The phenotype's length."""
    status: Ints
    semantics: NDArray[np.float32]
    """(slots, cases); no columns unless the engine asks for them."""

    @staticmethod
    def empty(slots: int, objectives: int, criteria: int = 0, cases: int = 0) -> "Population":
        return Population(
            objectives=np.zeros((slots, objectives + criteria)),
            values=np.zeros((slots, objectives)),
            violation=np.zeros(slots),
            size=np.zeros(slots, np.int64),
            status=np.full(slots, UNSCORED),
            semantics=np.empty((slots, cases), np.float32),
        )

    @kernel
    def unscore(self, slots: Ints) -> None:
        for slot in slots:
            self.status[slot] = UNSCORED

    @kernel
    def feasible(self, slot: int) -> bool:
        """Whether the candidate succeeded and meets its constraints."""
        return bool(self.objectives[slot, 0] < BARRIER and self.status[slot] < INVALID and self.violation[slot] <= 0)


class Genomes(NamedTuple):
    """What an engine that proposes children reads, by slot, and what it writes, by row of the brood."""

    vectors: Array
    """(rows, the longest genome)."""
    lengths: Ints
    """How much of each row is the genome. For real vectors, all of it."""
    parents: Ints
    """(rows, 2): the slots of the mother and the father, or `NOBODY`. They hold until the child has been taken in."""
