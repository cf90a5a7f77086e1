"""What each column holds: numbers, booleans, dates or text. What a file leaves open is asked, not guessed."""

import contextlib
import json
import re
import warnings
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from moo_nas.core.errors import UserError
from moo_nas.data.tables.layout import RawTable, trimmed
from moo_nas.data.tables.options import FORMATS, TableOptions, or_set
from moo_nas.data.tables.standalone import DECLARED, MISSING, NUMBER, SYMBOL, TRUTH, text_key

_BOOLEANS = ({"true"}, {"false"}, {"true", "false"}, {"yes"}, {"no"}, {"yes", "no"}, {"y", "n"}, {"t", "f"})
_WHOLE_DATE = re.compile(r"(%[aA],? )?(%Y\W%[mbB]\W%d|(%d\W+%[mbB]|%m[-/]%d|%[bB]\W+%d)\W+%Y)")
"""Formats with a day, a month and a year, in an order that is in use."""
_WITH_UNIT = r"^\(?[-+<>~]?[$€£¥]? ?[.,]?\d[\d., ']*([eE][-+]?\d+)?(-|\)| ?[%$€£¥]| ?[\pL°/]{1,4}[23]?)?$"


def interpret(
    table: RawTable, options: TableOptions | None = None, text: Collection[str] = (), trained: Mapping[str, str] = {}
) -> pd.DataFrame:
    """Columns of float64, boolean, datetime64 (UTC) and category. Empties `table`, to keep memory low.

    `trained` has the formats of a model's training table, which settle what this table leaves open.
    """
    columns: dict[str, Any] = dict.fromkeys(table.columns)
    formats, undecided = {}, {}
    for name in columns:
        cells = table.columns.pop(name)
        if name in table.declared:
            columns[name] = _categories(cells)
            if len({"", *map(text_key, columns[name].categories)}) <= len(columns[name].categories):
                formats[name] = DECLARED
        elif name in text:
            columns[name] = _categories(_without_missing(cells.cast(pa.string())))
        elif not pa.types.is_string(cells.type):
            columns[name] = _stored(cells)
        elif len(found := _numbers(cells := _without_missing(cells))) == 2:
            undecided[name] = cells, found
        elif found or (found := _dates(name, cells, table, options, trained.get(name, ""))):
            formats[name], columns[name] = found.popitem()
        else:
            columns[name] = _words(name, cells, table, options)
        pa.default_memory_pool().release_unused()
    proven = set(formats.values()) & {".", ","}
    for name, (cells, found) in undecided.items():
        formats[name] = _decimal_mark(name, cells, table, options, proven or {trained.get(name, "")} - {""})
        columns[name] = found[formats[name]]
    for name, values in columns.items():
        if values.dtype == np.float64 and np.isinf(values).any():
            place = f"Column {name!r} of {table.source} holds infinity in data row {np.isinf(values).argmax() + 1:,}"
            raise UserError(f"{place}.\nPut a number there, or leave the cell empty.")
    frame = pd.DataFrame(columns, copy=False)
    frame.attrs[FORMATS] = json.dumps({name: written for name, written in formats.items() if written})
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
        frame = interpret(RawTable("the table", {name: cells}))
    except UserError as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{cause}\nConvert it with pandas: to_numeric, to_datetime or astype('category').") from None
    return frame[name], json.loads(frame.attrs[FORMATS]).get(name)


def numbered_dates(frame: pd.DataFrame) -> dict[str, pd.Series]:
    """The columns of numbers such as 20240131, as dates."""
    found = {}
    for name, column in frame.select_dtypes("number", exclude=["timedelta", np.complexfloating]).items():
        if throughout(column, lambda part: part.dropna().between(19000101, 21001231).all()):
            dates = pd.to_datetime(column.map("{:.10g}".format, na_action="ignore"), format="%Y%m%d", errors="coerce")
            if 0 < dates.count() == column.count():
                found[name] = dates
    return found


def throughout(column: Any, holds: Callable[..., Any]) -> bool:
    """Whether something holds of a whole column. A few cells go first, since they mostly show that it does not."""
    return bool(holds(column.iloc[:20] if isinstance(column, pd.Series) else column[:20]) and holds(column))


def are_numbers(cells: pa.ChunkedArray) -> bool:
    """Whether most of these cells of text are numbers, perhaps with a unit or a slip."""
    cells = _without_missing(cells).drop_null()
    return bool(len(cells) and pc.mean(pc.match_substring_regex(_bare(cells), _WITH_UNIT)).as_py() >= 0.75)


def _stored(cells: pa.ChunkedArray) -> Any:
    """A column whose type the file stores."""
    if pa.types.is_boolean(cells.type):
        return pd.array(cells.to_pandas(), dtype="boolean")
    if pa.types.is_duration(cells.type):
        return cells.to_numpy() / np.timedelta64(1, "D")
    return cells.cast(pa.timestamp("us") if pa.types.is_temporal(cells.type) else pa.float64(), safe=False).to_numpy()


def _without_missing(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if (pc.min(pc.binary_length(cells)).as_py() or 0) > max(map(len, MISSING)):
        return cells
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)), None, cells)


def _categories(cells: pa.ChunkedArray) -> Any:
    return cells.cast(pa.string()).dictionary_encode().to_pandas().array


def _numbers(cells: pa.ChunkedArray) -> dict[str, Any]:
    """The numbers under each decimal mark that fits every cell. For whole numbers the mark is empty."""
    found = {}
    with contextlib.suppress(pa.ArrowInvalid):
        cells[:20].cast(pa.float64())  # Arrow is slow to fail on a whole column, so a few cells go first.
        found["."] = cells.cast(pa.float64()).to_numpy()
    if found and throughout(cells, lambda part: not pc.any(pc.match_substring(part, ".")).as_py()):
        return {"": found["."]}
    for mark in [","] if found else NUMBER:
        if throughout(cells, lambda part, mark=mark: pc.all(_fit(part, mark), min_count=0).as_py()):
            digits = pc.replace_substring_regex(_bare(cells), f"[^-+eE0-9{mark}]", "")
            found[mark] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    return {"": found["."]} if len(found) == 2 and np.array_equal(found["."], found[","], equal_nan=True) else found


def _bare(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """One currency sign or percent sign may run through a column; two different ones are a fault."""
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "\N{MINUS SIGN}", "-")
    symbol = re.search(SYMBOL, "".join(cells[:1000].drop_null().to_pylist()))
    return pc.replace_substring_regex(cells, f" ?[{symbol[0]}] ?", "") if symbol else cells


def _fit(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(_bare(cells), f"^({NUMBER[mark]})$")


def _decimal_mark(
    name: str, cells: pa.ChunkedArray, table: RawTable, options: TableOptions | None, proven: set[str]
) -> str:
    """For a column such as 1.234, 12.500: the other columns' mark, or else the only likely one."""
    if options and options.decimal:
        return {"point": ".", "comma": ","}[options.decimal]
    row = pc.index(marked := pc.match_substring_regex(cells, "[.,]"), True).as_py()
    mark = "." if "." in cells[row].as_py() else ","
    if len(proven) == 1:
        return next(iter(proven))
    if (not proven and pc.all(marked).as_py()) if table.semicolons else mark == ".":
        return mark
    raise UserError(
        f"{_place(name, cells, row, table)}, where {mark!r} may mark decimals or thousands.\n"
        f"Save the numbers without thousands marks{or_set(options, 'decimal=point', 'name the mark')}."
    )


def _dates(
    name: str, cells: pa.ChunkedArray, table: RawTable, options: TableOptions | None, trained: str
) -> dict[str, Any]:
    """The column in UTC under its format, which is empty for ISO 8601. Nothing if most cells are not dates."""
    distinct = cells.unique().drop_null()
    guesses = [_date_formats(cell) for cell in distinct[:: 1 + len(distinct) // 12].to_pylist()]
    if sum(map(bool, guesses)) < 0.6 * len(guesses):
        return {}
    text, found, faults = cells.to_pandas(), dict[str, Any](), []
    for written in sorted(set().union(*guesses)):
        moments = pd.to_datetime(text, format=written or "ISO8601", utc=True, errors="coerce").dt.tz_localize(None)
        if (failed := moments.isna() & text.notna()).any():
            faults.append((failed.sum(), failed.argmax()))
        elif not any(moments.equals(other) for other in found.values()):
            found[written] = moments
    if not found:
        raise UserError(
            f"{_place(name, cells, min(faults)[1], table)}, which is not a date written like the others.\n"
            f"Write dates as 2024-01-31{or_set(options, f'text={name}', 'read the column as categories')}."
        )
    first = {"day-first": "%d", "month-first": "%m", None: trained[:2]}[options.dates if options else None]
    if chosen := [written for written in found if len(found) == 1 or written[:2] == first]:
        return {chosen[0]: found[chosen[0]].to_numpy()}
    one, other, *_ = found.values()
    raise UserError(
        f"{_place(name, cells, ((one != other) & one.notna()).argmax(), table)}, which may have the day or the month "
        f"first.\nWrite dates as 2024-01-31{or_set(options, 'dates=day-first', 'choose day-first or month-first')}."
    )


def _date_formats(cell: str) -> set[str]:
    """Those that pandas sees in it. It knows neither short years nor AM and PM, so it is shown a long date alone."""
    day, time = re.split(r"(?=[T ]\d\d?:\d\d)|$", cell, maxsplit=1)
    long = re.sub(r"^((\d\d?|[^\W\d]+)[-/. ]\w+[-/., ] ?)(\d\d)$", r"\g<1>20\3", day)
    with warnings.catch_warnings(action="ignore"):
        guesses = {pd.tseries.api.guess_datetime_format(long, dayfirst) or "" for dayfirst in (False, True)}
    time = re.sub(r"[-+]\d\d:?\d\d$", "%z", re.sub(r"(?i)[ap]m$", "%p", time.replace("%", "")))
    for part in ("%I" if "%p" in time else "%H", "%M", "%S", "%f"):
        time = re.sub(r"\d+", part, time, count=1)
    days = {guess.replace("%Y", "%Y" if long == day else "%y") for guess in guesses if _WHOLE_DATE.match(guess)}
    if "%Y-%m-%d" in days and "%p" not in time:
        return {""}
    return {each.replace("%B", month) + time for each in days for month in ("%b", "%B")}


def _words(name: str, cells: pa.ChunkedArray, table: RawTable, options: TableOptions | None) -> Any:
    """Booleans or text, unless it is plainly a column of measurements with a slip in it."""
    lower = pc.ascii_lower(cells)
    if len(words := lower.unique().drop_null()) <= 2 and set(words.to_pylist()) in _BOOLEANS:
        truth = pc.is_in(lower, pa.array([word for word, value in TRUTH.items() if value]))
        return pd.arrays.BooleanArray(truth.to_numpy(), cells.is_null().to_numpy())
    sample = cells.drop_null()[:: 1 + len(cells) // 5000]
    values = sample.filter(pc.match_substring_regex(_bare(sample), _WITH_UNIT))
    varied = len(values.unique()) >= min(11, 0.75 * len(values))
    if len(values) >= 0.75 * len(sample) and (varied or pc.any(pc.match_substring_regex(values, r"\d[.,]\d")).as_py()):
        fits = max((_fit(cells, mark) for mark in NUMBER), key=lambda fits: pc.sum(fits).as_py())
        raise UserError(
            f"{_place(name, cells, pc.index(fits, False).as_py(), table)}, which is not a plain number.\n"
            f"Correct or empty such cells{or_set(options, f'text={name}', 'read the column as categories')}."
        )
    return _categories(cells)


def _place(name: str, cells: pa.ChunkedArray, row: int, table: RawTable) -> str:
    return f"Column {name!r} of {table.source} holds {cells[row].as_py()[:40]!r} in data row {row + 1:,}"
