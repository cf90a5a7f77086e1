"""What `fit` was given, checked and turned into distinct weighted rows of numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import _check_sample_weight

from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError, notices
from moo_nas.data.tables import identifiers
from moo_nas.data.tables.encoder import Encoder

MAX_CLASSES = 200


@dataclass(frozen=True)
class Training:
    """Equal rows are one row with their weights summed, in an order that their values fix.

    So a weight of 2 is the same as a repeat, the order of the rows changes nothing, and no row is left out of a
    fit that has its twin.
    """

    encoder: Encoder
    classes: Array
    features: Floats
    labels: Ints
    weights: Array

    @staticmethod
    def of(table: Any, target: Any, sample_weight: Any) -> "Training":
        target = _checked_target(target)
        check_consistent_length(table, target)
        weights = _check_sample_weight(sample_weight, target, dtype=np.float64, ensure_non_negative=True)
        if not weights.any():
            raise UserError("Every sample weight is zero. Give some rows a weight above zero.")
        rows = slice(None) if weights.all() else np.flatnonzero(weights)
        classes, labels = np.unique(target[rows], return_inverse=True)
        _check_classes(classes, np.bincount(labels), weighted=sample_weight is not None)
        encoder = _without_ids(Encoder.fit(table, rows), table)
        features = encoder.transform(table, rows)
        keys = labels.astype(np.uint64)
        for column in features.T:
            keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9) + (column + 0.0).view(np.uint64)
        _, first, twins = np.unique(keys, return_index=True, return_inverse=True)
        return Training(encoder, classes, features[first], labels[first], np.bincount(twins, weights[rows]))


def checked_table(table: Any) -> Any:
    """A data frame as it is, for the encoder to read; anything else as a 2-D array."""
    if not isinstance(table, pd.DataFrame):
        return check_array(table, dtype=None, ensure_all_finite=False)
    if table.empty:
        raise UserError(f"The table is empty: its shape is {table.shape}. Give it rows and columns.")
    return table


def _checked_target(target: Any) -> Array:
    if target is None:
        raise UserError("GPClassifier requires y to be passed, but the target y is None.")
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
            "If it is continuous, cut it into classes."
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


def _without_ids(encoder: Encoder, table: Any) -> Encoder:
    """In a table that is sorted by class, a row number gives the class away."""
    if not isinstance(table, pd.DataFrame):
        return encoder
    ids = [str(name) for name in table if identifiers.is_named_like_row_id(str(name)) and _is_id(table[name])]
    features = [feature for feature in encoder.features if feature["column"] not in ids]
    if not ids or not features:
        return encoder
    notices.warning(
        f"Not used as features, since they look like ids: {', '.join(map(repr, ids))}. Rename one to use it."
    )
    return Encoder(encoder.inputs, features)


def _is_id(column: pd.Series) -> bool:
    whole = column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())
    return whole and bool(column.nunique() > min(20, column.count() - 1))
