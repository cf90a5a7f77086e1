"""What a training leaves behind, and what a trainer is asked to do."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


def _empty() -> NDArray[Any]:
    return np.empty(0)


@dataclass(frozen=True)
class TrainingRecord:
    """One network's learning curve so far. Arrays have a row per epoch."""

    scores: NDArray[np.float64] = field(default_factory=_empty)
    """(epochs, measures): the trained objectives, which a search may see."""
    signals: NDArray[np.float64] = field(default_factory=_empty)
    """(epochs, 3): training loss, validation loss and validation accuracy."""
    probes: NDArray[np.float16] = field(default_factory=_empty)
    """(epochs, outputs): the semantics."""
    seconds: NDArray[np.float64] = field(default_factory=_empty)
    setup: float = 0.0
    """Seconds to build the network, paid each time that training starts or continues."""
    held_out: NDArray[np.float64] = field(default_factory=_empty)
    """(measures,) on the test data, once training has run its course or stopped early. NaN without such data."""
    failure: str = ""
    """Why the epoch after the last one could not be trained."""
    predicted: NDArray[np.int32] = field(default_factory=_empty)
    """The class that it gives each test image. A record of version 1 has none."""

    @property
    def epochs(self) -> int:
        return len(self.seconds)

    @property
    def finished(self) -> bool:
        return len(self.held_out) > 0

    def answers(self, epochs: int) -> bool:
        """Whether a request for so many epochs needs no more training."""
        return self.epochs >= epochs or self.finished or bool(self.failure)

    def repeats(self, other: "TrainingRecord") -> bool:
        """Whether both measured exactly the same. On a GPU, or on another machine, two trainings may not."""
        names = "scores", "signals", "held_out"
        return all(np.array_equal(vars(self)[name], vars(other)[name], equal_nan=True) for name in names)

    def until(self, epochs: int) -> "TrainingRecord":
        """The record as it stood after so many epochs, so that later ones cannot sway a search."""
        if epochs > self.epochs:
            return self
        if epochs == self.epochs:
            return dataclasses.replace(self, failure="")
        rows = slice(epochs)
        return TrainingRecord(self.scores[rows], self.signals[rows], self.probes[rows], self.seconds[rows], self.setup)


class Trainable(Protocol):
    """What is known of a network before it is trained."""

    @property
    def text(self) -> str:
        """Equal for two networks exactly when they train alike."""

    @property
    def flops(self) -> int: ...

    @property
    def depth(self) -> int: ...

    @property
    def features(self) -> dict[str, float]:
        """Of its architecture."""

    @property
    def kinds(self) -> list[str]:
        """The kind of each layer."""


@dataclass(frozen=True)
class TrainingJob:
    """Train `network` up to epoch `epochs`, going on from `past` and its `state` if there is one."""

    network: Any
    epochs: int
    past: TrainingRecord = field(default_factory=TrainingRecord)
    state: bytes | None = None
    seconds: float = math.inf
    """If the epochs would take longer, the schedule is shortened to end in time."""
    cores: int = 1
    """How many it may keep busy. That changes no result."""


class Trainer(Protocol):
    """Trains networks on one data set. It is sent to each worker once."""

    @property
    def key(self) -> str:
        """Stands for the data and for every setting that changes a training."""

    def __call__(self, job: TrainingJob, /) -> tuple[TrainingRecord, bytes]:
        """The record and the state to go on from. Training in stages must equal training at once."""
