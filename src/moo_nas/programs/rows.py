"""A program's outputs on fixed rows. A child shares most of its parts with its parents, so those are remembered."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from moo_nas.compiling.jit import allocating_kernel
from moo_nas.core.arrays import Array, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.random import mix
from moo_nas.output.wording import listed

MAX_VALUES = 4_000_000
MAX_PARTS = 20_000
"""When so many values or parts are remembered, those that were not used since the last time are forgotten."""


def columns_of(rows: Any, names: Sequence[str] | None) -> dict[str, list[Any]]:
    """A data frame or dictionary by its columns' names; a matrix or list of rows by position."""
    if isinstance(rows, Mapping) or hasattr(rows, "columns"):
        by_name = {str(name): _listed(rows[name]) for name in rows}
        if missing := [name for name in names or () if name not in by_name]:
            raise UserError(f"rows has no column {listed(missing)}. Its columns are {listed(list(by_name))}.")
        table = {name: by_name[name] for name in names or by_name}
        lengths = set(map(len, table.values()))
    else:
        records = [_listed(row) if isinstance(row, list | tuple | np.ndarray) else [row] for row in _listed(rows)]
        lengths = set(map(len, records))
        columns = [list(column) for column in zip(*records, strict=False)]
        if names is not None and lengths and len(names) not in lengths:
            raise UserError(f"There are {len(names)} inputs, but a row has {len(columns)} values. Give one for each.")
        table = dict(zip(names or [f"x{number}" for number in range(len(columns))], columns, strict=False))
    if len(lengths) != 1 or 0 in lengths:
        raise UserError("rows must be a table with at least one row, and a value for each input in each row.")
    return table


def _listed(items: Any) -> list[Any]:
    """With Python's numbers for NumPy's, which are slow one at a time."""
    if isinstance(items, str) or not np.iterable(items):
        raise UserError(f"rows must be a matrix, a list of rows, a data frame or a dictionary, not {items!r:.60}.")
    return list(items.tolist() if hasattr(items, "tolist") else items)


class Rows:
    """If `vectorized`, a function is called once with whole columns, and otherwise once for each row."""

    def __init__(self, columns: Sequence[list[Any]], vectorized: bool) -> None:
        self.count, self.vectorized = len(columns[0]), vectorized
        self.columns = [_frozen(np.array(column)) if vectorized else column for column in columns]
        self._parts = deque[dict[int, Any]]([{}, {}], maxlen=2)
        """The older and the recent, by key."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": deque([{}, {}], maxlen=2)}

    def repeated(self, value: Any) -> Any:
        """A constant as the functions get it."""
        return value if self.vectorized else [value] * self.count

    def applied(self, function: Callable[..., Any], arguments: list[Any]) -> Any:
        if self.vectorized:
            return _frozen(function(*arguments))
        return list(map(function, *arguments)) if arguments else [function() for _ in range(self.count)]

    def outputs(self, nodes: Array, compute: Callable[[int, float, list[Any]], Any]) -> Array:
        """From the output down to the parts that are known. `compute` gets a node's `op`, value and arguments."""
        if len(self._parts[-1]) > min(MAX_PARTS, MAX_VALUES // self.count):
            self._parts.append({})
        older, known = self._parts
        ops, inputs, numbers = nodes["op"], nodes["inputs"], nodes["values"]
        keys = _keys(ops, inputs, numbers.view(np.int64)).tolist()
        pending: list[tuple[int, list[int] | None]] = [(len(keys) - 1, None)]
        while pending:
            position, sources = pending.pop()
            if (key := keys[position]) in known:
                continue
            if key in older:
                known[key] = older[key]
            elif sources is None:
                sources = [source for source in inputs[position].tolist() if source >= 0]
                pending.append((position, sources))
                pending += [(source, None) for source in sources if keys[source] not in known]
            else:
                known[key] = compute(ops.item(position), numbers.item(position, 0), [known[keys[at]] for at in sources])
        values = np.array(known[keys[-1]])
        return values if values.ndim else np.full(self.count, values)


def _frozen(values: Any) -> Any:
    """A function that changed its input would spoil other programs."""
    if isinstance(values, np.ndarray):
        values.setflags(write=False)
    return values


@allocating_kernel
def _keys(ops: Array, inputs: Array, bits: Ints) -> Array:
    """A hash of each node with all that it depends on. At 64 bits a collision is out of reach."""
    keys = np.empty(len(ops), np.uint64)
    for position in range(len(ops)):
        key = mix(mix(np.uint64(ops[position] + 1)) + np.uint64(bits[position, 0]))
        for source in inputs[position]:
            if source >= 0:
                key = mix(mix(key) + keys[source])
        keys[position] = key
    return keys
