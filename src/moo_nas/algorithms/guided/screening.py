"""One step of guided search: learn from every evaluation, breed many children, and propose the most promising."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from threadpoolctl import ThreadpoolController

from moo_nas.algorithms.guided.features import Described, Describer, joined
from moo_nas.algorithms.guided.model import Evidence, Fits, Model
from moo_nas.algorithms.guided.trials import Trials, concatenated, stacked
from moo_nas.analysis.indicators import front_rows
from moo_nas.core.algorithm import Nursery, Plan, Proposer
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import warn_once
from moo_nas.core.population import BARRIER, INVALID, MEASURED, Genomes, Population
from moo_nas.core.problem import names_of
from moo_nas.core.random import Random
from moo_nas.core.representation import NOBODY

OF_ENGINE, OF_FRONT, SAMPLES = 60, 100, 30
"""A step's first children: the engine's, those of the front so far, and new samples."""

ROUNDS, LEADERS, OF_LEADERS = 3, 8, 60
"""Then, so many times, the most promising few have children of their own."""

RUNNERS_UP = 20
"""Children that were not chosen, and compete again in the next step."""

STRIDE, MAX_STRIDE = 600, 50
"""A step chooses one more candidate each time that the model's size grows by the first of these."""

SEARCH, SEARCHES = 500, 20
"""If the children are not new: how many samples are drawn at a time, and how often."""

_BLAS = ThreadpoolController()
"""Sums depend on the number of threads, so the model always has one."""


class Screening:
    """A `Proposer` around another. Attributes without an underscore are what a checkpoint keeps."""

    oversample = 20

    def __init__(self, engine: Proposer, plan: Plan, nursery: Nursery, uses_free: bool, max_front: int) -> None:
        self._engine, self._plan, self._nursery, self._max_front = engine, plan, nursery, max_front
        self._signs = np.array([-1.0 if each.maximize else 1.0 for each in nursery.problem.objectives])
        self._describer, self._seen = Describer(nursery.problem, uses_free), set[bytes]()
        self._described = Described(np.zeros((0, 0)), np.zeros((0, 0)))
        self.genomes: list[Array] = []
        self.scores: list[list[float]] = []
        """For each of those, the minimised objectives, the violation and the constraints; nothing if it failed."""
        self.fits: Fits = {}
        self.shortlist = list[Array](nursery.blank(0))
        self.chosen = 0
        """How many at the head of the shortlist await their turn. The others are parents in the next step."""
        self.is_exhausted = False
        """Whether the last step found too few new phenotypes, and so chose repeats."""
        self.front, self.unheard, self.heard = np.zeros(0, np.int64), np.zeros(0, np.int64), 0
        """The slots on the front; those of children that the engine has yet to hear of; how many it has heard of."""

    def preselect(self, phenotypes: Sequence[Any], count: int) -> Sequence[int]:
        """Distinct samples that stand for all of them, by kernel herding (Chen, Welling and Smola 2010)."""
        describer, key_of = Describer(self._nursery.problem, self._describer.uses_free), self._nursery.problem.space.key
        rows = list({key_of(phenotype): row for row, phenotype in enumerate(phenotypes)}.values())[:2000]
        if not rows:
            return []
        features, free = describer.describe({key_of(phenotypes[row]): phenotypes[row] for row in rows}, True)
        may_succeed = ~np.isnan(free).any(axis=1)
        features = np.hstack([features, free.argsort(axis=0, kind="stable").argsort(axis=0)])[may_succeed]
        features /= np.where((ranges := np.ptp(features, axis=0)) > 0, ranges, 1)
        distances, chosen = cdist(features, features), list[int]()
        usual = distances.mean(axis=1)
        for _ in range(min(count, len(features))):
            novelty = distances[chosen].sum(axis=0) / (len(chosen) + 1) - usual
            novelty[chosen] = -np.inf
            chosen.append(int(novelty.argmax()) if chosen else 0)
        return list(np.compress(may_succeed, rows)[chosen].tolist())

    def propose(self, population: Population, genomes: Genomes, brood: Genomes, random: Random) -> None:
        """Once there are hundreds of evaluations, one more tells little, so a step chooses for several broods."""
        size = len(brood.lengths)
        if self.chosen < size:
            with _BLAS.limit(limits=1), np.errstate(all="ignore"):
                stride = min(1 + len(self.genomes) * (2 + len(self.fits)) // STRIDE, MAX_STRIDE)
                count = size * max(1, stride // size)
                self._choose(self._engines_children(population, genomes, random), count, random)
        for column, waiting in zip(brood, self.shortlist, strict=True):
            column[:] = waiting[:size]
        brood.parents[~np.isin(brood.parents, self._engine.kept())] = NOBODY
        self.shortlist, self.chosen = [column[size:] for column in self.shortlist], self.chosen - size

    def update(self, population: Population, genomes: Genomes, children: Ints, random: Random) -> None:
        for child in children[population.status[children] != INVALID].tolist():
            scores = [*population.values[child] * self._signs, population.violation[child]]
            scores += self._nursery.constraints(child)
            self.genomes.append(genomes.vectors[child, : genomes.lengths[child]].copy())
            self.scores.append(scores if population.status[child] < INVALID else [])
        self._update_front(population, children)
        self.unheard = np.append(self.unheard, children)
        while len(self.unheard) >= (size := self._plan.brood if self.heard else self._plan.initial):
            brood, self.unheard, self.heard = self.unheard[:size], self.unheard[size:], self.heard + size
            parents = genomes.parents[brood]
            genomes.parents[brood] = np.where(np.isin(parents, self._engine.kept()), parents, NOBODY)
            self._engine.update(population, genomes, brood, random)

    def kept(self) -> Ints:
        return np.concatenate([self._engine.kept(), self.unheard, self.front])

    def _update_front(self, population: Population, children: Ints) -> None:
        """The smallest candidate on each point. Of too many points, an even choice."""
        slots = np.append(self.front, children)
        slots = slots[(population.status[slots] == MEASURED) & (population.objectives[slots, 0] < BARRIER)]
        points = population.values[slots] * self._signs
        slots = slots[front_rows(points[:, ::-1], population.size[slots])]  # sorted by the last objective
        self.front = slots[np.linspace(0, len(slots) - 1, min(len(slots), self._max_front)).round().astype(int)]

    def _engines_children(self, population: Population, genomes: Genomes, random: Random) -> Genomes:
        """None until the engine has a population."""
        broods = [self._nursery.blank(0)]
        for _ in range(-(-OF_ENGINE // self._plan.brood) if self.heard else 0):
            broods.append(self._nursery.blank(self._plan.brood))
            self._engine.propose(population, genomes, broods[-1], random)
        return concatenated(broods)

    def _choose(self, children: Genomes, count: int, random: Random) -> None:
        """Put `count` candidates at the head of a new shortlist."""
        model = self._model(count)
        trials, more = Trials(self._nursery, self._describer, model, self._seen, random), 5 * (count - 1)
        trials.add(concatenated([children, Genomes(*self.shortlist)]))
        trials.sample(SAMPLES)
        leaders = model.ranked[: max(model.front_size, LEADERS)]
        trials.breed(stacked(self._nursery, [self.genomes[row] for row in leaders]), OF_FRONT + more)
        for _ in range(ROUNDS):
            if len(leaders := trials.best(LEADERS + count - 1)):
                trials.breed(trials.genomes(leaders), OF_LEADERS + more)
        for _ in range(1 if self.is_exhausted else SEARCHES):
            if len(trials.best(count)) < count:
                trials.sample(SEARCH)
        rows = trials.best(RUNNERS_UP + min(80 * (count - 1), 200) + 2 * (count - 1))
        self.is_exhausted = len(rows) < count
        rows = rows[_diverse(model, trials.described(rows), count)] if len(rows) and count > 1 else rows
        repeats = self._nursery.breed(children, np.full((max(count - len(rows), 0), 2), NOBODY), random)
        self.shortlist = list(concatenated([trials.genomes(rows[: count + RUNNERS_UP]), repeats]))
        self.chosen = count

    def _model(self, count: int) -> Model:
        new = self._nursery.phenotypes(stacked(self._nursery, self.genomes[len(self._described.free) :]))
        parts = [self._described]
        for phenotype in new.values():
            self._seen.add(key := self._nursery.problem.space.key(phenotype))
            parts.append(self._describer.describe({key: phenotype}, are_evaluated=True))
        self._described, names = joined(parts), self._describer.free_names
        if self._describer.error and not names:
            warn_once(f"The free objectives must be a dictionary of numbers, but gave {self._describer.error}")
        free = {
            objective: (names.index(name), self._signs[objective])
            for objective, name in enumerate(names_of(self._nursery.problem))
            if name in names
        }
        return Model(Evidence(self._described, *_columns(self.scores, len(self._signs))), free, self.fits, count)


def _columns(scores: list[list[float]], objectives: int) -> tuple[Floats, Floats, Floats]:
    """Objectives, violations and constraints, within limits that keep the model's sums finite."""
    width = min(len(row) for row in scores if row)
    table = np.clip([row[:width] or [np.nan] * width for row in scores], -1e99, 1e99)
    points, violation, constraints = table[:, :objectives], table[:, objectives], table[:, objectives + 1 :]
    explains = np.array_equal((constraints > 0).any(axis=1), violation > 0)
    return points, violation, constraints if explains else constraints[:, :0]


def _diverse(model: Model, candidates: Described, count: int) -> list[int]:
    """Their rows, starting with `count` that are each the best if those before it score as predicted."""
    chosen, others = [0], list(range(1, len(candidates.free)))
    while others and len(chosen) < count:
        model.believe(candidates.take(chosen[-1:]))
        chosen.append(others.pop(int(model.promise(candidates.take(others)).argmax())))
    return chosen + others
