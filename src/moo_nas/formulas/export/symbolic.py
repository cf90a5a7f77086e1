"""A model as SymPy expressions.

They are left unevaluated, so that `lambdify` rounds as the search did. Protection is spelt with `sign`, since
SymPy multiplies out a `Piecewise` that is nested in another's condition.
"""

import functools
from typing import Any

import sympy

from moo_nas.core.errors import UserError
from moo_nas.formulas.export.features import meaning
from moo_nas.formulas.operations import FUNCTIONS
from moo_nas.formulas.score import DecisionRule, Score
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation, Program

MAX_DEPTH, MAX_SIZE = 100, 100_000
"""Of one formula with every value spelt out. SymPy works by recursion, and repeats a shared value's work."""


class Unevaluated:
    """The `s` of the table of operations: any SymPy function by its name, such as `s.Add` or `s.atan`, and these."""

    def __getattr__(self, name: str) -> Any:
        return functools.partial(getattr(sympy, name), evaluate=False)

    def minus(self, a: Any, b: Any) -> Any:
        return self.Add(a, self.Mul(-1, b))

    def over(self, a: Any, b: Any) -> Any:
        return self.Mul(a, self.Pow(b, -1))

    def above(self, a: Any) -> Any:
        """1 where `a` is above 0, else 0."""
        return self.Max(0, self.sign(a))

    def at_most_zero(self, a: Any) -> Any:
        return self.minus(1, self.above(a))

    def is_zero(self, a: Any) -> Any:
        return self.minus(1, self.Abs(self.sign(a)))

    def is_odd(self, a: Any) -> Any:
        return self.is_zero(self.minus(self.minus(a, self.Mul(2, self.floor(self.over(a, 2)))), 1))

    def nonzero(self, a: Any) -> Any:
        """1 in place of 0."""
        return self.Add(a, self.is_zero(a))


_S = Unevaluated()


def expressions(model: DecisionRule) -> Any:
    """One for two classes, and a list for more."""
    found = [_score(score) for score in model.scores]
    return found[0] if len(found) == 1 else found


def _score(score: Score) -> Any:
    terms = [_times(weight, _formula(each)) for weight, each in zip(score.weights, score.formulas, strict=True)]
    return _times(score.scale, _S.Add(*terms, *[sympy.Float(-score.threshold)] * bool(score.threshold)))


def text(model: DecisionRule) -> str:
    """A line that `sympy.sympify` reads, then comments that say what it means."""
    rule = "0 or more means the second of" if len(model.scores) == 1 else "The highest wins, among"
    notes = [f"{rule} {list(model.classes)!a}."] * bool(model.classes)
    notes += [f"{each['name']!a} is {meaning(each)!a}." for each in model.encoder.features]
    return "\n# ".join([sympy.srepr(expressions(model), order="none"), *notes]) + "\n"


def _times(factor: float, value: Any) -> Any:
    return value if factor == 1 else _S.Mul(sympy.Float(factor), value)


def _formula(formula: Program) -> Any:
    def visit(operation: Operation, inputs: list[Any], values: list[float]) -> Any:
        if operation.name == VARIABLE:
            return sympy.Symbol(formula.vocabulary.variables[int(values[0])])
        if operation.name == CONSTANT:
            return sympy.Float(values[0])
        if operation.name == "pow" and inputs[1].is_Float and inputs[1] > 0 and float(inputs[1]).is_integer():
            return _S.Pow(inputs[0], int(inputs[1]))
        return sympy.sympify(FUNCTIONS[operation.name].sympy(_S, *inputs), strict=True)

    formula.fold(_depth_and_size)
    return formula.fold(visit)


def _depth_and_size(operation: Operation, inputs: list[tuple[int, int]], values: list[float]) -> tuple[int, int]:
    depth = max((depth + 1 for depth, _ in inputs), default=0)
    size = 1 + sum(size * _repeats(operation.name)[side] for side, (_, size) in enumerate(inputs))
    if depth > MAX_DEPTH or size > MAX_SIZE:
        raise UserError(
            f"The formula is too large for SymPy: the limits are {MAX_DEPTH} levels and {MAX_SIZE:,} nodes "
            "once it is spelt out.\nExport it as .py, .json or .tex."
        )
    return depth, size


@functools.cache
def _repeats(name: str) -> list[int]:
    """How often a function spells each input."""
    inputs = list(map(sympy.Symbol, FUNCTIONS[name].parameters))
    return [FUNCTIONS[name].sympy(_S, *inputs).count(symbol) for symbol in inputs]
