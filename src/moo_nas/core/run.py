"""One search from its settings and seed to its result: driven by `finish`, or by the user with `ask` and `tell`."""

import copy
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import moocore
import numpy as np
from numpy.typing import ArrayLike

from moo_nas.core import checkpoint
from moo_nas.core.algorithm import Algorithm, Plan
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError, notices
from moo_nas.core.judging import EvaluatorJudge
from moo_nas.core.population import BARRIER, INVALID, MEASURED, NOT_FINITE, RAISED, Gate, Population
from moo_nas.core.problem import Evaluator, Scores
from moo_nas.core.random import SURVIVAL, Random
from moo_nas.core.representation import NOBODY, Breeder, Representation
from moo_nas.core.result import Result
from moo_nas.core.search import BRED, CURSOR, SCORED, TOLD, CompiledJudge, Search

HOPELESS = 100
"""A run stops if this many candidates fail before one succeeds."""

MAX_ELITE = 1000
"""The most points that an expensive run keeps beside the engine's."""

SAVE_SECONDS = 30


class Run:
    def __init__(
        self,
        evaluator: Evaluator,
        algorithm: Algorithm,
        plan: Plan,
        representation: Representation,
        budget: int,
        seed: int,
    ) -> None:
        self.problem = problem = evaluator.problem
        self.evaluator, self.algorithm, self.representation = evaluator, algorithm, representation
        self.budget, self.seed = budget, seed
        self.seconds = 0.0
        self._elite = np.zeros(0, np.int64)
        self._history: list[tuple[int, Floats]] = []
        self._asked: tuple[int, int, list[int], list[Any]] | None = None

        spare = max(plan.initial, plan.brood * max(1, 1024 // plan.brood))
        slots = plan.capacity + spare + MAX_ELITE * problem.expensive
        variation = algorithm.adapt(representation.bind(problem.space), plan, evaluator)
        blank = variation.blank()
        genomes, lengths = np.empty((slots, len(blank)), blank.dtype), np.zeros(slots, np.int64)
        rates = representation.crossover, representation.mutation
        breeder = Breeder(variation, genomes, lengths, blank, problem.space.buffer(), *rates)
        self._outside = EvaluatorJudge(breeder, evaluator)
        scorer = evaluator.scorer()
        signs = np.array([-1.0 if objective.maximize else 1.0 for objective in problem.objectives])
        self._search = Search(
            judge=self._outside if scorer is None else CompiledJudge(breeder, scorer),
            engine=plan.engine,
            breeder=breeder,
            population=Population.empty(slots, len(signs), plan.criteria, problem.cases * plan.semantics),
            gate=Gate(signs, np.zeros(RAISED + 1, np.int64)),
            random=Random.seeded(seed),
            parents=np.zeros((max(plan.initial, plan.brood), 2), np.int64),
            free=np.arange(spare),
            clock=np.zeros(4, np.int64),
            initial=plan.initial,
            brood=plan.brood,
        )

    @property
    def evaluations(self) -> int:
        return int(self._search.clock[SCORED])

    @property
    def done(self) -> bool:
        return self.evaluations >= self.budget

    def finish(
        self,
        progress: Callable[[int, int], None] | None = None,
        path: Path | None = None,
        keep_after: float = 0,
    ) -> Result:
        """Spend the budget. `progress` hears (evaluations, budget).

        `path` is resumed from, and saved to as it goes, unless the run takes under `keep_after` seconds.
        """
        report = progress or (lambda evaluations, budget: None)
        self.evaluator.tick = lambda done: report(self.evaluations + done, self.budget)
        if path and path.exists():
            self.load(path)
        advance, saved = self._search.advance, self.seconds
        self._preselect()
        while not self.done:
            started = time.perf_counter()
            advance(self.evaluations + 1 if self.problem.expensive else self._pause(), self.budget)
            self._tidy()
            self.seconds += time.perf_counter() - started
            report(self.evaluations, self.budget)
            if path and self.seconds >= keep_after and (self.done or self.seconds > saved + SAVE_SECONDS):
                self.save(path)
                saved = self.seconds
        return self.result()

    def ask(self) -> list[Any]:
        """The phenotypes that await scores; the same ones until they are told. Empty once the run is done."""
        self._preselect()
        while self._asked is None and not self.done:
            start, stop = self._search.conceive(self.budget)
            slots, phenotypes = self._outside.phenotypes(
                self._search.population, self._search.free[start:stop]
            )
            if slots:
                self._asked = start, stop, slots, phenotypes
            else:
                self._search.commit(start, stop)
                self._tidy()
        return list(self._asked[3]) if self._asked else []

    def tell(self, scores: Scores | ArrayLike, violation: ArrayLike | None = None) -> None:
        """Give the objective values of what `ask` returned, a row each and in order. NaN fails a candidate."""
        if self._asked is None:
            if self.done and np.size(getattr(scores, "values", scores)) == 0:
                return
            raise UserError("There is nothing to score. Call ask before each tell.")
        start, stop, slots, _ = self._asked
        if not isinstance(scores, Scores):
            scores = Scores(
                np.asarray(scores, float), None if violation is None else np.asarray(violation, float)
            )
        shape, population = (len(slots), len(self.problem.objectives)), self._search.population
        if np.shape(scores.values) != shape:
            raise UserError(
                f"tell needs {shape[0]} rows of {shape[1]} values, not shape {np.shape(scores.values)}."
            )
        if population.semantics.shape[1] and scores.semantics is None:
            raise UserError(f"{self.algorithm.label} needs semantics. Tell it Scores(values, semantics=...).")
        self._outside.record(population, slots, scores)
        self._asked = None
        self._search.commit(start, stop)
        self._tidy()

    def result(self) -> Result:
        """The run so far. It can go on afterwards."""
        search, population, engine = self._search, self._search.population, self._search.engine
        if len(waiting := self._in_flight(SCORED)):
            engine, population = (
                copy.deepcopy(engine),
                population._replace(objectives=population.objectives.copy()),
            )
            search.random.restart(int(search.clock[TOLD]), SURVIVAL)
            engine.survive(population, waiting, search.random)
        held = np.concatenate([engine.kept(), self._elite])
        front, nearest = self._front(held), []
        if len(front) == 0 and len(held := held[population.status[held] == MEASURED]):
            least = population.violation[held].min()
            solutions = self._outside.phenotypes(population, held[population.violation[held] == least])[1]
            nearest = [
                (each, float(least))
                for each in {self.problem.space.show(each): each for each in solutions}.values()
            ]
            notices.warning(
                "No candidate met the constraints, so the front is empty. The least violation is %g.", least
            )
        solutions, values = self._outside.phenotypes(population, front)[1], population.values[front]
        return Result(
            problem=self.problem,
            algorithm=self.algorithm.label,
            representation=self.representation.label,
            seed=self.seed,
            F=values,
            solutions=solutions,
            sizes=population.size[front],
            test_F=self.problem.test(solutions),
            least_violating=nearest,
            evaluations=self.evaluations,
            failure_reasons=self._failure_reasons(),
            history=[
                *(mark for mark in self._history if mark[0] < self.evaluations),
                (self.evaluations, values),
            ],
            seconds=self.seconds,
            report=self.evaluator.report()
            | {name: int(count[0]) for name, count in self._counters().items()},
        )

    def save(self, path: str | Path) -> None:
        """Write a checkpoint. The problem is not in it."""
        search, live = self._search, self._live()
        state = {
            "identity": self.identity(),
            "engine": checkpoint.snapshot(search.engine),
            "loop": self._loop_arrays(),
            "live": live,
            "columns": {name: column[live] for name, column in self._columns().items()},
            "genomes": np.concatenate([search.breeder.spare[:0], *map(self._genome, live)]),
            "evaluator": self.evaluator.state(),
            "elite": self._elite,
            "history": self._history,
            "reasons": self._outside.reasons,
            "seconds": self.seconds,
        }
        checkpoint.write(Path(path), state)

    def load(self, path: str | Path) -> None:
        """Continue from a checkpoint of a run with the same settings. The budget may be larger now."""
        with checkpoint.reading(Path(path)) as state:
            for name, value in self.identity().items():
                if (before := state["identity"].get(name, value)) != value:
                    raise UserError(
                        f"{path} was saved with {name}={before}, not {value}. Use those settings or another file."
                    )
            if (spent := state["loop"]["clock"][SCORED]) > self.budget:
                raise UserError(
                    f"{path} has already made {spent} evaluations. Give a budget of at least that."
                )
            checkpoint.restore(self._search.engine, state["engine"])
            for name, array in self._loop_arrays().items():
                checkpoint.fill(array, state["loop"][name])
            self._search.population.status[:] = (
                INVALID  # or a slot that was not saved would pass for measured
            )
            for name, column in self._columns().items():
                column[state["live"]] = state["columns"][name]
            genomes = np.split(state["genomes"], np.cumsum(state["columns"]["lengths"]))
            for slot, genome in zip(state["live"], genomes, strict=False):
                checkpoint.fill(self._genome(slot), genome)
            self.evaluator.restore(state["evaluator"])
            self._elite, self.seconds, self._asked = state["elite"], state["seconds"], None
            self._history = [(evaluations, values) for evaluations, values in state["history"]]
            self._outside.reasons.clear()
            self._outside.reasons.update(state["reasons"])

    def identity(self) -> dict[str, Any]:
        """What a stored run must match to be continued, as plain data."""
        identity = {"problem": self.problem.name, "seed": self.seed, "brood": self._search.brood}
        identity |= {
            "algo": self.algorithm.label,
            "repr": self.representation.label,
            "objectives": self.problem.objectives,
        }
        identity |= {f"problem.{name}": value for name, value in self.problem.describe().items()}
        for plugin in (self.algorithm, self.representation):
            identity |= {
                f"{plugin.label}.{name}": value for name, value in plugin.identity(self.problem.space).items()
            }
        plain: dict[str, Any] = json.loads(
            json.dumps(identity, default=lambda value: getattr(value, "__dict__", str(value)))
        )
        return plain

    def _counters(self) -> dict[str, Ints]:
        """What the operators count, such as SSC's probes."""
        counters: dict[str, Ints] = getattr(self._search.breeder.variation, "counters", dict)()
        return counters

    def _loop_arrays(self) -> dict[str, Ints]:
        search = self._search
        return {
            "parents": search.parents,
            "free": search.free,
            "clock": search.clock,
            "tally": search.gate.tally,
        } | self._counters()

    def _columns(self) -> dict[str, Any]:
        return {**self._search.population._asdict(), "lengths": self._search.breeder.lengths}

    def _genome(self, slot: int) -> Array:
        return self._search.breeder.genomes[slot, : self._search.breeder.lengths[slot]]

    def _in_flight(self, until: int) -> Ints:
        clock = self._search.clock
        return self._search.free[clock[CURSOR] : clock[CURSOR] + clock[until] - clock[TOLD]]

    def _live(self) -> Ints:
        return np.concatenate([self._search.engine.kept(), self._elite, self._in_flight(BRED)])

    def _front(self, slots: Ints) -> Ints:
        """The smallest measured, feasible candidate on each non-dominated point."""
        population = self._search.population
        slots = slots[(population.status[slots] == MEASURED) & (population.objectives[slots, 0] < BARRIER)]
        points = population.values[slots] * self._search.gate.signs
        order = np.lexsort([population.size[slots], *points.T[::-1]])
        slots, points = slots[order], points[order]
        distinct = np.concatenate([[True], (points[1:] != points[:-1]).any(axis=1)])[: len(slots)]
        slots, points = slots[distinct], points[distinct]
        return slots[moocore.is_nondominated(points)] if len(slots) > 1 else slots

    def _next_mark(self) -> int:
        """Marks grow by a quarter, whatever the budget, so a longer run extends a shorter one's history."""
        return self._history[-1][0] * 5 // 4 + 1 if self._history else 1

    def _pause(self) -> int:
        mark = max(self._next_mark(), self.evaluations + 1)  # A resumed run may be mid-brood, past its mark.
        return min(mark, HOPELESS) if self.evaluations < HOPELESS else mark

    def _tidy(self) -> None:
        """After scoring: give up on a hopeless run, note the front, and free the slots that nobody holds."""
        search, evaluations = self._search, self.evaluations
        if evaluations >= min(HOPELESS, self.budget) and not search.gate.tally[:INVALID].any():
            raise UserError(
                f"The first {evaluations} candidates all failed. The cause: {next(iter(self._failure_reasons()))}"
            )
        if self.problem.expensive:
            newest = search.free[: search.clock[CURSOR] + evaluations - search.clock[TOLD]]
            self._elite = self._front(np.concatenate([self._elite, newest]))[:MAX_ELITE]
        if search.clock[TOLD] < evaluations:
            return
        if evaluations >= self._next_mark():
            self._history.append((evaluations, search.population.values[self._front(self._live())]))
        if search.clock[CURSOR] + search.brood > len(search.free):
            unused = np.ones(len(search.breeder.lengths), bool)
            unused[self._live()] = False
            search.free[:], search.clock[CURSOR] = np.flatnonzero(unused)[: len(search.free)], 0

    def _preselect(self) -> None:
        """Let the evaluator pick the initial population from several times as many samples."""
        search, count = self._search, self.evaluator.oversample * self._search.initial
        if count == search.initial or search.clock[BRED]:
            return
        orphan = np.full((1, 2), NOBODY)
        samples = {}
        for birth in range(-count, 0):
            search.breeder.breed(orphan, search.free[:1], birth, search.random)
            samples |= dict(
                zip([birth], self._outside.phenotypes(search.population, search.free[:1])[1], strict=False)
            )
        births = list(samples)
        chosen = self.evaluator.preselect(list(samples.values()), min(search.initial, len(births)))
        for row, index in enumerate(chosen):
            search.breeder.breed(orphan, search.free[row : row + 1], births[index], search.random)
        search.parents[:], search.clock[BRED] = NOBODY, len(chosen)

    def _failure_reasons(self) -> dict[str, int]:
        tally = self._search.gate.tally
        own = {
            "a score was NaN or infinite": tally[NOT_FINITE],
            "the genome decodes to nothing valid": tally[INVALID],
        }
        return {**self._outside.reasons, **{reason: int(count) for reason, count in own.items() if count}}
