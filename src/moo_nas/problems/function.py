"""A problem from a plain function."""

import contextlib
import inspect
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.problem import MAX_OBJECTIVES, Objective, Problem, returned_by
from moo_nas.core.scores import EQUALITY_TOLERANCE, Scores, in_order, real, refuse_truth
from moo_nas.core.spaces import Box, Space
from moo_nas.variables.kinds import Variable
from moo_nas.variables.space import Variables

Function = Callable[[Any], Any]
Constraints = Function | int | Sequence[str] | None


class FunctionProblem(Problem):
    """`function` takes a dictionary of `variables`, a vector within `bounds` or a sentence of `grammar`, and returns
    the objective values, by name or in order.

    `objectives` is their number, their names or `Objective`s. They are minimised unless `maximize` says otherwise,
    for all or for each, in order or by name. `reference` is the hypervolume's reference point. `semantics` returns
    `cases` outputs, for the semantic variants. For `ask` and `tell`, leave `function` out.

    `constraints` must not exceed 0, and `equalities` must be within `tolerance` of 0. Each is the names or the number
    of further values that `function` returns, in that order, or else a function of its own.

    `free` returns a dictionary of the objectives that take no time to work out, for guided search to rely on.

    If `vectorized`, the others take a generation: vectors as the rows of a matrix, or an array for each variable.
    Each returns a matrix with a row for each candidate, or a tuple or dictionary of columns.
    """

    name = "function"
    function: Function | None
    limits: Function | None
    balances: Function | None
    outputs: Function | None
    free: Function | None = None
    vectorized: bool

    def __init__(
        self,
        function: Function | None = None,
        *,
        variables: Mapping[str, Variable] | Space | None = None,
        bounds: Sequence[tuple[float, float]] | None = None,
        grammar: str | Path | None = None,
        objectives: int | Sequence[str | Objective] = 2,
        maximize: bool | Sequence[bool] | Mapping[str, bool] = False,
        reference: float | Sequence[float] | Mapping[str, float] | None = None,
        constraints: Constraints = None,
        equalities: Constraints = None,
        tolerance: float = EQUALITY_TOLERANCE,
        semantics: Function | None = None,
        cases: int = 0,
        vectorized: bool = False,
        free: Function | None = None,
    ) -> None:
        if (semantics is None) != (cases == 0):
            raise UserError("Give semantics together with cases, the number of outputs that it returns.")
        for name, each in {"function": function, "semantics": semantics, "free": free}.items():
            if not (each is None or callable(each)):
                raise UserError(f"A FunctionProblem's {name} must be a function, not {each!r:.60}.")
        _check_arguments(
            function=function, constraints=constraints, equalities=equalities, semantics=semantics, free=free
        )
        if not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < math.inf):
            raise UserError(f"tolerance must be a number of at least 0, such as 1e-4, not {tolerance!r}.")
        self.space, self.objectives = _space(variables, bounds, grammar), _objectives(objectives, maximize, reference)
        self.limits, self.constraint_names = _constraints(constraints, "constraints", "g")
        self.balances, self.equality_names = _constraints(equalities, "equalities", "h")
        self.function, self.outputs, self.cases, self.vectorized = function, semantics, cases, vectorized
        self.equality_tolerance, self.free = float(tolerance), free
        for name in (*self.constraint_names, *self.equality_names):
            if returned_by(self)[0].count(name) > 1:
                raise UserError(f"Two scores are called {name!r}. Give each objective and constraint its own name.")
        if self.limits is not None and self._overrides("constraints"):
            warn_once(f"{type(self).__name__}.constraints replaces the argument constraints, unless it calls super().")

    def score(self, phenotype: Any) -> ArrayLike:
        if self.function is None:
            raise UserError("this FunctionProblem has no function, so it works only with ask and tell")
        return self._row(self.function, "objectives", phenotype)

    def constraints(self, phenotype: Any) -> ArrayLike | None:
        return None if self.limits is None else self._row(self.limits, "constraints", phenotype)

    def equalities(self, phenotype: Any) -> ArrayLike | None:
        return None if self.balances is None else self._row(self.balances, "equalities", phenotype)

    def semantics(self, phenotype: Any) -> ArrayLike:
        return () if self.outputs is None else self._row(self.outputs, "semantics", phenotype)

    def free_objectives(self, phenotype: Any) -> Mapping[str, float]:
        return {} if self.free is None else self.free(self.space.copy(phenotype))

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool = False) -> Scores:
        if not self._takes_batches:
            return super().evaluate(phenotypes, semantics)
        table = self._rows(self.function, "objectives", phenotypes)
        values, below, equal = np.hsplit(table, len(self.objectives) + np.array([0, len(self.constraint_names)]))
        complete = not (self._overrides("constraints") or self._overrides("equalities"))
        if complete and self.limits:
            below = self._rows(self.limits, "constraints", phenotypes)
        if complete and self.balances:
            equal = self._rows(self.balances, "equalities", phenotypes)
        outputs = self._rows(self.outputs, "semantics", phenotypes) if semantics else None
        return Scores.constrained(values, below, equal, self.equality_tolerance, semantics=outputs, complete=complete)

    def defines(self, method: str) -> bool:
        if method == "evaluate":
            return self._takes_batches or self._overrides(method)
        is_missing = {"constraints": self.limits, "equalities": self.balances}.get(method, True) is None
        return not is_missing or self._overrides(method)

    def describe(self) -> dict[str, Any]:
        space = self.space
        described = {
            "bounds": isinstance(space, Box) and [space.low.tolist(), space.high.tolist()],
            "variables": isinstance(space, Variables) and space.describe(),
            "constraints": list(self.constraint_names),
            "equalities": list(self.equality_names),
            "tolerance": self.equality_tolerance != EQUALITY_TOLERANCE and str(self.equality_tolerance),
        }
        return {name: value for name, value in described.items() if value}

    @property
    def _takes_batches(self) -> bool:
        return bool(self.vectorized and self.function) and not (
            self._overrides("score") or self._overrides("semantics")
        )

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not getattr(FunctionProblem, method)

    def _row(self, function: Function, what: str, phenotype: Any) -> ArrayLike:
        return self._rows(function, what, [phenotype])[0] if self.vectorized else function(phenotype)  # type: ignore[no-any-return]

    def _rows(self, function: Any, what: str, phenotypes: Any) -> Floats:
        """A row for each. A square answer could be rows or columns, so such a batch is done in two halves."""
        names, constraints = returned_by(self)
        count, width = len(phenotypes), len(names) if what == "objectives" else None
        if width != count or count == 1:
            returned = function(self.space.stack(phenotypes))
            returned = in_order(returned, names) if width else returned
            if what in ("constraints", "equalities"):
                refuse_truth(returned)
            elif width and constraints and isinstance(returned, tuple | list):
                refuse_truth(returned[-constraints:])
            table = _as_rows(returned, count, what)
            if width not in (None, table.shape[1]):
                wanted = f"{width} objectives{' and constraints' * bool(constraints)}"
                raise UserError(f"The problem has {wanted}, but its function gave {table.shape[1]} for each row.")
            if table.shape != (count, count) or count == 1:
                return table
        return np.vstack(
            [self._rows(function, what, half) for half in (phenotypes[: count // 2], phenotypes[count // 2 :])]
        )


def _as_rows(returned: Any, count: int, what: str) -> Floats:
    try:
        are_columns = isinstance(returned, tuple | list) and all(np.shape(each)[:1] == (count,) for each in returned)
        table = np.column_stack(list(map(real, returned))) if are_columns and len(returned) else real(returned)
    except (TypeError, ValueError):
        got = f"{returned!r:.60}"
    else:
        if returned is None:
            raise UserError(f"The vectorized {what} came back as None.")
        if count == 1 or table.shape == (count,) or table.size == 0:
            return table.reshape(count, table.size // count)
        if table.ndim == 2 and count in table.shape:
            return table if len(table) == count else table.T
        got = f"the shape {table.shape}"
    raise UserError(
        f"For {count} candidates, the vectorized {what} came back as {got}.\n"
        f"Return a matrix of {count} rows, or a tuple of columns with {count} numbers each."
    )


def _check_arguments(**functions: Any) -> None:
    for what, function in functions.items():
        if inspect.isfunction(function):
            try:
                (signature := inspect.signature(function, follow_wrapped=False)).bind(None)
            except TypeError:
                raise UserError(
                    f"The problem's {what} must take one argument, the candidate, not {signature}.\n"
                    "Wrap yours, as in lambda design: yours(**design), or lambda x: yours(*x)."
                ) from None


def _constraints(given: Any, what: str, letter: str) -> tuple[Function | None, tuple[str, ...]]:
    """Their own function, or their names."""
    if given is None or callable(given):
        return given, ()
    if isinstance(given, numbers.Integral) and not isinstance(given, bool) and int(given) >= 0:
        return None, tuple(f"{letter}{number + 1}" for number in range(given))
    names = [given] if isinstance(given, str) else given
    if not (isinstance(names, Sequence) and all(isinstance(name, str) and name.strip() for name in names)):
        raise UserError(
            f"A FunctionProblem's {what} must be a function, or the names or number of further values that the main "
            f"function returns, not {given!r:.60}."
        )
    return None, tuple(names)


def _space(variables: Any, bounds: Any, grammar: str | Path | None) -> Space:
    if sum(given is not None for given in (variables, bounds, grammar)) != 1:
        raise UserError("Give a FunctionProblem either variables, bounds or a grammar.")
    if variables is not None:
        return variables if isinstance(variables, Space) else Variables(variables)
    if grammar is None:
        return Box(bounds)
    from moo_nas.programs.text import Sentences

    return Sentences(grammar)


def _objectives(given: Any, maximize: Any, reference: Any) -> list[Objective]:
    if isinstance(given, numbers.Integral) and 1 <= int(given) <= MAX_OBJECTIVES:
        given = [f"f{number + 1}" for number in range(given)]
    elif isinstance(given, numbers.Number) or given is None:
        raise UserError(f"objectives must be their names, or a whole number from 1 to {MAX_OBJECTIVES}, not {given!r}.")
    elif isinstance(given, Mapping | set | frozenset):
        raise UserError(
            f"objectives must be a list, not {given!r:.60}.\n"
            'Give the directions apart, as in objectives=["cost", "yield"], maximize=[False, True].'
        )
    listed = [given] if isinstance(given, str | Objective) else given
    plain = [each if isinstance(each, Objective) else Objective(each) for each in listed]
    names, objectives = [each.name for each in plain], []
    directions, references = _for_each(maximize, names, "maximize"), _for_each(reference, names, "reference")
    for own, direction, point in zip(plain, directions, references, strict=True):
        direction = own.maximize or (bool(direction) if direction in (0, 1) else direction)
        objectives.append(replace(own, maximize=direction, reference=point if own.reference is None else own.reference))
    return objectives


def _for_each(given: Any, names: list[str], what: str) -> list[Any]:
    """From one value for all the objectives, or from theirs in order or by name."""
    is_named = isinstance(given, Mapping) or (hasattr(given, "keys") and set(given.keys()) & set(names))
    with contextlib.suppress(KeyError, ValueError):
        values = np.array([given[name] for name in names] if is_named else given)
        if values.shape in ((), (len(names),)):
            return list(np.broadcast_to(values, len(names)).tolist())
    raise UserError(
        f"{what} needs one value, or one for each of {len(names)} objectives, in order or by name: {names}.\n"
        f"It is {given!r:.60}."
    )
