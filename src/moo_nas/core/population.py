"""Candidates as columns that share one index, the slot; and the one gate through which scores enter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.jit import kernel

MEASURED, PREDICTED, INVALID, NOT_FINITE, RAISED = range(5)
"""A candidate's status. Those from `INVALID` up are failures."""

BARRIER = 1e100
"""Feasible objectives lie below this, and all others above."""


class Population(NamedTuple):
    objectives: Floats
    """(slots, objectives + criteria), what engines read: finite, minimised, and feasible-first.

    An infeasible candidate has one huge number, growing with its violation, in every column, and a failed one a
    larger number still. Plain Pareto dominance therefore handles constraints and failures, for every engine.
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
            status=np.zeros(slots, np.int64),
            semantics=np.empty((slots, cases), np.float32),
        )

    @kernel
    def feasible(self, slot: int) -> bool:
        """Whether the candidate succeeded and meets its constraints."""
        return bool(self.objectives[slot, 0] < BARRIER)


class Gate(NamedTuple):
    signs: Floats
    """-1 where an objective is maximised."""
    tally: Ints
    """Candidates so far, by status."""

    @kernel
    def admit(self, population: Population, children: Ints) -> None:
        """Derive `objectives` from the `values`, `violation` and `status` that scoring left."""
        for slot in children:
            values, violation = population.values[slot], population.violation[slot]
            finite = np.isfinite(violation)
            for objective in range(len(values)):
                finite &= np.isfinite(values[objective])
                minimised = self.signs[objective] * values[objective]
                population.objectives[slot, objective] = min(max(minimised, -BARRIER / 10), BARRIER / 10)
            if not finite and population.status[slot] < INVALID:
                population.status[slot] = NOT_FINITE
            if population.status[slot] >= INVALID:
                population.objectives[slot, :] = 1e4 * BARRIER
                population.semantics[slot, :] = 0
            elif violation > 0:
                population.objectives[slot, :] = BARRIER * (750 + np.log(violation))
            self.tally[population.status[slot]] += 1
