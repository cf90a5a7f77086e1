"""The loop's tools, for a wrapper that breeds and looks at children of its own before any is scored."""

from typing import Any, Self

import numpy as np

from moo_nas.core.arrays import Ints
from moo_nas.core.population import Genomes, Population
from moo_nas.core.random import Random
from moo_nas.core.representation import NOBODY, Representation
from moo_nas.loop.breeder import Breeder
from moo_nas.loop.scoring import PythonScoring


class LoopNursery:
    """The `Nursery` of one run."""

    def __init__(self, scoring: PythonScoring, breeder: Breeder, representation: Representation) -> None:
        self._scoring, self._breeder, self.problem = scoring, breeder, scoring.evaluator.problem
        self.numbers = representation.numbers(self.problem.space)

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def blank(self, rows: int) -> Genomes:
        width, kind = len(self._breeder.spare), self._breeder.spare.dtype
        return Genomes(np.zeros((rows, width), kind), np.full(rows, width), np.full((rows, 2), NOBODY))

    def breed(self, parents: Genomes, pairs: Ints, random: Random) -> Genomes:
        children, breeder = self.blank(len(pairs)), self._holding(parents)
        rows, birth, streams = np.arange(len(pairs)), random.below(2**52), Random.seeded(random.seed)
        breeder.breed_into(children.vectors, children.lengths, pairs, rows, birth, streams)
        return children

    def phenotypes(self, genomes: Genomes) -> dict[int, Any]:
        rows = len(genomes.lengths)
        scoring = PythonScoring(self._scoring.evaluator, self._holding(genomes), Population.empty(max(rows, 1), 1))
        return scoring.unscored(np.arange(rows))

    def constraints(self, slot: int) -> tuple[float, ...]:
        return self._scoring.outcomes[slot].constraints if slot in self._scoring.outcomes else ()

    def _holding(self, genomes: Genomes) -> Breeder:
        return self._breeder._replace(genomes=genomes.vectors, lengths=genomes.lengths)
