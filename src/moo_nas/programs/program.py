"""The one phenotype of formulas and networks: a flat graph of operations."""

import functools
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from moo_nas.core.arrays import Array

MAX_NODES = 4096

VARIABLE, CONSTANT = "x", "const"
"""The leaves of a formula. Their first value is the column, or the number."""

Value = TypeVar("Value")


@dataclass(frozen=True)
class Operation:
    """Something that a node can do."""

    name: str
    arity: int
    """How many inputs it takes. A leaf takes none."""
    choices: tuple[tuple[float, ...], ...] = ((),)
    """The parameters that evolution draws from, each of up to four numbers."""
    weight: float = 1.0
    """How often evolution draws it. At 0 only text, such as a user's grammar, can name it."""
    aliases: tuple[str, ...] = ()
    """Other spellings. If the first is an operator such as `+`, programs are shown with it."""
    group: str = ""
    """Operations that share this are near kin, for mutations within a group. Left empty, it stands alone."""
    takes: tuple[Any, ...] = ()
    """In a vocabulary with types, that of each input."""
    gives: Any = None

    @property
    def input_types(self) -> tuple[Any, ...]:
        return self.takes or (None,) * self.arity


@functools.cache
def node_type(arity: int) -> np.dtype[Any]:
    """A node with room for so many inputs. `op` indexes the operations, and `inputs` earlier nodes, or is -1.

    The room is rounded up to leave no padding, so that equal programs have equal bytes.
    """
    return np.dtype([("op", "i2"), ("inputs", "i2", (arity | 3,)), ("values", "f8", (4,))], align=True)


def nodes_of(rows: Iterable[tuple[int, Sequence[int], Sequence[float]]], node: np.dtype[Any]) -> Array:
    """Nodes from each one's `op`, inputs and values."""
    unused = (-1,) * node["inputs"].shape[0]
    return np.array(
        [(op, (*inputs, *unused[len(inputs) :]), (*values, 0, 0, 0, 0)[:4]) for op, inputs, values in rows], node
    )


class Language(Protocol):
    """What a program needs of its vocabulary."""

    operations: Sequence[Operation]
    variables: Sequence[str]

    def show(self, phenotype: "Program") -> str: ...

    def parse(self, text: str) -> "Program": ...


@dataclass(frozen=True, eq=False)
class Program:
    """Nodes in topological order. The last is the output, and a node may feed several others."""

    nodes: Array
    vocabulary: Language

    def __len__(self) -> int:
        return len(self.nodes)

    def __str__(self) -> str:
        return self.vocabulary.show(self)

    def __repr__(self) -> str:
        return f"Program({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.nodes.tobytes() == other.nodes.tobytes()

    def __hash__(self) -> int:
        return hash(self.nodes.tobytes())

    def steps(self) -> list[tuple[Operation, list[int], list[float]]]:
        """Each node as its operation, the positions of its inputs, and its four values."""
        operations = self.vocabulary.operations
        columns = (self.nodes[name].tolist() for name in ("op", "inputs", "values"))
        return [
            (operations[op], inputs[: operations[op].arity], values)
            for op, inputs, values in zip(*columns, strict=True)
        ]

    def effective(self) -> "Program":
        """Without the nodes that the output does not depend on."""
        nodes, needed = self.nodes, np.arange(len(self) + 1) == len(self) - 1  # A last place stands for input -1.
        for position in reversed(range(len(self))):
            needed[nodes["inputs"][position]] |= needed[position]
        kept = nodes[needed[:-1]]
        kept["inputs"] = np.where(kept["inputs"] < 0, -1, np.cumsum(needed)[kept["inputs"]] - 1)
        return replace(self, nodes=kept)

    def fold(
        self,
        visit: Callable[[Operation, list[Value], list[float]], Value],
        shared: Callable[[Value], Value] | None = None,
    ) -> Value:
        """Work from the leaves to the output. `visit` gets a node's operation, its inputs' results and its values.

        Each node is visited once. The result of a function that feeds several inputs passes through `shared` first.
        """
        steps = self.steps()
        uses = Counter(source for _, inputs, _ in steps for source in inputs) if shared else Counter()
        results: list[Value] = []
        for position, (operation, inputs, values) in enumerate(steps):
            result = visit(operation, [results[source] for source in inputs], values)
            results.append(shared(result) if shared and inputs and uses[position] > 1 else result)
        return results[-1]
