"""Everything that changes during a run, and what is done with it between stretches of the loop."""

import copy
from collections import Counter
from contextlib import nullcontext
from typing import Any

import moocore
import numpy as np

from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.jit import interpreted
from moo_nas.core.population import BARRIER, MEASURED, RAISED, UNSCORED
from moo_nas.core.random import SURVIVAL
from moo_nas.core.representation import NOBODY
from moo_nas.core.scores import Outcome
from moo_nas.evaluation.cache import CachedEvaluator
from moo_nas.loop import checkpoint
from moo_nas.loop.assembly import MAX_ELITE, assemble, guarded
from moo_nas.loop.configuration import Configuration
from moo_nas.loop.gate import REASONS
from moo_nas.loop.guard import Guard
from moo_nas.loop.log import Log
from moo_nas.loop.proposals import Proposing
from moo_nas.loop.search import BRED, CURSOR, TOLD

MAX_REASONS = 20


class State:
    def __init__(self, configuration: Configuration) -> None:
        self.problem, self.evaluator, plan = configuration.problem, configuration.evaluator(), configuration.plan()
        self.engine, plan = plan.engine, guarded(configuration, plan)
        self.search, self.scoring = assemble(configuration, plan, self.evaluator)
        self._guard = plan.engine if isinstance(plan.engine, Guard) else None
        self._saved: dict[str, Any] = {"engine": self.engine}
        """What saves its own state."""
        if isinstance(proposing := self.search.engine, Proposing):
            self._saved |= {"proposals": proposing} | ({"wrapper": proposing.proposer} if plan.wrapper else {})
        self._advance, self._stepwise = self.search.advance, interpreted(self.search)
        self._representation = configuration.representation
        self.log = Log(self.problem, configuration.representation, configuration.log_limit())
        self.elite = np.zeros(0, np.int64)
        """For an expensive problem, the front of every candidate measured so far."""
        self.history: list[tuple[int, Floats]] = []
        self._reasons: Counter[str] = Counter()
        self._noted = 0
        """Candidates that the log, the reasons and the elite have seen."""

    # Going on

    def advance(self, pause: int, budget: int) -> None:
        """Search until the engine has heard of `pause` candidates, or until the scoring pauses."""
        with self.scoring.serving() if self.search.scoring is self.scoring.relay else nullcontext():
            self._advance(min(pause, budget), budget)

    def next_brood(self, budget: int) -> dict[int, Any]:
        """The brood's phenotypes that await scores, by slot. If there are none, the engine takes it in."""
        start, stop = self._stepwise.breed_brood(budget)
        if not (brood := self.scoring.unscored(self.search.free[start:stop])):
            self._stepwise.tell_engine(start, stop)
        return brood

    def preselect(self) -> None:
        """Let the evaluator pick the initial population from several times as many samples, born before birth 0."""
        search, count = self.search, self.evaluator.oversample * self.search.initial
        if count == search.initial or search.clock[BRED]:
            return
        orphan, births, samples = np.full((1, 2), NOBODY), [], []
        for birth in range(-count, 0):
            search.breeder.breed(orphan, search.free[:1], birth, search.random)
            for phenotype in self.phenotypes(search.free[:1]):
                births.append(birth)
                samples.append(phenotype)
        chosen = self.evaluator.preselect(samples, min(search.initial, len(samples)))
        for row, index in enumerate(chosen):
            search.breeder.breed(orphan, search.free[row : row + 1], births[index], search.random)
        space, genomes, lengths = self.problem.space, search.breeder.genomes, search.breeder.lengths
        for slot, design in zip(search.free[len(chosen) // 2 : len(chosen)], space.designs, strict=False):
            lengths[slot] = self._representation.implant(space, design, genomes[slot], lengths[slot])
        search.parents[:], search.clock[BRED] = NOBODY, len(chosen)

    def tidy(self) -> None:
        """Between broods: note the front, and free the slots that nobody holds."""
        search = self.search
        if search.clock[BRED] > self.told:
            return
        is_full = search.clock[CURSOR] + search.brood > len(search.free)
        if is_full or self.problem.expensive:
            self._note()
        if self.told >= self.next_mark:
            self.history.append((self.told, search.population.values[self.front(self._live())]))
        if is_full:
            unused = np.ones(len(search.breeder.lengths), bool)
            unused[self._live()] = False
            search.free[:], search.clock[CURSOR] = np.flatnonzero(unused)[: len(search.free)], 0

    def _note(self) -> None:
        """Take what is to be kept of the candidates that the engine has heard of, before their slots are used again."""
        if self._noted == self.told:
            return
        search, cursor = self.search, self.search.clock[CURSOR]
        slots = search.free[cursor - (self.told - self._noted) : cursor]
        log, reasons = self._logged(self._noted + 1 + np.arange(len(slots)), slots), self._counted(slots)
        if self.problem.expensive:
            self.elite = self.front(np.concatenate([self.elite, slots]))[:MAX_ELITE]
        self.log, self._reasons, self._noted = log, reasons, self.told
        self.scoring.keep_only(self._in_flight())

    # Looking on

    @property
    def told(self) -> int:
        return int(self.search.clock[TOLD])

    @property
    def evaluations(self) -> int:
        return self.told + (len(self._waiting()) if self.search.clock[BRED] > self.told else 0)

    @property
    def next_mark(self) -> int:
        """When the history is next due. It ignores the budget, so a longer run extends a shorter one's history."""
        return self.history[-1][0] * 5 // 4 + 1 if self.history else 1

    @property
    def is_sound(self) -> bool:
        """After an interruption: whether it came while a candidate was being scored, and left nothing half done."""
        return len(self._waiting()) < len(self._in_flight()) and not self.evaluator.state()

    def tally(self) -> Ints:
        """Candidates so far, by status."""
        gate = self.search.gate._replace(tally=self.search.gate.tally.copy())
        gate.admit(self.search.population, self._waiting())
        return gate.tally

    def failures(self) -> dict[str, int]:
        """How many candidates failed, by reason."""
        self._note()
        tally = self.tally()
        return {**self._counted(self._waiting()), **{why: int(tally[at]) for at, why in REASONS.items() if tally[at]}}

    def whole_log(self) -> Log:
        self._note()
        self.tally()
        rows = np.flatnonzero(self.search.population.status[self._in_flight()] != UNSCORED)
        return self._logged(self.told + 1 + rows, self._waiting())

    def counters(self) -> dict[str, Ints]:
        """What the operators count, such as SSC's probes."""
        counters: dict[str, Ints] = getattr(self.search.breeder.variation, "counters", dict)()
        return counters

    def phenotypes(self, slots: Ints) -> list[Any]:
        """Of those slots that have one."""
        decode, buffer = self.search.breeder.variation.decode, self.search.breeder.phenotype
        sizes = (decode(self._genome(slot), buffer) for slot in slots.tolist())
        return [self.problem.space.unpack(buffer[:size]) for size in sizes if size >= 0]

    def held(self) -> Ints:
        """The slots that the run would end with now. A copy of the engine takes in an unfinished brood."""
        self._note()
        search, engine = self.search, self.search.engine
        if len(waiting := self._waiting()):
            self.tally()
            shared = *search.breeder, self.problem, self.problem.space
            engine = copy.deepcopy(engine, {id(each): each for each in shared})
            search.random.restart(self.told, SURVIVAL)
            population = search.population._replace(objectives=search.population.objectives.copy())
            engine.survive(population, waiting, search.random)
        return np.concatenate([engine.kept(), self.elite, waiting[: len(waiting) * self.problem.expensive]])

    def front(self, slots: Ints) -> Ints:
        """The smallest measured, feasible candidate on each non-dominated point, sorted."""
        population = self.search.population
        slots = slots[(population.status[slots] == MEASURED) & (population.objectives[slots, 0] < BARRIER)]
        return np.take(slots, self.best(population.values[slots], population.size[slots]))

    def best(self, values: Floats, sizes: Ints) -> Ints:
        """The smallest row on each non-dominated point, sorted."""
        points = values * self.search.gate.signs
        rows = np.lexsort([sizes, *points.T[::-1]])
        points = points[rows]
        distinct = np.concatenate([[True], (points[1:] != points[:-1]).any(axis=1)])[: len(rows)]
        rows, points = rows[distinct], points[distinct]
        return np.compress(moocore.is_nondominated(points), rows) if len(rows) > 1 else np.asarray(rows)

    # Saving

    def snapshot(self) -> dict[str, Any]:
        """As plain data. Of the columns, only the slots in use."""
        self._note()
        live, population = self._live(), self.search.population
        population.semantics[population.status == UNSCORED] = 0  # not yet written
        return {
            **{name: checkpoint.snapshot(part) for name, part in self._saved.items()},
            "loop": self._loop_arrays(),
            "live": live,
            "columns": {name: column[live] for name, column in self._columns().items()},
            "genomes": np.concatenate([self.search.breeder.spare[:0], *map(self._genome, live)]),
            "evaluator": self.evaluator.state(),
            "elite": self.elite,
            "history": self.history,
            "reasons": self._reasons,
            "outcomes": [[at, each.constraints, each.failure] for at, each in self.scoring.outcomes.items()],
            "log": self.log.blocks,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        for name, part in self._saved.items():
            checkpoint.restore(part, saved[name])
        if self._guard:
            self._guard.resume(saved["live"])
        for name, array in self._loop_arrays().items():
            checkpoint.fill(array, saved["loop"][name])
        for name, column in self._columns().items():
            column[saved["live"]] = saved["columns"][name]
        genomes = np.split(saved["genomes"], np.cumsum(saved["columns"]["lengths"]))
        for slot, genome in zip(saved["live"], genomes, strict=False):
            checkpoint.fill(self._genome(slot), genome)
        self.evaluator.restore(saved["evaluator"])
        self.elite, self.history = saved["elite"], [(evaluations, front) for evaluations, front in saved["history"]]
        self._reasons, self._noted, self.log.blocks = Counter(saved["reasons"]), self.told, saved["log"]
        if self._guard and not np.array_equal(self._live(), saved["live"]):
            raise UserError(
                f"The engine {type(self.engine).__name__} has lost members that it kept when it was saved.\n"
                "A checkpoint has only the attributes whose names do not start with an underscore."
            )
        self.scoring.outcomes = {
            slot: Outcome((), tuple(constraints), failure=failure) for slot, constraints, failure in saved["outcomes"]
        }
        if isinstance(self.evaluator, CachedEvaluator):
            self.evaluator.learn(self.whole_log().rows())

    def _logged(self, numbers: Ints, slots: Ints) -> Log:
        return self.log.plus(numbers, slots, self.search.population, self.search.breeder, self.scoring)

    def _counted(self, slots: Ints) -> Counter[str]:
        """The reasons so far, with those of these slots."""
        reasons = self._reasons.copy()
        for slot in slots[self.search.population.status[slots] == RAISED].tolist():
            why = self.scoring.outcomes[slot].failure
            reasons[why if why in reasons or len(reasons) < MAX_REASONS else "other causes"] += 1
        return reasons

    def _loop_arrays(self) -> dict[str, Ints]:
        search = self.search
        own = {"parents": search.parents, "free": search.free, "clock": search.clock, "tally": search.gate.tally}
        return own | self.counters()

    def _columns(self) -> dict[str, Array]:
        return {
            **self.search.population._asdict(),
            "lengths": self.search.breeder.lengths,
            "seconds": self.scoring.seconds,
        }

    def _genome(self, slot: int) -> Array:
        return self.search.breeder.genomes[slot, : self.search.breeder.lengths[slot]]

    def _in_flight(self) -> Ints:
        """The children that the engine has not heard of."""
        clock = self.search.clock
        return self.search.free[clock[CURSOR] : clock[CURSOR] + clock[BRED] - clock[TOLD]]

    def _waiting(self) -> Ints:
        """Those of them that have their scores."""
        slots = self._in_flight()
        return np.compress(self.search.population.status[slots] != UNSCORED, slots)

    def _live(self) -> Ints:
        return np.concatenate([self.search.engine.kept(), self.elite, self._in_flight()])
