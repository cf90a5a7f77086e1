"""The children that are bred for one choice: new, distinct, and each with its promise."""

from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from moo_nas.algorithms.guided.features import Described, Describer, joined
from moo_nas.algorithms.guided.model import Model
from moo_nas.core.algorithm import Nursery
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.population import Genomes
from moo_nas.core.random import Random
from moo_nas.core.representation import NOBODY

RETRIES = 2
"""Times that stale children mutate again, while they are most of a brood."""

NUDGED = 0.7
"""The share of children whose real genes take a step."""


def stacked(nursery: Nursery, genomes: Sequence[Array]) -> Genomes:
    rows = nursery.blank(len(genomes))
    for row, genome in enumerate(genomes):
        rows.vectors[row, : len(genome)], rows.lengths[row] = genome, len(genome)
    return rows


def taken(genomes: Genomes, rows: Any) -> Genomes:
    return Genomes(*(column[rows] for column in genomes))


def concatenated(parts: Sequence[Genomes]) -> Genomes:
    return Genomes(*map(np.concatenate, zip(*parts, strict=True)))


class Trials:
    def __init__(
        self, nursery: Nursery, describer: Describer, model: Model, seen: Container[bytes], random: Random
    ) -> None:
        self._nursery, self._describer, self._model, self._seen, self._random = nursery, describer, model, seen, random
        self._generator = np.random.default_rng(random.bits())
        self._keys: set[bytes] = set()
        self._unrated: dict[bytes, Any] = {}
        self._genomes, self._described = [nursery.blank(0)], list[Described]()
        self.promise: Floats = np.zeros(0)

    def add(self, children: Genomes) -> Ints:
        """Keep those whose phenotypes are new, and return the other rows."""
        is_new, key_of = np.zeros(len(children.lengths), bool), self._nursery.problem.space.key
        for row, phenotype in self._nursery.phenotypes(children).items():
            if (key := key_of(phenotype)) not in self._seen and key not in self._keys:
                self._keys.add(key)
                self._unrated[key], is_new[row] = phenotype, True
        self._genomes.append(taken(children, is_new))
        return np.flatnonzero(~is_new)

    def sample(self, count: int) -> None:
        self.add(self._nursery.breed(self._genomes[0], np.full((count, 2), NOBODY), self._random))

    def breed(self, parents: Genomes, count: int) -> None:
        """Half of the children have a father. One that is not new mutates again."""
        pairs = self._generator.integers(len(parents.lengths), size=(count, 2))
        pairs[: count // 2, 1] = NOBODY
        children = self._nursery.breed(parents, pairs, self._random)
        children.parents[:] = parents.parents[pairs[:, 0]]
        self._nudge(children.vectors[: int(NUDGED * count)])
        stale = self.add(children)
        for _ in range(RETRIES):
            if len(stale) < count // 2:
                break
            lineage = children.parents[stale]
            children = self._nursery.breed(
                children, np.column_stack([stale, np.full_like(stale, NOBODY)]), self._random
            )
            children.parents[:] = lineage
            stale = self.add(children)

    def best(self, count: int) -> Ints:
        """Their rows, the most promising first. None that is sure to fail."""
        if self._unrated:
            self._described.append(self._describer.describe(self._unrated))
            self.promise, self._unrated = np.append(self.promise, self._model.promise(self._described[-1])), {}
        rows = np.argsort(-self.promise, kind="stable")[:count]
        return np.compress(self.promise[rows] > -np.inf, rows)

    def genomes(self, rows: Ints) -> Genomes:
        self._genomes[1:] = [concatenated(self._genomes)]
        return taken(self._genomes[1], rows)

    def described(self, rows: Ints) -> Described:
        return joined(self._described).take(rows)

    def _nudge(self, vectors: Array) -> None:
        """Steps of many sizes in some real genes. Unlike the usual mutation, they can be fine, and reach a bound."""
        if (box := self._nursery.numbers) is None:
            return
        count, width = len(vectors), len(box.low)
        sizes, draws = 10 ** -(2.5 * self._generator.random((count, 1)) ** 1.5), self._generator.random((count, width))
        moves = draws <= np.maximum(draws.min(axis=1), self._generator.random(count) ** 3)[:, None]
        steps = 0.6 * sizes * self._generator.normal(size=(count, width)) * moves
        vectors[:, :width] = np.clip(vectors[:, :width] + steps * (box.high - box.low), box.low, box.high)
