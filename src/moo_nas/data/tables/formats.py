"""Each file format's way to a `RawTable`."""

import csv
import encodings
import gzip
import json
import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from moo_nas.core.errors import UserError, notices, unknown
from moo_nas.data.files import damaged, existing, reading
from moo_nas.data.tables.layout import HEAD_ROWS, RawTable, find_header, tidy, trimmed
from moo_nas.data.tables.options import (
    MAX_DOCUMENT_BYTES,
    PARQUET,
    WORKBOOKS,
    TableOptions,
    check_bytes,
    check_size,
    or_set,
)

_ATTRIBUTE = re.compile(r"""@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{.*\}|[a-z]*).*""", re.IGNORECASE)


def read_cells(path: str | Path, options: TableOptions | None = None) -> RawTable:
    """The columns of a file, in the format that its suffix names; any other suffix means CSV."""
    file = existing(path)
    if file.is_dir():
        raise UserError(f"{file} is a folder. Name the table's file.")
    check_bytes(file.stat().st_size, file, document=file.suffix.lower() in WORKBOOKS)
    with reading(file, "a table in the format that its name says"):
        try:
            if file.suffix.lower() in WORKBOOKS:
                table = _read_workbook(file, options)
            else:
                table = _read_parquet(file) if file.suffix.lower() in PARQUET else _read_text(file, options)
        except (csv.Error, pa.ArrowException) as error:
            raise ValueError from error
    if not any(map(len, table.columns.values())):
        raise UserError(f"{file} has a header but no rows. Add a row for each case.")
    return table


def _read_text(file: Path, options: TableOptions | None) -> RawTable:
    from moo_nas.data.tables.delimited import read_delimited

    opener = gzip.open if file.suffix.lower() == ".gz" else open
    with opener(file, "rb") as start:
        encoding = (options and options.encoding) or json.detect_encoding(start.read(4))
    if not encodings.search_function(encoding):
        raise UserError(f"Unknown encoding {encoding!r}. Give one such as cp1252 or shift_jis.")
    try:
        with opener(file, "rt", encoding=encoding) as stream:
            declared = file.suffix.lower() == ".arff" or re.search(r"(?im)^@relation\s", stream.read(4096))
            stream.seek(0)
            return _read_arff(stream.read(MAX_DOCUMENT_BYTES + 1), file) if declared else read_delimited(stream, file)
    except UnicodeError:
        advice = or_set(options, "encoding=cp1252", "name its encoding")
        raise UserError(f"{file} is not {encoding.upper()} text.\nSave it as CSV UTF-8{advice}.") from None


def _read_parquet(file: Path) -> RawTable:
    import pyarrow.parquet

    table = RawTable(str(file))
    with pyarrow.parquet.ParquetFile(file) as parquet:
        check_size(parquet.metadata.num_rows, parquet.metadata.num_columns, file)
        stored = parquet.read()
    for name, column in zip(stored.column_names, stored.columns, strict=True):
        if pa.types.is_nested(column.type):
            notices.warning(f"Left out column {name!r} of {file}, which holds lists or records.")
        elif not name.startswith("__index_level_"):
            name = table.add(name.strip(), _plain(column))
            table.declared.update([name] * pa.types.is_dictionary(column.type))
    return table


def _read_workbook(file: Path, options: TableOptions | None) -> RawTable:
    """Without a name, the sheet with the most cells."""
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(file) as book:
            names = [options.sheet] if options and options.sheet else book.sheet_names
            if names[0] not in book.sheet_names:
                raise unknown("sheet", names[0], book.sheet_names)
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except python_calamine.CalamineError as error:
        raise damaged(file, "a workbook without a password") from error
    sheet = max(sheets, key=lambda one: one.height * one.width)
    if sum(one.height > 0 for one in sheets) > 1:
        advice = or_set(options, "sheet=NAME", "name it")
        notices.warning(f"Reading {sheet.name!r}, the largest sheet of {file}. For another, save it alone{advice}.")
    check_size(sheet.height, sheet.width, file)
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python()]
    names, start = find_header(rows[:HEAD_ROWS], file)
    columns = [pa.chunked_array([cells[start:]], pa.string()) for cells in zip(*rows, strict=True)]
    return tidy(RawTable(str(file)), names, columns)


def _cell_text(cell: Any) -> str:
    """A stored number never passes for one with a thousands mark: 1.234 is written 1.2340."""
    return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(cell).removesuffix(".0")) if isinstance(cell, float) else str(cell)


def _read_arff(text: str, file: Path) -> RawTable:
    """KEEL's format is ARFF with ranges, @inputs, @outputs and <null>, so it is read as ARFF."""
    import arff

    check_bytes(len(text), file, document=True)
    lines, roles = [line.strip() for line in text.replace("<null>", "?").split("\n")], {}
    for index, line in enumerate(lines):
        if role := re.fullmatch(r"@(input|output)s?\s+(.*)", line, re.IGNORECASE):
            roles[role[1].lower()], lines[index] = [name.strip(" '") for name in role[2].split(",")], ""
        elif attribute := _ATTRIBUTE.fullmatch(line):
            kind = {"date": "string", "real": "numeric", "integer": "numeric"}.get(attribute[2].lower(), attribute[2])
            lines[index] = f"@attribute {attribute[1]} {kind}"
    try:
        document = arff.load(lines)
    except arff.ArffException as error:
        raise UserError(f"Line {error.line:,} of {file} does not fit its header. Correct or remove it.") from error
    kinds = dict(document["attributes"])
    check_size(len(document["data"]), len(kinds), file)
    table = RawTable(str(file), target=roles.get("output", list(kinds))[-1])
    table.declared.update(name for name, kind in kinds.items() if isinstance(kind, list))
    for index, name in enumerate(kinds):
        if name == table.target or name in roles.get("input", [name]):
            table.add(name, _plain(pa.chunked_array([pa.array(row[index] for row in document["data"])])))
    return table


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Numbers, booleans, dates and durations as they are, and anything else as text."""
    is_text = pa.types.is_time(column.type) or pa.types.is_null(column.type) or not pa.types.is_primitive(column.type)
    return trimmed(column.cast(pa.string())) if is_text else column
