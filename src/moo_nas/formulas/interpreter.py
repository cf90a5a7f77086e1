"""Runs a program node by node over blocks of rows that stay in the processor's cache."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from moo_nas.compiling.cache import external, link
from moo_nas.compiling.jit import copy, inner_kernel, kernel
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.formulas.operations import FUNCTIONS, OP, WIDEST, Function
from moo_nas.programs.program import CONSTANT, MAX_NODES, VARIABLE

LANES = 32
"""Rows are padded to a multiple of this, so that vectorised loops leave no remainder."""
BLOCK = 768
SCRATCH = LANES * MAX_NODES
"""Numbers in all registers together. A program that needs many registers runs over shorter blocks."""

_VARIABLE, _CONSTANT = OP[VARIABLE], OP[CONSTANT]
_SIDES = tuple(range(WIDEST))


class Interpreter(NamedTuple):
    """One thread's own."""

    memory: Floats
    """The outputs, then the columns, then the registers."""
    outputs: Floats
    """Of the last program, for every row and the padding."""
    places: Ints
    """(3, nodes): each node's register, its last reader, and the stack of free registers."""
    addresses: Array
    """Where in `memory` each node's values for the current block start. Unsigned, so that loops vectorise."""
    operands: Array

    @staticmethod
    def over(features: Floats) -> "Interpreter":
        """For a table of (rows, columns)."""
        rows, count = features.shape
        padded = -(-rows // LANES) * LANES
        memory = aligned((1 + count) * padded + SCRATCH)
        memory[padded:-SCRATCH].reshape(count, padded)[:, :rows] = features.T
        link_loops()
        places, addresses = np.empty((3, MAX_NODES), np.int64), np.zeros(MAX_NODES, np.uint64)
        return Interpreter(memory, memory[:padded], places, addresses, np.zeros(WIDEST + 1, np.uint64))

    @kernel
    def run(self, nodes: Array) -> None:
        """Fill `outputs`."""
        block = min(BLOCK, MAX_NODES // max(1, self.assign_registers(nodes)) * LANES)
        memory, addresses, place, padded = self.memory, self.addresses, self.places[0], len(self.outputs)
        for start in range(0, padded, block):
            rows = min(block, padded - start)
            for position, node in enumerate(nodes):
                if node["op"] == _VARIABLE:
                    addresses[position] = -place[position] * padded + start
                    continue
                out = start if position == len(nodes) - 1 else len(memory) - SCRATCH + place[position] * block
                addresses[position] = out
                if node["op"] == _CONSTANT:
                    memory[out : out + rows] = node["values"][0]
                    continue
                for side in range(WIDEST):
                    self.operands[side] = addresses[node["inputs"][side]]
                self.operands[WIDEST] = out
                apply(node["op"], memory, self.operands, rows)
        if nodes[-1]["op"] == _VARIABLE:
            copy(memory[-place[len(nodes) - 1] * padded :][:padded], self.outputs)

    @kernel
    def assign_registers(self, nodes: Array) -> int:
        """How many it takes. Each is free after its last reader; a column needs none, and its place is ~column."""
        place, last_reader, free = self.places[0], self.places[1], self.places[2]
        for position, node in enumerate(nodes):
            for side in range(WIDEST):
                last_reader[node["inputs"][side]] = position
        top = fresh = 0
        for position, node in enumerate(nodes):
            if node["op"] == _VARIABLE:
                place[position] = ~int(node["values"][0])
                continue
            place[position], top, fresh = (free[top - 1], top - 1, fresh) if top else (fresh, top, fresh + 1)
            for side in range(WIDEST):
                source = node["inputs"][side]
                if source >= 0 and last_reader[source] == position and place[source] >= 0:
                    free[top], top, last_reader[source] = place[source], top + 1, -1
        return fresh


@inner_kernel
def apply(op: int, memory: Floats, operands: Array, rows: int) -> None:
    """Run a function over so many rows. `operands` has the inputs' addresses, and last the output's."""
    _call_any_function(op, memory.ctypes, operands.ctypes, rows)


# The rest builds `_any_function` from the table: a binary search that ends in a call of the function's own loop.
# Numba compiles a callee again inside each of its callers, so the loops are C functions, which it leaves alone.

_LOOP = numba.void(numba.int64, numba.types.CPointer(numba.float64), numba.types.CPointer(numba.uint64), numba.int64)


@functools.cache
def link_loops() -> None:
    """To be called before any kernel that reaches `apply`."""
    for function in FUNCTIONS.values():
        link(_loop(function), _LOOP)
    link(_any_function, _LOOP)


def _search(functions: Sequence[Function]) -> Any:
    if len(functions) == 1:
        return external(_loop(functions[0]), _LOOP)
    middle = len(functions) // 2
    lower, upper, code = _search(functions[:middle]), _search(functions[middle:]), functions[middle].code

    def search(op: int, memory: Floats, operands: Array, rows: int) -> None:
        if op < code:
            lower(op, memory, operands, rows)
        else:
            upper(op, memory, operands, rows)

    return _compiled(search, f"search_{code}")


@functools.cache
def _loop(function: Function) -> Any:
    value, arguments = _compiled(function.kernel, function.name), _gather(function.arity)

    def loop(op: int, memory: Floats, operands: Array, rows: int) -> None:
        inputs, out = _addresses_of(operands, _SIDES, 0), operands[WIDEST]
        for row in range(rows & -LANES):  # all of them, as the compiler can now see
            memory[out + np.uint64(row)] = value(*arguments(memory, inputs, np.uint64(row)))

    loop.__qualname__ = f"loop_of_{function.name}"
    return loop


@functools.cache
def _gather(count: int) -> Any:
    """A function that gives `values[index + offset]` for the first `count` indices, as a tuple."""
    if count == 0:
        return _compiled(lambda values, indices, offset: (), "gather_0")
    others, last = _gather(count - 1), count - 1

    def gather(values: Array, indices: Any, offset: int) -> Any:
        return others(values, indices, offset) + (values[indices[last] + offset],)  # noqa: RUF005

    return _compiled(gather, f"gather_{count}")


def _compiled(function: Callable[..., Any], name: str) -> Any:
    """Kernels that are loaded from the disk find their callees by name, so each needs its own."""
    function.__qualname__ = name
    return inner_kernel(function)


_any_function, _addresses_of = _search(list(FUNCTIONS.values())), _gather(WIDEST)
_call_any_function = external(_any_function, _LOOP)


def aligned(size: int) -> Floats:
    """Zeros that start on a cache line."""
    room = np.zeros(size + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + size]
