"""Training a network on an image set, epoch by epoch, with its learning curve."""

import dataclasses
import functools
import gc
import hashlib
import math
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.settings import Settings, setting
from moo_nas.data.fingerprint import fingerprint
from moo_nas.evaluation.training.devices import backend, configure_backend, count_gpus, gains_from_bfloat16
from moo_nas.evaluation.training.record import TrainingJob, TrainingRecord
from moo_nas.execution.processes import cores
from moo_nas.problems.cnn.augmentation import oversampled, random_warps
from moo_nas.problems.cnn.network import Network
from moo_nas.problems.cnn.scoring import measures
from moo_nas.problems.cnn.transforms import transformed

if TYPE_CHECKING:
    from moo_nas.problems.cnn.learner import Learner

PROBE_OUTPUTS = 2560
"""Semantics are the class probabilities of the first validation images, as many as fit this number."""
_BASELINE = 0.5
_UNEVEN = 1.5
"""Classes are weighted if the largest has more than so many times the images of the smallest."""
_MOST_SHARDS, _LEAST_SHARD = 4, 16

PLAIN: dict[str, Any] = {
    "optimizer": "adam",
    "label_smoothing": 0.0,
    "transforms": ("none",),
    "class_weights": False,
    "precision": "float32",
    "by_class": False,
    "mirror_average": False,
    "sharded": False,
}
"""The recipe of the papers and of version 1. Keys name these settings only where they differ from it."""


@dataclass(frozen=True, kw_only=True)
class Recipe(Settings):
    """Everything but the data and the network that decides a training."""

    epochs: int = setting(3, "Epochs of a candidate's training", 1, 10_000)
    batch_size: int = setting(64, "Images in a step", 1, 65_536)
    schedule: Literal["linear", "cosine", "constant"] = setting("linear", "How the learning rate falls")
    patience: int | None = setting(None, "Stop after so many epochs with no best validation accuracy above 0.5", 1)
    standardize: bool = setting(True, "Scale each channel by its mean and spread; if not, divide by 255")
    oversample: bool = setting(False, "Balance the classes of the training images with SMOTE")
    augment: bool = setting(False, "Rotate, shift, shear, zoom and flip the training images, as the thesis does")
    training_seed: int = setting(0, "With the network itself, decides its initial weights and batches", 0)
    threads: int = setting(1, "Threads of one training. Sums then round differently, so results differ", 1, 1024)
    optimizer: Literal["muon", "adam"] = setting("muon", "Muon for the convolutions and Adam for the rest, or Adam")
    label_smoothing: float = setting(0.2, "The share of each label that is spread over all classes", 0, 0.99)
    transforms: tuple[Literal["auto", "none", "mirror", "flip", "transpose", "shift", "erase", "light"], ...] = setting(
        ("auto",), "Among mirror, flip, transpose, shift, erase and light; none; or auto, for those that pass a trial"
    )
    class_weights: bool = setting(True, "Where classes are uneven, give each the same weight in the loss")
    precision: Literal["auto", "float32", "bfloat16"] = setting("auto", "Of training; auto is the faster one here")
    by_class: bool = setting(True, "Record each class's recall")
    mirror_average: bool = setting(True, "If training mirrors images, the trained model averages over both ways")
    sharded: bool = setting(False, "Split each batch among idle cores in every training, as a final one does")

    def identity(self) -> dict[str, Any]:
        return {name: value for name, value in self.values().items() if name not in PLAIN or value != PLAIN[name]}


@dataclass(frozen=True)
class Parts:
    """Images (uint8, NHWC) with their labels, and the rows of each part."""

    images: NDArray[np.uint8]
    labels: NDArray[np.int64]
    classes: int
    train: NDArray[np.int32]
    validation: NDArray[np.int32]
    fitness: NDArray[np.int32]
    """What the objectives are measured on: the validation rows, or the thesis's "test 1"."""
    test: NDArray[np.int32]

    @property
    def probe_images(self) -> int:
        return min(max(PROBE_OUTPUTS // self.classes, 1), len(self.validation))

    def without_test(self) -> "Parts":
        return dataclasses.replace(self, test=self.test[:0])

    @classmethod
    def of(cls, images: NDArray[np.uint8], labels: NDArray[Any], classes: int, rows: list[NDArray[Any]]) -> "Parts":
        """From the rows of (train, validation, test), or of (train, validation, fitness, test)."""
        used = np.concatenate(rows)
        parts = np.split(np.arange(len(used), dtype=np.int32), np.cumsum([len(part) for part in rows])[:-1])
        return cls(images[used], labels[used].astype(np.int64), classes, parts[0], parts[1], parts[-2], parts[-1])


class CnnTrainer:
    """A training is a function of the data, the recipe and the network, in however many stages it is done.

    The exception is the trainer of a run of so many `seconds`, whose trainings end by the clock.
    """

    full_strength = 50
    """Epochs. A shorter training has less to overfit and less time to learn, so its transforms are milder."""

    def __init__(self, parts: Parts, recipe: Recipe, seconds: float = math.inf) -> None:
        self.parts, self.recipe, self.seconds = parts, recipe, seconds
        data = fingerprint(parts.images, parts.labels, parts.train, parts.validation, parts.fitness, parts.test)
        named = recipe.identity() | ({"seconds": float(seconds)} if seconds < math.inf else {})
        self.key = ",".join([data, backend(), *(f"{name}={value}" for name, value in named.items())])

    def __call__(self, job: TrainingJob) -> tuple[TrainingRecord, bytes]:
        called = time.monotonic()
        start_keras(self.recipe.threads)
        # A process's own time does not count the other work of a busy machine, but nor does it count a GPU's.
        clock = time.perf_counter if count_gpus() else time.process_time
        start, building = clock(), time.monotonic()
        learner = self.learner(job.network, job.state, self._fast)
        learner.shards = self._shards
        learner.compile(*next(self._batches(0, np.random.default_rng(0), 1)))
        training = dataclasses.replace(job.past, setup=clock() - start)
        # The network is built once more for its held-out scores.
        begun, allowed = time.monotonic(), min(job.seconds, self.seconds)
        span = max(0.95 * allowed - (begun - called) - (begun - building), allowed / 3)

        def elapsed() -> float:
            return (time.monotonic() - begun) / span

        with ThreadPoolExecutor(min(job.cores, learner.shards)) as threads:
            learner.map = threads.map if min(job.cores, learner.shards) > 1 else map
            while not training.answers(job.epochs):
                start = clock()
                loss = self._epoch(learner, job.network, training.epochs, elapsed)
                if (training := self._assessed(training, learner, loss)).failure:
                    return training, b""
                is_over = training.epochs >= self.recipe.epochs or elapsed() >= 1
                if is_over or stalled(training.signals[:, 2], self.recipe.patience):
                    training = self._tested(training, learner, job.network)
                training.seconds[-1] = clock() - start
        return training, learner.save(with_optimizer=not training.finished)

    def learner(self, network: Network, state: bytes | None, fast: str | None = None) -> "Learner":
        """The network with its initial weights, or with those of a saved state. For `fast`, see `lower`."""
        from moo_nas.problems.cnn.learner import Learner
        from moo_nas.problems.cnn.lowering import lower, mirror_averaged

        sample = self.parts.images[self.parts.train[: 1 + 500_000 // math.prod(self.parts.images.shape[1:3])]]
        model = lower(network, *self._scaling, self._seed(network), sample if state is None else None, fast)
        if self._averages and not fast:
            model = mirror_averaged(model)
        learner = Learner(model, self.recipe.optimizer, self._targets)
        if state is not None:
            learner.load(state)
        return learner

    def _epoch(self, learner: "Learner", network: Network, epoch: int, elapsed: Callable[[], float]) -> float:
        """The schedule follows the steps, or the `elapsed` share of the time if that is ahead."""
        rows, epochs = len(self._oversampled[2]), self.recipe.epochs
        steps, losses = math.ceil(rows / min(self.recipe.batch_size, rows)), []
        expected = min(max(epoch / used, 1), epochs) if (used := elapsed()) else epochs
        strength = min(math.sqrt(expected / self.full_strength), 1)
        batches = self._batches(epoch, np.random.default_rng([self._seed(network), epoch]), strength)
        for step, batch in enumerate(batches, epoch * steps):
            progress = min(max(step / (epochs * steps), elapsed()), 1)
            rate = _scheduled(network.learning_rate, self.recipe.schedule, progress)
            losses.append(learner.learn(*batch, rate, step + 1))
            if progress == 1:
                break
        return float(np.mean([float(loss) for loss in losses]))

    def _batches(self, epoch: int, random: np.random.Generator, strength: float) -> Iterator[tuple[Any, Any, Any]]:
        """An epoch's images, labels and warps. The last batch is filled from the first, so that all have one size."""
        (images, labels, rows), recipe = self._oversampled, self.recipe
        size = min(recipe.batch_size, len(rows))
        for batch in np.resize(random.permutation(rows), (math.ceil(len(rows) / size), size)):
            warps = random_warps(size, images.shape[1], images.shape[2], random) if recipe.augment else None
            shown = transformed(images[batch], recipe.transforms, batch + epoch, random, strength)
            yield shown, labels[batch], warps

    def _assessed(self, past: TrainingRecord, learner: "Learner", loss: float) -> TrainingRecord:
        """The record with one more epoch."""
        parts = self.parts
        outputs, labels = learner.predict(parts.images[parts.validation]), parts.labels[parts.validation]
        if not (math.isfinite(loss) and np.isfinite(outputs).all()):
            return dataclasses.replace(past, failure=f"training diverged in epoch {past.epochs + 1}")
        scores = validation = measures(outputs, labels, self.recipe.by_class)
        if not np.array_equal(parts.fitness, parts.validation):
            fitness = learner.predict(parts.images[parts.fitness])
            scores = measures(fitness, parts.labels[parts.fitness], self.recipe.by_class)
        surprise = -np.log(np.maximum(outputs[np.arange(len(labels)), labels], 1e-7)).mean()
        probe = outputs[: parts.probe_images].ravel().astype(np.float16)
        return TrainingRecord(
            scores=np.array([*past.scores, scores]),
            signals=np.array([*past.signals, (loss, surprise, validation[0])]),
            probes=np.array([*past.probes, probe]),
            seconds=np.append(past.seconds, 0.0),
            setup=past.setup,
        )

    def _tested(self, training: TrainingRecord, learner: "Learner", network: Network) -> TrainingRecord:
        """With the held-out scores of the model that would be exported, in full precision. NaN with no test images."""
        parts = self.parts
        if len(parts.test) == 0:
            return dataclasses.replace(training, held_out=np.array([math.nan]))
        exported = self.learner(network, learner.save(with_optimizer=False)) if self._fast else learner
        exported.map = learner.map
        outputs = exported.predict(parts.images[parts.test])
        held_out = measures(outputs, parts.labels[parts.test], self.recipe.by_class)
        return dataclasses.replace(training, held_out=held_out, predicted=outputs.argmax(axis=1).astype(np.int32))

    @property
    def _shards(self) -> int:
        """It follows from the machine, and not from the workers that happen to be idle."""
        if not self.recipe.sharded or count_gpus():
            return 1
        size, most = min(self.recipe.batch_size, len(self._oversampled[2])), max(min(cores(), _MOST_SHARDS), 2)
        return max(
            each for each in (1, 2, 4) if each == 1 or (each <= min(most, size / _LEAST_SHARD) and size % each == 0)
        )

    @functools.cached_property
    def _fast(self) -> str | None:
        """The precision of a model that is only for training. Plain Adam in float32 keeps to Keras's own layers."""
        precision = self.recipe.precision
        if precision == "auto":
            return "bfloat16" if gains_from_bfloat16() else "float32"
        return None if (precision, self.recipe.optimizer) == ("float32", "adam") and not self._averages else precision

    @property
    def _averages(self) -> bool:
        return self.recipe.mirror_average and "mirror" in self.recipe.transforms

    @functools.cached_property
    def _targets(self) -> NDArray[np.float32] | None:
        """Each class's smoothed label, times its weight."""
        _, labels, rows = self._oversampled
        classes, smoothing = self.parts.classes, self.recipe.label_smoothing
        counts = np.bincount(labels[rows], minlength=classes)
        weighted = self.recipe.class_weights and counts.max() > _UNEVEN * counts[counts > 0].min()
        if not (weighted or smoothing):
            return None
        weights = len(rows) / np.count_nonzero(counts) / np.maximum(counts, 1) if weighted else np.ones(classes)
        return np.asarray(weights[:, None] * ((1 - smoothing) * np.eye(classes) + smoothing / classes), np.float32)

    def _seed(self, network: Network) -> int:
        return int.from_bytes(hashlib.sha256(f"{self.recipe.training_seed} {network.text}".encode()).digest()[:8])

    @functools.cached_property
    def _scaling(self) -> tuple[NDArray[Any], NDArray[Any]]:
        channels = self.parts.images.shape[3]
        if not self.recipe.standardize:
            return np.zeros(channels), np.full(channels, 255.0)
        sample = self.parts.images[self.parts.train[:1000]]
        return sample.mean(axis=(0, 1, 2)), np.maximum(sample.std(axis=(0, 1, 2)), 1.0)

    @functools.cached_property
    def _oversampled(self) -> tuple[Any, Any, NDArray[np.int32]]:
        """All images and labels, and the rows to train on."""
        images, labels, rows = self.parts.images, self.parts.labels, self.parts.train
        if self.recipe.oversample:
            blends, classes = oversampled(images[rows], labels[rows], np.random.default_rng(0))
            rows = np.concatenate([rows, len(images) + np.arange(len(blends), dtype=np.int32)])
            images, labels = np.concatenate([images, blends]), np.concatenate([labels, classes])
        return images, labels.astype(np.int32), rows

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.parts, self.recipe, self.seconds)  # What is cached stays behind.


def _scheduled(rate: float, schedule: str, progress: float) -> float:
    if schedule == "linear":  # It holds for the first 15% of the steps.
        return rate * min((1 - progress) / 0.85, 1)
    return rate * (1 + math.cos(math.pi * progress)) / 2 if schedule == "cosine" else rate


def stalled(accuracies: NDArray[np.float64], patience: int | None) -> bool:
    """Keras's `EarlyStopping` with a baseline: no new best now, and none above the baseline for `patience` epochs."""
    best = int(accuracies.argmax())
    waited = len(accuracies) - (best + 1 if accuracies[best] > _BASELINE else 0)
    return patience is not None and waited >= patience and best < len(accuracies) - 1


@functools.cache
def start_keras(threads: int) -> None:
    """Set up a worker process. The libraries read their thread counts when they are imported."""
    for name in ("TF_NUM_INTRAOP_THREADS", "OMP_NUM_THREADS"):
        os.environ[name] = str(threads)
    os.environ["TF_NUM_INTEROP_THREADS"] = str(_MOST_SHARDS)
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    configure_backend()
    import moo_nas.problems.cnn.learner  # noqa: F401

    gc.freeze()  # Tracing makes many objects; spare the collector from visiting the framework's each time.
