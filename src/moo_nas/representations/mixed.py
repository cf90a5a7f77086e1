"""Named variables, each with the usual operators of its kind.

| Kind          | Crossover                    | Mutation                                      |
| Real, Integer | SBX                          | Polynomial; an integer moves by at least 1    |
| Choice, bit   | Uniform                      | Another option                                |
| Permutation   | Order crossover (Davis 1985) | Reverse a stretch, move an item, or swap two  |

A genome is laid out like a packed design, but has the logarithm of a number that is on a log scale.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.compiling.jit import copy, kernel
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.random import Random
from moo_nas.core.representation import Genes, Variation
from moo_nas.core.settings import setting
from moo_nas.core.spaces import Box
from moo_nas.representations.real import RealVariation, RealVectors
from moo_nas.variables.kinds import Binary, Choice, Integer, Number, Permutation, Real
from moo_nas.variables.space import Variables

DIGITS = 13
"""Of a number on a log scale. With no more than these, it comes back exactly from its logarithm."""

MARGIN = 0.05
"""A real's operators reach this share of its range past each end, and are cut back. The best value is often an end."""

SELDOM = 0.1
"""The usual share of mutated children among bits and permutations. Those that repeat a design are mutated anyway."""


@dataclass(frozen=True, kw_only=True)
class MixedVariables(RealVectors):
    """Named variables of any kind. Steps are wider than those of `real`, which suits few, constrained variables."""

    name = "mixed"
    spaces = (Variables,)

    mutation: float | None = setting(  # type: ignore[assignment]
        None,
        f"Share of children that are mutated; 1, or {SELDOM} with a Binary(n) or Permutation and no Real",
        0,
        1,
    )
    crossover_index: float = setting(8.0, "SBX's distribution index; higher keeps children nearer", 0, 1e4)
    mutation_index: float = setting(12.0, "Polynomial mutation's distribution index", 0, 1e4)
    repeats: bool = setting(False, "Whether a design may be tried again while there are new ones")

    @property
    def avoids_repeats(self) -> bool:
        return not self.repeats

    def rates(self, space: Any) -> tuple[float, float]:
        has_lists = any(variable.is_list for variable in space.variables.values())
        usual = SELDOM if has_lists and space.count and self.avoids_repeats else 1.0
        return self.crossover, usual if self.mutation is None else self.mutation

    def stored_as(self, space: Any) -> np.dtype[Any] | None:
        variables = space.variables.values()
        if not all(isinstance(variable, Binary | Permutation) for variable in variables):
            return None
        return np.min_scalar_type(max(each.width - 1 if isinstance(each, Permutation) else 1 for each in variables))

    def bounds(self, space: Any) -> Box | None:
        spans = [variable.span for variable in space.variables.values() if isinstance(variable, Number)]
        return Box(spans) if len(spans) == len(space.variables) else None

    def movable(self, space: Any) -> Genes | None:
        """All but the permutations. An option's index counts in full, so that other options lie far off."""
        low, high, (is_real, is_log) = space.buffer(), space.buffer() + 1, np.zeros((2, space.width), bool)
        for _, variable, place in space.places:
            if isinstance(variable, Number):
                low[place], high[place] = variable.span
                is_real[place], is_log[place] = isinstance(variable, Real), variable.log
        count = sum(variable.width for variable in space.variables.values() if not isinstance(variable, Permutation))
        genes = Genes(low[:count], high[:count], is_real[:count], is_log[:count])
        return genes if self.repair and is_real.any() else None

    def numbers(self, space: Any) -> Box | None:
        spans = [variable.span for variable in space.variables.values() if isinstance(variable, Number)]
        return Box(spans) if spans else None

    def bind(self, space: Any) -> Variation:
        def parts(*kinds: type) -> Ints:
            found = [(at.start, at.stop) for _, variable, at in space.places if isinstance(variable, kinds)]
            return np.array(found, np.int64).reshape(-1, 2)

        variables = space.variables.values()
        numbers = [variable for variable in variables if isinstance(variable, Number)]
        spans = np.array([number.span for number in numbers], float).reshape(-1, 2)
        margin = MARGIN * (spans[:, 1] - spans[:, 0]) * [isinstance(number, Real) for number in numbers]
        return MixedVariation(
            reals=self.between(spans[:, 0] - margin, spans[:, 1] + margin, len(variables)),
            spans=spans,
            ends=np.array([(number.low, number.high) for number in numbers], float).reshape(-1, 2),
            is_whole=np.array([isinstance(number, Integer) for number in numbers], bool),
            is_log=np.array([number.log for number in numbers], bool),
            options=np.array([variable.count for variable in variables if isinstance(variable, Choice)], np.int64),
            bit_strings=parts(Binary),
            orders=parts(Permutation),
            taken=np.zeros(space.width, bool),
        )

    def encode(self, space: Any, phenotype: Any, sample: Array) -> Array:
        genome: Array = space.pack(phenotype).copy()
        for _, variable, place in space.places:
            if isinstance(variable, Number):
                genome[place] = variable.scaled(genome[place])
        return genome


class MixedVariation(NamedTuple):
    reals: RealVariation
    """For the numbers, integers included. Its `rate` is that of every variable."""
    spans: Floats
    """The least and greatest gene of each number."""
    ends: Floats
    """Each number's least and greatest value."""
    is_whole: NDArray[np.bool_]
    is_log: NDArray[np.bool_]
    options: Ints
    """How many each choice has."""
    bit_strings: Ints
    orders: Ints
    """Where each of these starts and stops in the genome."""
    taken: NDArray[np.bool_]
    """Room for the items that a child has from its mother."""

    def blank(self) -> Floats:
        return np.zeros(len(self.taken))

    @kernel
    def sample(self, child: Floats, random: Random) -> int:
        """Half of the strings of bits draw their own share of ones, so that small and large subsets are tried."""
        first = len(self.ends)
        for gene in range(first):
            child[gene] = self.spans[gene, 0] + random.uniform() * (self.spans[gene, 1] - self.spans[gene, 0])
        for choice in range(len(self.options)):
            child[first + choice] = random.below(self.options[choice])
        for start, stop in self.bit_strings:
            share = random.uniform() if random.below(2) else 0.5
            for bit in range(start, stop):
                child[bit] = random.uniform() < share
        for start, stop in self.orders:
            for item in range(stop - start):  # Fisher and Yates's shuffle
                place = start + random.below(item + 1)
                child[start + item] = child[place]
                child[place] = item
        self.settle(child)
        return len(child)

    @kernel
    def cross(self, mother: Floats, father: Floats, child: Floats, random: Random) -> int:
        first = self.reals.cross(mother, father, child[: len(self.ends)], random)
        last = self.orders[0, 0] if len(self.orders) else len(child)
        for start in range(first, last, 64):
            coins = random.bits()
            for gene in range(start, min(start + 64, last)):
                child[gene] = father[gene] if (coins >> np.uint64(gene - start)) & np.uint64(1) else mother[gene]
        for start, stop in self.orders:
            cross_orders(mother[start:stop], father[start:stop], child[start:stop], self.taken, random)
        self.settle(child)
        return len(child)

    @kernel
    def mutate(self, parent: Floats, child: Floats, random: Random) -> int:
        """Each variable mutates at the same rate. For a string of bits, that is the mean number of flips."""
        first, rate = len(self.ends), self.reals.rate
        copy(parent, child)
        self.reals.mutate(parent[:first], child[:first], random)
        for gene in range(first):
            if self.is_whole[gene] and child[gene] != parent[gene]:
                self.move_integer(gene, parent, child)
        for choice in range(len(self.options)):
            if random.uniform() < rate:
                count = self.options[choice]
                child[first + choice] = (child[first + choice] + 1 + random.below(count - 1)) % count
        for start, stop in self.bit_strings:
            bit = start + random.gap(rate / (stop - start))
            while bit < stop:
                child[bit] = 1 - child[bit]
                bit += 1 + random.gap(rate / (stop - start))
        for start, stop in self.orders:
            if stop - start > 1 and random.uniform() < rate:
                mutate_order(child[start:stop], random)
        self.settle(child)
        return len(child)

    @kernel
    def decode(self, genome: Floats, out: Floats) -> int:
        copy(genome, out)
        for gene in range(len(self.ends)):
            out[gene] = self.value_of(gene, genome[gene])
        return len(genome)

    @kernel
    def value_of(self, gene: int, place: float) -> float:
        value = np.exp(place) if self.is_log[gene] else place
        if self.is_whole[gene]:
            value = np.floor(value + 0.5)
        elif self.is_log[gene]:
            value = _to_digits(value)
        return float(min(max(value, self.ends[gene, 0]), self.ends[gene, 1]))

    @kernel
    def place_of(self, gene: int, value: float) -> float:
        return float(np.log(value)) if self.is_log[gene] else value

    @kernel
    def settle(self, genome: Floats) -> None:
        """Cut the numbers back to their ranges, and round the integers."""
        for gene in range(len(self.ends)):
            genome[gene] = min(max(genome[gene], self.spans[gene, 0]), self.spans[gene, 1])
            if self.is_whole[gene]:
                genome[gene] = self.place_of(gene, self.value_of(gene, genome[gene]))

    @kernel
    def move_integer(self, gene: int, parent: Floats, child: Floats) -> None:
        """Rounding would undo most mutations in a short range. Those go to the next integer instead."""
        before, after = self.value_of(gene, parent[gene]), self.value_of(gene, child[gene])
        if after == before:
            after = min(max(before + np.sign(child[gene] - parent[gene]), self.ends[gene, 0]), self.ends[gene, 1])
        child[gene] = self.place_of(gene, after)


@kernel
def cross_orders(mother: Floats, father: Floats, child: Floats, taken: NDArray[np.bool_], random: Random) -> None:
    """The child has a stretch of its mother in place, and the other items in its father's order.

    Half of the time they fill it from the left, which keeps early items early, as schedules need. Otherwise they go
    on in a ring from the stretch's last item, which keeps neighbours together, as tours need.
    """
    count, one, other = len(child), random.below(len(child)), random.below(len(child))
    start, stop, place, source = min(one, other), max(one, other) + 1, 0, 0
    if random.below(2):
        start, stop, place = one, one + other + 1, one + other + 1
        while father[source] != mother[(stop - 1) % count]:
            source += 1
    for kept in range(start, start + count):
        child[kept % count], taken[int(mother[kept % count])] = mother[kept % count], kept < stop
    for step in range(count):
        item = father[(source + step) % count]
        if not taken[int(item)]:
            place = stop if place == start else place
            child[place % count] = item
            place += 1


@kernel
def mutate_order(order: Floats, random: Random) -> None:
    """Reversing suits tours, moving suits schedules, and swapping suits assignments."""
    source = random.below(len(order))
    target = (source + 1 + random.below(len(order) - 1)) % len(order)
    step, draw = 1 if source < target else -1, random.uniform()
    if draw < 0.7:
        for offset in range(0, step * ((abs(target - source) + 1) // 2), step):
            _swap(order, source + offset, target - offset)
    elif draw < 0.85:
        for place in range(source, target, step):
            _swap(order, place, place + step)
    else:
        _swap(order, source, target)


@kernel
def _swap(order: Floats, one: int, other: int) -> None:
    order[one], order[other] = order[other], order[one]


@kernel
def _to_digits(value: float) -> float:
    """A power of ten is an exact float only from 1 to 1e22, so beyond those this may be off in the last place."""
    shift = min(DIGITS - 1 - np.floor(np.log10(value)), 300.0)
    scale = 10.0 ** abs(shift)
    return float(np.rint(value * scale) / scale if shift >= 0 else np.rint(value / scale) * scale)
