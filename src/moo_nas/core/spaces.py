"""What a problem searches over: a box of numbers, the sentences of a grammar, or a `Vocabulary`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from moo_nas.core.arrays import Array, Bytes, Floats
from moo_nas.core.errors import UserError
from moo_nas.core.jit import copy, kernel

MAX_TEXT = 16_384
"""Bytes in a derived sentence."""

MAX_GRAMMAR = 1_000_000
"""Bytes in a grammar."""


class Space:
    """Kernels hold a phenotype as a vector; a space converts between that and what users see."""

    usual_representation: str

    def buffer(self) -> Array:
        """Room for the largest phenotype."""
        raise NotImplementedError

    def unpack(self, vector: Array) -> Any:
        """The phenotype that `vector` holds. It shares no memory with it."""
        raise NotImplementedError

    def pack(self, phenotype: Any) -> Array:
        """The inverse of `unpack`."""
        raise NotImplementedError

    def show(self, phenotype: Any) -> str:
        """Readable text."""
        return str(phenotype)


class Box(Space):
    """Real vectors between bounds."""

    usual_representation = "real"

    def __init__(self, bounds: Sequence[tuple[float, float]] | Floats) -> None:
        advice = "bounds must be a list of finite (low, high) pairs with low <= high, such as [(0, 1), (-5, 5)]."
        try:
            self.low, self.high = np.array(bounds, dtype=float, ndmin=2).T.copy()
        except (TypeError, ValueError):
            raise UserError(advice) from None
        if not (np.isfinite([self.low, self.high]).all() and (self.low <= self.high).all()):
            raise UserError(advice)

    def buffer(self) -> Floats:
        return np.zeros(len(self.low))

    def unpack(self, vector: Floats) -> Floats:
        return vector.copy()

    def pack(self, phenotype: Any) -> Floats:
        vector = np.ascontiguousarray(phenotype, dtype=float)
        if vector.shape != self.low.shape:
            raise UserError(f"The space has {len(self.low)} variables, but a vector has shape {vector.shape}.")
        return vector

    def show(self, phenotype: Floats) -> str:
        return str(phenotype.tolist())


class Reader(Protocol):
    def read(self, text: Bytes, out: Array) -> int:
        """Write the phenotype that UTF-8 `text` spells. Return its size, or a negative number if it spells none."""


class TextSpace(Space):
    """A space whose phenotypes can be spelt, so that a grammar can derive them."""

    variables: Sequence[str] = ()
    """The names of the inputs, if there are any; a grammar's `GE_RANGE:dataset_n_vars` counts them."""

    def grammar(self, source: str | None) -> str:
        """The BNF that the user named, or the space's own."""
        raise NotImplementedError

    def parse(self, text: str) -> Any:
        """The phenotype that `text` spells, or a `UserError`."""
        raise NotImplementedError

    def reader(self) -> Reader:
        """`parse` as representations call it. Override it to offer a compiled one."""
        return _ParsingReader(self)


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

    def __init__(self, grammar: str | Path) -> None:
        self.bnf = grammar_text(grammar)

    def buffer(self) -> Bytes:
        return np.zeros(MAX_TEXT, np.uint8)

    def unpack(self, vector: Bytes) -> str:
        return vector.tobytes().decode()

    def pack(self, phenotype: str) -> Bytes:
        return np.frombuffer(bytearray(phenotype.encode()), np.uint8)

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


def grammar_text(source: str | Path) -> str:
    """BNF given as text, or the contents of the file that `source` names."""
    if isinstance(source, str) and "::=" in source:
        text = source
    else:
        try:
            with Path(source).open(encoding="utf-8-sig") as file:
                text = file.read(MAX_GRAMMAR + 1)
        except OSError as error:
            raise UserError(f"Cannot read the grammar {source}: {error.strerror}. Give a BNF file.") from None
        except UnicodeDecodeError:
            raise UserError(f"The grammar {source} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_GRAMMAR:
        raise UserError(f"The grammar is over the limit of {MAX_GRAMMAR:,} characters. Shorten it with GE_RANGE.")
    return text
