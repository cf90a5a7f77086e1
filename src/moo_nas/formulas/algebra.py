"""Running formulas, adding them up, and tidying their constants."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.formulas.interpreter import Interpreter
from moo_nas.formulas.operations import NODE, OP
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation, Program, nodes_of

DIGITS = 3
"""Significant digits of a fitted constant."""

_LONGEST = 2000
"""Characters in a tidied formula. Spelling out a value that is used again and again could double it each time."""


def each_output(formulas: Sequence[Program], features: Floats) -> Iterator[Floats]:
    """Each formula's value for every row, in one array that the next overwrites."""
    interpreter = Interpreter.over(features)
    for formula in formulas:
        interpreter.run(formula.nodes)
        yield interpreter.outputs[: len(features)]


def outputs(formulas: Sequence[Program], features: Floats) -> Floats:
    """(formulas, rows)."""
    values = np.empty((len(formulas), len(features)))
    for row, output in zip(values, each_output(formulas, features), strict=True):
        row[:] = output
    return values


def rounded(value: float, digits: int = DIGITS) -> float:
    """To that many significant digits, which text holds exactly."""
    return float(f"{value:.{min(digits, 15)}g}")


def snapped(value: float, error: float) -> float:
    """A short decimal within `error` of the value."""
    return rounded(round(float(value), -math.floor(math.log10(2 * max(error, 1e-300)))), 15)


def weighted_sum(weights: Sequence[float], formulas: Sequence[Program], constant: float = 0) -> Program:
    """`w1 * f1 + w2 * f2 - ... + constant`, without the parts that change nothing."""
    parts, size, total = [], 0, -1

    def emit(name: str, *inputs: int, value: float = 0) -> int:
        nonlocal size
        parts.append(nodes_of([(OP[name], inputs, (value,))], NODE))
        size += 1
        return size - 1

    for weight, formula in zip(weights, formulas, strict=True):
        factor = weight if total < 0 else abs(weight)
        multiplier = -1 if factor == 1 else emit(CONSTANT, value=factor)
        parts.append(nodes := formula.nodes.copy())
        nodes["inputs"] += size * (nodes["inputs"] >= 0)
        size += len(nodes)
        term = size - 1 if multiplier < 0 else emit("mul", multiplier, size - 1)
        total = term if total < 0 else emit("sub" if weight < 0 else "add", total, term)
    if constant:
        emit("sub" if constant < 0 else "add", total, emit(CONSTANT, value=abs(constant)))
    return Program(np.frombuffer(bytearray().join(part.tobytes() for part in parts), NODE), formulas[0].vocabulary)


def at_least(formula: Program, threshold: float) -> Program:
    """1 where the formula reaches the threshold, and 0 elsewhere."""
    size = len(formula)
    tail = nodes_of([(OP[CONSTANT], (), (threshold,)), (OP["ge"], (size - 1, size), ())], NODE)
    return Program(np.concatenate([formula.nodes, tail], dtype=NODE), formula.vocabulary)


def tidy_parts(formula: Program) -> set[str]:
    """The text of each part that varies, for standardised leaves. It is shorter, up to a factor, shift and rounding."""
    parts: list[_Line] = []

    def visit(operation: Operation, inputs: list[_Line], values: list[float]) -> _Line:
        parts.append(_line(operation, inputs, values))
        return parts[-1]

    formula.fold(visit)
    return {part.text for part in parts if 0 < len(part.text) < _LONGEST}


class _Line(NamedTuple):
    """`slope * text + offset`, a value of about unit size. A constant has no text."""

    slope: float
    text: str
    offset: float

    def times(self, factor: float) -> "_Line":
        slope, offset = self.slope * factor, self.offset * factor
        return _Line(slope, self.text if slope else "", offset)

    def ratio(self, unit: float) -> float:
        """The slope in that unit. A large offset cancels much of the text, so it asks for more digits."""
        return rounded(self.slope / unit, DIGITS + int(math.log10(1 + abs(self.offset))))

    def spelt(self, unit: float, origin: float = 0) -> str:
        """The text of `(value - origin) / unit`."""
        shift, ratio = snapped((self.offset - origin) / unit, 0.01 / abs(unit)), self.ratio(unit)
        if not self.text:
            return repr(shift)
        scaled = self.text if ratio == 1 else f"{ratio!r}*{self.text}"
        return f"({scaled}{shift:+})" if shift else f"({scaled})"


_HOPELESS = _Line(1, "?" * _LONGEST, 0)


def _line(operation: Operation, inputs: list[_Line], values: list[float]) -> _Line:
    """A node with its factors and shifts drawn outwards. One that cannot be has a text that is too long."""
    if operation.name == VARIABLE:
        line = _Line(1, f"x[{values[0]:.0f}]", 0)
    elif operation.name == CONSTANT:
        line = _Line(0, "", values[0])
    else:
        line = _HOPELESS if _HOPELESS in inputs else _apply(operation.name, inputs)
    sound = len(line.text) < _LONGEST and abs(line.offset) < 1e100 and abs(line.slope) < 1e100
    return line if sound and (abs(line.slope) > 1e-100 or not line.text) else _HOPELESS


def _apply(name: str, inputs: list[_Line]) -> _Line:
    """A function that no rule here knows stays as it is, around its tidied inputs."""
    match name, inputs:
        case (("add" | "mul" | "min" | "max"), [a, b]):
            return _symmetric(name, a, b)
        case "sub", [a, b]:
            return _symmetric("add", a, b.times(-1))
        case "div", [a, b] if not b.text:
            return a.times(1 / (b.offset or 1))
        case "abs", [a] if a.text:
            return _Line(abs(a.slope), f"abs({a.spelt(a.slope)})", 0)
        case "if_then_else", [condition, a, b] if a == b or not condition.text:
            return a if condition.offset > 0 else b
    return _Line(1, f"{name}({','.join(each.spelt(1) for each in inputs)})" if inputs else name, 0)


def _symmetric(name: str, a: _Line, b: _Line) -> _Line:
    a, b = (a, b) if a.text else (b, a)
    if name == "add":
        if b.text in ("", a.text):
            return _Line(a.slope + b.slope, a.text if a.slope + b.slope else "", a.offset + b.offset)
        ratio = b.ratio(a.slope)
        other = b.text if abs(ratio) == 1 else f"{abs(ratio)!r}*{b.text}"
        return _Line(a.slope, f"({a.text}{'-' if ratio < 0 else '+'}{other})", a.offset + b.offset)
    if name == "mul":
        if not b.text:
            return a.times(b.offset)
        return _Line(a.slope * b.slope, f"({a.spelt(a.slope)}*{b.spelt(b.slope)})", 0)
    if not a.text or a[:2] == b[:2]:
        return a._replace(offset=(min if name == "min" else max)(a.offset, b.offset))
    name = name if a.slope > 0 else {"min": "max", "max": "min"}[name]
    return _Line(a.slope, f"{name}({a.text},{b.spelt(a.slope, a.offset)})", a.offset)
