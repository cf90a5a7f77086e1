"""Where a table starts among a file's first rows, and what its columns are called."""

import re
from collections import Counter
from typing import NamedTuple

from moo_nas.core.errors import UserError
from moo_nas.data.tables.standalone import MISSING

SAMPLE_ROWS = 200

_NUMBER = re.compile(r"[-+\N{MINUS SIGN}$€£¥ ]*[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?[$€£¥%]?")


class Header(NamedTuple):
    """`start` rows come before the data. A column without a name has an empty one."""

    names: list[str]
    start: int


def usual_width(rows: list[list[str]]) -> tuple[int, float]:
    """The commonest number of cells in a row that is not blank, and the share of rows that have it."""
    widths = Counter(len(row) for row in rows if any(map(str.strip, row)))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    return width, widths[width] / max(1, widths.total())


def find_header(sample: list[list[str]], source: object) -> Header:
    """The fullest row above the first row of numbers. Titles, notes and group names are emptier."""
    rows = [[cell.strip() for cell in row] for row in sample]
    width = usual_width(rows)[0]
    if not width:
        raise UserError(f"{source} is empty. Give a table with a header and a row for each case.")
    body = [row for row in rows if len(row) == width and any(row)]
    columns = [[cell for cell in column if _filled(cell)] for column in zip(*body, strict=True)]
    numeric = [index for index, cells in enumerate(columns) if _count_numbers(cells) * 2 > len(cells)]

    def holds_data(row: list[str]) -> bool:
        cells = [row[index] for index in numeric if _filled(row[index])] if len(row) == width else []
        return _count_numbers(cells) * 2 > len(cells) and _fullness(row) * 2 > used

    used = sum(map(bool, columns))
    first_data = next((index for index, row in enumerate(rows) if holds_data(row)), None)
    above = [index for index, row in enumerate(rows[:first_data]) if _fullness(row) * 2 > used]
    if first_data is None:
        at = above[0] if above else rows.index(body[0])
    elif above:
        at = max(above, key=lambda index: _fullness(rows[index]))
    elif _names_columns(rows[first_data], columns, numeric):
        at = first_data
    else:
        first = next(index for index, row in enumerate(rows) if len(row) == width and _count_numbers(row))
        return Header([f"column{number + 1}" for number in range(width)], first)
    names = rows[at]
    if len(names) == width - 1:
        # Either the rows end in a separator, or the header omits the row names, as R's does.
        names = ["", *names] if names[0] and used > sum(map(bool, names)) else [*names, ""]
    return Header(names, at + 1)


def _names_columns(row: list[str], columns: list[list[str]], numeric: list[int]) -> bool:
    """Whether a row that is mostly numbers is a header all the same: of years, say, or of 0, 1, 2."""
    named = row[1:] if not row[0] else row
    if len(named) > 2 and named == [str(number) for number in range(len(named))]:
        return True
    return any(
        index in numeric or (cells.count(cell) == 1 and len(set(cells)) * 2 <= len(cells) + 2)
        for index, (cell, cells) in enumerate(zip(row, columns, strict=True))
        if _filled(cell) and not _NUMBER.fullmatch(cell)
    )


def _fullness(row: list[str]) -> int:
    """The first cell always counts, since a saved index has no name."""
    return sum(map(_filled, row[1:])) + any(row)


def _filled(cell: str) -> bool:
    return cell.casefold() not in MISSING


def _count_numbers(cells: list[str]) -> int:
    return sum(_NUMBER.fullmatch(cell) is not None for cell in cells)
