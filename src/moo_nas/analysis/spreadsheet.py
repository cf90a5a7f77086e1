"""CSV files in which text stays text when a spreadsheet opens them."""

import csv
import math
from collections.abc import Callable, Iterable
from typing import IO, Any

_FORMULA_SIGNS = ("=", "+", "-", "@")


def row_writer(file: IO[str]) -> Callable[[Iterable[Any]], Any]:
    """A function that writes one row to `file`."""
    writer = csv.writer(file, lineterminator="\n")
    return lambda row: writer.writerow(map(_cell, row))


def _cell(value: Any) -> Any:
    """A leading apostrophe disarms what would be a formula, and a missing number is an empty cell."""
    if isinstance(value, str):
        value = value.replace("\r", " ")
        return f"'{value}" if value.lstrip().startswith(_FORMULA_SIGNS) else value
    return None if isinstance(value, float) and math.isnan(value) else value
