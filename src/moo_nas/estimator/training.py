"""What `fit` was given, checked and turned into distinct weighted rows of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import _check_sample_weight

from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError, unknown
from moo_nas.data.tables import identifiers
from moo_nas.data.tables.encoder import Encoder, Selection, announce_dates, named_columns
from moo_nas.data.tables.groups import Groups, joined, numbered
from moo_nas.data.tables.kinds import interpret_column, numbered_dates
from moo_nas.formulas.ranges import Ranges, ranges_of
from moo_nas.formulas.scaled import MAX_VALUE

MAX_CLASSES = 200

_KEEP = "the parameter keep=[{!r}]"


@dataclass(frozen=True)
class TrainingRows:
    """Equal rows are one row with their weights summed, in an order that their values fix.

    So a weight of 2 is the same as a repeat, and the order of the rows changes nothing.
    """

    encoder: Encoder
    classes: Array
    features: Floats
    labels: Ints
    weights: Array
    groups: Ints | None
    """None if every row is a group of its own."""
    copies: Floats
    """How many separate cases each row stands for. Rows that were found to be copies of one case count once."""
    ranges: Ranges

    @staticmethod
    def of(
        table: Any, target: Any, sample_weight: Any, groups: Any, keep: Sequence[str], *, numeric: bool = False
    ) -> "TrainingRows":
        """The `classes` of a `numeric` target are its different values."""
        if target is None:
            raise UserError("The estimator requires y to be passed, but the target y is None.")
        target = _checked_numbers(target) if numeric else _checked_target(target)
        check_consistent_length(table, target)
        weights = _check_sample_weight(sample_weight, target, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise UserError("Every sample weight is zero. Give some rows a weight above zero.")
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        classes, labels = np.unique(target[rows], return_inverse=True)
        if not numeric:
            _check_classes(classes, np.bincount(labels), weighted=sample_weight is not None)
        if isinstance(table, pd.DataFrame) and (dates := numbered_dates(table)):
            table = table.copy(deep=False)
            for name, days in dates.items():
                table[name] = days
        ids, grouping = _ids_and_groups(table, rows, None if numeric else labels, groups, keep)
        encoder = Encoder.fit(table, rows, without=ids, trends=keep)
        features = encoder.transform(table, rows)
        keys = labels.astype(np.uint64)
        for column in features.T:
            keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + (column + 0.0).view(np.uint64)
        if grouping is not None:
            keys = np.unique(keys, return_inverse=True)[1].astype(np.uint64) * len(keys) + grouping.astype(np.uint64)
        _, first, twins = np.unique(keys, return_index=True, return_inverse=True)
        shared = grouping is not None and len(np.unique(grouping)) < len(first)
        merged = numbered(grouping[first]) if grouping is not None and shared else None
        summed = np.bincount(twins, weights[rows])
        copies = _copies(summed, labels[first]) if grouping is None and not numeric else np.ones(len(first))
        ranges = ranges_of(encoder, table, rows, grouping)
        return TrainingRows(encoder, classes, features[first], labels[first], summed, merged, copies, ranges)


def _copies(weights: Array, labels: Ints) -> Floats:
    """Whole weights count cases, apart from a factor that all of a class share."""
    copies = np.ones(len(weights))
    for rows in (labels == label for label in np.unique(labels)):
        if (weights[rows] % 1 == 0).all() and weights[rows].max() < 2**53:
            copies[rows] = weights[rows] / np.gcd.reduce(weights[rows].astype(np.int64))
    return copies


def checked_table(table: Any) -> Any:
    """A data frame as it is, for the encoder to read; anything else as a 2-D array."""
    if not isinstance(table, pd.DataFrame):
        return check_array(table, dtype=None, ensure_all_finite=False)
    if table.empty:
        raise UserError(f"The table is empty: its shape is {table.shape}. Give it rows and columns.")
    return table


def _checked_numbers(target: Any) -> Floats:
    values = column_or_1d(target, warn=True)
    if missing := int(pd.isna(values).sum()):
        raise UserError(f"The target y has NaN or no value in {missing:,} rows. Leave those rows out.")
    numbers: Floats = np.asarray(pd.to_numeric(values, errors="coerce"), np.float64)
    if values.dtype.kind in "mM" or np.isnan(numbers).any():
        raise UserError(
            f"The target y holds {values[np.isnan(numbers).argmax()]!r}, which is not a number.\n"
            "Convert it, or use GPClassifier for classes."
        )
    if np.abs(numbers).max() > MAX_VALUE:
        raise UserError(f"The target y holds infinity, or a value past {MAX_VALUE:g}. Rescale or correct it.")
    return numbers


def _checked_target(target: Any) -> Array:
    labels: Array = column_or_1d(target, warn=True)
    if missing := int(pd.isna(labels).sum()):
        raise UserError(f"The target y has NaN or no label in {missing:,} rows. Leave those rows out.")
    kind = type_of_target(labels, input_name="y")
    if kind not in ("binary", "multiclass"):
        raise UserError(
            f"Unknown label type: the target y is {kind}. Give each row a class, as a whole number or text."
        )
    return labels


def _check_classes(classes: Array, counts: Ints, *, weighted: bool) -> None:
    labels = classes.tolist()
    if len(labels) < 2:
        raise UserError(f"The target y has only one class, {labels[0]!r}. Bring rows of another class.")
    if len(labels) > MAX_CLASSES:
        raise UserError(
            f"The target y has {len(labels):,} different values, and the limit is {MAX_CLASSES} classes.\n"
            "If it is continuous, use GPRegressor."
        )
    spellings: dict[str, Any] = {}
    for label in labels:
        if (other := spellings.setdefault(" ".join(str(label).casefold().split()), label)) != label:
            raise UserError(f"The labels {other!r} and {label!r} differ only in letter case or spacing. Use one.")
    if counts.min() < 2 and not weighted:
        raise UserError(
            f"Only one row has the class {labels[counts.argmin()]!r}, and 1 sample is too few to learn from.\n"
            "Add such rows, or check the labels."
        )


def _ids_and_groups(
    table: Any, rows: Selection, labels: Ints | None, given: Any, keep: Sequence[str]
) -> tuple[list[str], Groups | None]:
    """The columns that are no features, and the group of each of the `rows`, as the command finds them in a file."""
    frame = _typed(table).iloc[rows]
    named = [given] if isinstance(given, str) and given != "off" else []
    for name in {*named, *keep} - set(frame):
        raise unknown("column", name, frame)
    others = frame.drop(columns=named)
    found = (
        identifiers.for_regression(others, keep) if labels is None else identifiers.by_contents(others, labels, keep)
    )
    if given is None:
        groups = found.groups(frame, keep=_KEEP, group="groups={!r} to fit", off="fit(X, y, groups='off')")
    else:
        found.ids = [name for name in found.ids if name not in found.unclear]
        if isinstance(given, str):
            column = frame[given] if named else None
        else:
            check_consistent_length(table, given)
            column = pd.Series(column_or_1d(np.asarray(given))[rows])
        groups = None if column is None else joined(identifiers.by_value(column), found.copies)
    # An array has no header to tell a row number from a measurement.
    ids = [name for name in found.ids if isinstance(table, pd.DataFrame) or name in found.owners]
    ids = ids if len(ids) + len(named) < frame.shape[1] else []
    identifiers.announce(ids, _KEEP)
    announce_dates([name for name in frame.select_dtypes(["datetime", "datetimetz"]) if name not in keep], _KEEP)
    if (
        groups is not None
        and labels is not None
        and groups is not found.copies
        and min(len(np.unique(groups[labels == label])) for label in np.unique(labels)) < 2
    ):
        raise UserError(
            "All rows of one class are in one group, so none can be left out to test on.\n"
            "Bring more groups of that class, or call fit(X, y, groups='off')."
        )
    return ids + named, groups


def _typed(table: Any) -> pd.DataFrame:
    """Numbers, dates and categories, as a file would give them."""
    columns = {}
    for name, cells in named_columns(table).items():
        column = pd.Series(cells, copy=False).reset_index(drop=True)
        if column.dtype.kind == "O" and (identifiers.is_named_like_id(name) or identifiers.are_codes(column[:100])):
            column = column.astype("category")
        elif column.dtype.kind != "m":
            column = interpret_column(name, column)[0]
        inexact = column.dtype.kind in "bf" or (column.dtype.kind in "iu" and column.hasnans)
        columns[name] = column.to_numpy(np.float64, na_value=np.nan) if inexact else column
    return pd.DataFrame(columns, copy=False)
