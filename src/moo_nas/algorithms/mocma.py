"""MO-CMA-ES: Igel, Hansen and Roth (2007), with the notion of success of Voss, Hansen and Igel (2010).

Each member is a (1+1)-CMA-ES with a step size and a covariance matrix of its own, in units of the variables' ranges.
The matrix is held as its triangular Cholesky factor (Krause and Igel 2015), so a child costs O(n^2).

As in the papers, a search point may lie outside the box, and is scored at the nearest point inside. Only that is
the genome. The rest, its overshoot, is part of its strategy.

Departures from the papers:
- There is no penalty on the overshoot. The papers add a millionth of its square to each objective.
- A child's step is worked out from its genome. Where that is on a bound, the overshoot is drawn anew from the mother's
  distribution. A step that is far longer than she would draw is shortened before it is learnt from (Hansen 2011).
- The factor's scale is moved into the step size, which changes no distribution. A step size is at most 1.
- Contributions are measured as in `kernels/contributions.py`, and estimated from four objectives.
- Repeats of a point stay only if there are too few distinct points to fill the population.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.contributions import EstimatedVolumes
from moo_nas.algorithms.kernels.ranking import non_dominated_ranks
from moo_nas.algorithms.kernels.selection import combine, places_by_slot
from moo_nas.algorithms.kernels.truncation import keep_fronts, last_front, prune_by_hypervolume
from moo_nas.compiling.jit import allocating_kernel, copy, kernel
from moo_nas.core.algorithm import Algorithm, Plan, Setup
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.population import Genomes, Population
from moo_nas.core.random import Random
from moo_nas.core.settings import setting

P_TARGET = 1 / 5.5
C_P = P_TARGET / (2 + P_TARGET)
P_THRESHOLD = 0.44

TINY = 1e-15
"""The least step size, and the least diagonal entry of a factor."""

MAX_BYTES = 2 * 2**30
"""For the covariance matrices."""


@dataclass(frozen=True, kw_only=True)
class MOCMA(Algorithm):
    """Each real vector learns the covariance of its good steps. Survival is by rank, then by hypervolume."""

    variants = ()

    sigma: float = setting(0.6, "The first step size, as a share of each variable's range", 1e-9, 1)

    def start(self, setup: Setup) -> Plan:
        size, box = self.pop_size, setup.box(self.label)
        n = len(box.low)
        if (needed := 16 * size * n**2) > MAX_BYTES:
            raise UserError(
                f"mocma needs {needed / 2**30:.1f} GB for {size} members of {n:,} variables, over the limit of"
                f" {MAX_BYTES >> 30}. Give a smaller population, or use gde3 or smpso."
            )
        (rates, sigmas), (paths, overshoots) = np.zeros((2, 2 * size)), np.zeros((2, 2 * size, n))
        strategies = Strategies(rates, sigmas, paths, np.zeros((2 * size, n, n)), overshoots)
        members, filled, rows = np.zeros(size, np.int64), np.zeros(1, np.int64), np.zeros(size, np.int64)
        estimates = EstimatedVolumes.of(len(setup.objectives))
        engine = MOCMAEngine(members, filled, rows, strategies, estimates, box.low, box.high, np.zeros(n), self.sigma)
        return Plan(engine, initial=size, brood=size, capacity=size)


class Strategies(NamedTuple):
    """A row for each member, and as many again for the children that join them."""

    rates: Floats
    """The smoothed rate of success."""
    sigmas: Floats
    paths: Floats
    """The evolution path p_c."""
    factors: Floats
    """A, which is lower triangular. The covariance matrix is A A^T."""
    overshoots: Floats
    """The search point less the genome."""

    @kernel
    def begin(self, row: int, sigma: float) -> None:
        self.rates[row], self.sigmas[row] = P_TARGET, sigma
        for i in range(self.paths.shape[1]):
            self.paths[row, i] = self.overshoots[row, i] = 0.0
            for j in range(i + 1):
                self.factors[row, i, j] = i == j

    @kernel
    def inherit(self, row: int, mother: int) -> None:
        self.rates[row], self.sigmas[row] = self.rates[mother], self.sigmas[mother]
        copy(self.overshoots[mother], self.overshoots[row])
        for i in range(copy(self.paths[mother], self.paths[row])):
            copy(self.factors[mother, i, : i + 1], self.factors[row, i])

    @kernel
    def update_step_size(self, row: int, success: bool) -> None:
        """The step size grows while more than about a fifth of the children succeed."""
        damping = 1 + self.paths.shape[1] / 2
        self.rates[row] = (1 - C_P) * self.rates[row] + C_P * success
        sigma = self.sigmas[row] * np.exp((self.rates[row] - P_TARGET) / (damping * (1 - P_TARGET)))
        self.sigmas[row] = min(max(sigma, TINY), 1.0)

    @kernel
    def update_covariance(self, row: int, step: Floats) -> None:
        """C = alpha C + c_cov p_c p_c^T. While success is too easy, the path stalls. The step is used up."""
        path, n = self.paths[row], len(step)
        c_c, c_cov, stalls = 2 / (n + 2), 2 / (n**2 + 6), self.rates[row] >= P_THRESHOLD
        for i in range(n):
            path[i] = (1 - c_c) * path[i] + (0.0 if stalls else np.sqrt(c_c * (2 - c_c)) * step[i])
            step[i] = np.sqrt(c_cov) * path[i]
        scale = rank_one_update(self.factors[row], 1 - c_cov + stalls * c_cov * c_c * (2 - c_c), step)
        self.sigmas[row] *= scale
        for i in range(n):
            path[i] /= scale


class MOCMAEngine(NamedTuple):
    members: Ints
    filled: Ints
    """How many members there are so far."""
    rows: Ints
    """Each member's row in `strategies`."""
    strategies: Strategies
    estimates: EstimatedVolumes
    low: Floats
    high: Floats
    z: Floats
    """Room for a draw from the standard normal distribution."""
    sigma: float

    @kernel
    def propose(self, population: Population, genomes: Genomes, brood: Genomes, random: Random) -> None:
        """Each member has one child: x + sigma A z."""
        strategies, z, first = self.strategies, self.z, random.below(self.filled[0])
        for child in range(len(brood.vectors)):
            place = (first + child) % self.filled[0]
            x, row = genomes.vectors[self.members[place]], self.rows[place]
            for i in range(len(x)):
                z[i], step = _normal(random), 0.0
                for j in range(i + 1):
                    step += strategies.factors[row, i, j] * z[j]
                step = (strategies.overshoots[row, i] + strategies.sigmas[row] * step) * (self.high[i] - self.low[i])
                brood.vectors[child, i] = min(max(x[i] + step, self.low[i]), self.high[i])
            brood.parents[child, 0] = self.members[place]

    @allocating_kernel
    def update(self, population: Population, genomes: Genomes, children: Ints, random: Random) -> None:
        """Select the next population. A child that is in it has succeeded, which it and its mother learn from."""
        strategies, count = self.strategies, self.filled[0]
        row_of, is_taken = np.full(len(population.size) + 1, -1), np.zeros(len(strategies.rates), np.int64)
        for place in range(count):
            row_of[self.members[place]], is_taken[self.rows[place]] = self.rows[place], 1

        combined = combine(population, children, self.members[:count])  # on a tie the child wins
        ranks = non_dominated_ranks(combined.points)
        front, room = last_front(ranks, len(self.members))
        worth = prune_by_hypervolume(combined.points, front, room, self.estimates)
        self.filled[0] = count = keep_fronts(combined, ranks, front, worth, self.members, random)

        places, row, step = places_by_slot(population, self.members[:count]), 0, np.empty(len(self.z))
        for child in children:
            mother, success = genomes.parents[child, 0], places[child] >= 0
            if success:
                while is_taken[row]:
                    row += 1
                row_of[child], is_taken[row] = row, 1
                if row_of[mother] < 0:
                    strategies.begin(row, self.sigma)
                    continue
                strategies.inherit(row, row_of[mother])
                self.retrace(row, genomes.vectors[mother], genomes.vectors[child], step, random)
                strategies.update_step_size(row, success)
                strategies.update_covariance(row, step)
            if row_of[mother] >= 0:
                strategies.update_step_size(row_of[mother], success)
        for place in range(count):
            self.rows[place] = row_of[self.members[place]]

    @kernel
    def retrace(self, row: int, mother: Floats, child: Floats, step: Floats, random: Random) -> None:
        """Find the step A z that led to a child whose row still holds its mother's strategy, and note its overshoot."""
        strategies = self.strategies
        factor, overshoot, sigma = strategies.factors[row], strategies.overshoots[row], strategies.sigmas[row]
        z, n, square = self.z, len(step), 0.0
        longest = np.sqrt(n) + 2 * n / (n + 2)
        for i in range(n):
            so_far, width = 0.0, self.high[i] - self.low[i]
            for j in range(i):
                so_far += factor[i, j] * z[j]
            to_genome = ((child[i] - mother[i]) / width - overshoot[i]) / sigma if width > 0 else so_far
            reaching = min(max((to_genome - so_far) / factor[i, i], -4 * longest), 4 * longest)
            side = int(child[i] >= self.high[i]) - int(child[i] <= self.low[i])
            z[i] = side * _normal_above(side * reaching, random) if side else reaching
            step[i], square = so_far + factor[i, i] * z[i], square + z[i] ** 2
            overshoot[i] = side * max(side * sigma * (step[i] - to_genome), 0.0)
        for i in range(n):
            step[i] *= longest / max(longest, np.sqrt(square))

    def kept(self) -> Ints:
        return self.members[: self.filled[0]]

    def state(self) -> dict[str, Any]:
        return {"members": self.members, "filled": self.filled, "rows": self.rows, **self.strategies._asdict()}


@kernel
def rank_one_update(factor: Floats, alpha: float, vector: Floats) -> float:
    """Make A the factor of alpha A A^T + v v^T by rotations, which use up v.

    A is then divided by its largest diagonal entry, which is returned.
    """
    root, scale = np.sqrt(alpha), 0.0
    for j in range(len(vector)):
        diagonal = np.sqrt(alpha * factor[j, j] ** 2 + vector[j] ** 2)
        cos, sin, scale = root * factor[j, j] / diagonal, vector[j] / diagonal, max(scale, diagonal)
        for i in range(j, len(vector)):
            entry = root * factor[i, j]
            factor[i, j], vector[i] = cos * entry + sin * vector[i], cos * vector[i] - sin * entry
    for i in range(len(vector)):
        for j in range(i + 1):
            factor[i, j] /= scale
        factor[i, i] = max(factor[i, i], TINY)
    return float(scale)


@kernel
def _normal(random: Random) -> float:
    """Box and Muller's method."""
    return float(np.sqrt(-2 * np.log(1 - random.uniform())) * np.cos(2 * np.pi * random.uniform()))


@kernel
def _normal_above(least: float, random: Random) -> float:
    """A standard normal number, given that it is at least so large. Far out, by Marsaglia's method for the tail."""
    while True:
        drawn = np.sqrt(least**2 - 2 * np.log(1 - random.uniform())) if least > 0.5 else _normal(random)
        if drawn >= least and (least <= 0.5 or random.uniform() * drawn < least):
            return float(drawn)
