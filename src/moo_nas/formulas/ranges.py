"""What a model's columns held in training, so that it can say when new data is unlike that."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from scipy.special import bdtrc

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import notices
from moo_nas.data.tables.encoder import MAX_LEVELS, Encoder, Selection
from moo_nas.formulas.algebra import rounded
from moo_nas.output.wording import counted, listed

_MOST_ROWS = 50_000
"""Of a larger table, so many are looked at, evenly spaced."""
_CHANCE = 1e-5
"""How seldom rows like the training rows may set off one warning."""
_MOST_WARNINGS = 10


@dataclass(frozen=True)
class Range:
    """One column."""

    missing: float
    """The share of rows without a value."""
    quantiles: list[float] = field(default_factory=list)
    """Of numbers: the least, the 10th, 50th and 90th centiles, and the greatest."""
    levels: list[str] = field(default_factory=list)
    """Of text: the commonest values."""
    outside: float = 0.0
    """The share of new values that would be none of the levels, or beyond the least and the greatest, by chance."""

    @classmethod
    def of(cls, values: Array, cases: float, *, is_measured: bool) -> Self:
        """The values come from at most so many independent `cases`."""
        known = _known(values)
        missing = rounded(1 - len(known) / len(values))
        if not (len(known) and is_measured):
            return cls(missing)
        if known.dtype.kind == "O":
            common = dict(Counter(known.tolist()).most_common(MAX_LEVELS))
            rare = len(known) - sum(count for count in common.values() if count > 1)
            return cls(missing, levels=sorted(common), outside=rounded((rare + 1) / (len(known) + 1)))
        quantiles = np.quantile(known, [0, 0.1, 0.5, 0.9, 1]).tolist()
        return cls(missing, quantiles, outside=rounded(2 / (min(len(known), cases) + 1)))

    @classmethod
    def from_data(cls, data: Any) -> Self:
        """Raises a built-in error for anything of the wrong shape."""
        quantiles, levels = [*map(float, data["quantiles"])], [*map(str.strip, data["levels"])]
        if len(quantiles) not in (0, 5):
            raise ValueError("quantiles")
        return cls(float(data["missing"]), quantiles, levels, float(data["outside"]))

    def difference(self, values: Array) -> str | None:
        """How these values are unlike the column's, if they are."""
        known = _known(values)
        if _exceeds(gaps := len(values) - len(known), len(values), self.missing + 0.2):
            return f"it is missing in {gaps / len(values):.0%} of the rows, and was in {self.missing:.0%}"
        if self.levels and known.dtype.kind == "O":
            return self._new_levels(known, len(values))
        return self._new_numbers(known, len(values)) if self.quantiles and known.dtype.kind == "f" else None

    def _new_levels(self, known: Array, rows: int) -> str | None:
        new = Counter(level for level in known.tolist() if level not in self.levels)
        is_closed = self.outside < 0.02 and len(self.levels) < MAX_LEVELS
        if not (new.total() > 0.02 * rows if is_closed else _exceeds(new.total(), rows, self.outside + 0.2)):
            return None
        shown, usual = (
            listed([repr(each[:40]) for each in levels], 4) for levels in ([*dict(new.most_common())], self.levels)
        )
        return f"it has {shown} in {new.total():,} of {counted(rows, 'row')}, where it had {usual}"

    def _new_numbers(self, known: Floats, rows: int) -> str | None:
        least, low, median, high, greatest = self.quantiles
        span, before = greatest - least, f"ran from {least:.4g} to {greatest:.4g} with a median of {median:.4g}"
        beyond = np.maximum(least - known, known - greatest)
        # A change of units multiplies. It can leave a value near the range's lower end, but far from it by ratio.
        is_far = (beyond > span) | ((least > 0) & (known < least / 4))
        has_moved = (
            is_far.sum() > max(0.01, 4 * self.outside) * len(known)
            or _exceeds(np.sum(beyond > 0), len(known), 0.03 + 5 * self.outside)
            or _exceeds(max(np.sum(known < low), np.sum(known > high)), len(known), 0.35 + 2 * self.outside)
        )
        if has_moved:
            share = f"{np.sum(beyond > 0):,} of {counted(rows, 'row')}"
            return f"its median is {np.median(known):.4g}, where it {before}. The value is outside that in {share}"
        if (is_wild := beyond > 10 * span).any():
            wildest = known[beyond.argmax()]
            return f"it has values such as {wildest:.4g} in {counted(int(is_wild.sum()), 'row')}, where it {before}"
        return None


Ranges = dict[str, Range]
"""By column."""


def ranges_of(encoder: Encoder, table: Any, rows: Selection = slice(None), groups: Array | None = None) -> Ranges:
    """A date has a range only if its trend is a feature. `groups` are those of the `rows`."""
    cases = np.inf if groups is None else len(np.unique(groups))
    measured = {feature["column"] for feature in encoder.features if feature["take"] in ("value", "equals")}
    return {
        name: Range.of(values, cases, is_measured=name in measured) for name, values in _columns(encoder, table, rows)
    }


def warn_if_unlike(ranges: Ranges, encoder: Encoder, table: Any, source: str = "The table") -> None:
    columns = _columns(encoder, table, slice(None)) if ranges else ()
    found = [(name, how) for name, values in columns if name in ranges and (how := ranges[name].difference(values))]
    for name, how in found[:_MOST_WARNINGS]:
        notices.warning(
            f"{source} is unlike the training data in {name!r}: {how}. Check its units and spelling, or the "
            "predictions may be wrong."
        )
    if others := [repr(name) for name, _ in found[_MOST_WARNINGS:]]:
        notices.warning(f"{source} is also unlike the training data in {listed(others)}.")


def _columns(encoder: Encoder, table: Any, rows: Selection) -> Iterator[tuple[str, Array]]:
    chosen = np.arange(len(table))[rows]
    for name, values, codes in encoder.parsed(table, chosen[:: 1 + len(chosen) // _MOST_ROWS]):
        yield name, values[codes]


def _known(values: Array) -> Array:
    return values[values != "" if values.dtype.kind == "O" else ~np.isnan(values)]


def _exceeds(count: Any, rows: int, share: float) -> bool:
    """Whether so many of the rows are too many to be that share by chance."""
    return bool(count > 0 and share < 1 and bdtrc(count - 1, rows, share) < _CHANCE)
