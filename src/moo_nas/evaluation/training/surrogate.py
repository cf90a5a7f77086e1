"""Scoring candidates in stages: all train a little, and a model of the rest decides which train on."""

import itertools
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import moocore
import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError
from moo_nas.core.settings import Settings, setting
from moo_nas.evaluation.training.evaluator import Assessment, Candidate, TrainingEvaluator, TrainingProblem
from moo_nas.evaluation.training.forecast import EarlyFeatures, quality
from moo_nas.evaluation.training.kpls import DegenerateFit
from moo_nas.evaluation.training.record import TrainingRecord
from moo_nas.evaluation.training.rules import RULES, Forecast, Predictions

POOL = 5
"""Pre-selection samples so many times the population (the thesis, 6.2.3)."""
_MEMORY = 20
"""A network competes with at least so many before it, so that a batch of one is a contest too."""
_ONE_FIT = threading.Lock()
"""The limit on threads is the whole process's, so runs in threads take turns."""


@dataclass(frozen=True, kw_only=True)
class Surrogate(Settings):
    """`surrogate.*`."""

    model: Literal["kpls"] = setting("kpls", "What predicts final scores")
    rule: Literal["joint", "staged", "thesis"] = setting("joint", "The paper preset has the thesis's")
    stages: tuple[float, ...] | None = setting(None, "Where training pauses, as shares of the epochs")
    promote: float | None = setting(None, "The share of networks that go on at each stage", 0.01, 1)
    preselect: bool = setting(False, "Start from the best of five populations, after the first stage")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stages is not None and not (self.stages and all(0 < share < 1 for share in self.stages)):
            raise UserError("surrogate.stages are shares of the epochs between 0 and 1, such as 0.1,0.33.")


@dataclass
class Experience:
    """All that one run has seen. The store may know more, but that never sways a decision."""

    measured: dict[str, Floats] = field(default_factory=dict)
    """The objective values of the networks that trained in full."""
    early: dict[str, list[EarlyFeatures]] = field(default_factory=dict)
    """Theirs at each stage."""
    promises: list[list[float]] = field(default_factory=list)
    """The latest at each stage."""
    forecasts: dict[str, list[list[float]]] = field(default_factory=dict)
    """The prediction and the plain early scores, for those promoted from the last stage."""
    fitted: list[int] = field(default_factory=list)
    """How many networks each stage's latest model knew."""
    fits: int = 0
    fallbacks: int = 0


class SurrogateEvaluator(TrainingEvaluator):
    def __init__(self, problem: TrainingProblem, settings: Surrogate) -> None:
        super().__init__(problem)
        self.settings, self.rule = settings, RULES[settings.rule]
        pauses = {max(round(share * problem.epochs), 1) for share in settings.stages or self.rule.stages}
        self.stages = sorted(pauses - {problem.epochs})
        self.assistance = f"the surrogate {settings.values()}"
        self.probe_epochs = min(pauses)
        self.oversample *= POOL if settings.preselect else 1
        self.seen = Experience(promises=[[] for _ in self.stages], fitted=[0] * len(self.stages))
        self._signs = np.array([1.0 if objective.maximize else -1.0 for objective in problem.objectives])
        self._trained = self._signs > 0
        self._models: dict[int, Forecast] = {}

    def assess(self, candidates: dict[str, Candidate], batch: int) -> dict[str, Assessment]:
        stopped: dict[str, Assessment] = {}
        going = dict(candidates)
        if not (self.rule.by_generation and self.layers.seen - batch < self.layers.size):
            for stage, epochs in enumerate(self.stages):
                # A network that comes again takes up where it stopped.
                due = {key: each for key, each in going.items() if self.cost.reached.get(key, 0) <= epochs}
                trainings = self.train(due, epochs, self._bar(stage, batch))
                paused = {key: each for key, each in trainings.items() if not each.answers(self.task.epochs)}
                stopped |= self._contest(stage, candidates, paused, batch) if paused else {}
                going = {key: each for key, each in going.items() if key not in stopped}
        finished = self._finish(going, self._bar(len(self.stages), batch))
        if not self.seen.measured:  # Every promoted network failed, and a front needs a measured one.
            finished |= self._finish({key: candidates[key] for key in stopped}, (batch, batch))
        return stopped | finished

    def preselect(self, phenotypes: Sequence[Any], count: int) -> Sequence[int]:
        """The best different networks by their early scores: by Pareto rank, then by the first of them."""
        if not self.settings.preselect:
            return super().preselect(phenotypes, count)
        candidates = dict(itertools.islice(self._candidates(phenotypes)[0].items(), POOL * count))
        firsts = {candidate.key: row for row, candidate in reversed(candidates.items())}
        trainings = self.train({row: candidates[row] for row in sorted(firsts.values())}, self.probe_epochs)
        early = {row: self.scores(training) for row, training in trainings.items() if not training.failure}
        points = np.array([candidates[row].values(scores) * self._signs for row, scores in early.items()])
        ranks = moocore.pareto_rank(points, maximise=True) if len(early) > 1 < len(self._signs) else [0] * len(early)
        rank = dict(zip(early, ranks, strict=True))
        best = sorted(early, key=lambda row: (rank[row], -early[row][0]))
        return [*best, *(row for row in range(len(phenotypes)) if row not in early)][:count]

    def _contest(
        self, stage: int, candidates: dict[str, Candidate], trainings: dict[str, TrainingRecord], batch: int
    ) -> dict[str, Assessment]:
        """The assessments of the networks that stop at this stage."""
        early = EarlyFeatures.stacked([self._early(candidates[key], training) for key, training in trainings.items()])
        started = time.thread_time()
        try:
            mean, spread = self._forecast(stage, early)
            promises = self.rule.acquisition(self._predictions([candidates[key] for key in trainings], mean, spread))
        except DegenerateFit:
            self.seen.fallbacks += 1
            return {}
        finally:
            self.overhead += time.thread_time() - started
        promoted = self._promoted(stage, promises, batch)
        if stage == len(self.stages) - 1 and self.seen.measured:
            for key, row in ((key, row) for row, key in enumerate(trainings) if promoted[row]):
                self.seen.forecasts[key] = [mean[row].tolist(), early.scores[row].tolist()]
        assessments = zip(trainings.items(), mean, promoted, strict=True)
        return {key: Assessment(training, scores) for (key, training), scores, on in assessments if not on}

    def _forecast(self, stage: int, early: EarlyFeatures) -> tuple[Floats, Floats]:
        from threadpoolctl import threadpool_limits

        known = len(self.seen.measured)
        if known == 0:
            if self.rule.fewest == 0:
                raise DegenerateFit("no network is measured yet")
            return early.level, np.zeros_like(early.level)
        seen = EarlyFeatures.stacked([stages[stage] for stages in self.seen.early.values()])
        finals = np.array(list(self.seen.measured.values()))[:, self._trained]
        if known < self.rule.fewest:
            mean, spread = early.level + (finals - seen.level).mean(axis=0), np.zeros_like(early.level)
        else:
            with _ONE_FIT, threadpool_limits(1):  # The number of cores must not change a sum.
                if stage not in self._models or self.seen.fitted[stage] != known:
                    self._models[stage] = self.rule.fit(seen, finals)
                    self.seen.fits += self.seen.fitted[stage] != known
                    self.seen.fitted[stage] = known
                mean, spread = self._models[stage].predict(early)
        return mean.clip(0, 1), spread

    def _predictions(self, candidates: list[Candidate], mean: Floats, spread: Floats) -> Predictions:
        points = np.array([candidate.values(row) for candidate, row in zip(candidates, mean, strict=True)])
        spreads = np.zeros_like(points)
        spreads[:, self._trained] = spread
        measured = np.reshape(list(self.seen.measured.values()), (-1, len(self._signs)))
        reference = np.array([objective.reference for objective in self.task.objectives], float)
        return Predictions(
            points * self._signs, spreads, measured * self._signs, self._trained, reference * self._signs
        )

    def _promoted(self, stage: int, promises: Floats, batch: int) -> Any:
        """Which of the promises are among the best share of themselves and of those just before them."""
        alone = self.rule.by_generation and 2 * batch > self.layers.size
        entrants = np.concatenate([[] if alone else self.seen.promises[stage], promises])
        self.seen.promises[stage] = entrants[-max(self.layers.size, _MEMORY) :].tolist()
        # Of equal promises the later ranks higher, or a run of ties would never promote again.
        ranks = np.argsort(np.argsort(-entrants[::-1], kind="stable"))[::-1][-len(promises) :]
        return ranks < max(round((self.settings.promote or self.rule.promote) * len(entrants)), 1)

    def _finish(self, candidates: dict[str, Candidate], bar: tuple[float, float]) -> dict[str, Assessment]:
        trainings = self.train(candidates, self.task.epochs, bar)
        for key, training in trainings.items():
            if not training.failure:
                self.seen.measured[key] = candidates[key].values(self.scores(training))
                self.seen.early[key] = [self._early(candidates[key], training.until(at)) for at in self.stages]
        return {key: Assessment(training) for key, training in trainings.items()}

    def _early(self, candidate: Candidate, training: TrainingRecord) -> EarlyFeatures:
        return EarlyFeatures.of(training, self.task.measures, self.rule.traits(candidate.network, training))

    def _bar(self, stage: int, batch: int) -> tuple[float, float]:
        share = batch / (len(self.stages) + 1)
        return stage * share, (stage + 1) * share

    def state(self) -> dict[str, Any]:
        stages = zip(*self.seen.early.values(), strict=True)
        columns = {
            "measured": {key: values.tolist() for key, values in self.seen.measured.items()},
            "glimpses": [list(EarlyFeatures.stacked(list(early))) for early in stages],
        }
        rest = {name: value for name, value in vars(self.seen).items() if name != "early"}
        return {**super().state(), "seen": rest | columns}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.seen, self._models = (
            Experience(**{name: value for name, value in state["seen"].items() if name != "glimpses"}),
            {},
        )
        self.seen.measured = {key: np.array(values) for key, values in self.seen.measured.items()}
        self.seen.early = {
            key: [EarlyFeatures(*(column[row] for column in stage)) for stage in state["seen"]["glimpses"]]
            for row, key in enumerate(self.seen.measured)
        }

    def report(self) -> dict[str, Any]:
        """Each prediction was made before the model had seen that network, which then trained in full."""
        keys = [key for key in self.seen.forecasts if key in self.seen.measured]
        names = [objective.name for objective in self.task.objectives if objective.maximize]
        objectives = {}
        for column, name in enumerate(names):
            predicted, early = (np.array([self.seen.forecasts[key][part][column] for key in keys]) for part in (0, 1))
            actual = np.array([self.seen.measured[key][self._trained][column] for key in keys])
            objectives[name] = {
                "n": len(keys),
                **quality(predicted, actual),
                **{f"early_{measure}": value for measure, value in quality(early, actual).items()},
                **{"predicted": predicted.tolist(), "actual": actual.tolist(), "early": early.tolist()},
            }
        counts = {"fits": self.seen.fits, "fallbacks": self.seen.fallbacks, "seconds": self.overhead}
        surrogate = {"rule": self.settings.rule, "stages": self.stages, **counts, "objectives": objectives}
        return {**super().report(), "surrogate": surrogate}
