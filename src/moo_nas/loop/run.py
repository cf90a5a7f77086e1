"""One search from its settings and seed to its result: driven by `finish`, or by the user with `ask` and `tell`."""

import functools
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from moo_nas.analysis.indicators import front_rows
from moo_nas.compiling.cache import compiling
from moo_nas.core.errors import UserError, notices, warn_once
from moo_nas.core.population import TOO_LARGE
from moo_nas.core.scores import Scores, ShapeError
from moo_nas.loop import checkpoint
from moo_nas.loop.code import check_unchanged, fingerprints, inherit_state, note_state
from moo_nas.loop.configuration import Configuration
from moo_nas.loop.exchange import Candidate, Exchange
from moo_nas.loop.gate import REASONS
from moo_nas.loop.result import BUDGET_SPENT, Result
from moo_nas.loop.state import State
from moo_nas.loop.stopping import Callback
from moo_nas.output.files import has_contents

HOPELESS, MISSHAPEN = 100, 3
"""A run stops if this many candidates fail before one succeeds: for any reason, or for their scores' shape."""

SAVE_SECONDS = 30
PROGRESS_SECONDS = 0.1


class Run:
    """A search in progress, as `start` returns it."""

    def __init__(self, configure: Callable[[Mapping[str, Any]], Configuration]) -> None:
        """`configure` takes the defaults that a stored run hands down, which are none at first."""
        self._configure, self._callback = configure, Callback()
        self._set_up(configure({}))
        self.budget, self.seconds = self.configuration.budget, 0.0

    def _set_up(self, configuration: Configuration) -> None:
        self.configuration, self._state = configuration, State(configuration)
        self.problem, self.evaluator = configuration.problem, self._state.evaluator
        self.seed, self._exchange = configuration.options.seed, Exchange(self._state)
        self.algorithm, self.representation = configuration.algorithm, configuration.representation

    @property
    def evaluations(self) -> int:
        """How many candidates have their scores."""
        return self._state.evaluations

    @property
    def done(self) -> bool:
        """Whether it has spent its budget, or has stopped for another reason."""
        return bool(self.stopped)

    @property
    def stopped(self) -> str:
        """Why the run is done; empty until it is."""
        if self.evaluations >= self.budget:
            return BUDGET_SPENT
        return "its seconds were spent" if self._is_late else self._state.ended or self._callback.reason

    @property
    def _is_late(self) -> bool:
        return self.seconds >= (self.configuration.options.seconds or math.inf) and self.evaluations > 0

    # Driven from here

    def finish(
        self,
        progress: Callable[[int, int], None] | None = None,
        path: Path | None = None,
        keep_after: float = 0,
        callback: Callable[[Result], object] | None = None,
    ) -> Result:
        """Search until the run is done. `progress` and `callback` are those of `optimize`.

        `path` is resumed from, and saved to as it goes and when it is interrupted, unless the run takes under
        `keep_after` seconds.
        """
        if not (progress is None or callable(progress)):
            raise UserError("progress must be a function of the evaluations so far and the budget.")
        if not (callback is None or callable(callback)):
            raise UserError("callback must be a function of the result so far, which returns True to stop.")
        if path and has_contents(path):
            self.load(path)
        elif path:
            checkpoint.check_place(path)
            self._code  # noqa: B018 - taken before the run can change anything that the user's code holds
        self._exchange = Exchange(self._state)
        self._callback = Callback(callback and (lambda: callback(self._so_far())), self._state.told)
        with self._watched(progress or (lambda evaluations, budget: None), path, keep_after) as look_up:
            self._state.preselect()
            while not self.done:
                self._state.advance(self._pause(), self.budget)
                self._tidy()
                look_up()
                if self._state.told >= self._callback.next_look:
                    self._callback.look(self._state.told)
        if self._state.ended:
            notices.warning(f"The search ended early, because {self._state.ended}.")
        return self.result()

    @contextmanager
    def _watched(
        self, progress: Callable[[int, int], None], path: Path | None, keep_after: float
    ) -> Iterator[Callable[[], bool]]:
        """A block that keeps the clock, the checkpoint and the progress up to date whenever the search looks up."""
        state, started, saved = self._state, _now() - self.seconds, self.seconds

        def save(every: float) -> None:
            nonlocal saved
            self.seconds = _now() - started
            if path and self.seconds >= keep_after and self.seconds > saved + every:
                self.save(path)
                saved = self.seconds

        def look_up() -> bool:
            """Whether there is time left."""
            save(every=SAVE_SECONDS)
            progress(self.evaluations, self.budget)
            return not self._is_late

        self.evaluator.tick, state.scoring.heed = lambda done: progress(self.evaluations + done, self.budget), look_up
        try:
            yield look_up
            if self.seconds > saved:
                save(every=0)
        except (KeyboardInterrupt, SystemExit, ConnectionError):
            if state.is_sound:
                save(every=0)
            raise
        finally:
            # A cycle would keep each finished run's arrays until a full collection.
            self.evaluator.tick, state.scoring.heed = lambda done: None, lambda: True
            self._callback.wants_stop = None
            self.evaluator.close()

    def _pause(self) -> int:
        """Where the loop should next come back to Python. That changes nothing but how often we hear from it."""
        told = self._state.told
        soon = told * (1 + PROGRESS_SECONDS / max(self.seconds, 1e-6))
        soon = min(soon, HOPELESS) if told < HOPELESS else soon
        return max(told + 1, int(min(soon, self._state.next_look, self._callback.next_look)))

    def _tidy(self) -> None:
        state = self._state
        if not self._exchange.awaited and state.has_only_failed and self._is_hopeless():
            raise UserError(
                f"The first {self.evaluations} candidates all failed. The cause: {next(iter(state.failures()))}"
            )
        state.tidy()

    def _is_hopeless(self) -> bool:
        """Scores of the wrong shape or names are no accident, so a slow function need not show that 100 times."""
        is_misshapen = all(reason.startswith(ShapeError.__name__) for reason in self._state.failures())
        return self.evaluations >= (MISSHAPEN if is_misshapen else HOPELESS) or self.done

    # Driven by the user

    def ask(self) -> list[Any]:
        """The phenotypes that await scores; the same ones until they are told. Empty once the run is done."""
        self._refill()
        return self._exchange.all()

    def tell(self, scores: Scores | ArrayLike, violation: ArrayLike | None = None) -> None:
        """Give the objective values of what `ask` returned, a row each and in order. NaN or None fails a candidate.

        `violation` has a number for each, above 0 if it is infeasible. The problem's own constraints apply too.
        """
        if self._exchange.awaited:
            self._exchange.take_all(scores, violation)
            self._told()
        elif not (self.done and np.size(scores.values if isinstance(scores, Scores) else scores) == 0):
            raise UserError("There is nothing to score. Call ask before each tell.")

    def ask_one(self) -> Candidate | None:
        """A candidate that is not out yet. None once the run is done, or while the whole brood is out."""
        self._refill()
        if (candidate := self._exchange.one()) is None and self.configuration.brood == 1 and not self.done:
            warn_once(f"{self.algorithm.label} has one candidate out at a time. For more, start it with batch=N.")
        return candidate

    def tell_one(self, candidate: Candidate | int, scores: Any, violation: float | None = None) -> None:
        """Give the scores of one candidate, or of its number, in any order. They are like a row of `tell`."""
        if not isinstance(candidate, Candidate | int | np.integer):
            raise UserError("tell_one takes what ask_one returned, or its number, and then the scores.")
        self._refill()
        number = candidate.number if isinstance(candidate, Candidate) else int(candidate)
        self._exchange.take([number], [scores], None if violation is None else [violation])
        self._told()

    def _refill(self) -> None:
        if not self._exchange.awaited:
            self._asked_at = _now() - self.seconds
            self._state.preselect()
        while not self._exchange.awaited and not self.done:
            self._exchange.refill(self.budget)
            self._tidy()

    def _told(self) -> None:
        self.seconds = _now() - self._asked_at
        if not self._exchange.awaited:
            self._exchange.refill(self.budget)
            self._tidy()

    # Results

    def result(self) -> Result:
        """The run so far. It can go on afterwards."""
        result = self._so_far()
        if count := result.failure_reasons.get(REASONS[TOO_LARGE]):
            notices.warning(f"{count:,} candidates failed because {REASONS[TOO_LARGE]}. Scale that objective down.")
        for _, least in result.least_violating[:1]:
            notices.warning(
                f"No candidate met the constraints, so the front is empty. The least violation is {least:g}."
            )
        with closing(self.evaluator):
            return self._tested(result)

    def _tested(self, result: Result) -> Result:
        """With the front that longer trainings give, if there are any, and its held-out scores."""
        started = _now()
        if finalists := self.evaluator.finalists():
            phenotypes, values = finalists
            rows = front_rows(values * self._state.search.gate.signs, sizes := self._sizes(phenotypes))
            result = replace(result, F=values[rows], solutions=[phenotypes[row] for row in rows], sizes=sizes[rows])
        result = replace(result, test_F=self.problem.test(result.solutions))
        seconds = result.seconds + (_now() - started if finalists else 0)
        return replace(result, seconds=seconds, report=result.report | self.evaluator.final_report(result.solutions))

    def _so_far(self) -> Result:
        """The search's own front, before any further training or held-out scoring."""
        state = self._state
        front = state.front(held := state.held())
        solutions, values = state.phenotypes(front), state.search.population.values[front]
        return Result(
            problem=self.problem,
            algorithm=self.algorithm.label,
            representation=self.representation.label,
            seed=self.seed,
            F=values,
            solutions=solutions,
            sizes=self._sizes(solutions),
            test_F=None,
            least_violating=[] if len(front) else state.least_violating(held),
            evaluations=self.evaluations,
            stopped=self.stopped,
            failure_reasons=state.failures(),
            history=[*(mark for mark in state.history if mark[0] < self.evaluations), (self.evaluations, values)],
            seconds=self.seconds,
            report=self.evaluator.report() | {name: int(count[0]) for name, count in state.counters().items()},
            logged=state.whole_log(),
        )

    def _sizes(self, phenotypes: list[Any]) -> Any:
        return np.array([len(self.problem.space.pack(each)) for each in phenotypes], np.int64)

    # Checkpoints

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
            if (engine := saved["identity"]["algo"]) != self.algorithm.label:
                saved["defaults"]["algo"] = engine  # which `auto` keeps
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
            self.seconds, self._exchange = saved["seconds"], Exchange(self._state)

    @functools.cached_property
    def _code(self) -> dict[str, str]:
        return fingerprints(self.problem, self.algorithm, self.representation)


def _now() -> float:
    """A clock that stands still while kernels compile."""
    return time.perf_counter() - compiling.seconds
