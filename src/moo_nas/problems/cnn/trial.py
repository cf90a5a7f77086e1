"""Finding out which transforms leave the classes of an image set as they are."""

import dataclasses
import math
import time

import numpy as np
from numpy.typing import NDArray

from moo_nas.evaluation.training.record import TrainingJob, TrainingRecord
from moo_nas.problems.cnn.block_space import BlockSpace
from moo_nas.problems.cnn.spaces import Caps
from moo_nas.problems.cnn.trainer import CnnTrainer, Parts, Recipe
from moo_nas.problems.cnn.transforms import REFLECTIONS, TRANSFORMS, is_harmless, transformed

_STEPS = 150


class TransformTrial:
    """Trains one small network on unchanged images, and shows it the validation images under each transform.

    A shift, say, may fail that only because it is new to the network. So all but reflections get a second chance:
    to show that training with them costs no accuracy.
    No second chance begins after `seconds`.

    It is a trainer, so that the store keeps its answer: the record's `probes` is 1 for each harmless transform.
    """

    def __init__(self, parts: Parts, threads: int, seconds: float = math.inf) -> None:
        self.epochs = math.ceil(_STEPS / math.ceil(len(parts.train) / Recipe.batch_size))
        recipe = Recipe(epochs=self.epochs, transforms=("none",), precision="float32", threads=threads, sharded=True)
        self._trainer = CnnTrainer(parts.without_test(), recipe)
        self.key, self._seconds = f"transforms,{float(seconds)},{self._trainer.key}", seconds
        space = BlockSpace(parts.images.shape[1:], parts.classes, Caps(flops=8e6 + 1e3 * parts.classes), 0.01)
        self.network = space.network(space.parse("stage(16) stage(32) stage(64)"))

    def __call__(self, job: TrainingJob) -> tuple[TrainingRecord, bytes]:
        deadline = time.monotonic() + self._seconds
        training, state = self._trainer(job)
        if training.failure:
            return training, b""
        parts, learner = self._trainer.parts, self._trainer.learner(job.network, state)
        images, labels = parts.images[parts.validation], parts.labels[parts.validation]
        turns, random = np.full(len(images), 7), np.random.default_rng(0)
        before = learner.predict(images).argmax(axis=1) == labels

        def passes(name: str) -> bool:
            changed = transformed(images, [name], turns, random)
            if is_harmless(before, learner.predict(changed).argmax(axis=1) == labels, labels):
                return not np.array_equal(changed, images)
            if name in REFLECTIONS or time.monotonic() > deadline:
                return False
            return is_harmless(before, self._trained_with(name, job) == labels, labels)

        answers = {name: passes(name) for name in TRANSFORMS}
        answers["transpose"] &= answers["mirror"] and answers["flip"]  # With it, either amounts to the other.
        harmless = list(answers.values())
        return dataclasses.replace(training, probes=np.array([harmless] * training.epochs, np.float16)), b""

    def _trained_with(self, name: str, job: TrainingJob) -> NDArray[np.int32]:
        """The labels that the network gives the unchanged validation images, after training under the transform."""
        parts = self._trainer.parts
        recipe = Recipe.of(self._trainer.recipe.values() | {"transforms": (name,)})
        trainer = CnnTrainer(dataclasses.replace(parts, test=parts.validation), recipe)
        trainer.full_strength = 1
        training, _ = trainer(job)
        return np.full(len(parts.validation), -1) if training.failure else training.predicted

    @staticmethod
    def harmless(training: TrainingRecord) -> tuple[str, ...]:
        answers = () if training.failure else training.probes[-1]
        return tuple(name for name, answer in zip(TRANSFORMS, answers, strict=False) if answer) or ("none",)
