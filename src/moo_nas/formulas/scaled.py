"""Search over standardised columns, with solutions that are spelt in the user's own units."""

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.formulas.operations import NODE, OP, WIDEST, Formulas, vocabulary
from moo_nas.programs.program import CONSTANT, MAX_NODES, VARIABLE, Program

MAX_VALUE = 1e100

_VARIABLE, _CONSTANT, _SUB, _DIV = OP[VARIABLE], OP[CONSTANT], OP["sub"], OP["div"]


class ScaledVocabulary(Formulas):
    """Evolution draws the leaf `(column - centre) / scale`, learnt from the rows of `features`.

    In a kernel that leaf is one node, which reads a further column from `widened`. Unpacked, it is five nodes
    that compute the same bits from the raw column. A user's grammar names raw columns.
    """

    def __init__(
        self, columns: Sequence[str], functions: Collection[str], constants: Sequence[float], features: Floats
    ) -> None:
        if (sizes := np.abs(features).max(axis=0)).max() > MAX_VALUE:
            raise UserError(f"{columns[sizes.argmax()]!r} holds values past {MAX_VALUE:g}. Rescale or correct them.")
        variable, *others = vocabulary(columns, functions, constants).operations
        further = tuple((len(columns) + column,) for column in range(len(columns)))
        super().__init__([replace(variable, choices=further), *others], columns)
        self.centres, self.scales = _standards(features)

    def widened(self, features: Floats) -> Floats:
        """The raw columns, then the standardised ones."""
        return np.hstack([features, (features - self.centres) / self.scales])

    def unpack(self, vector: Array) -> Program:
        nodes = np.zeros(5 * len(vector), NODE)
        size = _spell_out(vector, self.centres, self.scales, np.empty(len(vector), np.int64), nodes)
        if size >= MAX_NODES:
            raise UserError(f"With its scaling a formula has over {MAX_NODES:,} nodes. Allow smaller ones.")
        return Program(nodes[:size].copy(), self)

    def drawn_form(self, program: Program) -> Program:
        """Where five nodes standardise a column as we do, they become one."""
        nodes = program.nodes.copy()
        for node in nodes:
            if node["op"] == _DIV and (difference := nodes[node["inputs"][0]])["op"] == _SUB:
                parts = nodes[[*difference["inputs"][:2], node["inputs"][1]]]
                column, *numbers = parts["values"][:, 0].tolist()
                is_raw = parts["op"].tolist() == [_VARIABLE, _CONSTANT, _CONSTANT] and column < len(self.centres)
                if is_raw and numbers == [self.centres[int(column)], self.scales[int(column)]]:
                    node["op"], node["inputs"], node["values"][0] = _VARIABLE, -1, len(self.centres) + column
        return Program(nodes, self).effective()

    def grammar(self, source: str | None) -> str:
        def spelt(leaf: re.Match[str]) -> str:
            column = int(leaf[1]) - len(self.variables)
            return f"(x[{column}]-{self.centres[column]})/{self.scales[column]}" if column >= 0 else leaf[0]

        text = super().grammar(source)
        return re.sub(r"x\[(\d+)\]", spelt, text) if source is None else text


def _standards(features: Floats) -> tuple[Floats, Floats]:
    """Each column's mean and deviation with its tails pulled in, to two digits of the deviation."""
    clipped = np.clip(features, *np.quantile(features, [0.02, 0.98], axis=0))
    clipped = np.where(np.ptp(clipped, axis=0) > 0, clipped, features)
    scales = np.where(np.ptp(clipped, axis=0) > 1 / MAX_VALUE, clipped.std(axis=0), 1.0).tolist()
    places = [1 - math.floor(math.log10(scale)) for scale in scales]
    centres = clipped.mean(axis=0).tolist()
    return np.array(list(map(round, centres, places))), np.array(list(map(round, scales, places)))


@kernel
def _spell_out(nodes: Array, centres: Floats, scales: Floats, moved: Array, out: Array) -> int:
    size = 0
    for position, node in enumerate(nodes):
        column = int(node["values"][0]) - len(centres)
        if node["op"] == _VARIABLE and column >= 0:
            _write(out[size], _VARIABLE, -1, -1, float(column))
            _write(out[size + 1], _CONSTANT, -1, -1, centres[column])
            _write(out[size + 2], _SUB, size, size + 1, 0.0)
            _write(out[size + 3], _CONSTANT, -1, -1, scales[column])
            _write(out[size + 4], _DIV, size + 2, size + 3, 0.0)
            size += 5
        else:
            out[size] = node
            for side in range(WIDEST):
                if node["inputs"][side] >= 0:
                    out[size]["inputs"][side] = moved[node["inputs"][side]]
            size += 1
        moved[position] = size - 1
    return size


@kernel
def _write(node: Array, op: int, left: int, right: int, value: float) -> None:
    node["inputs"][:] = -1
    node["op"], node["inputs"][0], node["inputs"][1], node["values"][0] = op, left, right, value
