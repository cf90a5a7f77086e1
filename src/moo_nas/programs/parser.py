"""Formulas as text, read into nodes by Dijkstra's shunting yard. Nothing is ever executed.

The syntax is Python's for calls, operators and numbers. A column is its name (in backticks if need be), `x[3]`,
`x[:, 3]`, `x3` or `ARG3`. A value that is used twice can be named: `$1 = a + b; $1 * $1`.
"""

import keyword
from collections.abc import Sequence
from typing import Any, NamedTuple

import numba
import numpy as np

from moo_nas.compiling.jit import ZERO, kernel
from moo_nas.core.arrays import Array, Bytes, Ints
from moo_nas.programs.grammar import MAX_TEXT
from moo_nas.programs.program import CONSTANT, MAX_NODES, VARIABLE, Operation

INFIX = {"or": 1, "and": 2, "|": 1, "&": 2, "+": 5, "-": 5, "*": 6, "/": 6, "**": 8}
COMPARISON = 4
INFIX |= dict.fromkeys(["<", "<=", ">", ">=", "==", "!="], COMPARISON)
PREFIX = {"not": 3, "~": 3, "-": 7}
POWER = INFIX["**"]
ATOM = 10
"""How tightly a leaf or a call binds."""

UNKNOWN, MALFORMED, WRONG_ARITY, NO_COLUMN, TOO_LARGE, CHAINED = range(-1, -7, -1)

LEAF, CALL, UNARY, BINARY, INDEX = range(5)
"""The roles that a word can have."""
_OP, _ARITY, _DETAIL = range(3)
_SPACE, _OPEN, _CLOSE, _COMMA, _SEMICOLON, _DOT, _MINUS, _PLUS, _STAR = b" (),;.-+*"
_SUBSCRIPT, _END_SUBSCRIPT, _COLON, _DOLLAR, _EQUALS, _BACKTICK, _UNDERSCORE, _DIGIT_0, _A, _E, _Z = b"[]:$=`_0aez"
_END = 0

_strtod: Any = numba.types.ExternalFunction("strtod", numba.float64(numba.uintp, numba.uintp))

Lexicon = dict[tuple[int, str], tuple[int, int, int]]
"""For a role and a word: the operation, its arity, and its precedence or column."""


def spelling(name: str) -> str:
    """A column's name as formulas write it."""
    return name if name.isidentifier() and not keyword.iskeyword(name) else "`" + name.replace("`", "'") + "`"


def word_for(operation: Operation) -> str:
    """An operation's name as formulas write it."""
    name = operation.name
    bare = name.replace(".", "_").isidentifier() and not name.startswith(".")
    return name if bare or (operation.arity and name in INFIX | PREFIX) else spelling(name)


def operand_bindings(precedence: int) -> tuple[int, int]:
    """How tightly an operator's left and right operands must bind to go without brackets."""
    return precedence + (precedence in (COMPARISON, POWER)), precedence + 1


def lexicon(operations: Sequence[Operation], variables: Sequence[str], numbered: Sequence[int]) -> Lexicon:
    """Where words clash, an operation's name comes first, then a column's, then an alias."""
    aliases: Lexicon = {}
    columns: Lexicon = {}
    names: Lexicon = {}
    for op, operation in enumerate(operations):
        words, arity = (operation.name, *operation.aliases), operation.arity
        if operation.name == VARIABLE and not columns:  # Further ones only say what evolution draws.
            aliases |= {(INDEX, word): (op, 0, 0) for word in words}
            aliases |= {
                (LEAF, f"{word}{number}"): (op, 0, at)
                for word in words
                for number, at in enumerate(numbered)
                if at >= 0
            }
            columns = {(LEAF, spelling(name)): (op, 0, at) for at, name in enumerate(variables)}
        elif operation.name not in (VARIABLE, CONSTANT):
            role = CALL if arity else LEAF
            names[role, word_for(operation)] = (op, arity, 0)
            for word in words:
                if arity == 2 and word in INFIX:
                    aliases[BINARY, word] = (op, 2, INFIX[word])
                elif arity == 1 and word in PREFIX:
                    aliases[UNARY, word] = (op, 1, PREFIX[word])
                else:
                    aliases |= {(role, module + word): (op, arity, 0) for module in ("", "np.", "numpy.", "math.")}
    return aliases | columns | names


@kernel
def _key(role: int, word: Bytes) -> int:
    """FNV-1a. Words are known by this hash alone; at 64 bits a collision is out of reach."""
    key = (role ^ 1469598103934665603) * 1099511628211
    for byte in word:
        key = (key ^ byte) * 1099511628211
    return key


@kernel
def _at(text: Bytes, position: int) -> int:
    return int(text[position]) if position < len(text) else _END


@kernel
def _skip_spaces(text: Bytes, position: int) -> int:
    while position < len(text) and text[position] <= _SPACE:
        position += 1
    return position


@kernel
def _is_digit(byte: int) -> bool:
    return _DIGIT_0 <= byte <= _DIGIT_0 + 9


@kernel
def _is_letter(byte: int) -> bool:
    return _A <= (byte | 32) <= _Z or byte == _UNDERSCORE or byte > 127


@kernel
def _digits(text: Bytes, position: int, value: float) -> tuple[float, int]:
    while _is_digit(_at(text, position)):
        value = 10 * value + (text[position] - _DIGIT_0)
        position += 1
    return value, position


@kernel
def _nearest(digits: Bytes, shift: float, spare: Bytes) -> float:
    """The float nearest to the digits times 10 ** shift. C gets no decimal point, which it would read by the locale."""
    if len(digits) + 9 > len(spare):
        return np.inf
    size, power = 0, int(min(abs(shift), 999_999))
    for byte in digits:
        spare[size], size = byte, size + (byte != _DOT)
    spare[size], spare[size + 1], spare[size + 8] = _E, _MINUS if shift < 0 else _PLUS, _END
    for place in range(size + 7, size + 1, -1):
        spare[place], power = _DIGIT_0 + power % 10, power // 10
    return float(_strtod(spare.ctypes.data, np.uintp(0)))


@kernel
def _number(text: Bytes, start: int, spare: Bytes) -> tuple[float, int]:
    """The number at `start`, rounded as Python does, and where it ends; that is `start` if there is none."""
    first = start + (_at(text, start) == _MINUS)
    if not _is_digit(_at(text, first + (_at(text, first) == _DOT))):
        return 0.0, start
    value, end = _digits(text, first, 0.0)
    shift = 0.0
    if _at(text, end) == _DOT:
        point = end + 1
        value, end = _digits(text, point, value)
        shift = point - end
    digits = text[first:end]
    exponent = end + 1 + (_at(text, end + 1) == _MINUS or _at(text, end + 1) == _PLUS)
    if _at(text, end) | 32 == _E and _is_digit(_at(text, exponent)):
        power, end = _digits(text, exponent, 0.0)
        shift += -power if text[exponent - 1] == _MINUS else power
    after = _skip_spaces(text, end)
    if first > start and _at(text, after) == _STAR and _at(text, after + 1) == _STAR:
        return 0.0, start  # in -2 ** 2 the minus applies last
    if value < 2.0**53 and abs(shift) <= 22:  # both factors are exact, so there is one rounding (Clinger 1990)
        value = value / 10.0**-shift if shift < 0 else value * 10.0**shift
    else:
        value = _nearest(digits, shift, spare)
    return (-value if first > start else value), end


@kernel
def _word_end(text: Bytes, start: int) -> int:
    first, end = _at(text, start), start + 1
    if first == _BACKTICK:
        while end < len(text) and text[end] != _BACKTICK:
            end += 1
        end += 1
    elif _is_letter(first):
        while _is_letter(_at(text, end)) or _is_digit(_at(text, end)) or _at(text, end) == _DOT:
            end += 1
    elif _at(text, end) == _EQUALS or first == _at(text, end) == _STAR:
        end += 1
    return min(end, len(text))


class Parser(NamedTuple):
    keys: Ints
    """An open-addressed hash table of (role, word); 0 is an empty place."""
    words: Ints
    """Beside each key, its entry in the lexicon."""
    constant: int
    numbered: Ints
    """The variable that each `x[i]` is, or -1 for 0."""
    blank: Array
    """One node, without inputs or values."""
    waiting: Ints
    """The operator stack, in the columns of `words`. A bracket's detail is -1 less the operands beneath it."""
    operands: Ints
    fault: Ints
    """Where the last word that was read starts."""
    spare: Bytes

    @staticmethod
    def of(table: Lexicon, operations: Sequence[Operation], numbered: Sequence[int], blank: Array) -> "Parser":
        keys = np.zeros(4 << len(table).bit_length(), np.int64)
        words = np.zeros((len(keys), 3), np.int64)
        for (role, word), entry in table.items():
            place = key = _key(role, np.frombuffer(bytearray(word.encode()), np.uint8))
            while keys[place % len(keys)]:
                place += 1
            keys[place % len(keys)], words[place % len(keys)] = key, entry
        constant = next((op for op, operation in enumerate(operations) if operation.name == CONSTANT), -1)
        waiting, operands = np.zeros((MAX_NODES, 3), np.int64), np.zeros(MAX_NODES, np.int64)
        fault, spare = np.zeros(1, np.int64), np.zeros(MAX_TEXT, np.uint8)
        return Parser(keys, words, constant, np.array(numbered, np.int64), blank, waiting, operands, fault, spare)

    def private(self) -> "Parser":
        """The same parser with stacks of its own, for another thread."""
        stacks: dict[str, Any] = {
            name: np.empty_like(getattr(self, name)) for name in ("waiting", "operands", "fault", "spare")
        }
        return self._replace(**stacks)

    @kernel
    def find(self, role: int, word: Bytes) -> int:
        """The row of `words`, or -1."""
        key = _key(role, word)
        place = key & (len(self.keys) - 1)
        while self.keys[place] != key:
            if self.keys[place] == 0:
                return -1
            place = (place + 1) & (len(self.keys) - 1)
        return place

    @kernel
    def emit(self, out: Array, size: int, depth: int, op: int, arity: int, value: float) -> int:
        """Write node `size`, taking its inputs off the `depth` operands. Return the new depth."""
        out[size] = self.blank[0]
        node, first = out[size], depth - arity
        node["op"], node["values"][0] = op, value
        for side in range(arity):
            node["inputs"][side] = self.operands[first + side]
        self.operands[first] = size
        return first + 1

    @kernel
    def leaf(self, text: Bytes, start: int) -> tuple[int, float, int]:
        """The operation and value of the number or column at `start`, and its end. A fault is a negative operation."""
        value, end = _number(text, start, self.spare)
        if end > start:
            return (self.constant if np.isfinite(value) else MALFORMED), value, end
        end = _word_end(text, start)
        after = _skip_spaces(text, end)
        indexed = _at(text, after) == _SUBSCRIPT
        row = self.find(INDEX if indexed else LEAF, text[start:end])
        if row < 0 or _at(text, after) == _OPEN:
            return UNKNOWN, 0.0, end
        if not indexed:
            return self.words[row, _OP], float(self.words[row, _DETAIL]), end
        first = _skip_spaces(text, after + 1)
        if _at(text, first) == _COLON and _at(text, _skip_spaces(text, first + 1)) == _COMMA:
            first = _skip_spaces(text, _skip_spaces(text, first + 1) + 1)
        column, last = _digits(text, first, 0.0)
        end = _skip_spaces(text, last)
        if last == first or _at(text, end) != _END_SUBSCRIPT:
            return MALFORMED, 0.0, end
        if column >= len(self.numbered):
            return NO_COLUMN, column, end + 1
        variable = self.numbered[int(column)]
        return (self.words[row, _OP] if variable >= 0 else self.constant), float(max(variable, 0)), end + 1

    @kernel
    def read(self, text: Bytes, out: Array) -> int:
        """Write the nodes of `text` and return how many there are, or a fault."""
        waiting, operands = self.waiting, self.operands
        position = size = depth = top = named = ZERO
        wants_operand = True
        while True:
            self.fault[0] = position = _skip_spaces(text, position)
            if max(size + top, depth) >= MAX_NODES - 1:
                return TOO_LARGE
            byte, op, arity, detail = _at(text, position), -1, 0, 0
            if wants_operand and byte == _DOLLAR:
                number, end = _digits(text, position + 1, 0.0)
                position = _skip_spaces(text, end)
                if number == named + 1 and top == 0 and _at(text, position) == _EQUALS:
                    position += 1
                    continue
                if not 1 <= number <= named:
                    return MALFORMED
                operands[depth] = operands[int(number) - 1]
                depth, wants_operand = depth + 1, False
                continue
            if wants_operand and byte == _OPEN:
                arity, detail, end = 1, -1 - depth, position + 1
            elif wants_operand:
                op, value, end = self.leaf(text, position)
                if op >= 0:
                    depth = self.emit(out, size, depth, op, 0, value)
                    size, position, wants_operand = size + 1, end, False
                    continue
                after = _skip_spaces(text, end)
                row = self.find(CALL, text[position:end]) if _at(text, after) == _OPEN else -1
                called = row >= 0
                row = row if called else self.find(UNARY, text[position:end])
                if row < 0:
                    return op if _is_letter(byte) or _is_digit(byte) or byte == _BACKTICK else MALFORMED
                op, arity = self.words[row, _OP], self.words[row, _ARITY]
                detail, end = (-1 - depth, after + 1) if called else (self.words[row, _DETAIL], end)
            else:
                closes = byte in (_CLOSE, _COMMA, _SEMICOLON, _END)
                end = position + 1 if closes else _word_end(text, position)
                if not closes:
                    row = self.find(BINARY, text[position:end])
                    if row < 0:
                        return MALFORMED
                    op, arity, detail = self.words[row, _OP], 2, self.words[row, _DETAIL]
                while top > 0 and waiting[top - 1, _DETAIL] >= detail + (detail == POWER):
                    top -= 1
                    if detail == waiting[top, _DETAIL] == COMPARISON:
                        return CHAINED
                    depth = self.emit(out, size, depth, waiting[top, _OP], waiting[top, _ARITY], 0.0)
                    size += 1
                if closes and (top > 0) != (byte in (_CLOSE, _COMMA)):
                    return MALFORMED
                if byte == _END:
                    return int(operands[depth - 1]) + 1
                if byte == _CLOSE:
                    top -= 1
                    if depth + 1 + waiting[top, _DETAIL] != waiting[top, _ARITY]:
                        return WRONG_ARITY
                    if waiting[top, _OP] >= 0:
                        depth = self.emit(out, size, depth, waiting[top, _OP], waiting[top, _ARITY], 0.0)
                        size += 1
                named += byte == _SEMICOLON
                wants_operand = byte != _CLOSE
            if arity:
                waiting[top, _OP], waiting[top, _ARITY], waiting[top, _DETAIL] = op, arity, detail
                top += 1
            position = end
