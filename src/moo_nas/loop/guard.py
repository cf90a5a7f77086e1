"""What stands between the loop and an engine from outside the package: it gets copies, and its answers are checked."""

from typing import Any

import numpy as np

from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.population import BARRIER, INVALID, Genomes, Population
from moo_nas.core.random import Random
from moo_nas.core.representation import NOBODY
from moo_nas.core.spaces import Box

MARGIN = 0.1
"""How far beyond the worst feasible candidate the others lie, as a share of the feasible range."""

_UNTOUCHED = np.iinfo(np.int64).min


class Guard:
    def __init__(self, engine: Any, capacity: int) -> None:
        self.engine, self.capacity = engine, capacity
        self._kept = np.zeros(0, np.int64)

    def select(self, population: Population, parents: Ints, random: Random) -> None:
        chosen = np.full_like(parents, _UNTOUCHED)
        returned = self.engine.select(_copied(population, self._kept), chosen, random)
        if (chosen == _UNTOUCHED).all() and len(self._kept):
            if returned is not None:
                raise self._broken("select must fill its argument, as in parents[:] = ..., and return nothing")
            name = type(self.engine).__name__
            warn_once(f"{name}.select did not write to parents[:], so this is a random search. To mean that, write -1.")
        chosen[chosen == _UNTOUCHED] = NOBODY
        self._check(chosen[chosen != NOBODY], self._kept, "select", "is not among those that kept() lists")
        parents[:] = chosen

    def survive(self, population: Population, children: Ints, random: Random) -> None:
        offered = np.concatenate([self._kept, children])
        self.engine.survive(_copied(population, offered), children.copy(), random)
        self._note_survivors(population, offered)

    def _note_survivors(self, population: Population, offered: Ints) -> None:
        self.resume(offered)
        if len(self._kept) == 0 and (population.objectives[offered, 0] < BARRIER).any():
            raise self._broken("kept() is empty, so there would be no front")

    def kept(self) -> Ints:
        return self._kept

    def resume(self, offered: Ints) -> None:
        """Ask the engine which of these slots it keeps."""
        kept = np.ravel(self.engine.kept())
        if len(kept) and kept.dtype.kind not in "iu":
            raise self._broken(f"kept() must return slots, which are whole numbers, not {kept!r:.60}")
        self._check(kept, offered, "kept()", "is neither a new child nor one that it kept before")
        if (count := len(set(kept.tolist()))) > self.capacity:
            raise self._broken(f"it keeps {count} slots, more than its plan's capacity of {self.capacity}")
        self._kept = kept.astype(np.int64)

    def _check(self, slots: Ints, allowed: Ints, method: str, fault: str) -> None:
        if others := set(slots.tolist()).difference(allowed.tolist()):
            raise self._broken(f"{method} names slot {min(others)}, which {fault}")

    def _broken(self, promise: str) -> UserError:
        return UserError(f"The engine {type(self.engine).__name__} is at fault: {promise}.")


class ProposerGuard(Guard):
    """For an engine that proposes real vectors. Other genomes have a structure that their kernels trust."""

    def __init__(self, engine: Any, capacity: int, box: Box) -> None:
        super().__init__(engine, capacity)
        self.box = box
        if not hasattr(engine, "update"):
            raise self._broken("it has propose, so it needs update(population, genomes, children, random)")

    def propose(self, population: Population, genomes: Genomes, brood: Genomes, random: Random) -> None:
        own = _copied_genomes(brood, self._kept[:0])
        self.engine.propose(_copied(population, self._kept), _copied_genomes(genomes, self._kept), own, random)
        if np.isnan(own.vectors).all():
            raise self._broken("propose must fill its argument with numbers, as in brood.vectors[:] = ...")
        if (own.lengths != len(self.box.low)).any():
            raise self._broken(f"propose changed brood.lengths, but every vector has {len(self.box.low)} variables")
        if not self.box.holds(own.vectors) or np.isnan(own.vectors).any():
            row, variable = np.argwhere(~((self.box.low <= own.vectors) & (own.vectors <= self.box.high)))[0]
            raise self._broken(
                f"propose gave {own.vectors[row, variable]:g} for variable {variable} of child {row}, which is not"
                f" between {self.box.low[variable]:g} and {self.box.high[variable]:g}. Fill every row, and clip it"
            )
        self._check(own.parents[own.parents != NOBODY], self._kept, "propose", "is not among those that kept() lists")
        brood.vectors[:], brood.parents[:] = own.vectors.clip(self.box.low, self.box.high), own.parents

    def update(self, population: Population, genomes: Genomes, children: Ints, random: Random) -> None:
        offered = np.concatenate([self._kept, children])
        own = _copied_genomes(genomes, offered)
        own.parents[children] = genomes.parents[children]
        self.engine.update(_copied(population, offered), own, children.copy(), random)
        self._note_survivors(population, offered)


def _copied_genomes(genomes: Genomes, slots: Ints) -> Genomes:
    """The vectors of those slots alone, and no parents. Every other vector is NaN."""
    vectors = np.full_like(genomes.vectors, np.nan)
    vectors[slots] = genomes.vectors[slots]
    return Genomes(vectors, np.full(len(vectors), vectors.shape[1]), np.full_like(genomes.parents, NOBODY))


def _copied(population: Population, slots: Ints) -> Population:
    """Those slots alone. Every other is unscored, with NaN for its numbers."""
    count, objectives = population.values.shape
    copy = Population.empty(count, objectives, population.objectives.shape[1] - objectives)
    copy.objectives[:] = copy.values[:] = copy.violation[:] = np.nan
    copy.objectives[slots] = _drawn_in(population.objectives[slots])
    for column in ("values", "violation", "size", "status"):
        getattr(copy, column)[slots] = getattr(population, column)[slots]
    copy.values[copy.status >= INVALID] = np.nan
    semantics: Any = population.semantics.view()
    semantics.flags.writeable = False  # too large to copy
    return copy._replace(semantics=semantics)


def _drawn_in(points: Floats) -> Floats:
    """Infeasible and failed points, in their order, just beyond the feasible ones, so that ranges stay useful."""
    beyond = points[:, 0] >= BARRIER
    if not beyond.any():
        return points
    levels, ranks = np.unique(points[beyond, 0], return_inverse=True)
    worst = width = np.full(points.shape[1], BARRIER)
    if not beyond.all():
        worst, width = points[~beyond].max(axis=0), np.ptp(points[~beyond], axis=0)
        width = np.where(width > 1e-6 * np.abs(worst), width, np.maximum(np.abs(worst), 1))
    points[beyond] = worst + MARGIN * width * (1 + ranks[:, None]) / len(levels)
    return points
