"""One search from its settings and seed to its result: driven by `finish`, or by the user with `ask` and `tell`."""

import copy
import functools
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from operator import is_
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError, notices
from moo_nas.core.kernel_cache import compiling
from moo_nas.core.population import INVALID, MEASURED, TOO_LARGE
from moo_nas.core.problem import names_of
from moo_nas.core.scores import Scores
from moo_nas.evaluation.evaluator import accepted
from moo_nas.loop import checkpoint
from moo_nas.loop.code import check_unchanged, fingerprints, inherit_state, note_state
from moo_nas.loop.configuration import Configuration
from moo_nas.loop.gate import REASONS
from moo_nas.loop.result import Result
from moo_nas.loop.state import State
from moo_nas.output.files import has_contents

HOPELESS = 100
"""A run stops if this many candidates fail before one succeeds."""

SAVE_SECONDS = 30
PROGRESS_SECONDS = 0.1


class Run:
    def __init__(self, configure: Callable[[Mapping[str, Any]], Configuration]) -> None:
        """`configure` takes the defaults that a stored run hands down, which are none at first."""
        self._configure = configure
        self._set_up(configure({}))
        self.budget, self.seconds = self.configuration.budget, 0.0

    def _set_up(self, configuration: Configuration) -> None:
        self.configuration, self._state = configuration, State(configuration)
        self.problem, self.evaluator = configuration.problem, self._state.evaluator
        self.seed = configuration.options.seed
        self.algorithm, self.representation = configuration.algorithm, configuration.representation
        self._asked: dict[int, Any] = {}
        """The phenotypes that await `tell`, by slot."""
        self._handed_out: list[Any] = []
        self._listed: list[Any] = []
        """Copies of those, and the very list of them that `ask` returned."""

    @property
    def evaluations(self) -> int:
        return self._state.evaluations

    @property
    def done(self) -> bool:
        return self.evaluations >= self.budget or self._is_late

    @property
    def _is_late(self) -> bool:
        return self.seconds >= (self.configuration.options.seconds or math.inf) and self.evaluations > 0

    def finish(
        self,
        progress: Callable[[int, int], None] | None = None,
        path: Path | None = None,
        keep_after: float = 0,
    ) -> Result:
        """Spend the budget. `progress` hears (evaluations, budget).

        `path` is resumed from, and saved to as it goes and when it is interrupted, unless the run takes under
        `keep_after` seconds.
        """
        if not (progress is None or callable(progress)):
            raise UserError("progress must be a function of the evaluations so far and the budget.")
        if path and has_contents(path):
            self.load(path)
        elif path:
            checkpoint.check_place(path)
            self._code  # noqa: B018 - taken before the run can change anything that the user's code holds
        state, report, saved = self._state, progress or (lambda evaluations, budget: None), self.seconds
        self.evaluator.tick = lambda done: report(self.evaluations + done, self.budget)
        self._asked, self._started = {}, _now() - self.seconds

        def look_up(ended: bool = False) -> bool:
            """Whether there is time left."""
            nonlocal saved
            self.seconds = _now() - self._started
            if path and self.seconds >= keep_after and (ended or self.seconds > saved + SAVE_SECONDS):
                self.save(path)
                saved = self.seconds
            if not ended:
                report(self.evaluations, self.budget)
            return not self._is_late

        state.scoring.heed, is_searching = look_up, False
        try:
            state.preselect()
            while not self.done:
                is_searching = True
                state.advance(self._pause(), self.budget)
                self._tidy()
                is_searching = False
                look_up()
            if self.seconds > saved:
                look_up(ended=True)
        except (KeyboardInterrupt, SystemExit, ConnectionError):
            if state.is_sound if is_searching else self.evaluations:
                look_up(ended=True)
            raise
        finally:
            # A cycle would keep each finished run's arrays until a full collection.
            self.evaluator.tick, state.scoring.heed = lambda done: None, lambda: True
            self.evaluator.close()
        return self.result()

    def ask(self) -> list[Any]:
        """The phenotypes that await scores; the same ones until they are told. Empty once the run is done."""
        if not self._asked:
            self._started = _now() - self.seconds
            self._state.preselect()
        while not self._asked and not self.done:
            self._asked = self._state.next_brood(self.budget)
            self._tidy()
        self._handed_out = [copy.copy(phenotype) for phenotype in self._asked.values()]
        self._listed = list(self._handed_out)
        return self._listed

    def tell(self, scores: Scores | ArrayLike, violation: ArrayLike | None = None) -> None:
        """Give the objective values of what `ask` returned, a row each and in order. NaN or None fails a candidate.

        `violation` has a number for each, above 0 if it is infeasible. The problem's own constraints apply too.
        """
        if not self._asked:
            if self.done and np.size(scores.values if isinstance(scores, Scores) else scores) == 0:
                return
            raise UserError("There is nothing to score. Call ask before each tell.")
        state, phenotypes, key = self._state, list(self._asked.values()), self.problem.space.key
        is_rearranged = len(self._listed) == len(phenotypes) and not all(map(is_, self._listed, self._handed_out))
        if is_rearranged or list(map(key, phenotypes)) != list(map(key, self._handed_out)):
            raise UserError(
                "A candidate was changed after ask, or moved in its list, so its scores would belong to another.\n"
                "Call ask again, and round or repair a copy inside your function."
            )
        if not isinstance(scores, Scores):
            scores = Scores.told(scores, names_of(self.problem))
        scores = scores if violation is None else replace(scores, violation=violation)  # type: ignore[arg-type]
        outcomes = accepted(self.problem, phenotypes, scores, state.scoring.semantics)
        for slot, outcome in zip(self._asked, outcomes, strict=True):
            state.scoring.record(slot, outcome)
        self._asked, self.seconds = state.next_brood(self.budget), _now() - self._started
        self._tidy()

    def result(self) -> Result:
        """The run so far. It can go on afterwards."""
        state, population, problem = self._state, self._state.search.population, self.problem
        held = state.held()
        front, measured = state.front(held), held[population.status[held] == MEASURED]
        solutions, values = state.phenotypes(front), population.values[front]
        result = Result(
            problem=problem,
            algorithm=self.algorithm.label,
            representation=self.representation.label,
            seed=self.seed,
            F=values,
            solutions=solutions,
            sizes=np.array([len(problem.space.pack(each)) for each in solutions], np.int64),
            test_F=None,
            least_violating=[] if len(front) else self._least_violating(measured),
            evaluations=self.evaluations,
            failure_reasons=state.failures(),
            history=[*(mark for mark in state.history if mark[0] < self.evaluations), (self.evaluations, values)],
            seconds=self.seconds,
            report=self.evaluator.report() | {name: int(count[0]) for name, count in state.counters().items()},
            logged=state.whole_log(),
        )
        if count := result.failure_reasons.get(REASONS[TOO_LARGE]):
            notices.warning(f"{count:,} candidates failed because {REASONS[TOO_LARGE]}. Scale that objective down.")
        started = _now()
        if finalists := self.evaluator.finalists():
            result = self._with_front(result, *finalists)
        result = replace(result, test_F=problem.test(result.solutions))
        seconds = result.seconds + (_now() - started if finalists else 0)
        return replace(result, seconds=seconds, report=result.report | self.evaluator.final_report(result.solutions))

    def identity(self) -> dict[str, Any]:
        """What a stored run must match to be continued, as plain data."""
        return self.configuration.identity()

    def save(self, path: str | Path) -> None:
        """Write a checkpoint. The problem is not in it."""
        configuration = self.configuration
        note_state(self._code, self.problem, self.algorithm, self.representation)
        header = {
            "identity": self.identity(),
            "defaults": {**configuration.inherited, "batch": configuration.batch},
            "code": self._code,
            "evaluations": self.evaluations,
            "seconds": self.seconds,
        }
        checkpoint.check_place(Path(path))
        checkpoint.write(Path(path), header | self._state.snapshot())

    def load(self, path: str | Path) -> None:
        """Continue from a checkpoint of a run with the same settings. The budget may be larger now."""
        with checkpoint.reading(Path(path)) as saved:
            if saved["defaults"] != {**self.configuration.inherited, "batch": self.configuration.batch}:
                self._set_up(self._configure(saved["defaults"]))
            identity = self.identity()
            for name in identity | saved["identity"]:
                if (before := saved["identity"].get(name)) != (now := identity.get(name)):
                    raise UserError(
                        f"{path} was saved with {name}={before}, not {now}. Use those settings or another file."
                    )
            if not self.configuration.options.accept_edits:
                advice = "Give another file, or pass accept_edits=True if the change alters no score."
                check_unchanged(saved["code"], self._code, str(path), advice)
            inherit_state(self._code, saved["code"])
            if (spent := saved["evaluations"]) > self.budget:
                raise UserError(f"{path} has already made {spent} evaluations. Give a budget of at least that.")
            self._state.restore(saved)
            self.seconds, self._asked = saved["seconds"], {}

    @functools.cached_property
    def _code(self) -> dict[str, str]:
        return fingerprints(self.problem, self.algorithm, self.representation)

    def _pause(self) -> int:
        """Where the loop should next come back to Python. That changes nothing but how often we hear from it."""
        told = self._state.told
        soon = told * (1 + PROGRESS_SECONDS / max(self.seconds, 1e-6))
        soon = min(soon, HOPELESS) if told < HOPELESS else soon
        return max(told + 1, min(self._state.next_mark, int(soon)))

    def _tidy(self) -> None:
        state = self._state
        is_due = not any(state.search.gate.tally[:INVALID].tolist()) and (self.evaluations >= HOPELESS or self.done)
        if is_due and not self._asked and not state.tally()[:INVALID].any():
            raise UserError(
                f"The first {self.evaluations} candidates all failed. The cause: {next(iter(state.failures()))}"
            )
        state.tidy()

    def _with_front(self, result: Result, phenotypes: list[Any], values: Floats) -> Result:
        """The result with the front of these in place of its own."""
        sizes = np.array([len(self.problem.space.pack(each)) for each in phenotypes], np.int64)
        rows = self._state.best(values, sizes)
        return replace(result, F=values[rows], solutions=[phenotypes[row] for row in rows.tolist()], sizes=sizes[rows])

    def _least_violating(self, slots: Ints) -> list[tuple[Any, float]]:
        if len(slots) == 0:
            return []
        violations = self._state.search.population.violation[slots]
        least = float(violations.min())
        notices.warning("No candidate met the constraints, so the front is empty. The least violation is %g.", least)
        solutions = {self.problem.space.show(each): each for each in self._state.phenotypes(slots[violations == least])}
        return [(solution, least) for solution in solutions.values()]


def _now() -> float:
    """A clock that stands still while kernels compile."""
    return time.perf_counter() - compiling.seconds
