"""The grammar that a vocabulary brings when the user gives none: its calls and leaves, with a rule for each type."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from moo_nas.programs.parser import word_for
from moo_nas.programs.program import CONSTANT, VARIABLE, Operation
from moo_nas.programs.types import Types, fits, wanted_types


def own_grammar(operations: Sequence[Operation], returns: Any) -> str:
    leaves = [each for each in operations if not each.arity]
    suffixes = {kind: f"-{at}" if at else "" for at, kind in enumerate(wanted_types(operations, returns))}

    def call(function: Operation) -> str:
        return f"{_terminal(function)}({','.join(f'<e{suffixes[kind]}>' for kind in function.input_types)})"

    rules: dict[str, list[str]] = {}
    for kind, suffix in suffixes.items():
        functions = [each for each in operations if each.arity and fits(each.gives, kind)]
        weights = {f"<leaf{at}>": leaf.weight for at, leaf in enumerate(leaves) if fits(leaf.gives, kind)}
        picks = [pick for pick, own in weights.items() for _ in range(round(8 * own / sum(weights.values())) or 1)]
        # Most alternatives lead to an end, so that a derivation from random codons tends to have one.
        ends = [f"<leaf{suffix}>"] if picks else list(map(call, _shallowest(functions, operations, returns)))
        branches = sum(max(each.arity - 1, 1) if kind is None else 2 * each.arity for each in functions)
        rules[f"e{suffix}"] = [*map(call, functions), *ends * (branches + 1)]
        rules[f"leaf{suffix}"] = picks if len(weights) > 1 else picks[:1]
    for at, leaf in enumerate(leaves):
        form = {VARIABLE: "x[{:.0f}]", CONSTANT: "{!r}"}.get(leaf.name)
        rules[f"leaf{at}"] = [form.format(*map(float, choice)) if form else _terminal(leaf) for choice in leaf.choices]
    return "\n".join(f"<{name}> ::= {' | '.join(alternatives)}" for name, alternatives in rules.items() if alternatives)


def _shallowest(functions: Sequence[Operation], operations: Sequence[Operation], returns: Any) -> list[Operation]:
    """Those of the functions that the types allow the least deep tree beneath."""
    types = Types.of([replace(each, choices=((),)) for each in operations], returns)
    heights = dict(zip(operations, types.heights.tolist(), strict=True))
    return [each for each in functions if heights[each] == min(map(heights.__getitem__, functions))]


def _terminal(operation: Operation) -> str:
    """An operation's name, with escapes for what means something in a grammar."""
    return re.sub(r"""[|<#"'\\]""", lambda special: f"\\x{ord(special[0]):02x}", word_for(operation))
