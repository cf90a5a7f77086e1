"""What each column holds: numbers, booleans, dates or text. What a file leaves open is asked, not guessed."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from moo_nas.core.errors import UserError
from moo_nas.data.tables import dates, numbers
from moo_nas.data.tables.grid import Grid, trimmed
from moo_nas.data.tables.options import FORMATS, TableOptions
from moo_nas.data.tables.standalone import MISSING, TRUTH

_MISSING = pa.array(sorted(MISSING))
_BOOLEANS = ({"true"}, {"false"}, {"true", "false"}, {"yes"}, {"no"}, {"yes", "no"}, {"y", "n"}, {"t", "f"})


def interpret(grid: Grid, options: TableOptions, trained: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Columns of float64, boolean, datetime64 (UTC) and category. Empties `grid`, to keep memory low.

    `trained` has the formats of a model's training table, which settle what this table leaves open.
    """
    columns: dict[str, Any] = {}
    formats, undecided, trained = {}, {}, trained or {}
    for name in list(grid.columns):
        cells = grid.columns.pop(name)
        if not pa.types.is_string(cells.type):
            columns[name] = _stored(cells, as_text=name in grid.categories)
            continue
        cells = _without_missing(cells)
        if name in grid.categories:
            columns[name] = _categories(cells)
        elif len(found := numbers.readings(cells)) == 2:
            columns[name], undecided[name] = None, (cells, found)
        elif found:
            formats[name], values = found.popitem()
            columns[name] = values.to_numpy()
        elif dates.look_like_dates(cells):
            formats[name], columns[name] = _dates(name, cells, grid, options, trained.get(name))
        else:
            columns[name] = _words(name, cells, grid)
        pa.default_memory_pool().release_unused()
    proven = set(formats.values()) & {".", ","}
    for name, (cells, found) in undecided.items():
        formats[name] = _decimal_mark(name, cells, grid, options, proven or {trained.get(name, "")} - {""})
        columns[name] = found[formats[name]].to_numpy()
    for name, values in columns.items():
        if values.dtype == np.float64 and np.isinf(values).any():
            raise UserError(
                f"Column {name!r} of {grid.source} holds infinity in data row "
                f"{np.isinf(values).argmax() + 1:,}.\nPut a number there, or leave the cell empty."
            )
    frame = pd.DataFrame(columns, copy=False)
    formats = {name: written for name, written in formats.items() if written not in ("", dates.ISO)}
    frame.attrs[FORMATS] = json.dumps(formats)
    return frame


def interpret_column(name: str, column: Any) -> tuple[pd.Series, str | None]:
    """A data frame's column of text or objects as a file's would be read, and the format it is written in."""
    series = pd.Series(column, copy=False)
    if series.dtype == "category" or series.dtype.kind in "buifM":
        return series, None
    if series.dtype.kind == "c":
        raise UserError(f"Complex data not supported, in column {name!r}. Split it into two columns.")
    cells = trimmed(pa.chunked_array([pa.array(series.astype("string")).cast(pa.string())]))
    try:
        frame = interpret(Grid("the table", {name: cells}), TableOptions())
    except UserError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{cause}\nConvert it with pandas: to_numeric, to_datetime or astype('category').") from None
    return frame[name], json.loads(frame.attrs[FORMATS]).get(name)


def _stored(cells: pa.ChunkedArray, *, as_text: bool) -> Any:
    """A column whose type the file stores."""
    if as_text:
        return _categories(_without_missing(cells.cast(pa.string())))
    if pa.types.is_boolean(cells.type):
        return pd.array(cells.to_pandas(), dtype="boolean")
    if pa.types.is_duration(cells.type):
        return cells.to_numpy() / np.timedelta64(1, "D")
    if pa.types.is_temporal(cells.type):
        return cells.cast(pa.timestamp("us"), safe=False).to_numpy()
    return cells.cast(pa.float64(), safe=False).to_numpy()


def _without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if (pc.min(pc.binary_length(cells)).as_py() or 0) > max(map(len, MISSING)):
        return cells
    missing = pc.is_in(pc.ascii_lower(cells), _MISSING)
    return pc.if_else(missing, None, cells) if pc.any(missing).as_py() else cells


def _categories(cells: pa.ChunkedArray) -> Any:
    return cells.dictionary_encode().to_pandas().array


def _words(name: str, cells: pa.ChunkedArray, grid: Grid) -> Any:
    """Booleans or text, unless it is a column of numbers with a slip in it."""
    lower = pc.ascii_lower(cells)
    if len(words := lower.unique().drop_null()) <= 2 and set(words.to_pylist()) in _BOOLEANS:
        truth = pc.is_in(lower, pa.array([word for word, value in TRUTH.items() if value]))
        return pd.arrays.BooleanArray(truth.to_numpy(), cells.is_null().to_numpy())
    if (row := numbers.odd_cell(cells)) is not None:
        raise UserError(
            f"{_place(name, cells, row, grid)}, which is not a plain number.\n"
            f'Correct or empty such cells, or read the column as categories with --set "table.text={name}".'
        )
    return _categories(cells)


def _dates(
    name: str, cells: pa.ChunkedArray, grid: Grid, options: TableOptions, trained: str | None
) -> tuple[str, Any]:
    found, row = dates.readings(cells)
    if not found:
        raise UserError(
            f"{_place(name, cells, row, grid)}, which is not a date written like the others.\n"
            f'Write dates as 2024-01-31, or read the column as categories with --set "table.text={name}".'
        )
    first = {"day-first": "%d", "month-first": "%m", None: (trained or "")[:2]}[options.dates]
    chosen = [written for written in found if len(found) == 1 or written[:2] == first]
    if len(chosen) != 1:
        one, other = found.values()
        raise UserError(
            f"{_place(name, cells, int((one > other).argmax() or (one < other).argmax()), grid)}, which may "
            "have the day or the month first.\n"
            "Write dates as 2024-01-31, or add --set table.dates=day-first or month-first."
        )
    return chosen[0], found[chosen[0]].to_numpy()


def _decimal_mark(name: str, cells: pa.ChunkedArray, grid: Grid, options: TableOptions, proven: set[str]) -> str:
    """For a column such as 1.234, 12.500: the other columns' mark, or else the only likely one."""
    if options.decimal:
        return {"point": ".", "comma": ","}[options.decimal]
    marked = pc.match_substring_regex(cells, "[.,]")
    row = pc.index(marked, True).as_py()
    mark = "." if "." in cells[row].as_py() else ","
    plain_csv = mark == "." and not grid.semicolons
    if len(proven) == 1:
        return next(iter(proven))
    if plain_csv or (grid.semicolons and not proven and pc.all(marked).as_py()):
        return mark
    raise UserError(
        f"{_place(name, cells, row, grid)}, where {mark!r} may mark decimals or thousands.\n"
        "Save the numbers without thousands marks, or add --set table.decimal=point or decimal=comma."
    )


def _place(name: str, cells: pa.ChunkedArray, row: int, grid: Grid) -> str:
    return f"Column {name!r} of {grid.source} holds {cells[row].as_py()[:40]!r} in data row {row + 1:,}"
