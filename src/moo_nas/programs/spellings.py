"""The many texts that the parser reads as one formula, for finding it in a grammar."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial

from moo_nas.programs import parser
from moo_nas.programs.derivation import Either
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation, Program

Forms = list[tuple[int, Sequence[str | Either]]]
"""Ways to write a node, each after how tightly it binds."""

STYLES = ("calls", "few brackets", "all brackets", "any brackets")
"""The last covers the others. It comes last since a long formula has too many of its spellings."""


def formula_spellings(program: Program, lexicon: parser.Lexicon, numbered: Sequence[int]) -> Iterator[Either]:
    for style in STYLES:
        yield _operand(program.fold(partial(_forms, style, program, lexicon, numbered)), 0, style)


def _forms(
    style: str,
    program: Program,
    lexicon: parser.Lexicon,
    numbered: Sequence[int],
    operation: Operation,
    inputs: list[Forms],
    values: list[float],
) -> Forms:
    if operation.name == CONSTANT:
        return [(parser.ATOM, [_number(values[0])])]
    forms: Forms = []
    arguments = [part for each in inputs for part in (",", _operand(each, 0, style))][1:]
    for (role, word), (op, _, detail) in lexicon.items():
        if program.vocabulary.operations[op].name != operation.name:
            continue
        if role == parser.INDEX:
            numbers = [number for number, variable in enumerate(numbered) if variable == values[0]]
            forms += [(parser.ATOM, [word, Either("[", "[:,"), f"{number}]"]) for number in numbers]
        elif role == parser.LEAF and (operation.name != VARIABLE or detail == values[0]):
            forms.append((parser.ATOM, [word]))
        elif role == parser.CALL:
            forms.append((parser.ATOM, [word, "(", *arguments, ")"]))
        elif role == parser.UNARY and style != "calls":
            forms.append((detail, [word, _operand(inputs[0], detail, style)]))
        elif role == parser.BINARY and (style != "calls" or _is_short(inputs)):
            left, right = parser.operand_bindings(detail)
            forms.append((detail, [_operand(inputs[0], left, style), word, _operand(inputs[1], right, style)]))
    return forms


def _is_short(inputs: list[Forms]) -> bool:
    """Whether an operator ends in a number, as in a standardised column. A grammar of calls may still have those."""
    return len(inputs[1]) == 1 and isinstance(inputs[1][0][1][0], Either)


def _operand(forms: Forms, least: int, style: str) -> Either:
    """In a place where whatever binds less than `least` needs brackets."""
    least = parser.ATOM if style == "all brackets" else least
    bare = [parts for binding, parts in forms if binding >= least]
    enclosed = [parts for binding, parts in forms if binding < least or style == "any brackets"]
    return Either(*bare, *([("(", Either(*enclosed), ")")] if enclosed else []))


def _number(value: float) -> Either:
    """With or without spare zeros, a point and an exponent."""
    sign, digits = "-" * (value < 0), Decimal(repr(abs(value)))
    leading, trailing = Either(*("0" * count for count in range(5))), Either(*("0" * count for count in range(9)))
    options: list[Sequence[str | Either]] = [repr(value)]
    for power in range(-9, 10):
        whole, _, fraction = f"{digits.scaleb(-power).normalize():f}".partition(".")
        point = Either((".", fraction, trailing), *([] if fraction else [""]))
        exponent = Either(f"e{power}", f"e{power:+}", f"e{power:+03}", *([] if power else ["", "e-0"]))
        options.append((sign, leading, whole.lstrip("0"), point, exponent))
    return Either(*options)
