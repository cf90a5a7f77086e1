"""The thesis's objectives: the shares of positive and of negative rows that a formula's sign gets right."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.jit import kernel
from moo_nas.core.problem import Objective
from moo_nas.problems.tabular.interpreter import Interpreter

OBJECTIVES = tuple(Objective(name, maximize=True, reference=0.0, unit=1.0) for name in ("tpr", "tnr"))


class Rates(NamedTuple):
    """Scores over rows that have the positives first."""

    interpreter: Interpreter
    positives: int
    rows: int

    @staticmethod
    def over(features: Floats, positive: NDArray[np.bool_]) -> "Rates":
        order = np.argsort(~positive, kind="stable")
        return Rates(Interpreter.over(features[order]), int(positive.sum()), len(positive))

    @kernel
    def score(self, phenotype: Array, values: Floats, semantics: NDArray[np.float32]) -> float:
        self.interpreter.run(phenotype)
        outputs, negatives = self.interpreter.outputs, self.rows - self.positives
        values[0] = _flagged(outputs[: self.positives]) / self.positives
        values[1] = (negatives - _flagged(outputs[self.positives : self.rows])) / negatives
        for case in range(len(semantics)):
            semantics[case] = outputs[case]
        return 0.0


@kernel
def _flagged(outputs: Floats) -> int:
    count = 0
    for row in range(len(outputs)):
        count += outputs[row] >= 0
    return count
