"""The kinds of variable: what values each takes, and how one is packed, shown and read back."""

import array
import ast
import contextlib
import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError
from moo_nas.core.spaces import onto_ends

MAX_INTEGER = 10**15
MAX_LENGTH = 100_000


class Variable:
    """In a packed design it takes `width` numbers."""

    width = 1
    is_list = False

    @property
    def count(self) -> int | None:
        """How many values it has, if that is finite."""
        raise NotImplementedError

    def unpack(self, packed: Floats) -> Any:
        raise NotImplementedError

    def pack(self, value: Any) -> Iterable[float]:
        return value if self.is_list else (value,)

    def key(self, value: Any) -> bytes:
        return array.array("d", self.pack(value)).tobytes()

    def accept(self, given: Any) -> Any:
        """The value that a user means, or a `UserError` with the rest of a sentence that starts with its name."""
        raise NotImplementedError

    def plain(self, value: Any) -> Any:
        """The value as a literal, for text and files."""
        return value

    def features(self, packed: Floats) -> Floats:
        """For rows of packed values, columns from 0 to 1 in which similar values are near."""
        return packed


@dataclass(frozen=True)
class Number(Variable):
    low: float
    high: float
    log: bool = False
    """Whether to search its logarithm, so that each power of ten gets equal attention."""

    def __post_init__(self) -> None:
        kind = type(self).__name__
        if not (_is_number(self.low) and _is_number(self.high)):
            raise UserError(f"{self} needs two finite numbers as its ends, as in {kind}(1, 10).")
        if not isinstance(self.log, bool | np.bool_):
            raise UserError(f"{kind} takes two ends and log=True or False, not a third value {self.log!r}.")
        if self.low > self.high:
            raise UserError(f"{self} is empty. Give the low end first: {kind}({self.high}, {self.low}).")
        if self.log and self.low <= 0:
            raise UserError(f"{self} has a log scale, which cannot reach 0. Give a low end above 0, or leave log out.")

    def scaled(self, value: Any) -> Any:
        return np.log(value) if self.log else value

    @property
    def span(self) -> tuple[float, float]:
        """The ends of the range in which it is searched."""
        return self.scaled(self.low), self.scaled(self.high)

    def accept(self, given: Any) -> Any:
        if not _is_number(given):
            raise UserError(f"must be a number, not {given!r:.60}")
        if not self.low <= given <= self.high:
            raise UserError(f"is {given}, outside its bounds. Give {self.low} to {self.high}, or widen them")
        return given

    def features(self, packed: Floats) -> Floats:
        low, high = self.span
        return np.asarray((self.scaled(packed) - low) / (high - low or 1))


class Real(Number):
    """A float from `low` to `high`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        vars(self).update(low=float(self.low), high=float(self.high))

    @property
    def count(self) -> int | None:
        return 1 if self.low == self.high else None

    def unpack(self, packed: Floats) -> float:
        return packed.item()

    def accept(self, given: Any) -> Any:
        is_fraction = _is_number(given) and given % 1
        return super().accept(onto_ends(float(given), self.low, self.high).item() if is_fraction else given)


class Integer(Number):
    """An int from `low` to `high`, both included."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.low % 1 or self.high % 1 or max(-self.low, self.high) > MAX_INTEGER:
            raise UserError(f"{self} needs whole numbers of at most {MAX_INTEGER:g} as its ends. For others, use Real.")
        vars(self).update(low=int(self.low), high=int(self.high))

    @property
    def count(self) -> int:
        return int(self.high - self.low) + 1

    @property
    def span(self) -> tuple[float, float]:
        """Each value has all the reals that round to it, the ends too."""
        return self.scaled(self.low - 0.5), self.scaled(self.high + 0.5)

    def unpack(self, packed: Floats) -> int:
        return int(packed.item())

    def accept(self, given: Any) -> Any:
        if super().accept(given) % 1:
            raise UserError(f"must be a whole number, not {given}")
        return given


class Choice(Variable):
    """One of some options, which may be any objects and have no order."""

    def __init__(self, options: Iterable[Any]) -> None:
        self.options = _listed(options, "Choice", '["steel", "copper"]')
        self._literals = _literals(self.options)
        if len(set(map(repr, self._literals))) < len(self.options):
            raise UserError(f"{self!r:.80} has an option twice. List each once.")

    def __repr__(self) -> str:
        return f"Choice({self._literals})"

    @property
    def count(self) -> int:
        return len(self.options)

    def unpack(self, packed: Floats) -> Any:
        return self.options[int(packed.item())]

    def pack(self, value: Any) -> Iterable[float]:
        return (self._index(value),)

    def accept(self, given: Any) -> Any:
        return self.options[self._index(given)]

    def plain(self, value: Any) -> Any:
        return self._literals[self._index(value)]

    def features(self, packed: Floats) -> Floats:
        return np.asarray(packed == np.arange(self.count), float)

    def _index(self, value: Any) -> int:
        """The very object comes first, since 1, 1.0 and True are equal."""
        for index, option in enumerate(self.options):
            if option is value:
                return index
        literal = _literal(value)
        for meant in (
            literal,
            None if literal in ("", "nan", "<NA>") else read_literal(literal),
        ):  # as a table's cell has it
            if equal := [index for index, option in enumerate(self._literals) if option == meant]:
                return min(equal, key=lambda index: type(self._literals[index]) is not type(meant))
        raise UserError(f"cannot be {value!r:.60}. Choose from {self._literals!r:.200}")


class Binary(Variable):
    """A list of `length` bools. With no length, it is one bool."""

    def __init__(self, length: int | None = None) -> None:
        self.is_list, self.width = length is not None, 1 if length is None else _length(length, "Binary")

    def __repr__(self) -> str:
        return f"Binary({self.width if self.is_list else ''})"

    @property
    def count(self) -> int:
        return 1 << self.width

    def unpack(self, packed: Floats) -> Any:
        return packed.astype(bool).tolist() if self.is_list else bool(packed.item())

    def key(self, value: Any) -> bytes:
        return bytes(bytearray(value if self.is_list else [value]))

    def accept(self, given: Any) -> Any:
        bits = _items(given, self.width, "bits") if self.is_list else [given]
        if not all(isinstance(bit, numbers.Real | np.bool_) and bit in (0, 1) for bit in bits):
            raise UserError(f"must hold only True and False, or 1 and 0, not {given!r:.60}")
        return bits if self.is_list else given


class Permutation(Variable):
    """A list of the numbers from 0 to n - 1 in some order. Given items in place of n, it is a list of those."""

    is_list = True

    def __init__(self, items: int | Iterable[Any]) -> None:
        self._is_range = isinstance(items, numbers.Number)
        listed: Any = range(_length(items, "Permutation")) if self._is_range else items
        self.items = _listed(listed, "Permutation", '["cut", "drill", "paint"]')
        try:
            self._places = {item: place for place, item in enumerate(self.items)}
        except TypeError:
            raise UserError("A Permutation's items must be hashable, like text. Or give their number.") from None
        self.width, self._literals = len(self.items), _literals(self.items)
        if len(self._places) < self.width:
            raise UserError(f"{self!r:.80} has an item twice. List each once, or give their number.")

    def __repr__(self) -> str:
        return f"Permutation({self.width if self._is_range else self._literals})"

    @property
    def count(self) -> int:
        return math.factorial(self.width)

    def unpack(self, packed: Floats) -> Any:
        order: Any = packed.astype(int).tolist()
        return order if self._is_range else [self.items[place] for place in order]

    def pack(self, value: Any) -> Iterable[float]:
        return value if self._is_range else [self._places[item] for item in value]

    def accept(self, given: Any) -> Any:
        order = _items(given, self.width, "items")
        written = dict(zip(map(repr, self._literals), self.items, strict=True))  # as a design's text has them
        order = [written.get(repr(each), each) for each in order]
        if missing := [item for item in self.items if item not in order]:
            raise UserError(f"lacks {missing[0]!r}. Give each item of {self!r:.80} once")
        return order

    def plain(self, value: Any) -> Any:
        return [self._literals[int(place)] for place in self.pack(value)]

    def features(self, packed: Floats) -> Floats:
        return np.argsort(packed, axis=1) / self.width


def read_literal(given: Any) -> Any:
    """Text, such as a file's cell, as the literal that it spells, if any. Spreadsheets write TRUE and FALSE."""
    if isinstance(given, str):
        with contextlib.suppress(ValueError, SyntaxError):
            return ast.literal_eval({"true": "True", "false": "False"}.get(given.lower(), given.strip()))
    return given


def _is_number(given: Any) -> bool:
    return isinstance(given, numbers.Real) and not isinstance(given, bool) and math.isfinite(given)


def _length(given: Any, kind: str) -> int:
    if not (_is_number(given) and given % 1 == 0 and 1 <= given <= MAX_LENGTH):
        raise UserError(f"{kind} needs a length from 1 to {MAX_LENGTH:,}, as in {kind}(12), not {given!r:.60}.")
    return int(given)


def _listed(given: Any, kind: str, example: str) -> tuple[Any, ...]:
    """A set's order changes from one process to the next, so it is sorted."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise UserError(f"{kind} needs a list, as in {kind}({example}), not {given!r:.60}.")
    items = sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)
    if not items:
        raise UserError(f"A {kind} cannot be empty. List at least one value, as in {kind}({example}).")
    return tuple(item.item() if isinstance(item, np.generic) else item for item in items)


def _items(given: Any, count: int, what: str) -> list[Any]:
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
    if len(items) != count:
        raise UserError(f"must be a list of {count} {what}, not {given!r:.60}")
    return items


def _literal(value: Any) -> Any:
    """Itself if Python can read it back from text, and otherwise a name that is the same in every process."""
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    if type(value) in (list, tuple):
        return type(value)(map(_literal, value))
    if type(value) is dict:
        return {_literal(key): _literal(item) for key, item in value.items()}
    if type(value) in (str, int, bool, type(None)) or (type(value) is float and math.isfinite(value)):
        return value
    text = str(getattr(value, "__name__", value))
    return type(value).__name__ if " at 0x" in text else text


def _literals(values: Sequence[Any]) -> list[Any]:
    """Different objects that have one name, such as two lambdas, are told apart by their places."""
    literals = list(map(_literal, values))
    return [
        f"{literal} {place}"
        if isinstance(literal, str) and not isinstance(value, str) and literals.count(literal) > 1
        else literal
        for place, (value, literal) in enumerate(zip(values, literals, strict=True))
    ]
