"""The one loop: select, breed, score, admit, survive. It runs as one kernel when every part is compiled."""

from typing import NamedTuple, Protocol

from moo_nas.compiling.jit import portable
from moo_nas.core.algorithm import Engine
from moo_nas.core.arrays import Ints
from moo_nas.core.population import MEASURED, PREDICTED, Population
from moo_nas.core.random import SELECTION, SURVIVAL, Random
from moo_nas.core.representation import NOBODY
from moo_nas.loop.breeder import Breeder
from moo_nas.loop.gate import Gate
from moo_nas.loop.repair import Repair

TOLD, BRED, CURSOR = range(3)
"""The clock: candidates that the engine has heard of, candidates that exist, and free slots used up."""


class Scoring(Protocol):
    def score_brood(self, population: Population, children: Ints) -> bool:
        """Fill in the scores of those that are still unscored. False pauses the loop, perhaps before all are done."""


class Mating(Protocol):
    def breed(self, parents: Ints, children: Ints, birth: int, random: Random) -> None:
        """Fill the slots `children` with genomes. The first is number `birth` of the run."""


class Search(NamedTuple):
    """A budget may end inside a brood. The engine hears of whole broods only, so raising the budget is exact."""

    scoring: Scoring
    engine: Engine
    mating: Mating
    """The breeder; or for an engine that proposes its children, what copies those."""
    repair: Repair
    breeder: Breeder
    population: Population
    gate: Gate
    random: Random
    parents: Ints
    free: Ints
    """Slots to use next. The brood in flight starts at the cursor."""
    clock: Ints
    initial: int
    brood: int

    @portable
    def advance(self, pause: int, budget: int) -> None:
        """Go on until the engine has heard of `pause` candidates, or the budget or the free slots run out."""
        while self.clock[TOLD] < pause and self.clock[CURSOR] + self.brood <= len(self.free):
            start, stop = self.breed_brood(budget)
            if not self.scoring.score_brood(self.population, self.free[start:stop]):
                return
            if not self.tell_engine(start, stop):
                return

    @portable
    def breed_brood(self, budget: int) -> tuple[int, int]:
        """Select parents, and breed as many of their children as the budget allows. Return their part of `free`."""
        told, bred, cursor = int(self.clock[TOLD]), int(self.clock[BRED] - self.clock[TOLD]), int(self.clock[CURSOR])
        size = self.brood if told else self.initial
        if bred == 0:
            self.parents[:size] = NOBODY
            if self.gate.tally[MEASURED] + self.gate.tally[PREDICTED] > 0:  # until one succeeds, keep sampling
                self.random.restart(told, SELECTION)
                self.engine.select(self.population, self.parents[:size], self.random)
        count = min(size, budget - told)
        if bred < count:
            children = self.free[cursor + bred : cursor + count]
            self.mating.breed(self.parents[bred:count], children, told + bred, self.random)
            self.repair.mend(children, told, bred, self.random)
            self.population.unscore(children)
            self.clock[BRED] = told + count
        return cursor, cursor + count

    @portable
    def tell_engine(self, start: int, stop: int) -> bool:
        """Admit the scored brood, and let the engine choose its survivors. False if the brood is not whole."""
        told = int(self.clock[TOLD])
        if stop - start < (self.brood if told else self.initial):
            return False
        self.gate.admit(self.population, self.free[start:stop])
        self.repair.learn(self.free[start:stop])
        self.random.restart(told, SURVIVAL)
        self.engine.survive(self.population, self.free[start:stop], self.random)
        self.clock[TOLD], self.clock[CURSOR] = told + stop - start, stop
        return True
