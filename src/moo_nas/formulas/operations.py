"""What a formula over a table can do. To add a function, add one entry to the end of `_TABLE`.

The interpreter, the parser, `table.functions`, tidying and every export read it from here. A function must be total:
finite inputs never raise. Truth is 1 or 0, and any value above 0 counts as true.

If it has a pole, say where in `bound` of regression/tape.py, so that regression keeps clear of it.

An entry gives its code, its name, and the function in three forms: kernel, NumPy and SymPy. "aq" is a good model.
"""

import inspect
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from moo_nas.core.errors import unknown
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation, node_type
from moo_nas.programs.vocabulary import Vocabulary


@dataclass(frozen=True)
class Function:
    code: int
    """A node's `op`: the next unused number. Stored genomes count functions in this order, so it never changes."""
    name: str
    kernel: Callable[..., Any]
    """Its value for one row, which Numba compiles. It has a parameter for each input."""
    numpy: str
    """The same for whole columns, in the kernel's parameters, for the exported Python module, which has `np`."""
    sympy: Callable[..., Any]
    """The same in SymPy. It first gets `s`, with SymPy's functions and the helpers in export/symbolic.py.

    Write `s.Add`, `s.Mul`, `s.Pow`, `s.minus` and `s.over`, not operators, which let SymPy rearrange the formula.
    """
    latex: str = ""
    """With `#1`, `#2` and so on for the inputs. Left empty, it is typeset as a call."""
    note: str = ""
    """What a reader of the LaTeX must be told, such as the meaning of a name that is not standard."""
    aliases: tuple[str, ...] = ()
    """Other spellings. If the first is an operator, formulas are shown with it."""
    truth: bool = False
    """Whether it gives only 1 or 0."""

    @property
    def parameters(self) -> list[str]:
        return list(inspect.signature(self.kernel).parameters)

    @property
    def arity(self) -> int:
        return self.kernel.__code__.co_argcount


_COMPARISON = "A comparison in square brackets is 1 where it holds, else 0."
_LOGIC = "Logic takes a value above 0 as true, and gives 1 or 0."

_TABLE = [
    Function(
        2, "add", lambda a, b: a + b, "a + b", lambda s, a, b: s.Add(a, b),
        aliases=("+",),
    ),
    Function(
        3, "sub", lambda a, b: a - b, "a - b", lambda s, a, b: s.minus(a, b),
        aliases=("-", "subtract"),
    ),
    Function(
        4, "mul", lambda a, b: a * b, "a * b", lambda s, a, b: s.Mul(a, b),
        aliases=("*", "multiply"),
    ),
    Function(
        5, "div",
        kernel=lambda a, b: a / (b if b != 0 else 1.0),
        numpy="a / np.where(b != 0, b, 1.0)",
        sympy=lambda s, a, b: s.over(a, s.nonzero(b)),
        latex=r"\frac{#1}{#2}",
        note="A fraction whose denominator is 0 equals its numerator.",
        aliases=("/", "pdiv", "divide", "protectedDiv", "protected_div"),
    ),
    Function(
        6, "min", lambda a, b: a if a < b else b, "np.where(a < b, a, b)", lambda s, a, b: s.Min(a, b),
        aliases=("minimum", "min_"),
    ),
    Function(
        7, "max", lambda a, b: a if a > b else b, "np.where(a > b, a, b)", lambda s, a, b: s.Max(a, b),
        aliases=("maximum", "max_"),
    ),
    Function(
        8, "pow",
        kernel=lambda a, b: (a if b == np.floor(b) else abs(a)) ** b if a != 0 or b >= 0 else 0.0,
        numpy="np.where((a != 0) | (b >= 0), np.where(b == np.floor(b), a, np.abs(a)) ** b, 0.0)",
        sympy=lambda s, a, b: s.Mul(
            s.minus(1, s.Mul(2, s.Mul(s.is_odd(b), s.above(s.Mul(-1, a))))),
            s.Max(s.Abs(s.sign(a)), s.is_zero(b)),
            s.Pow(s.Abs(s.nonzero(a)), b),
        ),
        note=r"$\operatorname{pow}(a, b)$ is $a^b$ for a whole $b$, else $|a|^b$; it is 0 for $a = 0$ and $b < 0$.",
        aliases=("**", "ppow", "power"),
    ),
    Function(
        9, "aq",
        kernel=lambda a, b: a / np.sqrt(1 + b * b),
        numpy="a / np.sqrt(1 + b * b)",
        sympy=lambda s, a, b: s.over(a, s.sqrt(s.Add(1, s.Pow(b, 2)))),
        note=r"$\operatorname{aq}(a, b)$ is $a / \sqrt{1 + b^2}$.",
    ),
    Function(
        10, "lt", lambda a, b: a < b, "1.0 * (a < b)", lambda s, a, b: s.above(s.minus(b, a)),
        latex=r"\left[#1 < #2\right]", note=_COMPARISON, aliases=("<", "less", "less_than"), truth=True,
    ),
    Function(
        11, "le", lambda a, b: a <= b, "1.0 * (a <= b)", lambda s, a, b: s.at_most_zero(s.minus(a, b)),
        latex=r"\left[#1 \le #2\right]", note=_COMPARISON, aliases=("<=", "less_equal", "less_than_or_equal"),
        truth=True,
    ),
    Function(
        12, "gt", lambda a, b: a > b, "1.0 * (a > b)", lambda s, a, b: s.above(s.minus(a, b)),
        latex=r"\left[#1 > #2\right]", note=_COMPARISON, aliases=(">", "greater", "greater_than"), truth=True,
    ),
    Function(
        13, "ge", lambda a, b: a >= b, "1.0 * (a >= b)", lambda s, a, b: s.at_most_zero(s.minus(b, a)),
        latex=r"\left[#1 \ge #2\right]", note=_COMPARISON, aliases=(">=", "greater_equal", "greater_than_or_equal"),
        truth=True,
    ),
    Function(
        14, "eq", lambda a, b: a == b, "1.0 * (a == b)", lambda s, a, b: s.is_zero(s.minus(a, b)),
        latex=r"\left[#1 = #2\right]", note=_COMPARISON, aliases=("==", "equal"), truth=True,
    ),
    Function(
        15, "ne", lambda a, b: (a < b) | (a > b), "1.0 * ((a < b) | (a > b))",
        lambda s, a, b: s.Abs(s.sign(s.minus(a, b))),
        latex=r"\left[#1 \ne #2\right]", note=_COMPARISON, aliases=("!=", "not_equal"), truth=True,
    ),
    Function(
        16, "and_", lambda a, b: (a > 0) & (b > 0), "1.0 * ((a > 0) & (b > 0))", lambda s, a, b: s.above(s.Min(a, b)),
        note=_LOGIC, aliases=("and", "&", "logical_and"), truth=True,
    ),
    Function(
        17, "or_", lambda a, b: (a > 0) | (b > 0), "1.0 * ((a > 0) | (b > 0))", lambda s, a, b: s.above(s.Max(a, b)),
        note=_LOGIC, aliases=("or", "|", "logical_or"), truth=True,
    ),
    Function(
        18, "not_", lambda a: 1.0 - (a > 0), "1.0 - (a > 0)", lambda s, a: s.at_most_zero(a),
        note=_LOGIC, aliases=("not", "~", "logical_not"), truth=True,
    ),
    Function(19, "neg", lambda a: -a, "-a", lambda s, a: s.Mul(-1, a), aliases=("-", "negative")),
    Function(20, "abs", lambda a: abs(a), "np.abs(a)", lambda s, a: s.Abs(a), aliases=("absolute",)),
    Function(21, "square", lambda a: a * a, "a * a", lambda s, a: s.Pow(a, 2)),
    Function(
        22, "sqrt", lambda a: np.sqrt(abs(a)), "np.sqrt(np.abs(a))", lambda s, a: s.sqrt(s.Abs(a)),
        note=r"$\operatorname{sqrt}(a)$ is $\sqrt{|a|}$.", aliases=("psqrt",),
    ),
    Function(
        23, "log",
        kernel=lambda a: np.log(abs(a)) if a != 0 else 0.0,
        numpy="np.log(np.where(a != 0, np.abs(a), 1.0))",
        sympy=lambda s, a: s.log(s.Abs(s.nonzero(a))),
        note=r"$\operatorname{log}(a)$ is $\ln |a|$, and 0 for $a = 0$.",
    ),
    Function(
        24, "exp",
        kernel=lambda a: np.exp(100.0 if a > 100 else a),
        numpy="np.exp(np.minimum(a, 100.0))",
        sympy=lambda s, a: s.exp(s.Min(a, 100)),
        note=r"$\operatorname{exp}(a)$ is $e^{\min(a, 100)}$.",
        aliases=("pexp",),
    ),
    Function(25, "sin", lambda a: np.sin(a), "np.sin(a)", lambda s, a: s.sin(a), aliases=("psin",)),
    Function(26, "cos", lambda a: np.cos(a), "np.cos(a)", lambda s, a: s.cos(a), aliases=("pcos",)),
    Function(27, "tanh", lambda a: np.tanh(a), "np.tanh(a)", lambda s, a: s.tanh(a)),
    Function(
        28, "sigmoid", lambda a: 1 / (1 + np.exp(-a)), "1 / (1 + np.exp(-a))",
        lambda s, a: s.over(1, s.Add(1, s.exp(s.Mul(-1, a)))),
    ),
    Function(
        29, "plog", lambda a: np.log(1 + abs(a)), "np.log(1 + np.abs(a))", lambda s, a: s.log(s.Add(1, s.Abs(a))),
        note=r"$\operatorname{plog}(a)$ is $\ln(1 + |a|)$.",
    ),
    Function(
        30, "nand_", lambda a, b: 1.0 - ((a > 0) & (b > 0)), "1.0 - ((a > 0) & (b > 0))",
        lambda s, a, b: s.at_most_zero(s.Min(a, b)),
        note=_LOGIC, aliases=("nand",), truth=True,
    ),
    Function(
        31, "nor_", lambda a, b: 1.0 - ((a > 0) | (b > 0)), "1.0 - ((a > 0) | (b > 0))",
        lambda s, a, b: s.at_most_zero(s.Max(a, b)),
        note=_LOGIC, aliases=("nor",), truth=True,
    ),
    Function(
        32, "xor_", lambda a, b: (a > 0) != (b > 0), "1.0 * ((a > 0) != (b > 0))",
        lambda s, a, b: s.Abs(s.minus(s.above(a), s.above(b))),
        note=_LOGIC, aliases=("xor", "logical_xor"), truth=True,
    ),
    Function(33, "True", lambda: 1.0, "1.0", lambda s: 1, latex="1", truth=True),
    Function(34, "False", lambda: 0.0, "0.0", lambda s: 0, latex="0", truth=True),
    Function(
        35, "if_then_else",
        kernel=lambda a, b, c: b if a > 0 else c,
        numpy="np.where(a > 0, b, c)",
        sympy=lambda s, a, b, c: s.Add(s.Mul(s.above(a), b), s.Mul(s.at_most_zero(a), c)),
        latex=r"\operatorname{if}\left(#1, #2, #3\right)",
        note=r"$\operatorname{if}(a, b, c)$ is $b$ where $a > 0$, else $c$.",
        aliases=("if_", "where"),
    ),
]  # fmt: skip

FUNCTIONS = {function.name: function for function in sorted(_TABLE, key=lambda function: function.code)}

OP = {VARIABLE: 0, CONSTANT: 1} | {name: function.code for name, function in FUNCTIONS.items()}

if list(OP.values()) != list(range(2 + len(_TABLE))):
    raise ValueError("Each function needs a name of its own, and the next unused code.")

WIDEST = max(function.arity for function in _TABLE)
NODE = node_type(WIDEST)

ARITHMETIC = ("add", "sub", "mul", "div")
"""The thesis's functions."""

USUAL = ("add", "sub", "mul", "min", "max")
"""Ours. On standardised columns `min` and `max` act as "and" and "or", and nothing has a pole."""

SEARCH = {
    "tree.max_depth": 4,
    "tree.initial_depth": 3,
    "ge.initial_depth": 3,
    "lgp.max_length": 30,
    "nsga2.distinct": True,
    "paes.bisections": 3,
}
"""Settings that suit tables. Larger formulas mostly learn the noise of a few rare rows.

A front has few points, so on a fine grid no cell is crowded and PAES would never move on.
"""

CONSTANTS = tuple(tenths / 10 for tenths in range(-20, 21))


class Formulas(Vocabulary):
    """A vocabulary with every function of the table, each at its code."""

    def updated(self, text: str) -> str:
        return re.sub(r"\bplog\b(?![>`])", "log", text)


def vocabulary(
    columns: Sequence[str], functions: Collection[str] = ARITHMETIC, constants: Sequence[float] = ()
) -> Vocabulary:
    """Evolution draws from `columns`, `functions` and `constants`; a grammar may name any function or number."""
    for name in set(functions) - FUNCTIONS.keys():
        raise unknown("function", name, FUNCTIONS)
    count = len(columns)
    leaves = [
        Operation(VARIABLE, 0, tuple((column,) for column in range(count)), count, ("X", "x_", "ARG", "x.iloc")),
        Operation(CONSTANT, 0, tuple((value,) for value in constants), count / 4 if len(constants) else 0),
    ]
    inner = [
        Operation(name, function.arity, weight=name in functions, aliases=function.aliases)
        for name, function in FUNCTIONS.items()
    ]
    return Formulas([*leaves, *inner], columns)
