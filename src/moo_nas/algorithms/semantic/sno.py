"""SNO (Stapleton's thesis, 4.1, Algorithms 3 and 4): MOEA/D's neighbours in order of semantic distance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from moo_nas.algorithms.moead import MOEADEngine
from moo_nas.algorithms.semantic.pivot import PivotVariant
from moo_nas.compiling.jit import kernel
from moo_nas.core.algorithm import Plan, Setup
from moo_nas.core.population import Population
from moo_nas.core.random import Random


@dataclass(frozen=True, kw_only=True)
class SNO(PivotVariant):
    """Algorithms 3 and 4: a child replaces one neighbour, the least like a pivot from the external archive."""

    def start(self, setup: Setup) -> Plan:
        plan = self.engine.start(setup)
        engine: Any = plan.engine
        archive = engine.archive.members
        return self.with_pivot(plan, MOEADWithSNO(*engine), archive.slots, archive.filled, lookback=0)


class MOEADWithSNO(MOEADEngine):
    @kernel
    def update_neighbours(self, population: Population, child: int, random: Random) -> None:
        """Of the neighbours that the child beats, it replaces the one least similar to the pivot (Eq. 4.5)."""
        g, points = self.decomposition, population.objectives
        chosen, least = -1, np.inf
        for neighbour in self.neighbours[self.turn[0]]:
            member = self.members[neighbour]
            similarity = points[member, -1]
            beaten = g.cost(points[child], neighbour) < g.cost(points[member], neighbour)
            if beaten and similarity < least:
                chosen, least = neighbour, similarity
        if chosen >= 0:
            self.members[chosen] = child
