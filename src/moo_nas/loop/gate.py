"""The one way from a candidate's scores to what engines read."""

from typing import NamedTuple

import numpy as np

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import BARRIER, INVALID, NOT_FINITE, TOO_LARGE, Population
from moo_nas.core.scores import MAX_VALUE

REASONS = {
    NOT_FINITE: "a score was NaN or infinite",
    TOO_LARGE: f"a score was beyond the limit of {MAX_VALUE:g}",
    INVALID: "the genome decodes to nothing valid",
}
"""For the failures that the loop itself finds."""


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
            finite, within_limit = np.isfinite(violation), True
            for objective in range(len(values)):
                finite &= np.isfinite(values[objective])
                within_limit &= abs(values[objective]) <= MAX_VALUE
                population.objectives[slot, objective] = self.signs[objective] * values[objective]
            if population.status[slot] < INVALID and not (finite and (within_limit or violation > 0)):
                population.status[slot] = TOO_LARGE if finite else NOT_FINITE
            if population.status[slot] >= INVALID:
                population.objectives[slot, :] = 1e4 * BARRIER
                population.semantics[slot, :] = 0
            elif violation > 0:
                population.objectives[slot, :] = BARRIER * (750 + np.log(violation))  # a float's log is over -745
            self.tally[population.status[slot]] += 1
