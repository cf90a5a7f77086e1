"""Columns that name a row or its owner. As features they give away a sorted table's classes."""

import re

import numpy as np
import pandas as pd

_ID = {"id", "uuid", "guid"}
_OWNERS = {"patient", "subject", "participant"}
_ROW_NUMBER = re.compile(r"unnamed: 0(\.\d+)?|index|level_0|row ?(number|num|no|names?)?|no\.?|#", re.IGNORECASE)
_FEW = 20
"""An id with no more values than this, such as a shop's, is a category."""


def is_named_like_id(name: str) -> bool:
    """`id`, `patient_id`, `PassengerId` or `subject`, but not `acid` or `patient_age`."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    joined = "".join(words)
    stems = {f"{owner}{ending}" for owner in _OWNERS for ending in ("", "id", "no", "nr", "number", "code")}
    return bool(words) and (words[-1] in _ID or words[0] in _ID or joined in stems)


def is_named_like_row_id(name: str) -> bool:
    """An id's name, or a row number's such as `index` or `Unnamed: 0`."""
    return is_named_like_id(name) or bool(_ROW_NUMBER.fullmatch(name))


def names_people(name: str) -> bool:
    """Whether an id is a patient's or a subject's."""
    return any(owner in name.lower() for owner in _OWNERS)


def names_owners(name: str, column: pd.Series) -> bool:
    """Whether it is an id that several rows share, such as a patient's."""
    if not is_named_like_id(name) or not _is_discrete(column):
        return False
    distinct = column.nunique()
    few = 3 if names_people(name) else _FEW
    return bool(few < distinct < column.count())


def names_rows(name: str, column: pd.Series, *, first: bool) -> bool:
    """Whether it is a row number, an id, or text that hardly ever repeats."""
    if not _is_discrete(column):
        return False
    count, distinct = column.count(), column.nunique()
    if name.startswith("Unnamed: 0") or (distinct == count > 1 and is_named_like_row_id(name)):
        return True
    if column.dtype == "category":
        return bool(distinct > max(5, 0.9 * count))
    if distinct < len(column) or distinct < 10:
        return False
    dense = column.max() - column.min() < (2 * distinct if distinct > _FEW else distinct)
    return bool(dense or (first and column.is_monotonic_increasing))


def _is_discrete(column: pd.Series) -> bool:
    if column.dtype == np.float64:
        values = column.to_numpy()
        return not any((np.floor(part) < part).any() for part in (values[:100], values))
    return bool(column.dtype == "category")
