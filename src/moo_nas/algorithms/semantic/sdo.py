"""SDO and PSDO (Stapleton's thesis, 4.1): the semantic distance from a pivot is a further, maximised objective."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from moo_nas.algorithms.kernels.grid import GridArchive
from moo_nas.algorithms.kernels.ranking import non_dominated_ranks
from moo_nas.algorithms.kernels.selection import combine, keep_best
from moo_nas.algorithms.moead import MOEADEngine
from moo_nas.algorithms.nsga2 import NSGA2Engine
from moo_nas.algorithms.semantic.pivot import PivotVariant
from moo_nas.algorithms.spea2 import SPEA2Engine, raw_fitness
from moo_nas.compiling.jit import allocating_kernel
from moo_nas.core.algorithm import Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import Population
from moo_nas.core.problem import Objective
from moo_nas.core.random import Random


@dataclass(frozen=True, kw_only=True)
class SDO(PivotVariant):
    """The distance of Eq. 4.1 (Eq. 4.2 without `lbss`) is a further, maximised objective, and cuts the last front."""

    def start(self, setup: Setup) -> Plan:
        distance = Objective("semantic distance", unit=1.0)
        plan = self.engine.start(replace(setup, objectives=[*setup.objectives, distance]))
        engine: Any = plan.engine
        if isinstance(engine, NSGA2Engine):
            engine = NSGA2WithSDO(*engine)
        elif isinstance(engine, SPEA2Engine):
            engine = SPEA2WithSDO(*engine)
        elif isinstance(engine, MOEADEngine):  # the distance has a weight, but no place in the external archive
            engine = engine._replace(archive=GridArchive.empty(engine.archive.capacity, len(setup.objectives)))
        return self.with_pivot(plan, engine, engine.members, engine.filled, lookback=plan.initial + plan.brood)


@dataclass(frozen=True, kw_only=True)
class PSDO(SDO):
    """SDO with the distance taken from the number of cases (Eqs. 4.3 and 4.4)."""

    prefers_similar = True


class NSGA2WithSDO(NSGA2Engine):
    @allocating_kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        """The semantic distance takes the place of the crowding distance."""
        combined = combine(population, self.members[: self.filled[0]], children)
        ranks, density = non_dominated_ranks(combined.points), semantic_density(combined.points)
        keys = np.empty((1, len(combined.slots)))
        for candidate, point in enumerate(combined.point_of):
            keys[0, candidate] = ranks[point] + (0.5 if combined.repeat[candidate] else density[point])
        self.filled[0] = keep_best(combined, keys, self.distinct, self.members, random)


class SPEA2WithSDO(SPEA2Engine):
    @allocating_kernel
    def survive(self, population: Population, children: Ints, random: Random) -> None:
        """The semantic distance takes the place of density and truncation. As in truncation, repeats go first."""
        combined = combine(population, self.members[: self.filled[0]], children)
        raw = raw_fitness(combined.points, self.counted(combined))
        archived = 1 * (raw == 0)
        self.fill_archive(combined, archived, raw + semantic_density(combined.points), random)


@allocating_kernel
def semantic_density(points: Floats) -> Floats:
    """From 0 at the greatest distance to a half at none. An infeasible point has none."""
    density = np.empty(points.shape[1])
    for point in range(len(density)):
        density[point] = (1 + min(points[-1, point], 0.0)) / 2
    return density
