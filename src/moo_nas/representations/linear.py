"""Linear GP (Brameier and Banzhaf 2007), with NeuroLGP's operators (Stapleton's thesis, 5.3.3 and 6.2.2).

A gene is `r[target] = operation(source, ...)`, and the output is r[0]. Each source carries a leaf, which it
reads when it names no register or one that nothing has written: for a network that is the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import ZERO, copy, kernel, portable
from moo_nas.core.arrays import Array, Ints
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.random import Random
from moo_nas.core.representation import Representation, Variation
from moo_nas.core.settings import setting
from moo_nas.programs.program import MAX_NODES, Program
from moo_nas.programs.types import Types
from moo_nas.programs.vocabulary import FitCheck, Primitives, Vocabulary

MAX_GENES = MAX_NODES // 3
ATTEMPTS = 20
MAX_ORDERS = 100_000
"""Partial orders of a given program's genes that are tried, to fit it into the registers."""


def gene_type(width: int) -> np.dtype[Any]:
    """Every gene has a source for each input of the widest operation, and reads the first of them."""
    return np.dtype(
        [("primitive", "i4"), ("target", "i4"), ("sources", "i4", (width,)), ("leaves", "i4", (width,))], align=True
    )


@dataclass(frozen=True, kw_only=True)
class Linear(Representation):
    name = "lgp"
    spaces = (Vocabulary,)

    crossover: float = setting(0.8, "Share of children that are crossed", 0, 1)
    mutation: float = setting(0.5, "Share of children that are mutated", 0, 1)
    registers: int = setting(6, "Registers", 1, 60)
    initial_length: int = setting(30, "Genes in a new genome", 1, MAX_GENES)
    min_length: int = setting(2, "Fewest genes", 1, MAX_GENES)
    max_length: int = setting(100, "Most genes", 1, MAX_GENES)
    segment: int = setting(7, "Most effective genes in a crossed segment", 1, MAX_GENES)
    segment_difference: int = setting(7, "Most by which the two segments' effective lengths differ", 0, MAX_GENES)
    cut_distance: int = setting(80, "Most by which the two segments' starts differ", 0, MAX_GENES)
    mutations: int = setting(5, "Genes changed by a mutation", 1, MAX_GENES)
    within_group: float = setting(0.0, "Share of changes that swap an operation for one of its group", 0, 1)
    leaf_sources: float = setting(0.4, "Share of sources that are leaves, where there are several leaves", 0, 1)

    def bind(self, space: Vocabulary) -> Variation:
        if self.min_length > self.max_length:
            raise UserError(f"min_length ({self.min_length}) must not exceed max_length ({self.max_length}).")
        if self.initial_length > max(self.max_length, Linear.initial_length):
            warn_once(f"New genomes stop at max_length ({self.max_length}), short of initial_length. Raise both.")
        width = space.primitives.widest
        if self.max_length > (most := MAX_NODES // (width + 1)):
            raise UserError(f"With operations of {width} inputs, max_length must be at most {most:,}.")
        machine = RegisterMachine(
            primitives=space.primitives,
            registers=self.registers,
            initial_length=min(max(self.initial_length, self.min_length), self.max_length),
            min_length=self.min_length,
            segment=self.segment,
            segment_difference=self.segment_difference,
            cut_distance=self.cut_distance,
            mutations=self.mutations,
            within_group=self.within_group,
            leaf_sources=self.leaf_sources * bool((space.primitives.arity == 0).sum() > 1),
            empty=np.zeros(self.max_length, gene_type(width)),
            operands=np.zeros(space.node["inputs"].shape, np.int64),
            effective=np.zeros((2, self.max_length), np.int64),
            writers=np.zeros(self.registers + 1, np.int64),
            origins=np.zeros((width + 1) * self.max_length, np.int64),
        )
        if space.types is not None:
            return TypedLinearVariation(machine, space.types, np.zeros(self.registers + 1, np.int64))
        return LinearVariation(space.fit_check(), machine)

    def encode(self, space: Vocabulary, phenotype: Program, sample: Array) -> Array:
        """The program takes the last genes. The sample's stay before it, unread, for mutation to bring in."""
        nodes, text = space.genes(phenotype), repr(str(phenotype)[:80])
        calls = {position: inputs for position, (_, inputs) in enumerate(nodes) if inputs}
        if not calls:
            raise UserError(f"A linear program needs a function, and {text} has none. Leave it out, or use trees.")
        if len(calls) > self.max_length:
            raise UserError(f"{text} needs {len(calls)} genes. Raise lgp.max_length to that.")
        if (order := _backward_order(calls, self.registers)) is None:
            raise UserError(f"{text} needs over {self.registers} registers. Raise lgp.registers.")
        genes, registers = np.zeros(len(calls), sample.dtype), {order[0]: 0}
        for gene, position in zip(genes[::-1], order, strict=True):
            gene["primitive"], gene["target"], inputs = nodes[position][0], registers.pop(position), calls[position]
            for source in inputs:
                if source in calls and source not in registers:
                    registers[source] = min(set(range(self.registers)) - set(registers.values()))
            sides = [inputs[side % len(inputs)] for side in range(len(gene["sources"]))]
            gene["sources"] = [registers.get(source, self.registers) for source in sides]
            gene["leaves"] = [nodes[0 if source in calls else source][0] for source in sides]
        return np.concatenate([sample[: max(len(sample) - len(genes), 0)], genes])


def _backward_order(calls: dict[int, list[int]], registers: int) -> Sequence[int] | None:
    """Function nodes from the output back, so that no more values are needed at once than there are registers."""
    users = {position: {user for user in calls if position in calls[user]} for position in calls}
    pending: list[tuple[tuple[int, ...], set[int]]] = [((), {max(calls)})]
    tried: set[frozenset[int]] = set()
    while pending and len(tried) < MAX_ORDERS:
        order, live = pending.pop()
        if not live:
            return order
        for position in sorted(live):  # The latest node is tried first, which keeps the program's own order.
            done, needed = frozenset([*order, position]), live - {position} | (calls.keys() & calls[position])
            if users[position] <= done and len(needed) <= registers and done not in tried:
                tried.add(done)
                pending.append(((*order, position), needed))
    return None


class RegisterMachine(NamedTuple):
    """Register number `registers` is never read or written: a source with it is a leaf, a gene with it is silent."""

    primitives: Primitives
    registers: int
    initial_length: int
    min_length: int
    segment: int
    segment_difference: int
    cut_distance: int
    mutations: int
    within_group: float
    leaf_sources: float
    empty: Array
    """Room for the longest genome."""
    operands: Ints
    effective: Ints
    writers: Ints
    """The node that last wrote each register."""
    origins: Ints
    """The gene that each node of the last program came from."""

    @kernel
    def sample(self, child: Array, random: Random) -> int:
        for gene in child[: self.initial_length]:
            gene["primitive"], gene["target"] = (
                self.primitives.draw(False, True, random),
                random.below(self.registers),
            )
            for side in range(self.primitives.widest):
                self.draw_source(gene, side, random)
        child[self.initial_length - 1]["target"] = 0
        return self.initial_length

    @kernel
    def draw_source(self, gene: Array, side: int, random: Random) -> None:
        gene["sources"][side] = self.registers if random.uniform() < self.leaf_sources else random.below(self.registers)
        gene["leaves"][side] = self.primitives.draw(True, False, random)

    @kernel
    def mutate(self, parent: Array, child: Array, random: Random) -> int:
        copy(parent, child)
        for _ in range(self.mutations):
            gene, part = child[random.below(len(parent))], random.below(3)
            group, related = self.primitives.group[gene["primitive"]], random.uniform() < self.within_group
            if related or part == 0:
                gene["primitive"] = self.primitives.draw(False, True, random)
                while related and self.primitives.group[gene["primitive"]] != group:
                    gene["primitive"] = self.primitives.draw(False, True, random)
            elif part == 1:
                gene["target"] = random.below(self.registers)
            else:
                self.draw_source(gene, random.below(self.primitives.arity[gene["primitive"]]), random)
        return len(parent)

    @kernel
    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int:
        """Swap a segment with effective ends for another, and rewire those ends so that it takes the other's place."""
        mothers, fathers = self.effective[0], self.effective[1]
        mothers, fathers = (
            mothers[: self.find_effective(mother, mothers)],
            fathers[: self.find_effective(father, fathers)],
        )
        for _ in range(ATTEMPTS if len(mothers) and len(fathers) else 0):
            lost, given = random.below(len(mothers)), random.below(len(fathers))
            lost_span = random.below(min(self.segment, lost + 1))
            given_span = random.below(min(self.segment, given + 1))
            start, stop = mothers[lost], mothers[lost - lost_span] + 1
            graft = father[fathers[given] : fathers[given - given_span] + 1]
            length = len(mother) - (stop - start) + len(graft)
            near = abs(start - fathers[given]) <= self.cut_distance
            if (
                near
                and abs(lost_span - given_span) <= self.segment_difference
                and self.min_length <= length <= len(child)
            ):
                copy(mother[:start], child)
                end = start + copy(graft, child[start:])
                copy(mother[stop:], child[end:])
                child[start]["sources"][0] = mother[start]["sources"][0]
                child[end - 1]["target"] = mother[stop - 1]["target"]
                return int(length)
        return copy(mother, child)

    @kernel
    def find_effective(self, genome: Array, positions: Ints) -> int:
        """List the genes that the output depends on, from the last to the first, and return their number."""
        needed, count, silent = 1, 0, 1 << self.registers
        for position in range(len(genome) - 1, -1, -1):
            gene = genome[position]
            if needed & ~silent & (1 << gene["target"]):
                needed &= ~(1 << gene["target"])
                for side in range(self.primitives.arity[gene["primitive"]]):
                    needed |= 1 << gene["sources"][side]
                positions[count], count = position, count + 1
        return count

    @kernel
    def express(self, genome: Array, out: Array) -> int:
        """Write the effective genes as a program. If nothing writes r[0], the last gene that is not silent does so."""
        positions, writers = self.effective[0], self.writers
        count, last = self.find_effective(genome, positions), len(genome) - 1
        while count == 0 and last >= 0:
            if genome[last]["target"] != self.registers:
                genome[last]["target"] = 0
                count = self.find_effective(genome, positions)
            last -= 1
        writers[:], size = -1, 0
        for position in positions[:count][::-1]:
            gene, operands = genome[position], self.operands
            for side in range(self.primitives.arity[gene["primitive"]]):
                source = writers[gene["sources"][side]]
                if source < 0:
                    self.primitives.write(gene["leaves"][side], operands, ZERO, out, size)
                    self.origins[size], source, size = position, size, size + 1
                operands[side] = source
            self.primitives.write(gene["primitive"], operands, ZERO, out, size)
            self.origins[size], writers[gene["target"]], size = position, size, size + 1
        return size if size else -1


class LinearVariation(NamedTuple):
    check: FitCheck
    machine: RegisterMachine

    def blank(self) -> Array:
        return np.zeros_like(self.machine.empty)

    @portable
    def sample(self, child: Array, random: Random) -> int:
        return self.machine.sample(child, random)

    @portable
    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int:
        return self.machine.cross(mother, father, child, random)

    @portable
    def mutate(self, parent: Array, child: Array, random: Random) -> int:
        return self.machine.mutate(parent, child, random)

    @portable
    def decode(self, genome: Array, out: Array) -> int:
        """A gene whose node does not fit is silenced in the genome, so its children inherit the repair."""
        while True:
            size = self.machine.express(genome, out)
            node = self.check.misfit(out[:size]) if size > 0 else -1
            if node < 0:
                return size
            genome[self.machine.origins[node]]["target"] = self.machine.registers


class TypedLinearVariation(NamedTuple):
    """A register has the type of what was last written to it. After each operator, sources are rewired to fit."""

    machine: RegisterMachine
    types: Types
    held: Ints
    """The type in each register, or -1."""

    def blank(self) -> Array:
        return np.zeros_like(self.machine.empty)

    @kernel
    def sample(self, child: Array, random: Random) -> int:
        for _ in range(ATTEMPTS):
            if self.retype(child[: self.machine.sample(child, random)], random):
                return self.machine.initial_length
        for gene in child:
            gene["target"] = self.machine.registers
        return self.machine.initial_length

    @kernel
    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int:
        length = self.machine.cross(mother, father, child, random)
        return length if self.retype(child[:length], random) else copy(mother, child)

    @kernel
    def mutate(self, parent: Array, child: Array, random: Random) -> int:
        length = self.machine.mutate(parent, child, random)
        return length if self.retype(child[:length], random) else copy(parent, child)

    @kernel
    def decode(self, genome: Array, out: Array) -> int:
        return self.machine.express(genome, out)

    @kernel
    def retype(self, genome: Array, random: Random) -> bool:
        """Rewire or silence each gene, and see that r[0] ends with the output's type. False if no gene gives that."""
        types, held, silent = self.types, self.held, self.machine.registers
        held[:], output = -1, -1
        for position, gene in enumerate(genome):
            for side in range(self.machine.primitives.arity[gene["primitive"]]):
                if not self.rewire(gene, side, random):
                    gene["target"] = silent
            if gene["target"] != silent:
                held[gene["target"]] = types.gives[gene["primitive"]]
                output = position if types.fitting[held[gene["target"]], 0] else output
        if output >= 0 and not (held[0] >= 0 and types.fitting[held[0], 0]):
            genome[output]["target"] = 0
            for gene in genome[output + 1 :]:
                gene["target"] = gene["target"] if gene["target"] else silent
        return output >= 0

    @kernel
    def rewire(self, gene: Array, side: int, random: Random) -> bool:
        """Make one source fit, as another register if it was one, or else as a leaf. False if nothing fits."""
        types, held, registers = self.types, self.held, self.machine.registers
        wanted, kind = types.takes[gene["primitive"], side], held[gene["sources"][side]]
        has_leaves = types.lowest[wanted] == 0
        if kind >= 0 or not has_leaves:
            for step in range(registers):
                register = (gene["sources"][side] + step) % registers
                if held[register] >= 0 and types.fitting[held[register], wanted]:
                    gene["sources"][side] = register
                    return True
            gene["sources"][side] = registers
        while has_leaves and not types.fitting[types.gives[gene["leaves"][side]], wanted]:
            gene["leaves"][side] = self.machine.primitives.draw(True, False, random)
        return bool(has_leaves)
