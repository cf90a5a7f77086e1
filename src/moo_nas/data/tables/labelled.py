"""A user's file as a task of classification or regression."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices
from moo_nas.data.fingerprint import fingerprint
from moo_nas.data.tables import identifiers
from moo_nas.data.tables.encoder import announce_dates
from moo_nas.data.tables.formats import read_cells
from moo_nas.data.tables.groups import Groups, joined
from moo_nas.data.tables.kinds import interpret, numbered_dates
from moo_nas.data.tables.layout import RawTable
from moo_nas.data.tables.options import FORMATS, TableOptions
from moo_nas.data.tables.standalone import parse, text_key
from moo_nas.data.tables.target import (
    choose_positive,
    choose_target,
    is_numeric,
    read_labels,
    read_numbers,
    refuse_measurements,
)

_KEEP = '--set "table.keep={}"'


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """`frame` holds the feature columns, not yet encoded. Of two `classes` the second is the positive one."""

    name: str
    frame: pd.DataFrame
    target: str
    labels: NDArray[np.intp]
    """Each row's position in `classes`."""
    classes: tuple[str, ...]
    groups: NDArray[np.intp] | None
    trends: tuple[str, ...] = ()
    """Date columns whose days since 1970 are a feature."""
    times: pd.Series | None = None
    numbers: NDArray[np.float64] | None = None
    """The target, if it is a number. There are then no classes, and every label is 0."""

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.labels)

    @functools.cached_property
    def positive(self) -> NDArray[np.bool_]:
        return np.asarray(self.labels == 1)

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the values, which does not depend on how the file was saved."""
        groups = [] if self.groups is None else [self.groups.astype(np.int64)]
        cyclic = [name not in self.trends for name in self.frame.select_dtypes("datetime")]
        formats = json.loads(self.frame.attrs[FORMATS])
        values = (_values(column, formats.get(name)) for name, column in self.frame.items())
        return fingerprint(
            self.positive if self.numbers is None else self.numbers, *groups, *values, *[np.array(cyclic)] * any(cyclic)
        )

    @property
    def header(self) -> str:
        """The names that formulas know the columns by, or their digest if they are many."""
        names = ", ".join(self.frame)
        return names if len(names) <= 80 else fingerprint(np.array(list(self.frame), str))


def load_labelled(
    path: str | Path, options: TableOptions | None = None, *, many: bool = False, time: str | None = None
) -> LabelledTable:
    """Read a table, and choose its target, positive class, groups and features. Each choice is announced.

    With `many`, more than two classes stay as they are unless a positive one is named. The column `time` becomes
    `times`, and is no feature unless it is kept.
    """
    options = options or TableOptions()
    table = read_cells(path, options)
    if len(table.columns) < 2:
        raise UserError(f"{table.source} has one column. Separate the columns by commas, semicolons or tabs.")
    target = choose_target(table, options.target)
    grouping = [] if options.groups == "off" else table.find(options.groups or "")
    ignored, kept, text = (table.find(*names) for names in (options.ignore, options.keep, options.text))
    if target in (clock := table.find(time or "")):
        raise UserError(f"{target!r} is the target, so it cannot also be the time. Name a column of dates.")
    if target in grouping:
        raise UserError(f"{target!r} is the target, so it cannot also be the groups. Name a column of ids.")

    if options.rules == 1:
        text, table.declared = [*text, *table.declared], set()
    labels, classes, numbers = None, list[str](), None
    if not is_numeric(table, target, options):
        labels, classes = _take_classes(table, target, options, many)

    for name in set(ignored) - {*grouping, *clock, target}:
        table.columns.pop(name, None)
    ids = [name for name in table.columns if _is_text_id(name, table, [*kept, *clock, target], options.rules)]
    table.declared = table.declared - {target}
    frame = interpret(table, options, {*text, *grouping, *ids} - {target})
    if labels is None:
        frame, numbers = _take_numbers(frame, target, table.source)
    for name, days in numbered_dates(frame).items() if options.rules > 1 else ():
        frame[name] = days
    times = frame[clock[0]] if clock else None
    frame = frame.drop(columns=[name for name in clock if name not in kept + grouping])
    features, groups = _choose_features(frame, labels, grouping, kept, options)
    if not features:
        raise UserError(f"{table.source} has no column to learn from, apart from ids and constants. Add one.")
    dates = [name for name in features if frame[name].dtype.kind == "M"]
    trends = tuple(name for name in dates if name in kept or options.rules == 1)
    announce_dates([name for name in dates if name not in trends], _KEEP)
    name, labels = Path(path).name, np.zeros(len(frame), np.intp) if labels is None else labels
    return LabelledTable(name, frame[features], target, labels, tuple(classes), groups, trends, times, numbers)


def _take_classes(
    table: RawTable, target: str, options: TableOptions, many: bool
) -> tuple[NDArray[np.intp], list[str]]:
    """The labels and the classes. The table loses that column, and the rows that have no label."""
    labels, classes = read_labels(table.columns.pop(target), target, declared=target in table.declared)
    if (labels < 0).any() and classes:
        announce_gaps(labels < 0, target)
        _keep_rows(table, labels >= 0)
    labels = labels[labels >= 0]
    if many and len(classes) > 2 and options.positive is None:
        refuse_measurements(classes, np.bincount(labels), target)
        return labels, classes
    positive = choose_positive(labels, classes, target, options)
    negative = classes[1 - positive] if len(classes) == 2 else f"not {classes[positive]}"
    return (labels == positive).astype(np.intp), [negative, classes[positive]]


def _take_numbers(frame: pd.DataFrame, target: str, source: object) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """The other columns and the target, in the rows that have one."""
    numbers = read_numbers(frame.pop(target), source)
    if (gaps := np.isnan(numbers)).any():
        announce_gaps(gaps, target)
        frame, numbers = frame[~gaps].reset_index(drop=True), numbers[~gaps]
    if not np.ptp(numbers):
        raise UserError(f"The target {target!r} is always {numbers[0]:g}, so there is nothing to predict.")
    return frame, numbers


def announce_gaps(gaps: NDArray[np.bool_], target: str) -> None:
    notices.warning(f"Left out {gaps.sum():,} of {len(gaps):,} rows, which have no {target!r}.")


def _is_text_id(name: str, table: RawTable, kept: list[str], rules: int) -> bool:
    """Ids are read as text: 1001b is no slip among them, and long ones would lose digits as numbers."""
    cells = table.columns[name]
    if name in kept or not identifiers.is_named_like_id(name):
        return name not in kept and rules > 1 and identifiers.are_codes(cells[:100].to_pylist())
    return not any("." in text_key(cell).replace(",", ".") for cell in cells[:100].to_pylist())


def _keep_rows(table: RawTable, rows: NDArray[np.bool_]) -> None:
    mask = pa.array(rows)
    for name in table.columns:
        table.columns[name] = table.columns[name].filter(mask)


def _choose_features(
    frame: pd.DataFrame, labels: NDArray[np.intp] | None, grouping: list[str], kept: list[str], options: TableOptions
) -> tuple[list[str], Groups | None]:
    """The columns to learn from, and each row's group."""
    if labels is None:
        found = identifiers.for_regression(frame.drop(columns=grouping), kept)
    elif options.rules == 1:
        found = identifiers.by_names(frame, kept + grouping)
    else:
        found = identifiers.by_contents(frame.drop(columns=grouping), labels, kept)
    if options.groups is None:
        groups = found.groups(frame, keep=_KEEP, group='--set "table.groups={}"', off="--set table.groups=off")
    else:
        found.ids = [name for name in found.ids if name not in found.unclear]
        groups = joined(identifiers.by_value(frame[grouping[0]]), found.copies) if grouping else None
    identifiers.announce(found.ids, _KEEP)
    unused = {*found.ids, *grouping}
    constant = [
        name for name, column in frame.items() if name not in unused and name not in kept and _is_constant(column)
    ]
    if constant:
        notices.info(f"Not used as features, since they never vary: {identifiers.some(constant)}.")
    unused.update(constant)
    return [name for name in frame if name not in unused], groups


def _is_constant(column: pd.Series) -> bool:
    return all(part.nunique(dropna=False) < 2 for part in (column.iloc[:100], column))


def _values(column: pd.Series, written: str | None) -> NDArray[np.generic]:
    if column.dtype == "category":
        keys = parse({"kind": "text", "format": written}, np.array([*column.cat.categories, ""], object))
        values: NDArray[np.generic] = pd.util.hash_array(keys)[column.cat.codes.to_numpy()]
    elif column.dtype.kind == "M":
        values = column.to_numpy("datetime64[us]")
    else:
        values = column.to_numpy(np.float64, na_value=np.nan) if column.hasnans else column.to_numpy(np.float64)
    return values
