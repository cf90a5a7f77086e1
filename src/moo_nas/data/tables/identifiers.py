"""Columns that name a row or its owner, and the groups that follow. As features they give the classes away."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices
from moo_nas.data.tables.groups import Groups, Likeness, Profiles, copies_but_for_one, first_rows, joined
from moo_nas.data.tables.kinds import throughout
from moo_nas.data.tables.standalone import parse, text_key

_ID = {"id", "uuid", "guid"}
_PEOPLE = {"patient", "subject", "participant"}
_ROW_NUMBER = re.compile(r"unnamed: 0(\.\d+)?|index|level_0|row ?(number|num|no|names?)?|no\.?|#", re.IGNORECASE)
_AXIS = re.compile(r"^([a-hj-z]|[xX]\d+)$|(?i:time|year|month|week|day|hour|min|sec|step|age|dose)")
_CODE = re.compile(r"\d{16,}|\d{4,}[a-z]|(\d{2,4} ){2,}\d{4}")
_FEWEST, _FEW = 8, 20
"""A column with fewer values than the first is a category. Up to the second, it takes more to make it an id."""
_OLDEST = 120


@dataclass
class Identifiers:
    """What a table says about whose rows it holds."""

    ids: list[str]
    """Columns that are not features."""
    owners: list[str] = field(default_factory=list)
    """Columns whose values make groups."""
    unclear: list[str] = field(default_factory=list)
    """Columns that may be an id or a telling category."""
    copies: Groups | None = None

    def groups(self, frame: pd.DataFrame, *, keep: str, group: str, off: str) -> Groups | None:
        """The groups, with a notice. The arguments say how the user overrules them; `{}` is a column's name."""
        for name in self.unclear:
            raise UserError(
                f"Rows that share a {name!r} nearly always share their class, so it may be an id or a telling "
                f"category.\nIf it is an id, add {group.format(name)}. If it is a feature, add {keep.format(name)}."
            )
        groups = self.copies
        for name in self.owners:
            groups = joined(groups, by_value(frame[name]))
        kinds = [f"rows with one {name!r}" for name in self.owners]
        if self.copies is not None:
            kinds.append(f"exact copies ({len(self.copies) - self.copies.max() - 1:,} rows repeat another)")
        if kinds:
            notices.warning(f"Kept together in training or in testing: {' and '.join(kinds)}; {off} parts them.")
        return groups


def by_names(frame: pd.DataFrame, kept: Collection[str]) -> Identifiers:
    """Row numbers, text that hardly ever repeats, and columns that are named like ids."""
    columns = {name: column for name, column in frame.items() if name not in kept and _is_discrete(column)}
    owners = [name for name, column in columns.items() if _names_owners(name, column)]
    ids = [name for name, column in columns.items() if name in owners or _names_rows(column, frame.columns[0])]
    owners.sort(key=lambda name: (not _names_people(name), -frame[name].nunique()))
    return Identifiers(ids, owners[:1])


def by_contents(frame: pd.DataFrame, labels: NDArray[Any], kept: Collection[str]) -> Identifiers:
    """Also exact copies, and columns of any name whose rows are far more alike than other rows.

    Each group that is found then counts as one row. So a patient's age is no id, though her visits all share it.
    """
    named = by_names(frame, kept)
    values = {name: column.nunique() for name, column in frame.items() if name not in kept and _is_discrete(column)}
    features = frame.drop(columns=named.ids)
    groups = _copies(features, values)
    found = Identifiers(named.ids, [*filter(_names_people, named.owners)], copies=groups)
    for name in found.owners:
        groups = joined(groups, by_value(frame[name]))
    while True:
        rows = slice(None) if groups is None else first_rows(groups)
        repeating = {name: count for name, count in values.items() if _FEWEST <= count < len(frame)}
        evidence = _evidence(frame.iloc[rows], features.iloc[rows], labels[rows], repeating)
        if not (evidence := {name: each for name, each in evidence.items() if name not in found.owners}):
            break
        owner = _likeliest(evidence, frame, named.ids)
        found.owners.append(owner)
        groups = joined(groups, by_value(frame[owner]))
        leads = owner == frame.columns[0] and _could_measure(frame[owner]) and frame[owner].max() > _OLDEST
        if owner not in found.ids and (leads or not _could_measure(frame[owner])):
            found.ids.append(owner)
            found.unclear += [] if _is_clear(evidence[owner], values[owner]) else [owner]
    shops = [  # named like ids, but each value has many rows, which are no more alike than others
        name
        for name in named.ids
        if name not in found.owners and not _names_people(name) and len(frame) > _FEW * values[name]
    ]
    found.ids = [name for name in found.ids if name not in shops]
    found.owners = found.owners or [name for name in named.owners if name not in shops]
    if groups is not None:
        found.ids += [
            name
            for name, count in values.items()
            if name not in found.ids and count == groups.max() + 1 and _names_groups(frame[name].iloc[rows], frame)
        ]
    return found


def for_regression(frame: pd.DataFrame, kept: Collection[str]) -> Identifiers:
    """`by_contents` where there are no classes to give an id away.

    A table of measurements often has one row for each year or dose, in order. So a column of different whole numbers
    is an id only if it is named like one, or counts the rows and is not named like a time or a coordinate.
    """
    measured = [
        name
        for name, column in frame.select_dtypes("number").items()
        if column.is_unique
        and not (is_named_like_id(name) or _ROW_NUMBER.fullmatch(name))
        and (frame.shape[1] == 1 or _AXIS.search(name) or not _counts_rows(column))
    ]
    return by_contents(frame, np.random.default_rng(0).integers(2, size=len(frame)), [*kept, *measured])


def announce(ids: list[str], keep: str) -> None:
    """Say which columns are left out, and how to `keep` one."""
    if ids:
        notices.warning(f"Not used as features, since they look like ids: {some(ids)}; {keep.format('NAME')} uses one.")


def by_value(column: pd.Series) -> Groups:
    """Rows with one value are a group, whatever its letter case. A row without a value is a group of its own."""
    codes, written = pd.factorize(column)
    merged = pd.factorize(parse({"kind": "text"}, np.asarray(written, dtype=object)))[0]
    groups: Groups = np.append(merged, 0)[codes]
    groups[codes < 0] = len(written) + np.arange((codes < 0).sum())
    return groups


def some(names: list[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (f" and {len(names) - 8:,} more" if len(names) > 8 else "")


def is_named_like_id(name: str) -> bool:
    """`id`, `patient_id`, `PassengerId` or `subject`, but not `acid` or `patient_age`."""
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    stems = {f"{owner}{ending}" for owner in _PEOPLE for ending in ("", "id", "no", "nr", "number", "code")}
    return bool(words) and (words[-1] in _ID or words[0] in _ID or "".join(words) in stems)


def are_codes(cells: Iterable[Any]) -> bool:
    """Ids that pass for numbers, but have too many digits for one, a check letter, or blocks as in 380 143 9442."""
    codes = map(_CODE.fullmatch, filter(None, map(text_key, cells)))
    return bool(next(codes, None)) and all(codes)


def _copies(features: pd.DataFrame, values: dict[str, int]) -> Groups | None:
    """Rows that are equal but for columns that never repeat, and one more counter, code or date."""
    unique = [name for name in features if values.get(name) == len(features)]
    stamps = [name for name in features if name not in unique and (name in values or features[name].dtype.kind == "M")]
    return copies_but_for_one(features.drop(columns=unique), stamps)


def _likeliest(evidence: dict[str, Likeness], frame: pd.DataFrame, named: list[str]) -> str:
    """Of the columns with about the best evidence: one named like an id, or else no measurement, or else text."""
    best = max(each.columns for each in evidence.values())
    return min(
        (name for name, each in evidence.items() if each.columns > best - 0.1),
        key=lambda name: (name not in named, _could_measure(frame[name]), frame[name].dtype != "category"),
    )


def _evidence(
    frame: pd.DataFrame, features: pd.DataFrame, labels: NDArray[Any], values: dict[str, int]
) -> dict[str, Likeness]:
    """Of the columns with so many `values`, those that look like an owner's id."""
    if not (candidates := [name for name in values if _could_own(frame[name])]):
        return {}
    profiles = Profiles(features, labels)
    measured = {name: profiles.likeness(frame[name]) for name in candidates}
    return {name: alike for name, alike in measured.items() if alike and _owns(alike, values[name], frame[name])}


def _owns(alike: Likeness, values: int, column: pd.Series) -> bool:
    """Whether rows that share a value are far more alike than others, or far more often of one class."""
    scale = values <= _FEW and column.dtype != "category" and column.max() < 10_000  # A dose or a year may decide.
    if alike.columns > 0.8 or (
        alike.pure and ((alike.label > 0.4 and not scale) or alike.varying > 0.15 + alike.error)
    ):
        return True
    if values <= _FEW:
        return alike.columns > 0.4 and alike.label > 0.7
    if alike.size <= _FEW and alike.varying > 0.25 + alike.error:
        return True
    return (alike.columns > 0.5 and max(alike.varying, alike.label) > 0.3) or alike.label > 0.5 + 2 * alike.error


def _is_clear(alike: Likeness, values: int) -> bool:
    """Whether the other columns bear out what the classes suggest."""
    return alike.columns > 0.8 if values <= _FEW else alike.columns > 0.2 or alike.closest > 0.5


def _could_own(column: pd.Series) -> bool:
    """No value fills a third of the rows, as 0 may in a count."""
    return bool(column.value_counts().max() * 3 < len(column))


def _could_measure(column: pd.Series) -> bool:
    """Small numbers, such as ages, that do not count up from 1 or 101. They may make groups, but remain a feature."""
    if column.dtype == "category" or column.max() >= 1000:
        return False
    return bool(column.min() % 100 > 1 or column.nunique() < 0.95 * (column.max() - column.min() + 1))


def _counts_rows(column: pd.Series) -> bool:
    """Whether it goes up from 0 or 1, one at a time, but for some rows that were left out."""
    return bool(column.min() <= 1 and column.is_monotonic_increasing and column.max() < 1.2 * len(column))


def _names_people(name: str) -> bool:
    return any(owner in name.lower() for owner in _PEOPLE)


def _names_owners(name: str, column: pd.Series) -> bool:
    """Whether it is named like an id, and several rows share a value."""
    return is_named_like_id(name) and bool((3 if _names_people(name) else _FEW) < column.nunique() < column.count())


def _names_rows(column: pd.Series, first: str) -> bool:
    """Whether it is a row number, an id, or text that hardly ever repeats."""
    name, count, distinct = str(column.name), column.count(), column.nunique()
    named = is_named_like_id(name) or _ROW_NUMBER.fullmatch(name)
    if name.startswith("Unnamed: 0") or (distinct == count > 1 and named):
        return True
    if column.dtype == "category":
        return bool(distinct > max(5, 0.9 * count))
    if distinct < len(column) or distinct < 10:
        return False
    dense = column.max() - column.min() < (2 * distinct if distinct > _FEW else distinct)
    return bool(dense or (name == first and column.is_monotonic_increasing))


def _names_groups(column: pd.Series, frame: pd.DataFrame) -> bool:
    """Given one row of each group. A first column of long numbers, all of one length, is a code too."""
    if _could_measure(column):
        return False
    if column.name == frame.columns[0] and column.dtype != "category" and column.min() >= 10_000:
        return len(f"{column.min():.0f}") == len(f"{column.max():.0f}")
    return _names_rows(column, frame.columns[0])


def _is_discrete(column: pd.Series) -> bool:
    if column.dtype == np.float64:
        return throughout(column.to_numpy(), lambda part: not (np.floor(part) < part).any())
    return bool(column.dtype == "category" or column.dtype.kind in "iu")
