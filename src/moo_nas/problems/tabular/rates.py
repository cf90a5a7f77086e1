"""The thesis's objectives: the shares of positive and of negative rows that a formula's sign gets right."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.compiling.jit import allocating_kernel, copy, kernel
from moo_nas.core.arrays import Array, Floats
from moo_nas.core.problem import Objective
from moo_nas.formulas.interpreter import Interpreter
from moo_nas.formulas.operations import FUNCTIONS, OP
from moo_nas.programs.program import CONSTANT

OBJECTIVES = tuple(Objective(name, maximize=True, reference=0.0, unit=1.0) for name in ("tpr", "tnr"))

_SPREAD_ROWS = 256
"""Of each class, whose outputs give a formula's deviation."""
_STEPS = 64
"""Of a row's credit. Whole numbers add up faster."""

_CONSTANT, _IF = OP[CONSTANT], OP["if_then_else"]
_GIVES_TRUTH = np.array([name in FUNCTIONS and FUNCTIONS[name].truth for name in OP])


class Rates(NamedTuple):
    """Scores over rows that have the positives first."""

    interpreter: Interpreter
    positives: int
    rows: int
    margin: float
    """In deviations of the outputs within a class: how far past 0 a row must be to count in full. May be 0."""

    @staticmethod
    def over(features: Floats, positive: NDArray[np.bool_], margin: float = 0) -> "Rates":
        """`margin` is in standard errors of the gap between the classes, so it fades as rows are added."""
        order = np.argsort(~positive, kind="stable")
        positives, rows = int(positive.sum()), len(positive)
        error = math.sqrt(1 / positives + 1 / (rows - positives))
        return Rates(Interpreter.over(features[order]), positives, rows, margin * error)

    @kernel
    def score(self, phenotype: Array, values: Floats, semantics: NDArray[np.float32]) -> float:
        self.interpreter.run(phenotype)
        outputs, negatives = self.interpreter.outputs, self.rows - self.positives
        least = cut(phenotype)
        values[0] = _flagged(outputs[: self.positives], least) / self.positives
        values[1] = (negatives - _flagged(outputs[self.positives : self.rows], least)) / negatives
        if self.margin > 0 and least == 0:
            wanted, others = outputs[: self.positives], outputs[self.positives : self.rows]
            width = self.margin * math.sqrt((_variance(wanted[:_SPREAD_ROWS]) + _variance(others[:_SPREAD_ROWS])) / 2)
            if 1e-300 < width < math.inf:
                values[0] = min(values[0], _credit(wanted, 1 / width))
                values[1] = min(values[1], _credit(others, -1 / width))
        share = len(semantics) * self.positives // self.rows  # of a large table, some rows of each class
        copy(outputs[:share], semantics)
        copy(outputs[self.positives :][: len(semantics) - share], semantics[share:])
        return 0.0


@kernel
def cut(nodes: Array) -> float:
    """The least output that means the positive class: 0, unless the formula is true (1) or false (0)."""
    op = nodes[-1]["op"]
    return 0.5 if _GIVES_TRUTH[op] or (op == _IF and _chooses_truths(nodes)) else 0.0


@allocating_kernel
def _chooses_truths(nodes: Array) -> bool:
    """Whether every branch of the output's `if_then_else` ends in a truth, or in the number 1 or 0."""
    reached = np.zeros(len(nodes), np.bool_)
    reached[-1] = True
    for position in range(len(nodes) - 1, -1, -1):
        node = nodes[position]
        one_or_zero = node["op"] == _CONSTANT and node["values"][0] in (0.0, 1.0)
        if reached[position] and node["op"] == _IF:
            reached[node["inputs"][1]] = reached[node["inputs"][2]] = True
        elif reached[position] and not (_GIVES_TRUTH[node["op"]] or one_or_zero):
            return False
    return True


@kernel
def _flagged(outputs: Floats, least: float) -> int:
    count = 0
    for row in range(len(outputs)):
        count += outputs[row] >= least
    return count


@kernel
def _variance(outputs: Floats) -> float:
    total = squares = 0.0
    for output in outputs:
        total, squares = total + (output - outputs[0]), squares + (output - outputs[0]) ** 2
    return max(squares / len(outputs) - (total / len(outputs)) ** 2, 0.0)


@kernel
def _credit(outputs: Floats, unit: float) -> float:
    """The mean of a ramp from 0, half a margin on the wrong side, to 1 at the margin. The sum is in quarter rows.

    A few rows can be cut apart by luck, but seldom with room to spare.
    """
    steps = 0
    for row in range(len(outputs)):
        credit = (2 * outputs[row] * unit + 1) * (_STEPS / 3)
        credit = credit if credit > 0 else 0.0
        steps += int(np.int32((credit if credit < _STEPS else _STEPS) + 0.5))
    return math.floor(4 * steps / _STEPS + 0.5) / (4 * len(outputs))
