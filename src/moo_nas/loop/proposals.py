"""How the loop runs an engine that proposes its children: in place of selecting it proposes, and breeding copies."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import copy, portable
from moo_nas.core.algorithm import Engine, Proposer
from moo_nas.core.arrays import Ints
from moo_nas.core.population import Genomes, Population
from moo_nas.core.random import Random
from moo_nas.core.representation import NOBODY
from moo_nas.loop.breeder import Breeder
from moo_nas.loop.search import TOLD, Search


def with_proposer(search: Search, proposer: Proposer) -> Search:
    breeder, rows = search.breeder, search.brood
    genomes = Genomes(breeder.genomes, breeder.lengths, np.full((len(breeder.lengths), 2), NOBODY))
    brood = Genomes(np.zeros_like(breeder.genomes[:rows]), np.zeros(rows, np.int64), search.parents[:rows])
    is_proposed = np.zeros(1, bool)
    return search._replace(
        engine=Proposing(proposer, genomes, brood, is_proposed),
        mating=Proposals(breeder, genomes, brood, is_proposed, search.clock),
    )


class Proposing(NamedTuple):
    """A `Proposer` as the loop's `Engine`."""

    proposer: Proposer
    genomes: Genomes
    brood: Genomes
    """Its parents are the loop's own."""
    is_proposed: Any
    """Whether the brood in flight is. Until some candidate succeeds, broods are sampled."""

    @portable
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        self.brood.lengths[:], self.is_proposed[0] = self.brood.vectors.shape[1], True
        self.proposer.propose(population, self.genomes, self.brood, random)

    @portable
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        self.proposer.update(population, self.genomes, children, random)

    def kept(self) -> Ints:
        return self.proposer.kept()

    def state(self) -> dict[str, Any]:
        """A budget may end before the whole brood has its slots."""
        brood = {"vectors": self.brood.vectors, "lengths": self.brood.lengths, "is_proposed": self.is_proposed}
        return brood | {"parents": self.genomes.parents}


class Proposals(NamedTuple):
    """The proposed brood as the loop's `Mating`."""

    breeder: Breeder
    genomes: Genomes
    brood: Genomes
    is_proposed: Any
    clock: Ints

    @portable
    def breed(self, parents: Ints, children: Ints, birth: int, random: Random) -> None:
        if not self.is_proposed[0]:
            self.breeder.breed(parents, children, birth, random)
            return
        for row, slot in enumerate(children, birth - self.clock[TOLD]):
            genome = self.brood.vectors[row, : self.brood.lengths[row]]
            self.genomes.lengths[slot] = copy(genome, self.genomes.vectors[slot])
            copy(self.brood.parents[row], self.genomes.parents[slot])


@dataclass
class Selecting:
    """An `Engine` as a `Proposer`, for a wrapper: it proposes what the representation breeds from its parents."""

    engine: Engine
    breeder: Breeder

    def propose(self, population: Population, genomes: Genomes, brood: Genomes, random: Random) -> None:
        brood.parents[:] = NOBODY
        self.engine.select(population, brood.parents, random)
        rows, birth, streams = np.arange(len(brood.lengths)), random.below(2**52), Random.seeded(random.seed)
        self.breeder.breed_into(brood.vectors, brood.lengths, brood.parents, rows, birth, streams)

    def update(self, population: Population, genomes: Genomes, children: Ints, random: Random) -> None:
        self.engine.survive(population, children, random)

    def kept(self) -> Ints:
        return self.engine.kept()
