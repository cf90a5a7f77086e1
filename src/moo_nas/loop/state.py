"""Everything that changes during a run, and what is done with it between stretches of the loop."""

import copy
import math
from collections import Counter
from contextlib import nullcontext
from typing import Any

import numpy as np

from moo_nas.analysis.indicators import front_rows
from moo_nas.compiling.jit import interpreted
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.population import BARRIER, INVALID, MEASURED, RAISED, UNSCORED
from moo_nas.core.random import SURVIVAL
from moo_nas.core.scores import Outcome
from moo_nas.evaluation.cache import CachedEvaluator
from moo_nas.loop import checkpoint
from moo_nas.loop.assembly import MAX_ELITE, assemble, guarded
from moo_nas.loop.configuration import Configuration
from moo_nas.loop.gate import REASONS
from moo_nas.loop.guard import Guard
from moo_nas.loop.initial import phenotypes_of, preselect
from moo_nas.loop.log import Log
from moo_nas.loop.proposals import Proposing
from moo_nas.loop.search import BRED, CURSOR, TOLD
from moo_nas.loop.stopping import Stall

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
        self._given, options = configuration.initial_genomes(), configuration.options
        self._stall, self._is_moving = Stall(options.patience, options.min_gain), False
        has_other_grammar = getattr(configuration.representation, "grammar", None) is not None
        self._count = 0 if has_other_grammar else self.problem.space.count or 0
        self._designs = self.evaluator if self._count and isinstance(self.evaluator, CachedEvaluator) else None
        """In a finite space, the cache of the designs that have been tried."""
        self._noted = 0
        """Candidates that the log, the reasons and the elite have seen."""

    # Going on

    def preselect(self) -> None:
        preselect(self.search, self.evaluator, self._saved.get("wrapper"), self._representation)

    def advance(self, pause: int, budget: int) -> None:
        """Search until the engine has heard of `pause` candidates, or until the scoring pauses."""
        self._is_moving = True
        if self.told < len(self._given):
            self._breed(budget)
        with self.scoring.serving() if self.search.scoring is self.scoring.relay else nullcontext():
            self._advance(min(pause, budget), budget)

    def next_brood(self, budget: int) -> dict[int, Any]:
        """The brood's phenotypes that await the user's scores, by number. If there are none, the engine takes it in."""
        start, stop = self._breed(budget)
        brood = self.scoring.unscored(self.search.free[start:stop])
        if self._designs:
            brood = self._designs.unknown(brood, self.scoring.record, self.scoring.semantics)
        if not brood:
            self._stepwise.tell_engine(start, stop)
        numbers = enumerate(self.search.free[start:stop].tolist(), self.told + 1)
        return {number: brood[slot] for number, slot in numbers if slot in brood}

    def record(self, number: int, phenotype: Any, outcome: Outcome) -> None:
        """Take the user's scores for one of those."""
        self.scoring.record(int(self._in_flight()[number - self.told - 1]), outcome)
        if self._designs:
            self._designs.learn([(phenotype, outcome)])

    def _breed(self, budget: int) -> tuple[int, int]:
        """The user's initial solutions take the place of the run's first children, however many broods they fill."""
        start, stop = self._stepwise.breed_brood(budget)
        if self.told < len(self._given):
            breeder = self.search.breeder
            for slot, genome in zip(self.search.free[start:stop], self._given[self.told :], strict=False):
                breeder.genomes[slot, : len(genome)], breeder.lengths[slot] = genome, len(genome)
        return start, stop

    def tidy(self) -> None:
        if self.search.clock[BRED] == self.told:
            self._between_broods()
        self._is_moving = False

    def _between_broods(self) -> None:
        """Note the front, and free the slots that nobody holds."""
        search = self.search
        is_full = search.clock[CURSOR] + search.brood > len(search.free)
        if is_full or self.problem.expensive:
            self._note()
        if self.told >= self._next_mark:
            self.history.append((self.told, search.population.values[self.front(self._live())]))
        if self.told >= self._stall.next_look:
            self._stall.look(self.told, search.population.values[self.front(self._live())] * search.gate.signs)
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
    def ended(self) -> str:
        """Why there is no point in going on, if that is so."""
        if self._designs and self._designs.size >= self._count and self.search.clock[BRED] == self.told:
            return (
                f"all {self._count:,} designs of the space have been tried"
                if self._count > 1
                else "there is one design"
            )
        return self._stall.reason

    @property
    def next_look(self) -> float:
        """When the loop must next pause for `tidy`."""
        untried = self._count - self._designs.size if self._designs else math.inf
        planted = self.told + 1 if self.told < len(self._given) else math.inf
        return min(self._next_mark, self._stall.next_look, self.told + untried, planted)

    @property
    def _next_mark(self) -> int:
        """When the history is next due. It ignores the budget, so a longer run extends a shorter one's history."""
        return self.history[-1][0] * 5 // 4 + 1 if self.history else 1

    @property
    def is_sound(self) -> bool:
        """After an interruption: whether it came at rest or while a candidate was scored, so nothing is half done."""
        if not self._is_moving:
            return self.evaluations > 0
        return len(self._waiting()) < len(self._in_flight()) and not self.evaluator.state()

    @property
    def has_only_failed(self) -> bool:
        return not any(self.search.gate.tally[:INVALID].tolist()) and not self.tally()[:INVALID].any()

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
        return phenotypes_of(self.search, self.problem.space, slots)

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
        return np.take(slots, front_rows(population.values[slots] * self.search.gate.signs, population.size[slots]))

    def least_violating(self, slots: Ints) -> list[tuple[Any, float]]:
        """The distinct solutions among them that come nearest to the constraints, with that violation."""
        slots = slots[self.search.population.status[slots] == MEASURED]
        violations = self.search.population.violation[slots]
        least = float(violations.min(initial=math.inf))
        solutions = {self.problem.space.show(each): each for each in self.phenotypes(slots[violations == least])}
        return [(solution, least) for solution in solutions.values()]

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
            "repair": self.search.repair.state(),
            "elite": self.elite,
            "stall": [self._stall.record, self._stall.improved, self._stall.looked],
            "history": self.history,
            "reasons": self._reasons,
            "outcomes": [
                [slot, each.constraints, each.equalities, each.failure] for slot, each in self.scoring.outcomes.items()
            ],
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
        self.search.repair.restore(saved["repair"])
        self._stall = Stall(self._stall.patience, self._stall.min_gain, *saved["stall"])
        self.elite, self.history = saved["elite"], [(evaluations, front) for evaluations, front in saved["history"]]
        self._reasons, self._noted, self.log.blocks = Counter(saved["reasons"]), self.told, saved["log"]
        if self._guard and not np.array_equal(self._live(), saved["live"]):
            raise UserError(
                f"The engine {type(self.engine).__name__} has lost members that it kept when it was saved.\n"
                "A checkpoint has only the attributes whose names do not start with an underscore."
            )
        self.scoring.outcomes = {
            slot: Outcome((), tuple(constraints), failure=failure, equalities=tuple(equalities))
            for slot, constraints, equalities, failure in saved["outcomes"]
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
