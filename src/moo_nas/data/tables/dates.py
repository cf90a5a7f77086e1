"""Columns of text that hold dates."""

import datetime
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

ISO = "ISO8601"

_LIKE = (
    r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/](\d\d|\d{4})|\d\d?\.\d\d?\.(\d\d|\d{4})"
    r"|\d\d?[- ]MONTH[- ]\d{2,4}|MONTH \d\d?,? \d{4})([T ].*\d.*)?$"
).replace("MONTH", "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*")
_NUMBERED = ("%d/%m/{}", "%m/%d/{}", "%d-%m-{}", "%m-%d-{}", "%d.%m.{}")
_NAMED = ("%d %b {}", "%d-%b-{}", "%d %B {}", "%b %d, {}", "%B %d, {}", "%b %d {}", "%B %d {}")
_DAYS = (
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%Y-%m-%d",
    *(day.format(year) for year in ("%Y", "%y") for day in _NUMBERED + _NAMED),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


def look_like_dates(cells: pa.ChunkedArray) -> bool:
    """Whether most of the first cells have the shape of a date."""
    return bool((pc.mean(pc.match_substring_regex(cells.drop_null()[:1000], _LIKE)).as_py() or 0) >= 0.75)


def readings(cells: pa.ChunkedArray) -> tuple[dict[str, Any], int]:
    """The column in UTC under each format that fits it in its own way; if none does, a row at fault."""
    text, present = cells.to_pandas(), cells.is_valid().to_numpy()
    examples = cells.drop_null()[:3].to_pylist()
    formats = [day + time for day in _DAYS for time in _TIMES if any(_fits(one, day + time) for one in examples)]
    found: dict[str, Any] = {}
    faults = []
    starts_with_year = pc.any(pc.match_substring_regex(pa.array(examples), r"^\d{4}-")).as_py()
    for date_format in [ISO] * starts_with_year + formats:
        moments = pd.to_datetime(text, format=date_format, utc=True, errors="coerce").dt.tz_localize(None)
        if (failed := moments.isna().to_numpy() & present).any():
            faults.append((failed.sum(), failed.argmax()))
        elif date_format == ISO:
            return {ISO: moments}, 0
        elif not any(moments.equals(other) for other in found.values()):
            found[date_format] = moments
    return found, int(min(faults)[1] if faults else present.argmax())


def _fits(text: str, date_format: str) -> bool:
    try:
        datetime.datetime.strptime(text, date_format)
    except ValueError:
        return False
    return True
