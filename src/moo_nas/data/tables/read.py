"""A table's file as a data frame."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from moo_nas.core.errors import unknown
from moo_nas.data.tables.formats import read_grid
from moo_nas.data.tables.grid import Grid
from moo_nas.data.tables.kinds import interpret
from moo_nas.data.tables.options import TableOptions
from moo_nas.data.tables.standalone import match_columns


def read_table(path: str | Path, options: TableOptions | None = None) -> pd.DataFrame:
    """Every column, as float64, boolean, datetime64 or category, however the file was saved."""
    options = options or TableOptions()
    grid = read_grid(path, options)
    grid.categories.update(find_columns(grid, options.text))
    return interpret(grid, options)


def find_columns(grid: Grid, names: Iterable[str]) -> list[str]:
    """The columns that a user means, whatever the letter case and spacing."""
    found = []
    for name in filter(None, names):
        try:
            found.append(match_columns([name], list(grid.columns))[name])
        except ValueError:
            raise unknown("column", name, grid.columns) from None
    return found
