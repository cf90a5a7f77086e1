"""Step 4 of the loop: from a brood's genomes to scores in the population's columns."""

import struct
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import portable, resume
from moo_nas.core.arrays import Ints
from moo_nas.core.population import MEASURED, PREDICTED, RAISED, Population
from moo_nas.core.problem import Scorer, names_of
from moo_nas.core.scores import Outcome, failure, objective_values
from moo_nas.evaluation.cache import CachedEvaluator, fields_of
from moo_nas.evaluation.evaluator import Evaluator
from moo_nas.loop.breeder import Breeder

SLOW = 1e-3
"""Seconds. After a candidate that took longer, the loop pauses, so that the run can look at the clock."""

SLOT, SIZE, GENERATOR = range(3)


class CompiledScoring(NamedTuple):
    breeder: Breeder
    scorer: Scorer

    @portable
    def score_brood(self, population: Population, children: Ints) -> bool:
        for slot in children:
            size = self.breeder.decoded(population, slot)
            if size >= 0:
                phenotype, values = self.breeder.phenotype[:size], population.values[slot]
                population.violation[slot] = self.scorer.score(phenotype, values, population.semantics[slot])
                population.status[slot] = MEASURED
        return True


class Relay(NamedTuple):
    """Hands each phenotype to a Python generator, which yields to get the next, or ends to pause the loop."""

    breeder: Breeder
    request: Ints
    """The slot, the size of its phenotype in the breeder, and the generator's `id`."""

    @portable
    def score_brood(self, population: Population, children: Ints) -> bool:
        for slot in children:
            size = self.breeder.decoded(population, slot)
            if size >= 0:
                self.request[SLOT], self.request[SIZE] = slot, size
                if not resume(self.request[GENERATOR]):
                    return False
        return True


class PythonScoring:
    """Phenotypes go to an evaluator, one by one from the relay or as a whole brood."""

    def __init__(self, evaluator: Evaluator, breeder: Breeder, population: Population) -> None:
        self.evaluator, self.semantics = evaluator, population.semantics.shape[1] > 0
        self.relay = Relay(breeder, np.zeros(3, np.int64))
        self.heed: Callable[[], bool] = lambda: True
        """Called between the outcomes of a slow brood. False pauses the loop."""
        self.seconds = np.full(len(population.status), np.nan)
        """What each slot's scoring took."""
        self.outcomes: dict[int, Outcome] = {}
        """Those with a reason or constraints, by slot, until the log has them."""
        self._unpack, self._buffer, self._population = evaluator.problem.space.unpack, breeder.phenotype, population
        self._relay_brood = self.relay.score_brood
        # Memory views read and write single numbers several times as fast as NumPy's indexing.
        row = struct.Struct(f"{population.values.shape[1]}d")
        self._write_values, self._row_bytes = partial(row.pack_into, population.values.data), row.size
        self._views: Any = self.relay.request.data, self.seconds.data, population.violation.data, population.status.data

    def record(self, slot: int, outcome: Outcome) -> None:
        _, seconds, violation, status = self._views
        seconds[slot], violation[slot] = outcome.seconds, outcome.violation
        if outcome.failure or outcome.constraints or outcome.equalities:
            self.outcomes[slot] = outcome
        if outcome.failure:
            status[slot] = RAISED
            return
        self._write_values(slot * self._row_bytes, *outcome.values)
        if self.semantics:
            self._population.semantics[slot] = outcome.semantics
        status[slot] = PREDICTED if outcome.predicted else MEASURED

    def keep_only(self, slots: Ints) -> None:
        self.outcomes = {slot: self.outcomes[slot] for slot in slots.tolist() if slot in self.outcomes}

    # A brood at a time

    def score_brood(self, population: Population, children: Ints) -> bool:
        if not (brood := self.unscored(children)):
            return True
        slots, record, streams = list(brood), self.record, self.evaluator.streams
        with closing(self.evaluator.outcomes(list(brood.values()), self.semantics)) as outcomes:
            for row, outcome in outcomes:
                record(slots[row], outcome)
                if streams and not self.heed():
                    return False
        return True

    def unscored(self, children: Ints) -> dict[int, Any]:
        """The phenotypes that await scores, by slot."""
        brood, request = {}, self._views[0]

        def collect() -> Iterator[None]:
            while True:
                brood[request[SLOT]] = self._unpack(self._buffer[: request[SIZE]])
                yield

        with self._relaying(collect()):
            self._relay_brood(self._population, children)
        return brood

    # One at a time

    def serving(self) -> Any:
        """A block in which the relay's candidates are scored."""
        return self._relaying(self._score_bare() if self.evaluator.is_bare and not self.semantics else self._score())

    def _score(self) -> Iterator[None]:
        request = self._views[0]
        while True:
            outcome = self.evaluator.outcome(self._unpack(self._buffer[: request[SIZE]]), self.semantics)
            self.record(request[SLOT], outcome)
            if outcome.seconds > SLOW:
                return
            yield

    def _score_bare(self) -> Iterator[None]:
        """`_score` for a lone `score`. A new candidate that succeeds needs no `Outcome`, which saves a third."""
        evaluator, problem, clock = self.evaluator, self.evaluator.problem, time.perf_counter
        known = evaluator.known() if isinstance(evaluator, CachedEvaluator) else None
        score, names, unpack, key_of = problem.score, names_of(problem), self._unpack, problem.space.key
        buffer, write, row_bytes = self._buffer, self._write_values, self._row_bytes
        (request, seconds, violation, status), longest = self._views, len(buffer)
        while True:
            slot, size = request[SLOT], request[SIZE]
            phenotype = unpack(buffer if size == longest else buffer[:size])
            if known is not None and (key := hash(key_of(phenotype))) in known:
                self.record(slot, evaluator.outcome(phenotype, False))
                yield
                continue
            started = clock()
            try:
                values = objective_values(score(phenotype), names)
            except (Exception, SystemExit) as error:
                self.record(slot, failed := failure(error))
                fields = fields_of(failed)
            else:
                write(slot * row_bytes, *values)
                fields, violation[slot], status[slot] = (values,), 0.0, MEASURED
            seconds[slot] = spent = clock() - started
            if known is not None:
                known[key] = fields
            if spent > SLOW:
                return
            yield

    @contextmanager
    def _relaying(self, steps: Iterator[None]) -> Iterator[None]:
        """An exception, such as Ctrl-C, cannot pass through a kernel. It pauses the loop, and is raised afterwards."""
        raised: list[BaseException] = []

        def shielded() -> Iterator[None]:
            try:
                yield
                yield from steps
            except GeneratorExit:
                raise
            except BaseException as error:
                raised.append(error)

        with closing(generator := shielded()):  # type: ignore[type-var]
            self.relay.request[GENERATOR] = id(generator)
            next(generator)
            yield
        if raised:
            raise raised.pop()
