"""Scoring candidates by training each one in full."""

import copy
import dataclasses
import hashlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, cast

import moocore
import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.core.problem import Objective, Problem
from moo_nas.core.scores import Scores
from moo_nas.evaluation.evaluator import Evaluator, Outcomes, accepted
from moo_nas.evaluation.training.accounts import LayerStatistics, TrainingCost
from moo_nas.evaluation.training.record import Trainable, TrainingRecord
from moo_nas.evaluation.training.timetable import FINALISTS, LAST_CANDIDATE, Timetable, room
from moo_nas.evaluation.training.trainings import Connection, Trainings


@dataclass(frozen=True)
class Candidate:
    network: Any
    known: Callable[[], Floats]
    """Gives the objective values, with NaN for those that training decides. It may have to measure some."""

    @property
    def key(self) -> str:
        return hashlib.sha256(self.network.text.encode()).hexdigest()[:24]

    def values(self, trained: Floats | float) -> Floats:
        values = self.known()
        values[np.isnan(values)] = trained
        return values


class TrainingProblem(Protocol):
    """A problem whose candidates learn in epochs. Its trained objectives are rates, and are maximised."""

    objectives: Sequence[Objective]
    cases: int
    epochs: int
    watts: float
    measures: list[int]
    """For each trained objective in order, its column of `TrainingRecord.scores`."""
    finalists: int
    """How many of the leading candidates train again for longer, before the front is drawn."""
    family: Sequence[str]
    """Networks made by hand, which train like finalists and are reported beside the front."""
    space: Any
    timetable: Timetable
    connection: Connection

    @property
    def trainings(self) -> Trainings: ...

    def candidate(self, phenotype: Any) -> Candidate:
        """Raises `UserError` for a phenotype that cannot be trained."""

    def train_finalists(self, networks: Sequence[Any]) -> list[TrainingRecord]:
        """Their longer trainings, on the same data."""

    def train_finally(self, networks: Sequence[Any]) -> list[TrainingRecord]:
        """The trainings that held-out scores and exports come from."""

    def portraits(self, front: Sequence[Any], trainings: Sequence[TrainingRecord]) -> dict[str, Any]:
        """What the report says of each point, from its final training."""

    @property
    def retrains(self) -> bool:
        """Whether a final training is another than the search's."""


class Assessment(NamedTuple):
    training: TrainingRecord
    prediction: Floats | None = None
    """The trained objectives, if training was cut short."""


class TrainingEvaluator(Evaluator):
    oversample = 10
    """Spare samples, to take the place of those in the first population that are over a cap."""

    def __init__(self, problem: TrainingProblem) -> None:
        super().__init__(cast(Problem, problem))
        self.batched = True
        self.task, self.cost, self.layers = problem, TrainingCost(), LayerStatistics()
        self.probe_epochs = max(round(problem.epochs / 3), 1)
        """Semantics are the outputs after so many epochs, so that a probe costs only part of a training."""
        self.overhead = 0.0
        self.assistance = "no surrogate"
        self._measured: dict[str, list[float]] = {}
        """By text, the values of the feasible candidates that trained in full, if there are to be finalists."""
        self._longer: dict[str, TrainingRecord] = {}
        self._family: list[dict[str, Any]] = []

    def outcomes(self, phenotypes: Sequence[Any], semantics: bool) -> Outcomes:
        """A candidate's seconds are an equal share of the time that its batch took."""
        started = time.perf_counter()
        scores = self.evaluate(phenotypes, semantics)
        outcomes = accepted(self.problem, phenotypes, scores, semantics, time.perf_counter() - started)
        for phenotype, outcome in zip(phenotypes, outcomes, strict=True):
            if self.task.finalists and not (outcome.failure or outcome.predicted or outcome.violation):
                self._measured[self.task.space.show(phenotype)] = list(map(float, outcome.values))
        yield from enumerate(outcomes)

    def finalists(self) -> tuple[list[Any], Floats] | None:
        """The leaders with the scores of their longer trainings, or with those that they have if time is short."""
        if not self._measured:
            return None
        task, workers = self.task, self.task.trainings.workers
        places = room(task.timetable.until(FINALISTS), workers)
        most = max(min(places, room(task.timetable.for_the_final_training, workers)), min(workers, 2))
        leaders = {text: self._measured[text] for text in self._leaders(most)}
        if places >= len(leaders):
            family = task.family if places >= len(leaders) + len(task.family) else []
            longer = self._train_longer([*leaders, *family])
            leaders = {text: longer[text] for text in leaders if text in longer}
            self._family = [{"solution": text, "values": longer[text]} for text in family if text in longer]
        return (list(map(task.space.parse, leaders)), np.array(list(leaders.values()))) if leaders else None

    def _leaders(self, most: int) -> list[str]:
        """The whole front of the short trainings, and the next best up to the problem's number; but `most` at most."""
        texts = sorted(self._measured)
        signs = [-1 if objective.maximize else 1 for objective in self.task.objectives]
        points = np.array([self._measured[text] for text in texts]) * signs
        ranks = moocore.pareto_rank(points) if len(signs) > 1 else points[:, 0]
        # Of equal points, one goes before the others.
        repeated = ~np.isin(np.arange(len(texts)), np.unique(points, axis=0, return_index=True)[1])
        order, front = np.lexsort([points[:, 0], repeated, ranks]), np.sum((ranks == ranks.min()) & ~repeated)
        if front > most:
            return [texts[order[place]] for place in np.linspace(0, front - 1, most).round().astype(int)]
        return [texts[row] for row in order[: min(max(self.task.finalists, front), most)]]

    def _train_longer(self, texts: list[str]) -> dict[str, list[float]]:
        """The values of those that did not fail."""
        candidates = {texts[row]: candidate for row, candidate in self._candidates(texts)[0].items()}
        trainings = self.task.train_finalists([candidate.network for candidate in candidates.values()])
        trained = list(zip(candidates, candidates.values(), trainings, strict=True))
        self._longer = {f"finalist {each.key}": training for _, each, training in trained}
        return {text: each.values(self.scores(own)).tolist() for text, each, own in trained if not own.failure}

    def final_report(self, front: Sequence[Any]) -> dict[str, Any]:
        """The cost with that of the longer trainings, and what the problem says of each point."""
        candidates = [self.task.candidate(phenotype) for phenotype in front]
        trainings = self.task.train_finally([candidate.network for candidate in candidates])
        finals = {f"final {each.key}": training for each, training in zip(candidates, trainings, strict=True)}
        cost = copy.deepcopy(self.cost)
        for key, training in (self._longer | (finals if self.task.retrains else {})).items():
            cost.charge(key, training)
            cost.compare(key, training, training.epochs)
        report = {"training": cost.report(self.task.watts, self.overhead), **self.task.portraits(front, trainings)}
        return report | ({"family": self._family} if self._family else {})

    def close(self) -> None:
        """Local workers stay, since they take seconds to start."""
        self.task.connection.leave_cluster()

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool) -> Scores:
        candidates, errors = self._candidates(phenotypes)
        networks: list[Trainable | None] = [
            candidates[row].network if row in candidates else None for row in range(len(phenotypes))
        ]
        self.layers.count(networks)
        assessments = self.assess({candidate.key: candidate for candidate in candidates.values()}, len(phenotypes))
        values = np.zeros((len(phenotypes), len(self.task.objectives)))
        outputs = np.zeros((len(phenotypes), self.task.cases * semantics), np.float32)
        measured = np.ones(len(phenotypes), bool)
        for row, candidate in candidates.items():
            training, prediction = assessments[candidate.key]
            self.cost.compare(candidate.key, training, self.task.epochs)
            if training.failure:
                errors[row] = training.failure
                continue
            measured[row] = prediction is None
            values[row] = candidate.values(self.scores(training) if prediction is None else prediction)
            if semantics:
                outputs[row] = training.until(self.probe_epochs).probes[-1]
        return Scores(values, None, outputs if semantics else None, errors, measured)

    def assess(self, candidates: dict[str, Candidate], batch: int) -> dict[str, Assessment]:
        """Train the distinct candidates of a batch of `batch` phenotypes."""
        trainings = self.train(candidates, self.task.epochs, (0, batch))
        return {key: Assessment(training) for key, training in trainings.items()}

    def probe(self, phenotype: Any) -> Array | None:
        for training in self.train(self._candidates([phenotype])[0], self.probe_epochs).values():
            if not training.failure:
                return np.asarray(training.probes[-1], np.float32)
        return None

    def preselect(self, phenotypes: Sequence[Any], count: int) -> Sequence[int]:
        """The first samples that can be trained."""
        candidates, errors = self._candidates(phenotypes)
        return [*candidates, *errors][:count]

    def train(
        self, candidates: dict[Any, Candidate], epochs: int, bar: tuple[float, float] = (0, 0)
    ) -> dict[Any, TrainingRecord]:
        """Train and charge. Meanwhile the batch's progress moves along the stretch `bar`."""
        networks = [candidate.network for candidate in candidates.values()]
        trainings = self.task.trainings.train(
            networks,
            epochs,
            progress=lambda share: self.tick(int(bar[0] + share * (bar[1] - bar[0]))),
            last_start=self.task.timetable.until(LAST_CANDIDATE),
        )
        for candidate, training in zip(candidates.values(), trainings, strict=True):
            self.cost.charge(candidate.key, training)
        return dict(zip(candidates, trainings, strict=True))

    def scores(self, training: TrainingRecord) -> Floats:
        """The trained objectives after the last epoch."""
        return training.scores[-1, self.task.measures]

    def state(self) -> dict[str, Any]:
        accounts: dict[str, Any] = {"ledger": dataclasses.asdict(self.cost), "census": dataclasses.asdict(self.layers)}
        if self.task.timetable.seconds < math.inf:
            accounts["spent"] = self.task.timetable.spent
        return {**accounts, "overhead": self.overhead, "surrogate": self.assistance, "measured": dict(self._measured)}

    def restore(self, state: dict[str, Any]) -> None:
        if state["surrogate"] != self.assistance:
            raise UserError(f"The checkpoint has {state['surrogate']}. Use the same, or another file.")
        self.cost, self.layers = TrainingCost(**state["ledger"]), LayerStatistics(**state["census"])
        self.overhead, self._measured = state["overhead"], dict(state.get("measured", {}))
        self.task.timetable.spent = state.get("spent", 0.0)

    def report(self) -> dict[str, Any]:
        return {
            "training": self.cost.report(self.task.watts, self.overhead),
            "layers": self.layers.report(),
        }

    def _candidates(self, phenotypes: Sequence[Any]) -> tuple[dict[int, Candidate], dict[int, str]]:
        candidates, errors = {}, {}
        for row, phenotype in enumerate(phenotypes):
            try:
                candidates[row] = self.task.candidate(phenotype)
            except UserError as error:
                errors[row] = str(error)
        return candidates, errors
