"""Programs over the user's own functions, inputs and constants. Such a program is called like a function."""

import functools
import inspect
import numbers
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, TypeVar

import numpy as np

from moo_nas.core.arrays import Array
from moo_nas.core.errors import UserError, warn_once
from moo_nas.output.wording import listed
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation, Program
from moo_nas.programs.rows import Rows
from moo_nas.programs.types import fits, type_name, wanted_types
from moo_nas.programs.vocabulary import Vocabulary

EPHEMERAL_VALUES = 2000
"""How many values are drawn for an ephemeral constant, for evolution to choose from."""

_INPUT = 0
"""The `op` of an input."""

_OPERATORS = {
    "+": (operator.add, np.add),
    "-": (operator.sub, np.subtract),
    "*": (operator.mul, np.multiply),
    "/": (operator.truediv, np.divide),
    "<": (operator.lt, np.less),
    "<=": (operator.le, np.less_equal),
    ">": (operator.gt, np.greater),
    ">=": (operator.ge, np.greater_equal),
    "==": (operator.eq, np.equal),
    "!=": (operator.ne, np.not_equal),
}
_ARITIES = ((np.where, 3), (np.clip, 3), (min, 2), (max, 2))
"""Common functions whose signatures do not tell."""


@dataclass(frozen=True)
class Function:
    """A function, with whatever its name and signature do not say."""

    function: Callable[..., Any]
    takes: int | Sequence[Any] | None = None
    """The number of its inputs, or their types."""
    gives: Any = None
    _: KW_ONLY
    name: str = ""
    weight: float = 1.0


@dataclass(frozen=True)
class Constant:
    """A fixed value of any kind, with a name or with another type than its own."""

    value: Any
    gives: Any = None
    _: KW_ONLY
    name: str = ""
    weight: float = 1.0


@dataclass(frozen=True)
class Ephemeral:
    """A random constant, which keeps its value once it is in a program. `draw` gets a NumPy generator."""

    draw: Callable[[np.random.Generator], Any]
    gives: Any = None
    _: KW_ONLY
    weight: float = 1.0


@dataclass(frozen=True, eq=False, repr=False)
class CallableProgram(Program):
    """Call it with its inputs, by position or by name. `str` gives its text, and `len` its number of nodes."""

    vocabulary: "FunctionSet"

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        count, constants, calls, output = self._code
        if named or len(inputs) != count:
            inputs = self.vocabulary.in_order(inputs, named)
        values = [*inputs, *constants]
        for function, arity, at in calls:  # The usual arities are spelt out, which halves the time.
            if arity == 2:
                values.append(function(values[at[0]], values[at[1]]))
            elif arity == 1:
                values.append(function(values[at[0]]))
            elif arity == 3:
                values.append(function(values[at[0]], values[at[1]], values[at[2]]))
            else:
                values.append(function(*map(values.__getitem__, at)))
        return values[output]

    @property
    def outputs(self) -> Array:
        """What it gives for each of the problem's `rows`."""
        if self.vocabulary.rows is None:
            raise UserError("program.outputs needs rows. Give those to ProgramProblem, or call the program yourself")
        return self.vocabulary.rows.outputs(self.nodes, self.vocabulary.on_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        return CallableProgram, (self.nodes, self.vocabulary)

    @functools.cached_property
    def _code(self) -> tuple[int, list[Any], list[tuple[Callable[..., Any], int, list[int]]], int]:
        """A call fills one list: the inputs, the constants, then each function's result. It is laid out here, once."""
        space, nodes = self.vocabulary, self.nodes
        count, functions, arities = len(space.variables), space.functions, space.arities
        ops, constants, calls, places = nodes["op"].tolist(), list[Any](), list[Any](), list[int]()
        results = count + sum(op != _INPUT and op not in functions for op in ops)
        for op, inputs, value in zip(ops, nodes["inputs"].tolist(), nodes["values"][:, 0].tolist(), strict=True):
            if op in functions:
                places.append(results + len(calls))
                calls.append((functions[op], arities[op], [places[source] for source in inputs if source >= 0]))
            elif op == _INPUT:
                places.append(int(value))
            else:
                places.append(count + len(constants))
                constants.append(space.constant(op, value))
        return count, constants, calls, places[-1]


class FunctionSet(Vocabulary):
    """The vocabulary of a `ProgramProblem`. It has types if `returns` is given."""

    def __init__(
        self, functions: Any, inputs: Mapping[str, Any], constants: Any, returns: Any, rows: Rows | None = None
    ) -> None:
        self.rows = rows
        self.named: dict[str, Any] = {}
        """The constants that are not spelt as numbers."""
        self._numbers: dict[float, Any] = {}
        """Nodes hold floats. These are the numbers as they were given, so that an int stays one."""
        leaves = [Operation(VARIABLE, 0, (), 0, ("X", "ARG")), Operation(CONSTANT, 0, (), 0, gives=float)]
        for kind in dict.fromkeys(inputs.values()):
            columns = tuple((column,) for column, own in enumerate(inputs.values()) if own == kind)
            leaves.append(Operation(VARIABLE, 0, columns, len(columns), gives=kind))
        for position, given in enumerate(_entries(constants, "constants", Constant)):
            leaves += self._constants(given, np.random.default_rng(position))
        calls = [(each.function, _operation(each)) for each in _entries(functions, "functions", Function)]
        calls = _with_types(calls, leaves, returns) if returns is not None else _without_types(calls)
        if returns is None:
            leaves = [replace(leaf, gives=None) for leaf in leaves]
        operations = [*leaves, *(operation for _, operation in calls)]
        _check(operations, list(inputs), [*self.named, *(operation.name for _, operation in calls)])
        super().__init__(operations, list(inputs), returns)
        self.functions = {len(leaves) + position: function for position, (function, _) in enumerate(calls)}
        self.arities = [operation.arity for operation in operations]
        self._has_ints = any(type_name(kind) == "int" for each in operations for kind in each.takes)
        if returns is not None:
            self._check_use()

    def unpack(self, vector: Array) -> CallableProgram:
        return CallableProgram(vector.copy(), self)

    def constant(self, op: int, number: float) -> Any:
        """The value of a leaf that is not an input."""
        if (name := self.operations[op].name) != CONSTANT:
            return self.named[name]
        return self._numbers.get(number, int(number) if self._has_ints and number.is_integer() else number)

    def on_rows(self, op: int, number: float, arguments: list[Any]) -> Any:
        """One node's values for all the rows."""
        assert self.rows is not None
        if op in self.functions:
            return self.rows.applied(self.functions[op], arguments)
        return self.rows.columns[int(number)] if op == _INPUT else self.rows.repeated(self.constant(op, number))

    def in_order(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> tuple[Any, ...]:
        others = self.variables[len(inputs) :]
        if len(inputs) > len(self.variables) or set(named) != set(others):
            given = f"{len(inputs)} by position" + f" and {listed(list(named))} by name" * bool(named)
            raise UserError(
                f"the program takes {len(self.variables)} inputs ({listed(self.variables)}), but got {given}."
                " Call it as program(*row) or program(*columns)"
            )
        return (*inputs, *(named[name] for name in others))

    def _constants(self, given: Constant | Ephemeral, random: np.random.Generator) -> Iterator[Operation]:
        values, name = ([given.value], given.name) if isinstance(given, Constant) else (_drawn(given, random), "")
        gives = given.gives or type(values[0].item() if isinstance(values[0], np.generic) else values[0])
        if not name and all(map(_is_number, values)):
            self._numbers |= {float(each): each for each in values if not isinstance(self._numbers.get(each), int)}
            yield Operation(CONSTANT, 0, tuple((float(value),) for value in values), given.weight, gives=gives)
            return
        names = [name or _name_of(value) for value in values]
        if taken := [each for each in names if each in self.named]:
            raise UserError(f"Two constants are called {taken[0]}. Name one, as in Constant(value, name=...).")
        self.named |= zip(names, values, strict=True)
        for each, count in Counter(names).items():
            yield Operation(each, 0, weight=given.weight * count / len(names), gives=gives)

    def _check_use(self) -> None:
        """A type that nothing takes is most likely a slip."""
        assert self.types is not None  # Making it refuses a type that nothing gives.
        wanted = wanted_types(self.drawable, self.returns)
        for operation in self.drawable:
            if not any(fits(operation.gives, kind) for kind in wanted):
                what = {VARIABLE: "an input", CONSTANT: "a constant"}.get(operation.name, operation.name)
                raise UserError(
                    f"No program can use {what}, whose type is {type_name(operation.gives)}.\n"
                    f"Give it one of the types {listed(list(map(type_name, wanted)))}, or add a function that takes it."
                )


def _entries(given: Any, what: str, kind: Any) -> list[Any]:
    """A list, or a dictionary by name, with each item as a `kind`."""
    if isinstance(given, str) or not np.iterable(given):
        raise UserError(f"{what} must be a list, or a dictionary by name, not {given!r:.60}.")
    entries, given = [], sorted(given, key=repr) if isinstance(given, set | frozenset) else given  # so that runs repeat
    for name, item in given.items() if isinstance(given, Mapping) else (("", item) for item in given):
        entry = item if isinstance(item, kind) or (kind is Constant and isinstance(item, Ephemeral)) else kind(item)
        if not (isinstance(entry.weight, numbers.Real) and 0 <= float(entry.weight) < np.inf):
            raise UserError(f"A weight must be a number from 0 up, not {entry.weight!r}.")
        entries.append(replace(entry, name=str(name)) if name and isinstance(entry, kind) else entry)
    return entries


def _is_number(value: Any) -> bool:
    """Whether a node's float holds it exactly."""
    is_plain = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    return bool(is_plain and abs(value) < 2**53)


def _name_of(value: Any) -> str:
    name = str(getattr(value, "__name__", repr(value.item() if isinstance(value, np.generic) else value)))
    if len(name) > 40 or name.startswith("<") or "\n" in name:
        raise UserError(
            f"{value!r:.60} needs a name to appear by in programs. Give a dictionary, such as {{'name': value}}.\n"
            "For a random constant, write Ephemeral(lambda random: random.uniform(-1, 1))."
        )
    return name


def _drawn(constant: Ephemeral, random: np.random.Generator) -> list[Any]:
    try:
        return [constant.draw(random) for _ in range(EPHEMERAL_VALUES)]
    except TypeError as error:
        raise UserError(
            f"An ephemeral constant cannot be drawn: {error}.\n"
            "Draw it from the generator that it is given, as in Ephemeral(lambda random: random.uniform(-1, 1))."
        ) from None


def _operation(given: Function) -> Operation:
    """A type that is neither given nor annotated is None."""
    function = given.function
    if not callable(function):
        raise UserError(f"{function!r:.60} is not a function. Give the function itself, or put a value in constants.")
    name = given.name or getattr(function, "__name__", "<")
    if name.startswith("<") and not given.name:
        raise UserError("A lambda or a partial has no name to appear by. Give functions as {'name': function, ...}.")
    takes, gives = _signature(function)
    if isinstance(given.takes, int):
        takes = (*(takes or ()), *[None] * given.takes)[: given.takes]
    elif given.takes is not None:
        takes = tuple(given.takes) if isinstance(given.takes, list | tuple) else (given.takes,)
    if takes is None:
        raise UserError(f"How many inputs does {name} take? Say so, as in Function({name}, 2).")
    symbols = tuple(symbol for symbol, known in _OPERATORS.items() if function in known and not given.name)
    return Operation(name, len(takes), weight=given.weight, aliases=symbols, takes=takes, gives=given.gives or gives)


def _signature(function: Callable[..., Any]) -> tuple[tuple[Any, ...] | None, Any]:
    """The annotations of the parameters that have no default, if their number is known, and of the result."""
    arities = [function.nin] if isinstance(function, np.ufunc) else [n for each, n in _ARITIES if each is function]
    if arities:
        return (None,) * arities[0], None
    try:
        signature = inspect.signature(function)
    except ValueError:
        return None, None
    parameters = signature.parameters.values()
    needed = [each for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD]
    annotations = [*(each.annotation for each in needed), signature.return_annotation]
    *takes, gives = (None if each is signature.empty else each for each in annotations)
    return None if any(each.kind == each.VAR_POSITIONAL for each in parameters) else tuple(takes), gives


Calls = list[tuple[Callable[..., Any], Operation]]


def _without_types(calls: Calls) -> Calls:
    kinds = [kind for _, operation in calls for kind in (*operation.takes, operation.gives)]
    if None not in kinds and len(names := sorted(set(map(type_name, kinds)))) > 1:
        warn_once(f"The functions' types ({listed(names)}) are not used. To use them, give the output's as returns.")
    return [(function, replace(operation, takes=(), gives=None)) for function, operation in calls]


def _with_types(calls: Calls, leaves: Sequence[Operation], returns: Any) -> Calls:
    """A function with a `TypeVar` becomes one for each type that it may stand for."""
    given = [each.gives for each in (*leaves, *(operation for _, operation in calls)) if each.weight > 0]
    taken = [returns, *(kind for _, operation in calls for kind in operation.takes)]
    known = {type_name(kind): kind for kind in taken if kind and any(fits(each, kind) for each in given)}
    typed: Calls = []
    for function, operation in calls:
        kinds = (*operation.takes, operation.gives)
        variables = {kind for kind in kinds if isinstance(kind, TypeVar)}
        if None in kinds or len(variables) > 1:
            raise UserError(
                f"{operation.name} needs a type for each input and for its result, with at most one TypeVar.\n"
                f"Annotate it, or give its types, as in Function({operation.name}, [float, float], bool)."
            )
        typed += [] if variables else [(function, operation)]
        for variable in variables:
            for kind in variable.__constraints__ or [each for each in known.values() if not isinstance(each, TypeVar)]:
                *takes, gives = (kind if each is variable else each for each in kinds)
                name = f"{operation.name}_{type_name(kind)}"
                typed.append((function, replace(operation, name=name, aliases=(), takes=tuple(takes), gives=gives)))
    return typed


def _check(operations: Sequence[Operation], inputs: Sequence[str], names: Sequence[str]) -> None:
    if not any(operation.arity and operation.weight for operation in operations):
        raise UserError("functions must hold at least one function that takes an input.")
    if not any(operation.weight and not operation.arity for operation in operations):
        raise UserError("A program needs something to start from. Give inputs or constants.")
    for name, count in Counter([*{VARIABLE, CONSTANT, *inputs}, *names]).items():
        if count > 1:
            raise UserError(f"The name {name} is taken. Give another, as in Function(function, name=...).")
