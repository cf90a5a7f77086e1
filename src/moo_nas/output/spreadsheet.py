"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import math
import re
from collections.abc import Iterable
from typing import IO, Any

_FORMULA = re.compile(r"\s*(?!([+-](\d*\.?\d+|ve)|[+/=@-]+)\s*\Z)[=+@-]", re.IGNORECASE)
"""Labels such as -1, +, +/- and -ve can call nothing, and stay as they are."""


def write_rows(file: IO[str], rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def unescaped(cell: str) -> str:
    """The text that `write_rows` was given."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _cell(value: Any) -> Any:
    """A leading apostrophe disarms what would be a formula, and a missing number is an empty cell."""
    if isinstance(value, str):
        value = value.replace("\r", " ")
        return f"'{value}" if _FORMULA.match(value) else value
    return None if isinstance(value, float) and math.isnan(value) else value
