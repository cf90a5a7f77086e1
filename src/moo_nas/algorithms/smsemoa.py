"""SMS-EMOA: Beume, Naujoks and Emmerich (2007)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from moo_nas.algorithms.kernels.contributions import Contributions, contributions_for
from moo_nas.algorithms.kernels.fronts import Fronts
from moo_nas.algorithms.repeats import RepeatsLast
from moo_nas.compiling.jit import kernel, portable
from moo_nas.core.algorithm import Plan, Setup
from moo_nas.core.arrays import Ints
from moo_nas.core.population import Population
from moo_nas.core.random import Random


@dataclass(frozen=True, kw_only=True)
class SMSEMOA(RepeatsLast):
    """Each child joins, and the least hypervolume contributor of the worst front leaves."""

    def start(self, setup: Setup) -> Plan:
        objectives, size = len(setup.objectives), self.pop_size
        engine = SMSEMOAEngine(contributions_for(objectives), Fronts.empty(size + 1, objectives), self.distinct)
        return Plan(engine, initial=size, brood=setup.batch, capacity=size, step=1)


class SMSEMOAEngine(NamedTuple):
    contributions: Contributions
    fronts: Fronts
    """The population, with room for one child."""
    distinct: bool

    @portable
    def select(self, population: Population, parents: Ints, random: Random) -> None:
        _tournaments_on_rank(self.fronts, parents, random)

    @portable
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        fronts = self.fronts
        for child in children:
            fronts.insert(population, child)
            if fronts.members.filled[0] < len(fronts.order):
                continue
            leaving = fronts.find_repeat(population.size) if self.distinct else -1
            if leaving < 0:
                worst = fronts.listed_points[: fronts.list_worst(population.size)]
                leaving = fronts.listed[self.contributions.least(worst, random) if len(worst) > 1 else 0]
            fronts.remove(leaving)

    def kept(self) -> Ints:
        return self.fronts.members.kept()

    def state(self) -> dict[str, Any]:
        return {"fronts": self.fronts.state()}


@kernel
def _tournaments_on_rank(fronts: Fronts, parents: Ints, random: Random) -> None:
    for row in range(len(parents)):
        for side in range(2):
            first, second = random.below(fronts.members.filled[0]), random.below(fronts.members.filled[0])
            parents[row, side] = fronts.members.slots[first if fronts.ranks[first] <= fronts.ranks[second] else second]
