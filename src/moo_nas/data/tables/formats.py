"""Each file format's way to a `Grid`."""

import csv
import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from moo_nas.core.errors import UserError, notices, unknown
from moo_nas.data.files import damaged, existing, reading
from moo_nas.data.tables.delimited import open_text, read_delimited
from moo_nas.data.tables.grid import Grid, check_names, gather, tidy, trimmed
from moo_nas.data.tables.header import SAMPLE_ROWS, find_header
from moo_nas.data.tables.options import (
    MAX_BYTES,
    MAX_DOCUMENT_BYTES,
    PARQUET,
    WORKBOOKS,
    TableOptions,
    check_size,
)

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{.*\}|[a-z]*).*""", re.IGNORECASE)


def read_grid(path: str | Path, options: TableOptions) -> Grid:
    """The columns of a file, in the format that its suffix names; any other suffix means CSV."""
    file = existing(path)
    if file.is_dir():
        raise UserError(f"{file} is a folder. Name the table's file.")
    if not file.stat().st_size:
        raise UserError(f"{file} is empty. Give a table with a header and a row for each case.")
    with reading(file, "a table in the format that its name says"):
        try:
            grid = _read(file, options)
        except UnicodeError:
            raise UserError(
                f"{file} is not {options.encoding or 'UTF-8'} text.\n"
                "Save it as CSV UTF-8, or name its encoding, such as --set table.encoding=cp1252."
            ) from None
        except (csv.Error, pa.ArrowException) as error:
            raise ValueError from error
    if not any(map(len, grid.columns.values())):
        raise UserError(f"{file} has a header but no rows. Add a row for each case.")
    return grid


def _read(file: Path, options: TableOptions) -> Grid:
    suffix = file.suffix.lower()
    if suffix in WORKBOOKS:
        return _read_workbook(_within(file, MAX_DOCUMENT_BYTES), options.sheet)
    if suffix in PARQUET:
        return _read_parquet(_within(file, MAX_BYTES))
    with open_text(file, options.encoding) as stream:
        declared = suffix == ".arff" or re.search(r"(?im)^@relation\s", stream.read(4096))
    if declared:
        return _read_arff(_within(file, MAX_DOCUMENT_BYTES), options.encoding)
    return read_delimited(_within(file, MAX_BYTES), options.encoding)


def _within(file: Path, limit: int) -> Path:
    if (size := file.stat().st_size) > limit:
        raise UserError(
            f"{file} has {size / 1e6:,.0f} MB; the limit for this format is {limit / 1e6:,.0f} MB.\n"
            "Use a sample of its rows, or save it as Parquet."
        )
    return file


def _read_parquet(file: Path) -> Grid:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(file) as parquet:
        check_size(parquet.metadata.num_rows, parquet.metadata.num_columns, file)
        table = parquet.read()
    check_names([name.strip() for name in table.column_names], file)
    grid = Grid(str(file), {})
    for written, column in zip(table.column_names, table.columns, strict=True):
        name = written.strip()
        if pa.types.is_dictionary(column.type):
            grid.categories.add(name)
        if pa.types.is_nested(column.type):
            notices.warning(f"Left out column {name!r} of {file}, which holds lists or records.")
        elif not name.startswith("__index_level_"):
            grid.columns[name] = from_arrow(column)
    return grid


def from_arrow(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, booleans, dates and durations as they are, and anything else as text."""
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_temporal
    if any(is_kind(column.type) for is_kind in kinds) and not pa.types.is_time(column.type):
        return column
    return trimmed(pc.cast(column, pa.string()))


def _read_workbook(file: Path, sheet: str | None) -> Grid:
    """Without a name, the sheet with the most cells."""
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(file) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise unknown("sheet", sheet, book.sheet_names)
            sheets = [
                book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([sheet] if sheet else book.sheet_names)
            ]
    except python_calamine.CalamineError as error:
        raise damaged(file, "a workbook without a password") from error
    chosen = max(sheets, key=lambda one: one.height * one.width)
    if sum(one.height > 0 for one in sheets) > 1:
        notices.warning(f"Reading {chosen.name!r}, the largest sheet of {file}; --set table.sheet=NAME reads another.")
    check_size(chosen.height, chosen.width, file)
    rows = [[_cell_text(cell) for cell in row] for row in chosen.to_python()]
    header = find_header(rows[:SAMPLE_ROWS], file)
    columns = gather(enumerate(rows[header.start :], header.start + 1), len(header.names), file)
    return Grid(str(file), tidy(header, columns, file))


def _cell_text(cell: Any) -> str:
    """A stored number never passes for one with a thousands mark: 1.234 is written 1.2340."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def _read_arff(file: Path, encoding: str | None) -> Grid:
    """KEEL's format is ARFF with ranges, @inputs, @outputs and <null>, so it is read as ARFF."""
    import arff

    with open_text(file, encoding) as stream:
        lines = [line.strip() for line in stream]
    roles = {}
    for index, line in enumerate(lines):
        if role := re.fullmatch(r"@(input|output)s?\s+(.*)", line, re.IGNORECASE):
            roles[role[1].lower()] = [name.strip(" '") for name in role[2].split(",")]
            lines[index] = ""
        elif attribute := _ATTRIBUTE.fullmatch(line):
            kind = attribute[2].lower()
            plain = "string" if kind == "date" else "numeric" if kind in ("real", "integer") else attribute[2]
            lines[index] = f"@attribute {attribute[1]} {plain}"
        else:
            lines[index] = line.replace("<null>", "?")
    try:
        document = arff.load(lines)
    except arff.ArffException as error:
        raise UserError(f"Line {error.line:,} of {file} does not fit its header. Correct or remove it.") from error
    names = [name for name, _ in document["attributes"]]
    check_size(len(document["data"]), len(names), file)
    grid = Grid(str(file), {}, target=roles.get("output", names)[-1])
    for index, (name, kind) in enumerate(document["attributes"]):
        if name == grid.target or name in roles.get("input", [name]):
            grid.columns[name] = from_arrow(pa.chunked_array([pa.array(row[index] for row in document["data"])]))
        if isinstance(kind, list):
            grid.categories.add(name)
    return grid
