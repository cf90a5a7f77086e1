"""What a user can say about their table, which files open, and how large they may be."""

from dataclasses import dataclass
from typing import Literal

from moo_nas.core.errors import UserError
from moo_nas.core.settings import Settings, setting

MAX_CELLS = 50_000_000
MAX_COLUMNS = 25_000
MAX_BYTES = 1_000_000_000
"""Of a CSV or Parquet file."""
MAX_DOCUMENT_BYTES = 100_000_000
"""Of a workbook, an ARFF file or a KEEL file, whose readers hold every cell as an object."""

FORMATS = "moo_nas.formats"
"""The key in a frame's `attrs` of the decimal mark or date format in which each column was written.

They are JSON text, since pandas copies a dictionary there each time that a column is taken.
"""

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")


@dataclass(frozen=True, kw_only=True)
class TableOptions(Settings):
    """Every one is optional, and a message names the one that a file needs."""

    target: str | None = setting(None, "The column to predict")
    task: Literal["classification", "regression"] | None = setting(None, "Whether the target is a class or a number")
    positive: str | None = setting(None, "The class to detect; of two, the rarer unless given")
    groups: str | None = setting(None, "A column, such as a patient's id, whose rows stay in one part; or off")
    ignore: tuple[str, ...] = setting((), "Columns that are not features")
    keep: tuple[str, ...] = setting((), "Ids that are features after all, and dates whose trend is one")
    text: tuple[str, ...] = setting((), "Columns of categories, although they look like numbers or dates")
    decimal: Literal["point", "comma"] | None = setting(None, "The decimal mark, where the file leaves it open")
    dates: Literal["day-first", "month-first"] | None = setting(None, "How to read a date such as 01/02/2024")
    sheet: str | None = setting(None, "The sheet of a workbook")
    encoding: str | None = setting(None, "The encoding of a text file that is not Unicode, such as cp1252")
    rules: int = setting(2, "1 chooses the class, groups and features as moo-nas 0.1 did, for what it stored", 1, 2)


def or_set(options: TableOptions | None, assignment: str, effect: str) -> str:
    """A setting as a second way out, for the end of a message. Commands that take no settings have no `options`."""
    return f', or {effect} with --set "table.{assignment}"' if options else ""


def check_bytes(size: int, source: object, *, document: bool = False) -> None:
    """Refuse a file that is empty or past the limit."""
    if not size:
        raise UserError(f"{source} is empty. Give a table with a header and a row for each case.")
    if size > (limit := MAX_DOCUMENT_BYTES if document else MAX_BYTES):
        raise UserError(
            f"{source} is over the limit for this format, {limit / 1e6:,.0f} MB.\n"
            "Use a sample of its rows, or save it as Parquet."
        )


def check_size(rows: int, columns: int, source: object) -> None:
    """Refuse a table that is past the limits."""
    if columns > MAX_COLUMNS:
        raise UserError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer of them.")
    if rows * columns > MAX_CELLS:
        raise UserError(f"{source} has more than the limit of {MAX_CELLS:,} cells. Use a sample of its rows.")
