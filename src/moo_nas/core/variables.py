"""Named variables of any kind, and the space of the designs that they make."""

import array
import ast
import contextlib
import math
import numbers
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.spaces import Space, onto_ends, vector_columns

MAX_INTEGER = 10**15
MAX_LENGTH = 100_000

Design = dict[str, Any]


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
        for meant in (literal, None if literal in ("", "nan", "<NA>") else _read(literal)):  # as a table's cell has it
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


class Variables(Space):
    """Designs: dictionaries with a value for each named variable.

    A packed design has the numbers first, then the choices' indices, the bits and the permutations.
    """

    usual_representation = "mixed"

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        example = '{"radius": Real(10, 200), "plates": Integer(1, 99)}'
        if not (isinstance(variables, Mapping) and variables):
            raise UserError(f"variables must be a dictionary such as {example}, not {variables!r:.60}.")
        for name, variable in variables.items():
            if not (isinstance(name, str) and name.strip()):
                raise UserError(f"A variable's name must be text, not {name!r}.")
            if not isinstance(variable, Number | Choice | Binary | Permutation):
                raise UserError(
                    f"The variable {name} is {variable!r:.60}.\n"
                    "Give moo_nas's Real(low, high), Integer(low, high), Choice(options), Binary(n) or Permutation(n)."
                )
        self.variables = dict(variables)
        self._packed = [pair for kind in (Number, Choice, Binary, Permutation) for pair in self._of(kind)]
        places, self.width = {}, 0
        for name, variable in self._packed:
            places[name] = slice(self.width, self.width + variable.width)
            self.width += variable.width
        self.places = [(name, variable, places[name]) for name, variable in self.variables.items()]
        """Each variable with its name and its part of a packed design."""
        self._lists = [name for name, variable in self._packed if variable.is_list]

    @property
    def count(self) -> int | None:
        counts: Any = [variable.count for variable in self.variables.values()]
        return None if None in counts else math.prod(counts)

    def accept(self, given: Any) -> Any:
        """From a dictionary, a row of a data frame, the values in the variables' order, or the text of `show`."""
        given, design = self._named(given), {}
        for name in given.keys() - self.variables.keys():
            raise unknown("variable", str(name), self.variables)
        for name, variable in self.variables.items():
            if name not in given:
                raise UserError(f"A design lacks {name}. Give a value for each of: {', '.join(self.variables)}.")
            try:
                design[name] = variable.accept(given[name] if isinstance(variable, Choice) else _read(given[name]))
            except UserError as error:
                raise UserError(f"A design's {name} {error}.") from None
        return self.unpack(np.array(self._flat(design), float))

    def buffer(self) -> Floats:
        return np.zeros(self.width)

    def unpack(self, vector: Array) -> Any:
        return {name: variable.unpack(vector[place]) for name, variable, place in self.places}

    def pack(self, phenotype: Any) -> Floats:
        return np.array(self._flat(phenotype), float)

    def key(self, phenotype: Any) -> bytes:
        return b"".join([variable.key(phenotype[name]) for name, variable in self._packed])

    def copy(self, phenotype: Any) -> Any:
        design = phenotype.copy()
        for name in self._lists:
            design[name] = design[name].copy()
        return design

    def stack(self, phenotypes: Sequence[Any]) -> Any:
        """An array for each variable, with a row for each design."""
        columns = {name: [design[name] for design in phenotypes] for name in self.variables}
        for name, choice in self._of(Choice):
            if {type(option) for option in choice.options} not in ({str}, {int}, {float}, {bool}):
                columns[name] = np.fromiter(columns[name], object)  # type: ignore[assignment]
        return {name: np.array(column) for name, column in columns.items()}

    def show(self, phenotype: Any) -> str:
        return str({name: variable.plain(phenotype[name]) for name, variable in self.variables.items()})

    def columns(self, phenotypes: Sequence[Any]) -> dict[str, Any]:
        import pandas as pd

        blank = dict.fromkeys(self.variables) | {name: math.nan for name, _ in self._of(Number)}
        columns = {name: [(design or blank)[name] for design in phenotypes] for name in self.variables}
        for name, choice in self._of(Choice):
            if len({type(option) for option in choice.options}) > 1:  # pandas would make floats of 1 and None
                columns[name] = pd.Series(columns[name], dtype=object)
        return columns

    def features(self, phenotypes: Sequence[Any]) -> Floats:
        packed = np.reshape([self.pack(each) for each in phenotypes], (-1, self.width))
        return np.hstack([variable.features(packed[:, place]) for _, variable, place in self.places])

    def describe(self) -> list[str]:
        return [f"{name}: {variable!r}" for name, variable in self.variables.items()]

    def _of(self, kind: type) -> list[tuple[str, Any]]:
        return [(name, variable) for name, variable in self.variables.items() if isinstance(variable, kind)]

    def _flat(self, design: Design) -> list[float]:
        flat: list[float] = []
        for name, variable in self._packed:
            flat += variable.pack(design[name])
        return flat

    def _named(self, given: Any) -> Design:
        given = _read(given)
        try:
            if isinstance(given, str):
                raise TypeError
            return dict(given) if hasattr(given, "keys") else dict(zip(self.variables, given, strict=True))
        except (TypeError, ValueError):
            wanted = f"a dictionary with a value for each of {', '.join(self.variables)}"
            raise UserError(f"A design must be {wanted}, not {given!r:.60}.") from None


class Vectors(Variables):
    """Variables of one kind as one array, which is how pymoo's problems take integers, bits or a permutation."""

    def __init__(self, variables: Mapping[str, Variable], dtype: type) -> None:
        super().__init__(variables)
        self.dtype = dtype

    def accept(self, given: Any) -> Array:
        values, names = _read(given), list(self.columns([]))
        if hasattr(values, "keys") and set(values.keys()) == set(names):
            values = [_read(values[name]) for name in names]
        design = Variables(self.variables).accept(dict.fromkeys(self._lists, values) or values)
        return self.unpack(np.array(self._flat(design)))

    def unpack(self, vector: Array) -> Array:
        return vector.astype(self.dtype)

    def pack(self, phenotype: Any) -> Floats:
        return np.array(phenotype, float)

    def key(self, phenotype: Any) -> bytes:
        return bytes(phenotype.tobytes())

    def copy(self, phenotype: Any) -> Any:
        return phenotype.copy()

    def stack(self, phenotypes: Sequence[Any]) -> Array:
        return np.array(phenotypes)

    def show(self, phenotype: Any) -> str:
        return str(phenotype.tolist())

    def columns(self, phenotypes: Sequence[Any]) -> dict[str, Any]:
        return vector_columns(phenotypes, self.width)


def _read(given: Any) -> Any:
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
