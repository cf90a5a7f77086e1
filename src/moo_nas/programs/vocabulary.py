"""The space of programs over a set of operations."""

import copy
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from moo_nas.compiling.jit import kernel
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.random import Random
from moo_nas.core.spaces import Features
from moo_nas.programs import parser
from moo_nas.programs.derivation import Either
from moo_nas.programs.grammar import grammar_text
from moo_nas.programs.own_grammar import own_grammar
from moo_nas.programs.program import CONSTANT, MAX_NODES, VARIABLE, Operation, Program, node_type, nodes_of
from moo_nas.programs.spellings import formula_spellings
from moo_nas.programs.text import ParseError, Reader, TextSpace
from moo_nas.programs.types import Types, fits, type_name

ADDED_WEIGHT = 0.1
"""Of an operation or number that only a run's starting solutions bring."""


class Primitives(NamedTuple):
    """Every operation that evolution may draw, once for each of its choices. Genomes index this table."""

    nodes: Array
    arity: Ints
    group: Ints
    first: Ints
    """Where each operation's primitives start, then their total. Leaves come first."""
    cumulative: Floats
    """The weight of the operations before each, then their total."""
    leaves: int
    """How many operations are leaves."""
    widest: int
    """The most inputs of any primitive, or 2 if that is more."""

    @kernel
    def draw(self, leaves: bool, functions: bool, random: Random) -> int:
        """An operation of the wanted kinds by weight, then one of its choices."""
        operation = 0 if leaves else self.leaves
        last = len(self.first) - 2 if functions else self.leaves - 1
        low = self.cumulative[operation]
        target = low + random.uniform() * (self.cumulative[last + 1] - low)
        while operation < last and self.cumulative[operation + 1] <= target:
            operation += 1
        return int(self.first[operation]) + random.below(self.first[operation + 1] - self.first[operation])

    @kernel
    def write(self, primitive: int, operands: Ints, first: int, out: Array, position: int) -> None:
        """Make the primitive a node whose inputs start at `operands[first]`. A node's whole room is read from there."""
        out[position] = self.nodes[primitive]
        inputs, arity = out[position]["inputs"], self.arity[primitive]
        for side in range(len(inputs)):  # a fixed count, and no branch to mispredict
            inputs[side] = operands[np.uint64(first + side)] | -int(side >= arity)


class FitCheck(Protocol):
    def misfit(self, nodes: Array) -> int:
        """The first node that does not fit, or -1."""


class Vocabulary(TextSpace):
    """Programs over `operations`, spelt as formulas.

    Leaves named `x` and `const` are the `variables` and numbers. A vocabulary whose other operations have
    parameters brings its own syntax, by overriding `parse`, `show` and `grammar`. If `returns` is the type of
    the output, programs obey the types of the operations.
    """

    usual_representation = "tree"
    table_columns: Sequence[int] = ()
    """Where the variables encode a table: the one that stands for each of its columns, or -1 if none does."""

    def __init__(self, operations: Sequence[Operation], variables: Sequence[str] = (), returns: Any = None) -> None:
        self.operations: Sequence[Operation] = tuple(operations)
        self.variables, self.returns = tuple(variables), returns
        self.drawable = _leaves_first([operation for operation in self.operations if operation.weight > 0])
        """What evolution draws, in the order of the primitives."""
        for operation in self.operations:
            if operation.arity not in range(MAX_NODES):
                raise UserError(f"The arity of {operation.name} must be a whole number from 0 to {MAX_NODES - 1:,}.")
        if not {0} < {operation.arity for operation in self.drawable}:
            raise UserError("A vocabulary needs a leaf (arity 0) and a function (arity 1 or more).")
        self.node = node_type(max(operation.arity for operation in self.operations))

    def for_users_grammar(self) -> TextSpace:
        """It reads `x[i]` as a table's column, however many variables its gaps and categories have become."""
        is_same = list(self.table_columns) in ([], [*self.numbered])
        return self if is_same else self._changed(numbered=self.table_columns)

    def _changed(self, **attributes: Any) -> "Vocabulary":
        """A copy, which works out its tables afresh."""
        space = copy.copy(self)
        for table in ("primitives", "types", "_lexicon", "_parser"):
            vars(space).pop(table, None)
        vars(space).update(attributes)
        return space

    def index(self, name: str) -> int:
        """The `op` of the operation with this name."""
        return [operation.name for operation in self.operations].index(name)

    def buffer(self) -> Array:
        return np.zeros(MAX_NODES, self.node)

    def unpack(self, vector: Array) -> Program:
        return Program(vector.copy(), self)

    def pack(self, phenotype: Program) -> Array:
        return phenotype.nodes

    def features(self, phenotypes: Sequence[Program]) -> Features:
        return [self._parts(program) for program in phenotypes]

    def _parts(self, program: Program) -> dict[Any, float]:
        """Its size and depth, its output, and how often it has each operation, each setting of one, and each link."""
        kinds, depths, parts = list[Any](), list[int](), Counter[Any]()
        for operation, inputs, values in program.steps():
            kinds.append(values[0] if operation.name == VARIABLE else operation.name)
            depths.append(1 + max((depths[source] for source in inputs), default=0))
            parts[kinds[-1]] += 1
            for source in inputs:
                parts[operation.name, kinds[source]] += 1
            if operation.name not in (VARIABLE, CONSTANT) and len(operation.choices) > 1:
                parts.update((operation.name, place, value) for place, value in enumerate(values) if value)
        features = {part: math.sqrt(count) for part, count in parts.items()}
        return features | {("output", kinds[-1]): 1, ("size",): math.log(len(kinds)), ("depth",): math.log(depths[-1])}

    @cached_property
    def primitives(self) -> Primitives:
        drawn = self.drawable
        nodes = [(op, (), choice) for each in drawn for op in [self.index(each.name)] for choice in each.choices]
        counts = [len(operation.choices) for operation in drawn]
        groups = [operation.group or operation.name for operation in drawn]
        return Primitives(
            nodes=nodes_of(nodes, self.node),
            arity=np.repeat([operation.arity for operation in drawn], counts),
            group=np.repeat([groups.index(group) for group in groups], counts),
            first=np.cumsum([0, *counts]),
            cumulative=np.cumsum([0.0, *(operation.weight for operation in drawn)]),
            leaves=sum(operation.arity == 0 for operation in drawn),
            widest=max(2, *(operation.arity for operation in drawn)),
        )

    @cached_property
    def types(self) -> Types | None:
        return None if self.returns is None else Types.of(self.drawable, self.returns)

    # Starting from given programs

    def accept(self, given: Any) -> Program:
        program: Program = super().accept(given).effective()
        for position, wanted in self._places(program):
            if self._kin(program.nodes[position], wanted) is None:
                part = replace(program, nodes=program.nodes[: position + 1]).effective()
                raise UserError(f"In {str(given)[:80]!r}, {str(part)[:80]} is not of the type {type_name(wanted)}.")
        return program

    def drawn_form(self, program: Program) -> Program:
        """The program as genomes hold it, if its text spells out more than they do."""
        return program

    def including(self, phenotypes: Sequence[Program]) -> "Vocabulary":
        lacking: dict[Operation | None, dict[tuple[float, ...], None]] = {}
        for program in map(self.drawn_form, phenotypes):
            for position, wanted in self._places(program):
                if self._primitive(node := program.nodes[position], wanted) is None:
                    lacking.setdefault(self._kin(node, wanted), {})[tuple(node["values"].tolist())] = None
        added = [replace(kin, choices=tuple(values), weight=ADDED_WEIGHT) for kin, values in lacking.items() if kin]
        return self._changed(drawable=_leaves_first([*self.drawable, *added])) if added else self

    def genes(self, program: Program) -> list[tuple[int, list[int]]]:
        """Each node of its drawn form as a primitive, with the positions of its inputs."""
        program, primitives = self.drawn_form(program), {}
        for position, wanted in self._places(program):
            if (primitive := self._primitive(program.nodes[position], wanted)) is None:
                raise UserError(f"{str(program)[:80]!r} has a part that evolution does not draw.")
            primitives[position] = primitive
        return [(primitives[position], inputs) for position, (_, inputs, _) in enumerate(program.steps())]

    def _places(self, program: Program) -> Iterator[tuple[int, Any]]:
        """Each use of a node, with the type that is wanted there."""
        for operation, inputs, _ in program.steps():
            yield from zip(inputs, operation.input_types, strict=True)
        yield len(program) - 1, self.returns

    def _primitive(self, node: Array, wanted: Any) -> int | None:
        """The first that makes this node with a type that fits."""
        nodes, first = self.primitives.nodes, self.primitives.first
        same = np.flatnonzero((nodes["op"] == node["op"]) & (nodes["values"] == node["values"]).all(axis=1))
        owners = zip(same.tolist(), (np.searchsorted(first, same, "right") - 1).tolist(), strict=True)
        return next((primitive for primitive, owner in owners if fits(self.drawable[owner].gives, wanted)), None)

    def _kin(self, node: Array, wanted: Any) -> Operation | None:
        """An operation that could make this node with a type that fits."""
        name, value = self.operations[int(node["op"])].name, float(node["values"][0])
        kin = [each for each in self.operations if each.name == name and fits(each.gives, wanted)]
        if self.returns is not None and name == VARIABLE:
            kin = [each for each in kin if (value,) in each.choices]
        elif name == CONSTANT and type_name(wanted) == "int":
            kin = [Operation(CONSTANT, 0, gives=wanted)] * value.is_integer()
        return next(iter(kin), None)

    def spellings(self, phenotype: Program) -> Iterator[Either]:
        yield from super().spellings(phenotype)
        yield from formula_spellings(phenotype, self._lexicon, self.numbered)

    # Fit, and text

    def misfit(self, program: Program) -> int:
        """The first node that cannot take its inputs, or -1. Override it if the operations are not total."""
        return -1

    def fit_check(self) -> FitCheck:
        """`misfit` as representations call it."""
        return _AlwaysFits(-1) if type(self).misfit is Vocabulary.misfit else _PlainFitCheck(self)

    @cached_property
    def _lexicon(self) -> parser.Lexicon:
        return parser.lexicon(self.operations, self.variables, self.numbered)

    @cached_property
    def _parser(self) -> parser.Parser:
        return parser.Parser.of(self._lexicon, self.operations, self.numbered, nodes_of([(0, (), ())], self.node))

    def reader(self) -> Reader:
        return self._parser.private() if type(self).parse is Vocabulary.parse else super().reader()

    def parse(self, text: str) -> Program:
        source, out, reader = bytearray(text.encode()), self.buffer(), self._parser.private()
        size = reader.read(np.frombuffer(source, np.uint8), out)
        if size > 0:
            return self.unpack(out[:size])
        rest = source[reader.fault[0] :].decode(errors="replace")
        word, start = re.findall(r"`[^`]*`?|[\w.]+|.?", rest)[0], len(text) - len(rest)
        if size == parser.UNKNOWN:
            names = [operation.name for operation in self.operations if operation.arity]
            known = names if rest.removeprefix(word).lstrip().startswith("(") else [*self.variables, *names]
            raise ParseError(str(unknown("operation or column", word, known)), word, start)
        cause = {
            parser.MALFORMED: f"it is not a formula at {rest[:20]!r}" if rest else "it ends too early",
            parser.WRONG_ARITY: f"a call has the wrong number of arguments before {rest[:20]!r}",
            parser.NO_COLUMN: f"the columns are x[0] to x[{len(self.numbered) - 1}]",
            parser.CHAINED: "comparisons cannot be chained, so write a < b and b < c",
            parser.TOO_LARGE: f"it is over the limit of {MAX_NODES:,} nodes",
        }[size]
        # An operand where an operator should be is sound in itself.
        stray = size == parser.MALFORMED and re.match(r"[\w`(]", rest)
        raise ParseError(f"Cannot read {text[:80]!r}: {cause}.", "" if stray else word, start)

    def show(self, phenotype: Program) -> str:
        named: list[str] = []

        def name(part: tuple[str, int]) -> tuple[str, int]:
            named.append(f"${len(named) + 1} = {part[0]}")
            return f"${len(named)}", parser.ATOM

        text, _ = phenotype.fold(self._spell, name)
        return "; ".join([*named, text])

    def _spell(self, operation: Operation, inputs: list[tuple[str, int]], values: list[float]) -> tuple[str, int]:
        """A node's text, and how tightly it binds."""
        if operation.name == VARIABLE:
            column = int(values[0])
            word = parser.spelling(self.variables[column])
            return word if self._means(parser.LEAF, word) == (VARIABLE, column) else f"x[{column}]", parser.ATOM
        if operation.name == CONSTANT:
            return repr(values[0]).removesuffix(".0"), parser.ATOM
        symbol = operation.aliases[0] if operation.aliases else ""
        meant, binding = self._means(parser.BINARY, symbol)
        if meant == operation.name:
            (left, left_binding), (right, right_binding) = inputs
            left_binding = parser.PREFIX["-"] if left_binding == parser.ATOM and left.startswith("-") else left_binding
            least_left, least_right = parser.operand_bindings(binding)
            left = f"({left})" if left_binding < least_left else left
            right = f"({right})" if right_binding < least_right else right
            return f"{left} {symbol} {right}", binding
        word = parser.word_for(operation)
        return f"{word}({', '.join(text for text, _ in inputs)})" if inputs else word, parser.ATOM

    def _means(self, role: int, word: str) -> tuple[str | None, int]:
        """The name of the operation that the word is read as, and its precedence or column."""
        op, _, detail = self._lexicon.get((role, word), (None, 0, 0))
        return None if op is None else self.operations[op].name, detail

    def grammar(self, source: str | None) -> str:
        return own_grammar(self.drawable, self.returns) if source is None else grammar_text(source)


def _leaves_first(operations: Sequence[Operation]) -> list[Operation]:
    return sorted(operations, key=lambda operation: operation.arity > 0)


class _AlwaysFits(NamedTuple):
    answer: int

    @kernel
    def misfit(self, nodes: Array) -> int:
        return self.answer


class _PlainFitCheck:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    def misfit(self, nodes: Array) -> int:
        return self.vocabulary.misfit(self.vocabulary.unpack(nodes))
