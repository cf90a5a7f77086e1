"""Types of inputs and outputs, for strongly typed GP (Montana 1995). A type is a class, or any other label."""

import contextlib
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from moo_nas.core.arrays import Array, Ints
from moo_nas.core.errors import UserError
from moo_nas.programs.program import Operation


def type_name(kind: Any) -> str:
    """A class and its annotation in quotes have the same name."""
    name = str(kind) if typing.get_origin(kind) else str(getattr(kind, "__name__", kind))
    return name.removeprefix("np.").removeprefix("numpy.")


def fits(given: Any, wanted: Any) -> bool:
    """Whether one type may stand for another: a subclass may, and an int for a float, but a bool is no number."""
    names = type_name(given), type_name(wanted)
    if names[0] == names[1] or names == ("int", "float") or names[1] in ("object", "Any"):
        return True
    with contextlib.suppress(TypeError):  # labels that are not classes
        return names != ("bool", "int") and issubclass(given, wanted)
    return False


def wanted_types(operations: Sequence[Operation], returns: Any) -> list[Any]:
    """The output's type, then those of all the inputs that a program can have."""
    wanted = [returns]
    for kind in wanted:
        takers = [operation for operation in operations if fits(operation.gives, kind)]
        wanted += dict.fromkeys(each for operation in takers for each in operation.input_types if each not in wanted)
    return wanted


class Types(NamedTuple):
    """The types of a vocabulary's primitives, by number. The output's is 0."""

    gives: Ints
    takes: Ints
    """(primitives, inputs)"""
    fitting: Array
    """(given, wanted)"""
    heights: Ints
    """The least depth of a tree with each primitive at its root."""
    lowest: Ints
    """The least depth of a tree that fits each type. It is 0 if a leaf does."""
    lowest_call: Ints
    """The same for a tree with a function at its root; huge if there is none."""

    @staticmethod
    def of(operations: Sequence[Operation], returns: Any) -> "Types":
        """For operations in the order of their primitives."""
        wanted = wanted_types(operations, returns)
        kinds = list(dict.fromkeys([*wanted, *(kind for each in operations for kind in (each.gives, *each.takes))]))
        gives, arity = np.array([(kinds.index(each.gives), each.arity) for each in operations]).T
        takes = np.zeros((len(operations), arity.max()), np.int64)
        for row, operation in zip(takes, operations, strict=True):
            row[: operation.arity] = [kinds.index(kind) for kind in operation.takes]
        fitting = np.array([[fits(given, kind) for kind in kinds] for given in kinds])

        never, is_input = 2**30, np.arange(arity.max()) < arity[:, None]
        lowest = np.full(len(kinds), never)
        for _ in range(len(kinds) + 1):  # Each round settles at least one more type.
            heights = np.where(is_input, lowest[takes] + 1, 0).max(axis=1)
            by_type = np.where(fitting[gives], heights[:, None], never)
            lowest = by_type.min(axis=0, initial=never)
        if lacking := [kind for kind, depth in zip(wanted, lowest, strict=False) if depth == never]:
            raise UserError(
                f"Nothing gives the type {type_name(lacking[-1])} without needing it in turn.\n"
                "Add an input or a constant of that type, or a function that makes it from other types."
            )
        counts = [len(operation.choices) for operation in operations]
        gives, takes, heights = (np.repeat(column, counts, axis=0) for column in (gives, takes, heights))
        return Types(gives, takes, fitting, heights, lowest, by_type[arity > 0].min(axis=0))
