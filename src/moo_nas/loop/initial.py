"""A run's first genomes: those of the user's solutions, and the pick of many samples."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from moo_nas.core.arrays import Array
from moo_nas.core.errors import UserError
from moo_nas.core.random import BREEDING, Random
from moo_nas.core.representation import NOBODY, Representation
from moo_nas.core.spaces import Space
from moo_nas.evaluation.evaluator import Evaluator
from moo_nas.loop.search import BRED, Search


def genomes_of(phenotypes: Sequence[Any], representation: Representation, space: Space, seed: int) -> list[Array]:
    """Each takes its unread genes from the sample that it replaces."""
    variation, random, genomes = representation.bind(space), Random.seeded(seed), []
    for birth, phenotype in enumerate(phenotypes):
        random.restart(birth, BREEDING)
        sample = variation.blank()
        try:
            genomes.append(representation.encode(space, phenotype, sample[: variation.sample(sample, random)]))
        except UserError as error:
            raise UserError(f"Initial solution {birth + 1} does not fit {representation.label}. {error}") from None
    return genomes


def preselect(search: Search, evaluator: Evaluator, wrapper: Any, representation: Representation) -> None:
    """Let the evaluator or the wrapper pick the first brood from several times as many samples, born before birth 0.

    The space's known designs then take the second half of it.
    """
    chooser = wrapper if evaluator.oversample == 1 and hasattr(wrapper, "preselect") else evaluator
    count, breeder, space = chooser.oversample * search.initial, search.breeder, evaluator.problem.space
    if count == search.initial or search.clock[BRED]:
        return
    orphan, samples = np.full((1, 2), NOBODY), dict[int, Any]()
    for birth in range(-count, 0):
        breeder.breed(orphan, search.free[:1], birth, search.random)
        for phenotype in phenotypes_of(search, space, search.free[:1]):
            samples[birth] = phenotype
    births = list(samples)
    chosen = chooser.preselect(list(samples.values()), min(search.initial, len(samples)))
    for row, index in enumerate(chosen):
        breeder.breed(orphan, search.free[row : row + 1], births[index], search.random)
    for slot, design in zip(search.free[len(chosen) // 2 : len(chosen)], space.designs, strict=False):
        with contextlib.suppress(UserError):  # The sample stays where the representation cannot hold the design.
            genome = representation.encode(space, space.accept(design), breeder.genomes[slot, : breeder.lengths[slot]])
            breeder.genomes[slot, : len(genome)], breeder.lengths[slot] = genome, len(genome)
    search.parents[:], search.clock[BRED] = NOBODY, len(chosen)


def phenotypes_of(search: Search, space: Space, slots: Array) -> list[Any]:
    """Of those slots that have one."""
    variation, genomes, lengths = search.breeder.variation, search.breeder.genomes, search.breeder.lengths
    buffer = search.breeder.phenotype
    sizes = (variation.decode(genomes[slot, : lengths[slot]], buffer) for slot in slots.tolist())
    return [space.unpack(buffer[:size]) for size in sizes if size >= 0]
