"""What the generational engines share: combine parents and children, keep the best, and hold tournaments."""

from typing import NamedTuple

import numpy as np

from moo_nas.algorithms.kernels.ranking import lexical_order, precedes
from moo_nas.compiling.jit import allocating_kernel, copy, kernel
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.population import BARRIER, Population
from moo_nas.core.random import Random

_BEHIND = 2.0**20
"""More than any rank."""


class Combined(NamedTuple):
    """Parents and children together. Candidates may share a point, so each point is ranked once for all of them."""

    slots: Ints
    """The candidates, in the order of their points. On one point, smaller phenotypes come first."""
    point_of: Ints
    """Each candidate's column in `points`."""
    repeat: Ints
    """How many candidates come before each on its point."""
    points: Floats
    """(objectives, distinct points), in lexicographic order."""
    copies: Ints
    """How many candidates are on each point."""


@allocating_kernel
def combine(population: Population, members: Ints, children: Ints) -> Combined:
    return combine_on(population.objectives.shape[1], population, members, children)


@allocating_kernel
def combine_on(objectives: int, population: Population, members: Ints, children: Ints) -> Combined:
    """`combine`, reading only the first `objectives` columns."""
    size = len(members) + len(children)
    unsorted, keys = np.empty(size, np.int64), np.empty((objectives + 1, size))
    copy(members, unsorted)
    copy(children, unsorted[len(members) :])
    for candidate, slot in enumerate(unsorted):
        for objective in range(objectives):
            keys[objective, candidate] = population.objectives[slot, objective]
        keys[objectives, candidate] = population.size[slot]
    order = lexical_order(keys)

    slots, point_of, repeat = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size, np.int64)
    copies, count = np.zeros(size, np.int64), 0
    for candidate in range(size):
        count += candidate == 0 or precedes(keys[:objectives], order[candidate - 1], order[candidate])
        slots[candidate], point_of[candidate] = unsorted[order[candidate]], count - 1
        repeat[candidate] = copies[count - 1]
        copies[count - 1] += 1
    points = np.empty((objectives, count))
    for objective in range(objectives):
        for candidate in range(size):
            points[objective, point_of[candidate]] = keys[objective, order[candidate]]
    return Combined(slots, point_of, repeat, points, copies[:count])


@allocating_kernel
def keep_best(combined: Combined, keys: Floats, distinct: bool, members: Ints, random: Random) -> int:
    """Fill `members` with the candidates whose `keys` (keys, candidates) are least, best first. Return how many.

    A tie goes to the first candidate on a point, and otherwise by chance. With `distinct`, every point's first
    candidate comes before any point's second, and so on.
    """
    extended = np.empty((len(keys) + 1, len(combined.slots)))
    for key in range(len(keys)):
        copy(keys[key], extended[key])
    for candidate, repeat in enumerate(combined.repeat):
        extended[0, candidate] += distinct * repeat * _BEHIND
        extended[-1, candidate] = random.uniform() - (repeat == 0)  # the last key breaks ties
    order, count = lexical_order(extended), min(len(combined.slots), len(members))
    for place in range(count):
        members[place] = combined.slots[order[place]]
    return count


@allocating_kernel
def contenders(population: Population, combined: Combined, distinct: bool) -> tuple[Ints, Floats]:
    """The feasible candidates, and a column of objectives for each. With `distinct`, no repeats."""
    chosen, count = np.empty(len(combined.slots), np.int64), 0
    for candidate, slot in enumerate(combined.slots):
        if population.objectives[slot, 0] < BARRIER and not (distinct and combined.repeat[candidate] > 0):
            chosen[count], count = candidate, count + 1
    points = np.empty((len(combined.points), count))
    for objective in range(len(points)):
        for index in range(count):
            points[objective, index] = combined.points[objective, combined.point_of[chosen[index]]]
    return chosen[:count], points


@allocating_kernel
def keep_contenders(
    combined: Combined, chosen: Ints, keys: Floats, distinct: bool, members: Ints, random: Random
) -> int:
    """`keep_best`, with a key from 0 up for each of the `contenders`. The rest follow in their points' order."""
    of_all = np.empty((1, len(combined.slots)))
    for candidate, point in enumerate(combined.point_of):
        of_all[0, candidate] = 1 + point
    for index, candidate in enumerate(chosen):
        of_all[0, candidate] = -1 / (1 + max(keys[index], 0.0))  # in the same order, and below 1
    return keep_best(combined, of_all, distinct, members, random)


@allocating_kernel
def places_by_slot(population: Population, members: Ints) -> Ints:
    """Each slot's place among the members, or -1. The entry for `NOBODY` is -1 too."""
    places = np.full(len(population.size) + 1, -1)
    for place, slot in enumerate(members):
        places[slot] = place
    return places


@kernel
def tournaments(members: Ints, size: int, parents: Ints, random: Random) -> None:
    """Fill `parents` with winners among `size` members, drawn with replacement.

    The members are sorted best first, so the earliest wins. `keep_best` has already broken the ties.
    """
    for row in range(len(parents)):
        for side in range(2):
            winner = random.below(len(members))
            for _ in range(size - 1):
                winner = min(winner, random.below(len(members)))
            parents[row, side] = members[winner]
