"""The genomes of a population, by slot: making new ones, and reading what they stand for."""

from typing import NamedTuple

from moo_nas.compiling.jit import copy, portable
from moo_nas.core.arrays import Array, Ints
from moo_nas.core.population import INVALID, UNSCORED, Population
from moo_nas.core.random import BREEDING, Random
from moo_nas.core.representation import NOBODY, Variation


class Breeder(NamedTuple):
    variation: Variation
    genomes: Array
    lengths: Ints
    spare: Array
    """A crossed genome, on its way to being mutated."""
    phenotype: Array
    """Where `decoded` writes."""
    crossover: float
    mutation: float

    @portable
    def breed(self, parents: Ints, children: Ints, birth: int, random: Random) -> None:
        """Fill the slots `children` from (mother, father) rows. The first child is number `birth` of the run."""
        self.breed_into(self.genomes, self.lengths, parents, children, birth, random)

    @portable
    def breed_into(self, genomes: Array, lengths: Ints, parents: Ints, rows: Ints, birth: int, random: Random) -> None:
        """`breed`, into these rows of any arrays."""
        for row in range(len(rows)):
            random.restart(birth + row, BREEDING)
            mother, father, child = parents[row, 0], parents[row, 1], genomes[rows[row]]
            if mother == NOBODY:
                lengths[rows[row]] = self.variation.sample(child, random)
                continue
            genome, draw = self.genomes[mother, : self.lengths[mother]], random.uniform()
            if father != NOBODY and draw < self.crossover:
                mate = self.genomes[father, : self.lengths[father]]
                genome = self.spare[: self.variation.cross(genome, mate, self.spare, random)]
            if father == NOBODY or draw >= 1 - self.mutation:
                lengths[rows[row]] = self.variation.mutate(genome, child, random)
            else:
                lengths[rows[row]] = copy(genome, child)

    @portable
    def decoded(self, population: Population, slot: int) -> int:
        """Write the phenotype of an unscored candidate, and return its size. It is -1 if there is nothing to score."""
        if population.status[slot] != UNSCORED:
            return -1
        size = self.variation.decode(self.genomes[slot, : self.lengths[slot]], self.phenotype)
        population.size[slot] = size
        if size < 0:
            population.status[slot] = INVALID
        return size
