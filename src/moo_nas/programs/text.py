"""Spaces whose phenotypes can be written as text, so that a grammar can derive them."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from moo_nas.compiling.jit import copy, kernel
from moo_nas.core.arrays import Array, Bytes
from moo_nas.core.errors import UserError
from moo_nas.core.spaces import Features, Space
from moo_nas.programs.derivation import Either, sentences
from moo_nas.programs.grammar import MAX_TEXT, Alternative, Example, Grammar, grammar_text
from moo_nas.programs.program import Program


class ParseError(UserError):
    """Text that spells no phenotype. The first `word` from character `start` on is at fault, if any one word is."""

    def __init__(self, message: str, word: str = "", start: int = 0) -> None:
        super().__init__(message)
        self.word, self.start = word, start

    def position(self, text: str) -> int:
        """Where in the text the fault lies, or -1."""
        pattern = rf"(?<!\w){self.word}(?!\w)" if self.word.isalnum() else re.escape(self.word)
        found = re.compile(pattern, re.IGNORECASE).search(text, self.start)
        return found.start() if found and self.word else -1


class Reader(Protocol):
    def read(self, text: Bytes, out: Array) -> int:
        """Write the phenotype that UTF-8 `text` spells. Return its size, or a negative number if it spells none."""


class TextSpace(Space):
    """A space whose phenotypes can be spelt, so that a grammar can derive them."""

    variables: Sequence[str] = ()
    """The names of the inputs, if there are any."""
    spaces_count = False
    """Whether texts that differ only in white space are different phenotypes."""

    @cached_property
    def numbered(self) -> Sequence[int]:
        """The variable that each `x[i]` is. A grammar's `GE_RANGE:dataset_n_vars` counts them."""
        return range(len(self.variables))

    def for_users_grammar(self) -> "TextSpace":
        """The same space, with `x[i]` numbered as a user would."""
        return self

    def grammar(self, source: str | None) -> str:
        """The BNF that the user named, or the space's own."""
        raise NotImplementedError

    def parse(self, text: str) -> Any:
        """The phenotype that `text` spells, or a `UserError`."""
        raise NotImplementedError

    def accept(self, given: Any) -> Any:
        if not isinstance(given, str | Program):
            raise UserError(f"A solution to start from must be text, as results print it, not {given!r:.60}.")
        return self.parse(str(given))

    def spellings(self, phenotype: Any) -> Iterator[Either]:
        """Texts that read as the phenotype, for finding it in a grammar. The likeliest come first."""
        yield Either(self.show(phenotype))

    def reader(self) -> Reader:
        """`parse` as representations call it. Override it to offer a compiled one."""
        return _ParsingReader(self)

    def updated(self, text: str) -> str:
        """Text or a grammar that version 1 read, in the words that mean the same today."""
        return text

    def check(self, grammar: Grammar) -> None:
        """Read an example of each alternative. If one fails, name the line that is at fault."""
        reader, out = self.reader(), self.buffer()
        sound: set[Alternative] = set()
        failures: list[Example] = []
        for example in grammar.examples():
            if reader.read(np.frombuffer(bytearray(example.text.encode()), np.uint8), out) >= 0:
                sound.update(alternative for _, alternative in example.pieces)
            elif not failures:
                failures.append(example)
        for example in failures:
            try:
                self.parse(example.text)
            except UserError as error:
                position = error.position(example.text) if isinstance(error, ParseError) else -1
                raise UserError(f"Grammar, line {example.blame(position, sound).line}: {error}") from None


class _ParsingReader:
    def __init__(self, space: TextSpace) -> None:
        self.space = space

    def read(self, text: Bytes, out: Array) -> int:
        try:
            vector = self.space.pack(self.space.parse(text.tobytes().decode()))
        except UserError:
            return -1
        out[: len(vector)] = vector
        return len(vector)


class Sentences(TextSpace):
    """The sentences of a grammar, as text."""

    usual_representation = "ge"
    spaces_count = True

    def __init__(self, grammar: str | Path) -> None:
        self.bnf = grammar_text(grammar)

    @cached_property
    def count(self) -> int | None:
        listed = sentences(Grammar(self.bnf))
        return None if listed is None else len(listed)

    def buffer(self) -> Bytes:
        return np.zeros(MAX_TEXT, np.uint8)

    def unpack(self, vector: Bytes) -> str:
        return vector.tobytes().decode()

    def pack(self, phenotype: str) -> Bytes:
        return np.frombuffer(bytearray(phenotype.encode()), np.uint8)

    def features(self, phenotypes: Sequence[str]) -> Features:
        """How often each of the grammar's words occurs, and which is the first of its rule, the second and so on."""
        pattern, words = self._words
        described = []
        for sentence in phenotypes:
            features: dict[Any, float] = {}
            places: dict[int, int] = {}
            for word in pattern.findall(sentence):
                rule = words.get(word, -1)
                place = places[rule] = places.get(rule, 0) + 1
                features[word], features[place, word] = features.get(word, 0) + 1, 1
            described.append(features)
        return described

    @cached_property
    def _words(self) -> tuple[re.Pattern[str], dict[str, int]]:
        """What finds the words, and the first rule that has each. Text from another grammar is cut at punctuation."""
        words: dict[str, int] = {}
        for rule, alternatives in enumerate(Grammar(self.bnf).rules):
            for symbol in (symbol for alternative in alternatives for symbol in alternative.symbols):
                if isinstance(symbol, str) and symbol.strip():
                    words.setdefault(symbol.strip(), rule)
        longest_first = sorted(words, key=len, reverse=True)
        return re.compile("|".join([*map(re.escape, longest_first), r"\w+"])), words

    def grammar(self, source: str | None) -> str:
        return self.bnf if source is None else grammar_text(source)

    def parse(self, text: str) -> str:
        return text

    def reader(self) -> Reader:
        return _Verbatim(MAX_TEXT)


class _Verbatim(NamedTuple):
    limit: int

    @kernel
    def read(self, text: Bytes, out: Array) -> int:
        return copy(text[: self.limit], out)
