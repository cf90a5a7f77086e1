"""Genetic programming with the user's own functions and fitness."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import joblib
import numpy as np
from numpy.typing import ArrayLike

from moo_nas.core.errors import UserError
from moo_nas.data.fingerprint import digest
from moo_nas.problems.function import FunctionProblem
from moo_nas.programs.functions import CallableProgram, FunctionSet
from moo_nas.programs.rows import Rows, columns_of
from moo_nas.programs.types import type_name

MAX_CASES = 4096
"""Rows in a program's semantics."""


class ProgramProblem(FunctionProblem):
    """`fitness` takes a program, which it can call, and returns the objective values.

    Programs are made of `functions`, `inputs` and `constants`. Functions and constants are lists, or dictionaries by
    name; see also `Function`, `Constant` and `Ephemeral`. `inputs` is their number, their names, or a dictionary of
    their types. Give `returns`, the type of the output, to have every program obey the functions' annotations.

    With `rows`, `program.outputs` holds a program's result for each, and is its semantics. The functions are called
    row by row, or with whole columns if `vectorized`. The `others` are those of `FunctionProblem`, such as
    `objectives`, `maximize`, `constraints` and `semantics`.
    """

    name = "program"

    def __init__(
        self,
        fitness: Callable[[CallableProgram], Any] | None = None,
        *,
        functions: Sequence[Any] | Mapping[str, Any],
        inputs: int | Sequence[str] | Mapping[str, Any] | None = None,
        constants: Sequence[Any] | Mapping[str, Any] = (),
        returns: Any = None,
        rows: Any = None,
        vectorized: bool = False,
        **others: Any,
    ) -> None:
        names = _names(inputs)
        columns = {} if rows is None else columns_of(rows, names)
        types: dict[str, Any] = dict.fromkeys(names or (), float) | {name: type(v[0]) for name, v in columns.items()}
        if isinstance(inputs, Mapping):
            if returns is None:
                raise UserError("The inputs have types, so give the output's too, such as returns=float.")
            types = dict(inputs)
        table = Rows(list(columns.values()), vectorized) if columns else None
        if table and others.get("semantics") is None:
            others |= {"semantics": _first_outputs, "cases": min(table.count, MAX_CASES)}
        self._set = FunctionSet(functions, types, constants, returns, table)
        super().__init__(fitness, variables=self._set, **others)

    def score(self, phenotype: Any) -> ArrayLike:
        with np.errstate(all="ignore"):  # Random programs overflow. If the scores are not finite, the candidate fails.
            return super().score(phenotype)

    def describe(self) -> dict[str, Any]:
        space, rows = self._set, self._set.rows
        shapes = [(each.name, each.weight, *map(type_name, (*each.input_types, each.gives))) for each in space.drawable]
        named = {name: value for name, value in space.named.items() if not callable(value)}
        return super().describe() | {
            "inputs": list(space.variables),
            "functions": {
                space.operations[op].name: getattr(each, "__name__", "") for op, each in space.functions.items()
            },
            "types and weights": digest(repr([*shapes, type_name(space.returns)])),
            "constants": joblib.hash([space.primitives.nodes["values"], named]),
            "rows": rows and joblib.hash(rows.columns),
        }


def _first_outputs(program: CallableProgram) -> ArrayLike:
    with np.errstate(all="ignore"):
        return program.outputs[:MAX_CASES]


def _names(inputs: Any) -> list[str] | None:
    if inputs is None:
        return None
    if isinstance(inputs, int | np.integer) and inputs >= 0:
        return [f"x{number}" for number in range(inputs)]
    if isinstance(inputs, set | frozenset):
        raise UserError("inputs must be a list, since a set has no order and a program takes them in order.")
    names = (
        inputs.replace(",", " ").split() if isinstance(inputs, str) else list(inputs) if np.iterable(inputs) else [0]
    )
    if not all(isinstance(name, str) and name for name in names) or len(set(names)) < len(names):
        raise UserError(f"inputs must be their number, or a name of its own for each, not {inputs!r:.60}.")
    return list(map(str, names))
