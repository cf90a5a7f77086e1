"""The problem: find networks that classify a set of images well."""

import contextlib
import copy
import dataclasses
import functools
import importlib.util
import math
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError, missing_extra, notices, unknown
from moo_nas.core.problem import Objective, Problem
from moo_nas.core.scores import Scores
from moo_nas.data.images import ImageSet
from moo_nas.data.splits import sample
from moo_nas.evaluation.evaluator import Evaluator
from moo_nas.evaluation.training import timetable
from moo_nas.evaluation.training.devices import backend
from moo_nas.evaluation.training.evaluator import Candidate, TrainingEvaluator
from moo_nas.evaluation.training.record import Trainer, TrainingRecord
from moo_nas.evaluation.training.trainings import Connection, Trainings
from moo_nas.execution.executor import Executor
from moo_nas.output.wording import counted
from moo_nas.problems.cnn.block_space import BlockSpace
from moo_nas.problems.cnn.export import export
from moo_nas.problems.cnn.latency import Stopwatch
from moo_nas.problems.cnn.network import Network
from moo_nas.problems.cnn.picture import diagram
from moo_nas.problems.cnn.scoring import MEASURES, confusion, counted_scores
from moo_nas.problems.cnn.settings import CNNSettings, preset_search, preset_settings
from moo_nas.problems.cnn.spaces import Caps, ChainSpace, LayerSpace, MultiBranchSpace
from moo_nas.problems.cnn.trainer import CnnTrainer, Parts
from moo_nas.problems.cnn.trial import TransformTrial
from moo_nas.programs.program import Program

SPACES = {"blocks": BlockSpace, "default": LayerSpace, "chain": ChainSpace, "multi-branch": MultiBranchSpace}
_IMAGE_SECONDS, _FLOPS_A_SECOND = 1e-5, 4e10
_SLOWEST = 2.0
"""Latency's reference, in milliseconds: so much for a call, and as much again for each ten million FLOPs of the cap."""

_PLAN_SECONDS = 600
"""What two cores take for the whole plan at an effort of 1."""
_FINAL_WORK = 1.1e13
"""A final training's epochs x images x `Network.work`, at an effort of 1: 200 seconds of one core."""
_FINALIST_EPOCHS, _MOST_FINAL_EPOCHS = 3, 40
"""As multiples of the search's epochs."""
_TIMED_FINAL_EPOCHS = 1000
"""The most where the clock ends a final training, so that a fast machine or a GPU has work for its seconds."""
_FINAL_IMAGES = 5
"""A final training takes up to so many times the search's training images, if there are that many."""


class CNNProblem(Problem):
    """`name` is a published image set, or the path of the user's own. Settings are those of `CNNSettings`.

    The images are split once, whatever a run's seed, so that all runs share their trainings.
    """

    section = "cnn"
    expensive = True
    Settings = CNNSettings
    space: LayerSpace

    def __init__(self, name: str, preset: str = "default", representation: str | None = None, **chosen: Any):
        self.name, self.preset, self._chosen = name, preset, chosen
        self.settings = settings = preset_settings(name, preset, representation, chosen)
        for module in ("keras", backend()):
            if importlib.util.find_spec(module) is None:
                raise missing_extra(module, "nas")
        images = settings.images(name)
        self.classes, self._card = images.classes, images.card()
        self.retrains = settings.final_epochs != 0
        self.parts, self._final_parts = self._split(images)
        self._data = {"images": images.size, "fingerprint": images.fingerprint}

        caps = Caps(settings.max_params, settings.max_flops, settings.max_activations)
        shape = self.parts.images.shape[1:]
        self.space = SPACES[settings.space](shape, len(self.classes), caps, settings.learning_rate)
        self.family: Sequence[str] = []
        if isinstance(self.space, BlockSpace):
            self.space.minds_params = "params" in settings.objectives
            self.family = self.space.family if settings.family else []
        self._stopwatch = Stopwatch(shape, settings.threads)
        references = {**vars(caps), "latency": _SLOWEST * (1 + caps.flops / 1e7)}
        self.objectives = [
            Objective(each, True, 0.0, 1.0) if each in MEASURES else Objective(each, False, references[each])
            for each in settings.objectives
        ]
        self.cases = self.parts.probe_images * len(self.classes)
        self.epochs, self.watts = settings.epochs, settings.watts
        self.measures = [self._column(each) for each in settings.objectives if each in MEASURES]
        self._is_planned = self.retrains and preset == "default"
        self.finalists, self.search_share = settings.finalists, timetable.SEARCH if self._is_planned else 1.0
        self.connection, self.timetable = Connection(settings.store), timetable.Timetable()
        self._longer: dict[tuple[bool, int], CnnTrainer] = {}
        self._forms, self._lock, self._announced = {(settings, math.inf): self}, threading.Lock(), False

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> "CNNProblem":
        return cls(name, preset, **settings)

    def connect(self, store: Path | None = None, workers: Executor | None = None) -> None:
        """Keep trainings in the SQLite file `store`, and do them on `workers`, for all runs from now on."""
        self.connection.open(self.settings.store or store, workers)

    def for_run(self, seed: int, representation: str) -> "CNNProblem":
        """Under the `paper` preset, each representation has its own published protocol."""
        return self._form(representation, self._chosen)

    def within(self, seconds: float) -> "CNNProblem":
        """With a clock of its own, and the effort that suits the time unless the user has set one."""
        if not self._is_planned:
            return self
        timed = copy.copy(self._form(None, {"effort": max(seconds / _PLAN_SECONDS, 1e-6), **self._chosen}, seconds))
        timed.timetable = timetable.Timetable(seconds)
        return timed

    def defaults(self) -> Mapping[str, Any]:
        return preset_search(self.preset, self.settings)

    def candidate(self, phenotype: Program | str) -> Candidate:
        """A program's or a text's network, with the objective values that need no training."""
        network = self.space.network(self.space.parse(phenotype) if isinstance(phenotype, str) else phenotype)
        return Candidate(network, lambda: np.array([self._known(network, name) for name in self.settings.objectives]))

    def free_objectives(self, phenotype: Program) -> Mapping[str, float]:
        network = self.space.network(phenotype)
        return {"params": network.params, "flops": network.flops}

    @functools.cached_property
    def transforms(self) -> tuple[str, ...]:
        """What training does to the images. Unless the user has said, a trial on the validation images decides."""
        if self.settings.transforms != ("auto",):
            return self.settings.transforms
        trial = TransformTrial(self.parts, self.settings.threads, timetable.TRIAL * self.timetable.seconds)
        harmless = trial.harmless(*self._trainings(trial).train([trial.network], trial.epochs))
        notices.info(f"Transforms that leave these classes as they are: {', '.join(harmless)}. See cnn.transforms.")
        return harmless

    @functools.cached_property
    def trainer(self) -> CnnTrainer:
        """The search's."""
        parts = self.parts.without_test() if self.retrains else self.parts
        return CnnTrainer(parts, self.settings.recipe(transforms=self.transforms))

    @property
    def trainings(self) -> Trainings:
        return self._trainings(self.trainer)

    def train_finalists(self, networks: Sequence[Network]) -> list[TrainingRecord]:
        trainer = self._longer_trainer(False, _FINALIST_EPOCHS * self.epochs)
        notices.info(f"Training {counted(len(networks), 'network')} again, for {trainer.recipe.epochs} epochs.")
        seconds = self.timetable.until(timetable.FINALISTS)
        return self._trainings(trainer).train(networks, trainer.recipe.epochs, seconds=seconds)

    def train_finally(self, networks: Sequence[Network]) -> list[TrainingRecord]:
        if not self.retrains:
            return self.trainings.train(networks, self.epochs)
        trainers = zip(networks, map(self.final_trainer, networks), strict=True)
        jobs = [(self._trainings(trainer), network, trainer.recipe.epochs) for network, trainer in trainers]
        return Trainings.together(jobs, seconds=self.timetable.for_the_final_training)

    def final_trainer(self, network: Network) -> CnnTrainer:
        """It depends on the network and the settings alone, so an export finds the weights that were scored."""
        if not self.retrains:
            return self.trainer
        settings = self.settings
        work = _FINAL_WORK * settings.effort / (4 if self._has_long_front else 1)
        affordable = max(round(work / network.work / len(self._final_parts.train)), self.epochs)
        growth = max(settings.effort, 1) ** (1 / 3)
        epochs = min(affordable, round(_MOST_FINAL_EPOCHS * self.epochs * growth))
        if self.timetable.seconds < math.inf:
            epochs = round(_TIMED_FINAL_EPOCHS * growth)
        return self._longer_trainer(True, settings.final_epochs or min(epochs, 10_000))

    def portraits(self, front: Sequence[Any], trainings: Sequence[TrainingRecord]) -> dict[str, Any]:
        """Held-out counts in the order of the front; diagrams and confusion matrices by each network's text."""
        labels, texts = self.parts.labels[self.parts.test], list(map(self.space.show, front))
        return {
            "held_out": [
                counted_scores(each.held_out, labels, self.classes) if each.finished else None for each in trainings
            ],
            "diagrams": {text: diagram(self.candidate(text).network) for text in texts},
            "confusions": {
                text: confusion(labels, training.predicted, self.classes)
                for text, training in zip(texts, trainings, strict=True)
                if len(training.predicted)
            },
        }

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool = False) -> Scores:
        return TrainingEvaluator(self).evaluate(phenotypes, semantics)

    def evaluator(
        self,
        workers: int | None,
        surrogate: Mapping[str, Any] | None,
        timeout: float | None = None,
        cluster: str | None = None,
    ) -> Evaluator:
        from moo_nas.evaluation.training.surrogate import Surrogate, SurrogateEvaluator

        self.connection.suggest(workers, cluster)
        task = self
        if timeout:
            task = copy.copy(self)
            task.settings = dataclasses.replace(self.settings, time_limit=timeout)
        if surrogate is None:
            evaluator = TrainingEvaluator(task)
        else:
            rule = "thesis" if self.preset == "paper" else "staged" if self.settings.edition == 1 else "joint"
            evaluator = SurrogateEvaluator(task, Surrogate.of({"rule": rule, **surrogate}))
        self._announce()
        return evaluator

    def test(self, phenotypes: Sequence[Any]) -> Floats:
        candidates = [self.candidate(phenotype) for phenotype in phenotypes]
        if self.retrains and candidates:
            images = len(self._final_parts.train)
            notices.info(f"Final training of {counted(len(candidates), 'network')} on {images:,} images.")
        trainings = self.train_finally([candidate.network for candidate in candidates])
        rows = [
            candidate.values(training.held_out[self.measures] if training.finished else math.nan)
            for candidate, training in zip(candidates, trainings, strict=True)
        ]
        return np.reshape(rows, (len(rows), len(self.objectives)))

    def export(self, solution: Program | str, path: Path | str) -> list[Path]:
        """Write the trained network as `.keras` or its layers as a picture; both, if `path` has no suffix."""
        try:
            network = self.candidate(solution).network
        except UserError as error:
            raise UserError(f"Cannot export this network: {error}") from None
        trainer = self.final_trainer(network)
        return export(network, Path(path), trainer, self._trainings(trainer), self._card)

    def training_seconds(self, phenotypes: Sequence[Any]) -> float:
        """A rough mean of the seconds that one core takes to train one of these in full."""
        flops = []
        for phenotype in phenotypes:
            with contextlib.suppress(UserError):
                flops.append(self.candidate(phenotype).network.flops)
        passes = self.epochs * (3 * len(self.parts.train) + len(self.parts.validation))
        return passes * sum(_IMAGE_SECONDS + each / _FLOPS_A_SECOND for each in flops) / max(len(phenotypes), 1)

    def describe(self) -> dict[str, Any]:
        parts = {part: len(getattr(self.parts, part)) for part in ("train", "validation", "test")}
        return {
            **self.settings.identity(),
            **self._data,
            "backend": backend(),
            "shape": list(self.space.shape),
            **parts,
        }

    def _split(self, images: ImageSet) -> tuple[Parts, Parts]:
        """The search's parts, and those of a final training, which learns from all but the held-out images."""
        settings, cap = self.settings, self.settings.train_images
        scoring = [settings.validation_images] * (len(settings.shares) - 2)
        limits = [cap and cap * (_FINAL_IMAGES if self.retrains else 1), *scoring, settings.test_images]
        train, *scored, test = images.split(settings.shares, settings.split_seed, caps=limits)
        split = functools.partial(Parts.of, images.images, images.labels, len(images.classes))
        if not self.retrains:
            return (parts := split([train, *scored, test])), parts
        some = train[sample(images.labels[train], cap, np.random.default_rng(settings.split_seed))]
        # A few of its own images stand in for validation, only to notice a training that diverges.
        return split([some, *scored, test]), split([np.concatenate([train, *scored]), scored[0][:128], test])

    def _known(self, network: Network, objective: str) -> float:
        if objective != "latency":
            return math.nan if objective in MEASURES else float(getattr(network, objective))
        (timed,) = self._trainings(self._stopwatch).train([network], 1)
        return math.inf if timed.failure else float(timed.held_out[0])

    def _column(self, measure: str) -> int:
        """In a training's scores."""
        if measure != "recall":
            return MEASURES.index(measure)
        counts = np.bincount(self.parts.labels[self.parts.train], minlength=len(self.classes))
        if (positive := self.settings.positive or self.classes[counts.argmin()]) not in self.classes:
            raise unknown("class", positive, self.classes)
        return MEASURES.index(measure) + self.classes.index(positive)

    @property
    def _has_long_front(self) -> bool:
        """With a size among the objectives, there are many points to train."""
        return len(self.measures) < len(self.objectives)

    def _form(self, representation: str | None, chosen: Mapping[str, Any], seconds: float = math.inf) -> "CNNProblem":
        key = preset_settings(self.name, self.preset, representation, chosen), seconds
        with self._lock:
            if key not in self._forms:
                self._forms[key] = type(self)(self.name, self.preset, representation, **chosen)
                self._forms[key].connection = self.connection
            return self._forms[key]

    def _trainings(self, trainer: Trainer) -> Trainings:
        return self.connection.trainings(trainer, self.settings.time_limit)

    def _longer_trainer(self, is_final: bool, epochs: int) -> CnnTrainer:
        if (is_final, epochs) not in self._longer:
            sharded = self.settings.sharded or (is_final and not self._has_long_front)
            recipe = self.settings.recipe(transforms=self.transforms, epochs=epochs, patience=None, sharded=sharded)
            parts = self._final_parts if is_final else self.parts.without_test()
            seconds = self.timetable.seconds
            if seconds < math.inf:
                seconds = min(seconds, 0.9 * self.settings.time_limit)
            self._longer.setdefault((is_final, epochs), CnnTrainer(parts, recipe, seconds))
        return self._longer[is_final, epochs]

    def _announce(self) -> None:
        if self.preset == "default" and not self._announced:
            self._announced, settings, parts = True, self.settings, self.parts
            notices.info(
                f"{self.name}: candidates train for {self.epochs} epochs on {len(parts.train):,} images of "
                f"{'x'.join(map(str, self.space.shape))}, with {len(parts.validation):,} for validation and "
                f"{len(parts.test):,} held out. The cap is {settings.max_flops:,} FLOPs.\n"
                "For the published protocol, which takes days, use --preset paper."
            )
