"""Grammatical evolution (O'Neill and Ryan 2001): codons choose among a grammar's alternatives, leftmost first."""

import contextlib
import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import copy, kernel, portable
from moo_nas.core.arrays import Array, Bytes, Ints
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.random import Random
from moo_nas.core.representation import Representation, Variation
from moo_nas.core.settings import setting
from moo_nas.data.fingerprint import digest
from moo_nas.output.wording import listed
from moo_nas.programs.derivation import Choices, derive, sentences
from moo_nas.programs.grammar import MAX_TEXT, Grammar
from moo_nas.programs.text import Reader, TextSpace

CODON = 256
_END = 256
"""Symbols below this are bytes of text, and those above it rules."""

_MAX_EXPANSIONS = 2 * MAX_TEXT

_TAIL = 50
"""Unused codons in a new genome, at least, if the grammar recurs. Mutation alone cannot make a genome longer."""


@dataclass(frozen=True, kw_only=True)
class Grammatical(Representation):
    """One-point crossover within the codons that each parent uses, then mutation codon by codon."""

    name = "ge"
    spaces = (TextSpace,)

    crossover: float = setting(0.75, "Share of children that are crossed", 0, 1)
    grammar: str | None = setting(None, "A BNF file or its text; otherwise the problem's own grammar")
    codon_rate: float = setting(0.05, "Chance that a codon mutates", 0, 1)
    wraps: int = setting(10, "Times that a genome may be read again", 0, 1000)
    max_codons: int = setting(500, "Longest genome", 1, 100_000)
    initial_depth: int = setting(5, "Deepest recursion in a new genome", 0, 100)
    syntax: int = setting(2, "1 reads a grammar's line breaks, backslashes, plog and x[i] as release 0.1.0 did", 1, 2)

    def bind(self, space: TextSpace) -> Variation:
        bnf, space = space.grammar(self.grammar), self._numbered(space)
        tables = _tables(bnf, space, self.syntax)
        codons = Codons(
            *tables,
            least_tail=_TAIL if tables[3].any() else 1,
            codon_rate=self.codon_rate,
            wraps=self.wraps,
            initial_depth=self.initial_depth,
            stack=np.zeros((_MAX_EXPANSIONS + 1, 2), np.int64),
            text=np.zeros(MAX_TEXT, np.uint8),
        )
        return GrammaticalVariation(space.reader(), codons, self.max_codons)

    def encode(self, space: TextSpace, phenotype: Any, sample: Array) -> Array:
        """The codons of a derivation, then the rest of the sample's."""
        bnf, space = space.grammar(self.grammar), self._numbered(space)
        grammar, text = _grammar(bnf, space, self.syntax), space.show(phenotype)
        found = (derive(grammar, spellings, space.spaces_count) for spellings in space.spellings(phenotype))
        if (choices := next(filter(None, found), None) or _by_text(grammar, space).get(text)) is None:
            others = "" if space.spaces_count else ", or use tree or lgp"
            raise UserError(f"The grammar does not derive {text[:80]!r}. Write it in the grammar's own forms{others}.")
        codons = b"".join(
            choice.to_bytes(((len(grammar.rules[rule]) - 1).bit_length() + 7) // 8) for rule, choice in choices
        )
        if len(codons) > self.max_codons:
            raise UserError(f"{text[:80]!r} needs {len(codons):,} codons. Raise ge.max_codons to that or more.")
        return np.concatenate([np.frombuffer(codons, np.uint8), sample[len(codons) :]])

    def identity(self, space: TextSpace) -> dict[str, Any]:
        bnf = space.grammar(self.grammar)
        identity = self.values() | {"grammar": digest(bnf)}
        same = self._numbered(space) is space
        if self.syntax == 1 or (same and _grammar(bnf, space, 1).rules == _grammar(bnf, space, self.syntax).rules):
            del identity["syntax"]  # The search is the one that version 1 stored.
        return identity

    def _numbered(self, space: TextSpace) -> TextSpace:
        return space.for_users_grammar() if self.grammar is not None and self.syntax > 1 else space


@functools.lru_cache(maxsize=2)
def _by_text(grammar: Grammar, space: TextSpace) -> dict[str, Choices]:
    """A small grammar's derivations by how their phenotypes print, which may be far from how it spells them."""
    found: dict[str, Choices] = {}
    for sentence, choices in (sentences(grammar) or {}).items():
        with contextlib.suppress(UserError):
            found.setdefault(space.show(space.parse(sentence)), choices)
    return found


@functools.lru_cache(maxsize=16)
def _grammar(bnf: str, space: TextSpace, syntax: int) -> Grammar:
    return Grammar(space.updated(bnf) if syntax == 1 else bnf, len(space.numbered), syntax)


@functools.lru_cache(maxsize=8)
def _tables(bnf: str, space: TextSpace, syntax: int) -> tuple[Ints, Ints, Ints, Array, Array]:
    """The grammar as the first five arrays of `Codons`, once the space has checked it."""
    grammar = _grammar(bnf, space, syntax)
    space.check(grammar)
    if unused := [f"<{name}>" for name in grammar.unreachable]:
        warn_once(f"The grammar starts at its first rule, <{grammar.names[0]}>, which never reaches {listed(unused)}.")
    symbols: list[int] = []
    starts, recursive, closing = [], [], []
    for rule, alternatives in enumerate(grammar.rules):
        for alternative in alternatives:
            starts.append(len(symbols))
            for symbol in alternative.symbols:
                symbols += [_END + 1 + symbol] if isinstance(symbol, int) else symbol.encode()
            symbols.append(_END)
            recursive.append(any(grammar.reach[used] >> rule & 1 for used in alternative.rules))
            closing.append(not recursive[-1] or alternative is grammar.shallowest[rule])
    first = np.cumsum([0, *map(len, grammar.rules)])
    rules_recur = np.logical_or.reduceat(recursive, first[:-1])
    opening = np.array(recursive) | ~np.repeat(rules_recur, np.diff(first))
    return (
        first,
        np.array(starts),
        np.array([*symbols, _END + 1, _END]),
        np.array(recursive),
        np.array([closing, opening]),
    )


class Codons(NamedTuple):
    first: Ints
    """Where each rule's alternatives start, then their total."""
    starts: Ints
    """Where each alternative starts in `symbols`."""
    symbols: Ints
    """The alternatives, each up to an `_END`. A last, added one holds the start rule alone."""
    recursive: Array
    allowed: Array
    """(2, alternatives): those that lead out of a recursion, and those that go on with it if their rule has one."""
    least_tail: int
    codon_rate: float
    wraps: int
    initial_depth: int
    stack: Ints
    text: Bytes

    @kernel
    def derive(self, genome: Bytes) -> tuple[int, int]:
        """Write `text`. Return its length, which is -1 if the derivation does not end, and the codons read."""
        symbols, resume, text = self.symbols, self.stack[:, 0], self.text
        position, top, length, used, cursor, expansions = len(symbols) - 2, 0, 0, 0, 0, 0
        while len(genome):
            symbol, position = symbols[position], position + 1
            if symbol < _END:
                if length == len(text):
                    break
                text[length], length = symbol, length + 1
            elif symbol == _END:
                if top == 0:
                    return length, used
                top -= 1
                position = resume[top]
            else:
                first = self.first[symbol - _END - 1]
                count, value, reach = self.first[symbol - _END] - first, 0, 1
                while reach < count:  # a rule with over 256 alternatives reads several codons as one number
                    value, reach, used = value * CODON + genome[cursor], reach * CODON, used + 1
                    cursor = cursor + 1 if cursor + 1 < len(genome) else 0
                expansions += 1
                if used > len(genome) * (self.wraps + 1) or expansions > _MAX_EXPANSIONS:
                    break
                resume[top], top = position, top + 1
                position = self.starts[first + np.uint32(value) % np.uint32(count)]
        return -1, used

    @kernel
    def sample(self, child: Bytes, random: Random) -> int:
        """The codons of a valid derivation, ramped half-and-half in its recursion, and half as many again unused."""
        depth, full = min(1 + random.below(self.initial_depth), self.initial_depth), random.below(2) == 1
        used = -1
        while used < 0 <= depth:
            used, depth = self.grow(depth, full, child, random), depth - 1
        length = len(child) if used < 0 else min(len(child), used + max(used // 2 + 1, self.least_tail))
        for position in range(max(used, 0), length):
            child[position] = random.below(CODON)
        return length

    @kernel
    def grow(self, deepest: int, full: bool, genome: Bytes, random: Random) -> int:
        """Write the codons of a random derivation and return their number; -1 if there is no room."""
        symbols, stack = self.symbols, self.stack
        position, top, depth, used = len(symbols) - 2, 0, 0, 0
        for _ in range(3 * _MAX_EXPANSIONS):
            symbol, position = symbols[position], position + 1
            if symbol == _END:
                if top == 0:
                    return used
                top -= 1
                position, depth = stack[top, 0], stack[top, 1]
            elif symbol > _END:
                first = self.first[symbol - _END - 1]
                count, reach = self.first[symbol - _END] - first, 1
                choice, deeper = random.below(count), depth < deepest
                while (full or not deeper) and not self.allowed[int(deeper), first + choice]:
                    choice = random.below(count)
                while reach < count:
                    reach *= CODON
                value = choice + count * random.below((reach - 1 - choice) // count + 1)
                while reach > 1 and used < len(genome):
                    reach //= CODON
                    genome[used], used = value // reach % CODON, used + 1
                if reach > 1 or top == _MAX_EXPANSIONS:
                    break
                stack[top, 0], stack[top, 1], top = position, depth, top + 1
                position, depth = self.starts[first + choice], depth + self.recursive[first + choice]
        return -1

    @kernel
    def cross(self, mother: Bytes, father: Bytes, child: Bytes, random: Random) -> int:
        head = copy(mother[: 1 + self.cut(mother, random)], child)
        return head + copy(father[self.cut(father, random) :][: len(child) - head], child[head:])

    @kernel
    def cut(self, genome: Bytes, random: Random) -> int:
        return random.below(min(len(genome), self.derive(genome)[1]))

    @kernel
    def mutate(self, parent: Bytes, child: Bytes, random: Random) -> int:
        position = random.gap(self.codon_rate)
        copy(parent, child)
        while position < len(parent):
            child[position] = random.below(CODON)
            position += 1 + random.gap(self.codon_rate)
        return len(parent)


class GrammaticalVariation(NamedTuple):
    reader: Reader
    codons: Codons
    max_codons: int

    def blank(self) -> Bytes:
        return np.zeros(self.max_codons, np.uint8)

    @portable
    def sample(self, child: Bytes, random: Random) -> int:
        return self.codons.sample(child, random)

    @portable
    def cross(self, mother: Bytes, father: Bytes, child: Bytes, random: Random) -> int:
        return self.codons.cross(mother, father, child, random)

    @portable
    def mutate(self, parent: Bytes, child: Bytes, random: Random) -> int:
        return self.codons.mutate(parent, child, random)

    @portable
    def decode(self, genome: Bytes, out: Array) -> int:
        length = self.codons.derive(genome)[0]
        return self.reader.read(self.codons.text[:length], out) if length >= 0 else -1
