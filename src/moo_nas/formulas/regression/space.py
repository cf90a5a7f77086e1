"""The space that regression searches: sketches inside the loop, and their fitted formulas outside it."""

import functools
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.formulas.algebra import rounded, snapped
from moo_nas.formulas.operations import CONSTANTS, NODE, OP, Formulas, vocabulary
from moo_nas.formulas.regression.fitter import Fitter, Limits
from moo_nas.formulas.regression.tape import COLUMN, DIV, MUL, NONE, ONE, SQUARE, SUM
from moo_nas.formulas.scaled import MAX_VALUE
from moo_nas.programs.program import CONSTANT, VARIABLE, Program, nodes_of
from moo_nas.programs.text import Reader

FUNCTIONS = ("add", "sub", "mul", "div", "square", "sqrt", "exp", "log", "sin", "cos", "max", "min")
MAX_SIZE, MOST_NODES = 50, 200
"""The usual limit on a formula's nodes, and the greatest that may be set."""

_WEIGHTS = {"add": 2, "sub": 2, "mul": 4, "div": 4, "min": 0.5, "max": 0.5}
"""How often evolution draws these functions, beside any other."""


@dataclass(frozen=True)
class Rows:
    """What a formula is fitted to."""

    features: Floats
    target: Floats
    weights: Floats

    def __getitem__(self, rows: Array | slice) -> "Rows":
        return Rows(self.features[rows], self.target[rows], self.weights[rows])

    def __len__(self) -> int:
        return len(self.target)

    def mean(self, values: Floats) -> Floats:
        """Over the rows, which are the last axis."""
        return np.asarray(values @ self.weights / self.weights.sum())


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Program):
    sketch: Array
    """The nodes that it was made from."""
    error: float


class Sketches(Formulas):
    """Unpacking a sketch fits it to the `rows`. Text is read as it is written."""

    def __init__(self, columns: Sequence[str], functions: Collection[str], rows: Rows, limits: Limits) -> None:
        self.plain, self.rows, self.limits = vocabulary(columns, functions, CONSTANTS), rows, limits
        weighted = [replace(each, weight=each.weight * _WEIGHTS.get(each.name, 1)) for each in self.plain.operations]
        super().__init__(weighted, columns)

    def fitter(self) -> Fitter:
        return Fitter.over(self.rows.features, self.rows.target, self.rows.weights, self.limits)

    def unpack(self, vector: Array) -> Fitted:
        steps, error = self._fitter.fitted(vector)
        return Fitted(written(steps), self.plain, vector.copy(), error)

    def pack(self, phenotype: Program) -> Array:
        return phenotype.sketch if isinstance(phenotype, Fitted) else phenotype.nodes

    def parse(self, text: str) -> Program:
        return self.plain.parse(text)

    def reader(self) -> Reader:
        return self.plain.reader()

    @functools.cached_property
    def _fitter(self) -> Fitter:
        return self.fitter()

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_fitter"}


def box_around(features: Floats, columns: Sequence[str]) -> Floats:
    """(columns, 3): the bounds within which formulas must be safe, and factors that bring each column near 1.

    The bounds lie beyond the values seen, by more the fewer rows there are. They do not cross zero.
    Only a column of zeros and ones has just those bounds.
    """
    low, high = features.min(axis=0), features.max(axis=0)
    if (sizes := np.maximum(-low, high)).max() > MAX_VALUE:
        raise UserError(f"{columns[sizes.argmax()]!r} holds values past {MAX_VALUE:g}. Rescale or correct them.")
    share = max(0.05, 2 / math.sqrt(len(features)))
    lower, higher = low - share * (high - low), high + share * (high - low)
    lower = np.where(low >= 0, np.maximum(lower, low / (1 + 4 * share)), lower)
    higher = np.where(high <= 0, np.minimum(higher, high / (1 + 4 * share)), higher)
    is_flag = np.all((features == 0) | (features == 1), axis=0)
    lower, higher = np.where(is_flag, 0, lower), np.where(is_flag, 1, higher)
    usual = np.abs(features).mean(axis=0).tolist()
    return np.column_stack(
        [lower, higher, [1 if 0.3 < size < 12 or size < 1e-100 else rounded(2 / size, 1) for size in usual]]
    )


def written(steps: Array) -> Array:
    """The nodes of a fitted tape's formula. Each constant has as many digits as the data supports."""
    ops, inputs, values, slacks = (steps[name].tolist() for name in ("op", "inputs", "value", "slack"))
    nodes: list[tuple[int, Sequence[int], Sequence[float]]] = []

    def node(op: int, *sources: int, value: float = 0) -> int:
        nodes.append((op, sources, (value,)))
        return len(nodes) - 1

    def times(factor: float, step: int) -> int:
        """The factor goes to the far left, where it needs no brackets."""
        if step == ONE:
            return node(OP[CONSTANT], value=factor)
        if ops[step] in (MUL, DIV) and not values[step]:
            return node(ops[step], times(factor, inputs[step][0]), times(1, inputs[step][1]))
        return spelt(step) if factor == 1 else node(OP["mul"], times(factor, ONE), spelt(step))

    def spelt(step: int) -> int:
        op, value, (left, right, *_) = ops[step], values[step], inputs[step]
        if op == COLUMN:
            return node(OP[VARIABLE], value=value)
        if op in (SQUARE, MUL):
            return node(OP["pow"], times(1, left), times(value, ONE))
        if op != SUM:
            return node(op, *(times(1, source) for source in inputs[step] if source != NONE))
        value = value if abs(value) in (0, 1) else snapped(value, slacks[step]) + 0.0
        if left == NONE or value == 0:
            return times(value, right) if left == NONE else times(1, left)
        return node(OP["sub" if value < 0 else "add"], times(1, left), times(abs(value), right))

    times(1, len(steps) - 1)
    return nodes_of(nodes, NODE)
