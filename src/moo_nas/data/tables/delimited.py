"""CSV and its kin. Arrow reads a regular file; the `csv` module reads the others, and names a bad line."""

import csv
import gzip
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from moo_nas.core.errors import UserError, notices
from moo_nas.data.tables.grid import Grid, gather, tidy
from moo_nas.data.tables.header import SAMPLE_ROWS, find_header, usual_width
from moo_nas.data.tables.options import check_size

_SEPARATORS = "\t;|,"
"""In order of preference: a comma that fits as well as another separator is a decimal comma."""
_END = "\0end"


def open_text(path: Path, encoding: str | None) -> IO[str]:
    """UTF-8, or the Unicode encoding that a byte-order mark names, unless the user names another."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as stream:
        encoding = encoding or json.detect_encoding(stream.read(4))
    try:
        return opener(path, "rt", encoding=encoding, newline="")
    except LookupError:
        raise UserError(f"Unknown encoding {encoding!r}. Give one such as cp1252 or shift_jis.") from None


def read_delimited(path: Path, encoding: str | None) -> Grid:
    """Cells separated by commas, semicolons, tabs, bars or runs of spaces."""
    with open_text(path, encoding) as stream:
        lines = list(itertools.islice(stream, SAMPLE_ROWS))
        hint = re.match(r'"?sep=(.)', lines[0]) if lines else None
        if hint:
            lines[0] = "\n"
        separator = hint[1] if hint else _separator(lines)
        sample = list(_rows(lines, separator))
        check_size(0, usual_width([row for _, row in sample])[0], path)
        header = find_header([row for _, row in sample], path)
        skipped, width = sample[header.start - 1][0] if header.start else 0, len(header.names)
        if sum(any(row) for _, row in sample[: header.start]) > 1:
            notices.info(f"The table in {path} starts at line {skipped}; the lines above it are left out.")
        columns = _read_regular(path, separator, width, skipped, getattr(stream, "encoding", "utf-8"))
        if columns is None:
            rows = _closed_rows(itertools.chain(lines, stream), separator, path)
            columns = gather(itertools.islice(rows, header.start, None), width, path)
    return Grid(str(path), tidy(header, columns, path), semicolons=separator == ";")


def _separator(lines: list[str]) -> str:
    """The one that gives the most rows the same number of cells."""

    def regularity(separator: str) -> float:
        try:
            width, share = usual_width([row for _, row in _rows(lines, separator)])
        except csv.Error:
            return 0
        return share if width > 1 else 0

    best = max(_SEPARATORS, key=regularity)
    return " " if not regularity(best) and regularity(" ") > 0.5 else best


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its last line."""
    if separator == " ":
        lines = (line.strip().expandtabs(1) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader)


def _closed_rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """A quote that never closes would swallow the rest of the file, and with it the end mark added here."""
    done = 0
    try:
        for line, row in _rows(itertools.chain(lines, [_END]), separator):
            if row == [_END]:
                return
            if row and row[-1].endswith(_END):
                break
            yield line, row
            done = line
    except csv.Error:
        pass
    raise UserError(
        f"Line {done + 1:,} of {path} opens a quote that is not closed within {csv.field_size_limit():,} "
        "characters.\nClose the quote or remove it."
    )


def _read_regular(path: Path, separator: str, width: int, skipped: int, encoding: str) -> list[pa.ChunkedArray] | None:
    """Columns of text, or None for a file that needs the `csv` module's care."""
    if separator == " ":
        return None
    names = [str(index) for index in range(width)]
    batches, count = [], 0
    try:
        with pa.csv.open_csv(
            path,
            pa.csv.ReadOptions(
                column_names=names, skip_rows=skipped, encoding=encoding, block_size=max(2**20, width * 2**11)
            ),
            pa.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ) as reader:
            for batch in reader:
                count += batch.num_rows
                check_size(count, width, path)
                batches.append(batch)
            columns: list[pa.ChunkedArray] = pa.Table.from_batches(batches, reader.schema).columns
    except pa.ArrowInvalid:
        return None
    open_quote = count and "\n" in columns[-1][-1].as_py()
    padded_quote = any(pc.any(pc.starts_with(pc.ascii_ltrim(column, " "), '"')).as_py() for column in columns)
    return None if open_quote or padded_quote else columns
