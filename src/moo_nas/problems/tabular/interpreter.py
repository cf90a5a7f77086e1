"""Runs a program node by node over blocks of rows that stay in the processor's first cache."""

from typing import NamedTuple

import numpy as np

from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.jit import kernel
from moo_nas.core.program import MAX_NODES
from moo_nas.problems.tabular.operations import OP

BLOCK = 256
LANES = 32
"""Rows are padded to a multiple of this, so that vectorised loops leave no remainder."""

(
    _VARIABLE, _CONSTANT, _ADD, _SUB, _MUL, _DIV, _MIN, _MAX, _POW, _AQ, _LT, _LE, _GT, _GE, _EQ, _NE, _AND, _OR,
    _NOT, _NEG, _ABS, _SQUARE, _SQRT, _LOG, _EXP, _SIN, _COS, _TANH, _SIGMOID,
) = OP.values()  # fmt: skip


class Interpreter(NamedTuple):
    """One thread's own. `blocks` may be shared."""

    blocks: Floats
    """(blocks, columns, block rows)."""
    outputs: Floats
    """Of the last program, for every row and the padding."""
    registers: Floats
    places: Ints
    """(3, nodes): each node's register, its last reader, and the stack of free registers."""

    @staticmethod
    def over(features: Floats) -> "Interpreter":
        """For a table of (rows, columns)."""
        rows, columns = features.shape
        count = max(1, -(-rows // BLOCK))
        size = max(1, -(-rows // (count * LANES))) * LANES
        blocks = _aligned(count, columns, size)
        for block in range(count):
            part = features[block * size : (block + 1) * size]
            blocks[block, :, : len(part)] = part.T
        return Interpreter.sharing(blocks)

    @staticmethod
    def sharing(blocks: Floats) -> "Interpreter":
        count, _, size = blocks.shape
        return Interpreter(
            blocks, _aligned(count * size), _aligned(MAX_NODES, size), np.zeros((3, MAX_NODES), np.int64)
        )

    @kernel
    def run(self, nodes: Array) -> None:
        """Fill `outputs`."""
        self.assign_registers(nodes)
        registers, place, size = self.registers, self.places[0], self.blocks.shape[2]
        for block, columns in enumerate(self.blocks):
            for position, node in enumerate(nodes):
                last = position == len(nodes) - 1
                if node["op"] == _VARIABLE and not last:
                    continue
                out = self.outputs[block * size : (block + 1) * size] if last else registers[place[position]]
                if node["op"] == _CONSTANT:
                    out[:] = node["values"][0]
                    continue
                left = node["left"] if node["left"] >= 0 else position
                right = node["right"] if node["right"] >= 0 else left
                a = registers[place[left]] if place[left] >= 0 else columns[~place[left]]
                b = registers[place[right]] if place[right] >= 0 else columns[~place[right]]
                _apply(node["op"], a, b, out)

    @kernel
    def assign_registers(self, nodes: Array) -> None:
        """A register is free again after its last reader. A column needs none: its place is ~column."""
        place, last_reader, free = self.places[0], self.places[1], self.places[2]
        for position, node in enumerate(nodes):
            last_reader[node["left"]] = last_reader[node["right"]] = position
        top = fresh = 0
        for position, node in enumerate(nodes):
            if node["op"] == _VARIABLE:
                place[position] = ~int(node["values"][0])
                continue
            place[position], top, fresh = (free[top - 1], top - 1, fresh) if top else (fresh, top, fresh + 1)
            for source in (node["left"], node["right"]):
                if source >= 0 and last_reader[source] == position and place[source] >= 0:
                    free[top], top, last_reader[source] = place[source], top + 1, -1


@kernel
def _apply(op: int, a: Floats, b: Floats, out: Floats) -> None:
    """Arithmetic has loops of its own, which vectorise."""
    if op == _ADD:
        for row in range(len(out)):
            out[row] = a[row] + b[row]
    elif op == _SUB:
        for row in range(len(out)):
            out[row] = a[row] - b[row]
    elif op == _MUL:
        for row in range(len(out)):
            out[row] = a[row] * b[row]
    elif op == _DIV:
        for row in range(len(out)):
            out[row] = a[row] / (b[row] if b[row] != 0 else 1.0)
    elif op == _MIN:
        for row in range(len(out)):
            out[row] = a[row] if a[row] < b[row] else b[row]
    elif op == _MAX:
        for row in range(len(out)):
            out[row] = a[row] if a[row] > b[row] else b[row]
    elif _LT <= op <= _NE:
        less, same, more = op in (_LT, _LE, _NE), op in (_LE, _GE, _EQ), op in (_GT, _GE, _NE)
        for row in range(len(out)):
            out[row] = (less & (a[row] < b[row])) | (same & (a[row] == b[row])) | (more & (a[row] > b[row]))
    elif _AND <= op <= _NOT:
        needed, inverted = 2 if op == _AND else 1, op == _NOT
        for row in range(len(out)):
            out[row] = ((a[row] > 0) + (b[row] > 0) >= needed) != inverted
    else:
        for row in range(len(out)):
            out[row] = _function(op, a[row], b[row])


@kernel
def _function(op: int, a: float, b: float) -> float:
    if op == _NEG:
        return -a
    if op == _ABS:
        return abs(a)
    if op == _SQUARE:
        return a * a
    if op == _SQRT:
        return float(np.sqrt(abs(a)))
    if op == _LOG:
        return float(np.log(abs(a))) if a != 0 else 0.0
    if op == _EXP:
        return float(np.exp(100.0 if a > 100 else a))
    if op == _SIN:
        return float(np.sin(a))
    if op == _COS:
        return float(np.cos(a))
    if op == _TANH:
        return float(np.tanh(a))
    if op == _SIGMOID:
        return float(1 / (1 + np.exp(-a)))
    if op == _AQ:
        return float(a / np.sqrt(1 + b * b))
    if op == _POW:
        return float((a if b == np.floor(b) else abs(a)) ** b) if a != 0 or b >= 0 else 0.0
    return a


def _aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line."""
    size = int(np.prod(shape))
    room = np.zeros(size + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + size].reshape(shape)
