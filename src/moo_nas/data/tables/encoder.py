"""From columns of any kind to numbers without gaps, by rules learnt from the training rows alone."""

import contextlib
import inspect
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices
from moo_nas.data.tables import standalone
from moo_nas.data.tables.options import FORMATS, MAX_CELLS, TableOptions

if TYPE_CHECKING:
    import pandas as pd

MAX_LEVELS = 20
"""Of a text column, the commonest values that become features."""

Feature = dict[str, Any]
"""`name`, `column`, `kind` (number, date or text), `format`, `take`, and a `fill` or a `level`."""
Selection = NDArray[np.intp] | slice

_TAKES = {
    "number": ("value", "missing"),
    "date": ("value", "month", "weekday", "hour", "missing"),
    "text": ("equals",),
}


@dataclass(frozen=True)
class Encoder:
    """`inputs` names the training table's columns (x0, x1, ... for an array). It is all plain data."""

    inputs: list[str]
    features: list[Feature]

    @classmethod
    def fit(
        cls, table: Any, rows: Selection = slice(None), *, without: Collection[str] = (), trends: Collection[str] = ()
    ) -> Self:
        """Learn from the `rows` of a data frame or a 2-D array. A column of numbers stays as it is.

        A date gives its month, weekday and hour. Only those among `trends` also give their place in the calendar.
        """
        columns = named_columns(table)
        written = json.loads(getattr(table, "attrs", {}).get(FORMATS, "{}"))
        features = []
        for name, column in columns.items():
            if name in without:
                continue
            described, column = _describe(name, column, written.get(name))
            with _as_user_error():
                values, codes = _parse(described, column, rows)
            features += (
                _levels(described, values, codes)
                if described["kind"] == "text"
                else _measures(described, values[codes], trend=name in trends)
            )
        if not features:
            raise UserError("No column varies from row to row, so there is nothing to learn from.")
        taken = set()
        for feature in features:
            while feature["name"] in taken or (feature["name"] in columns and feature["name"] != feature["column"]):
                feature["name"] += "'"
            taken.add(feature["name"])
        return cls(list(columns), features)

    @property
    def names(self) -> list[str]:
        """Each feature's name, such as `age`, `age is missing`, `sex=f` or `seen (month)`."""
        return [feature["name"] for feature in self.features]

    @property
    def columns(self) -> list[str]:
        """The inputs that some feature reads."""
        return list(dict.fromkeys(feature["column"] for feature in self.features))

    def positions(self, columns: Iterable[str]) -> list[int]:
        """The feature that stands for each column: its value, or its first category; -1 if it has none."""
        first: dict[str, int] = {}
        for position, feature in sorted(enumerate(self.features), key=lambda item: item[1].get("level") == ""):
            first.setdefault(feature["column"], position)
        return [first.get(column, -1) for column in columns]

    def transform(self, table: Any, rows: Selection = slice(None)) -> NDArray[np.float64]:
        """Finite (rows, features), column-major. A frame is matched by name, and an array by position."""
        count = len(np.arange(len(table))[rows])
        if count * len(self.features) > 2 * MAX_CELLS:
            raise UserError(
                f"{count:,} rows of {len(self.features):,} features, one for each category, pass the limit "
                f"of {2 * MAX_CELLS:,} values.\nUse fewer rows or fewer text columns."
            )
        result = np.empty((count, len(self.features)), order="F")
        places = defaultdict(list)
        for index, feature in enumerate(self.features):
            places[feature["column"]].append(index)
        for name, values, codes in self.parsed(table, rows):
            for index in places[name]:
                result[:, index] = standalone.derive(self.features[index], values)[codes]
        return result

    def parsed(self, table: Any, rows: Selection = slice(None)) -> Iterator[tuple[str, Any, Selection]]:
        """Each of `columns`: its name, its values as numbers or normalised text, and each row's position among them."""
        columns = named_columns(table)
        unnamed = self.inputs == [f"x{index}" for index in range(len(self.inputs))]
        if not hasattr(table, "columns") or (unnamed and not columns.keys() & set(self.inputs)):
            if len(columns) != len(self.inputs):
                raise UserError(f"The table has {len(columns)} columns, but the model takes {len(self.inputs)}.")
            columns = dict(zip(self.inputs, columns.values(), strict=True))
        with _as_user_error():
            found = standalone.match_columns(self.columns, list(columns))
            for name, feature in {feature["column"]: feature for feature in self.features}.items():
                yield name, *_parse(feature, columns[found[name]], rows)

    def read(self, path: str | Path, options: TableOptions | None = None) -> "pd.DataFrame":
        """The columns of a new file that `transform` needs, read as the training table's were."""
        from moo_nas.data.tables.formats import read_cells
        from moo_nas.data.tables.kinds import interpret

        table = read_cells(path, options)
        with _as_user_error(f"{path}: "):
            found = standalone.match_columns(self.columns, list(table.columns))
        formats = {feature["column"]: feature["format"] for feature in self.features if feature["format"]}
        table.columns = {name: table.columns[key] for name, key in found.items()}
        table.declared = {feature["column"] for feature in self.features if feature["kind"] == "text"}
        return interpret(table, options, trained=formats)

    def to_data(self) -> dict[str, Any]:
        """What `from_data` and the exported `encode` take."""
        return {"inputs": self.inputs, "features": self.features}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Self:
        """The encoder of a saved model, checked."""
        with contextlib.suppress(KeyError, TypeError):
            inputs, features = list(data["inputs"]), list(data["features"])
            known = {name for name in inputs if isinstance(name, str)}
            kinds = {one["column"]: one["kind"] for one in features}
            is_sound = all(_is_sound(one) and one["kind"] == kinds[one["column"]] for one in features)
            if len(known) == len(inputs) and kinds.keys() <= known and is_sound:
                return cls(inputs, features)
        raise UserError("The model's description of its columns is damaged. Export the model again.")

    @staticmethod
    def source() -> str:
        """Python source, needing only NumPy, that defines `encode(encoder.to_data(), table)`."""
        return inspect.getsource(standalone).partition('"""\n')[2].lstrip()


def announce_dates(names: list[str], keep: str) -> None:
    """Say which dates have lost their trend, and how to `keep` it."""
    for name in names:
        notices.warning(
            f"Only the month, weekday and hour of {name!r} are used, so that the model does not drift with the "
            f"calendar; {keep.format(name)} also uses the date itself, as suits a date of birth."
        )


def named_columns(table: Any) -> dict[str, Any]:
    """Series or 1-D arrays by name, without copying."""
    if hasattr(table, "columns"):
        columns = {str(name): table[name] for name in table.columns}
        if len(columns) < len(table.columns):
            twice = Counter(map(str, table.columns)).most_common(1)[0][0]
            raise UserError(f"The table has two columns named {twice!r}. Give each column its own name.")
        return columns
    array = np.asarray(table)
    if array.ndim != 2:
        raise UserError(f"The table has shape {array.shape}. Give it a row for each case and a column for each value.")
    if array.dtype.kind in "US":
        array = array.astype(str).astype(object)
    return {f"x{index}": column for index, column in enumerate(array.T)}


def _is_plain(column: Any) -> bool:
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "buifmM"


def _describe(name: str, column: Any, written: str | None) -> tuple[Feature, Any]:
    """A column's kind and format, and the column with any numbers or dates in its text parsed."""
    if not _is_plain(column):
        from moo_nas.data.tables.kinds import interpret_column

        column, found = interpret_column(name, column)
        written = found or written
    kind = "text" if column.dtype.name == "category" else "date" if column.dtype.kind == "M" else "number"
    return {"column": name, "kind": kind, "format": written}, column


def _parse(feature: Feature, column: Any, rows: Selection) -> tuple[Any, Selection]:
    """Parsed values, and each row's position among them: equal cells are parsed once."""
    if _is_plain(column) and feature["kind"] != "text":
        return standalone.parse(feature, np.asarray(column)[rows]), slice(None)
    import pandas as pd

    cells = pd.Series(column, copy=False).iloc[rows]
    if isinstance(cells.dtype, pd.DatetimeTZDtype) and feature["kind"] == "date":
        return standalone.parse(feature, cells.dt.tz_convert(None)), slice(None)
    if cells.dtype.kind in "buif" and feature["kind"] == "number":
        return standalone.parse(feature, cells.to_numpy(np.float64, na_value=np.nan)), slice(None)
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return standalone.parse(feature, np.asarray(distinct, dtype=object)), codes


def _measures(described: Feature, values: NDArray[np.float64], *, trend: bool) -> list[Feature]:
    """The value, with its median in the gaps; then a date's parts and a mark of the gaps, if they vary."""
    column, present, features = described["column"], ~np.isnan(values), []
    for take in _TAKES[described["kind"]]:
        if take == "value" and described["kind"] == "date" and not trend:
            continue
        name = {"value": column, "missing": f"{column} is missing"}.get(take, f"{column} ({take})")
        feature = {"name": name, **described, "take": take, "fill": 0.0}
        derived = standalone.derive(feature, values if take == "missing" else values[present])
        if take != "missing" and len(derived):
            feature["fill"] = float(np.partition(derived, len(derived) // 2)[len(derived) // 2])
        if take == "value" or (len(derived) and derived.min() < derived.max()):
            features.append(feature)
    return features


def _levels(described: Feature, keys: NDArray[np.object_], codes: Selection) -> list[Feature]:
    """A 0 or 1 for each common value, of which missing is one. A value that is new or rare has only zeros."""
    column = described["column"]
    counts: Counter[str] = Counter()
    for key, count in zip(keys, np.bincount(np.arange(len(keys))[codes], minlength=len(keys)).tolist(), strict=True):
        counts[key] += count
    if sum(map(bool, keys)) > sum(map(bool, counts)):
        notices.warning(f"Values of {column!r} that differ only in letter case or spacing count as one.")
    if len(counts) > MAX_LEVELS:
        notices.warning(f"Column {column!r} is text with {len(counts):,} values; the {MAX_LEVELS} commonest are used.")
    common = sorted(counts, key=lambda key: (-counts[key], key))[:MAX_LEVELS]
    # Of two values, the rarer says all there is; one value says nothing.
    levels = common[1:] if len(counts) <= 2 else sorted(common)
    return [
        {
            "name": f"{column}={level}" if level else f"{column} is missing",
            **described,
            "take": "equals",
            "level": level,
        }
        for level in levels
    ]


def _is_sound(feature: Feature) -> bool:
    constant = isinstance(feature["level"], str) if feature["take"] == "equals" else np.isfinite(feature["fill"])
    formats = (None, *standalone.NUMBER) if feature["kind"] == "number" else (None, str(feature["format"]))
    named = isinstance(feature["name"], str)
    return bool(named and constant and feature["take"] in _TAKES[feature["kind"]] and feature["format"] in formats)


@contextlib.contextmanager
def _as_user_error(prefix: str = "") -> Iterator[None]:
    """The standalone code cannot import our error, so it raises plain ones."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{prefix}{error}") from None
