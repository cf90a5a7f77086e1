"""From rows of cells to named columns, without the padding, blank rows and totals that people leave in."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from moo_nas.core.errors import UserError, notices
from moo_nas.data.tables.header import Header
from moo_nas.data.tables.options import check_size

_TOTAL = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)


@dataclass
class Grid:
    """A file's columns: trimmed text, null where empty, or the types that the format stores."""

    source: str
    columns: dict[str, pa.ChunkedArray]
    semicolons: bool = False
    """Separators that suggest a decimal comma."""
    target: str | None = None
    """The column to predict, where the format declares one."""
    categories: set[str] = field(default_factory=set)
    """Columns that the format declares to be nominal."""


def gather(rows: Iterable[tuple[int, list[str]]], width: int, source: object) -> list[pa.ChunkedArray]:
    """Columns of text from numbered rows, a block at a time so that few cells are ever Python objects."""
    blocks, count = [], 0
    complete = (row for line, row in rows if _is_complete(row, width, line, source))
    while block := [row[:width] for row in itertools.islice(complete, 1 + 200_000 // width)]:
        count += len(block)
        check_size(count, width, source)
        blocks.append([pa.array(cells, pa.string()) for cells in zip(*block, strict=True)])
    return [pa.chunked_array([block[index] for block in blocks], pa.string()) for index in range(width)]


def tidy(header: Header, columns: list[pa.ChunkedArray], source: object) -> dict[str, pa.ChunkedArray]:
    """Named columns. Empties `columns` on the way, so that a large table is never held twice."""
    named = []
    for index, name in enumerate(header.names):
        column = trimmed(columns.pop(0))
        if name or column.null_count < len(column):
            named.append((" ".join(name.split()) or f"Unnamed: {index}", name, column))
    check_names([name for name, _, _ in named], source)
    blank = functools.reduce(pc.and_, (column.is_null() for _, _, column in named))
    repeats_header = functools.reduce(
        pc.and_, (pc.equal(column, written).fill_null(not written) for _, written, column in named)
    )
    wanted = pc.invert(pc.or_(blank, repeats_header if not header.names[-1].isdigit() else blank))
    table = {name: column for name, _, column in named}
    del named
    if not pc.all(wanted).as_py():
        for name in table:
            table[name] = table[name].filter(wanted)
    if _ends_in_totals(list(table.values())):
        notices.warning(f"Left out the last row of {source}, which holds totals.")
        return {name: column[:-1] for name, column in table.items()}
    return table


def trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without padding, and null where nothing is left."""
    column = pc.utf8_trim_whitespace(column)
    empty = pc.equal(column, "")
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def check_names(names: list[str], source: object) -> None:
    """Refuse two columns of one name."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{source} has two columns named {repeated[0]!r}. Give each column its own name.")


def _is_complete(row: list[str], width: int, line: int, source: object) -> bool:
    if len(row) == width or (len(row) > width and not any(map(str.strip, row[width:]))):
        return True
    if not any(map(str.strip, row)) or row[0].startswith("#"):
        return False
    raise UserError(
        f"Line {line:,} of {source} has {len(row)} cells, but the header has {width}.\n"
        "Complete or remove the line, and put quotes around any cell that holds the separator."
    )


def _ends_in_totals(columns: list[pa.ChunkedArray]) -> bool:
    """Whether the last row starts with a word such as Total that its column holds nowhere else."""
    first = next((column for column in columns if len(column) > 2 and column[-1].is_valid), None)
    if first is None or not _TOTAL.fullmatch(word := first[-1].as_py()):
        return False
    return bool(pc.sum(pc.equal(first, word)).as_py() == 1)
