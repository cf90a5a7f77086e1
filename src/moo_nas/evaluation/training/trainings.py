"""Training that is never paid for twice: the store answers what it can, and workers do the rest."""

import dataclasses
import math
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

from moo_nas.core.errors import UserError
from moo_nas.evaluation.training.record import Trainable, Trainer, TrainingJob, TrainingRecord
from moo_nas.evaluation.training.store import Store
from moo_nas.evaluation.training.workers import ClusterWorkers, local_workers
from moo_nas.execution.executor import Executor, WorkerLost

TOO_LATE = "the seconds for the search were up before its turn came"


class TrainingError(Exception):
    """A training raised, crashed its process or ran out of time."""


class Trainings:
    """The trainings of one trainer. Runs in several threads may share it."""

    def __init__(self, trainer: Trainer, store: Store, workers: Executor, limit: float) -> None:
        self._trainer, self._store, self._workers, self._limit = trainer, store, workers, limit
        self._locks: dict[str, threading.Lock] = {}
        # A crash or a time-out says as much about the machine as about the network, so it is not stored.
        self._lost: dict[str, TrainingRecord] = {}

    @property
    def workers(self) -> int:
        return self._workers.size

    def train(self, networks: Sequence[Trainable], epochs: int, **options: Any) -> list[TrainingRecord]:
        """Each network's record after so many epochs, whatever more the store knows of it. Options: see `together`."""
        return self.together([(self, network, epochs) for network in networks], **options)

    @staticmethod
    def together(
        jobs: Sequence[tuple["Trainings", Trainable, int]],
        progress: Callable[[float], None] = lambda share: None,
        seconds: float = math.inf,
        last_start: float = math.inf,
    ) -> list[TrainingRecord]:
        """`train` for networks that each have their own trainer and epochs, and share the workers.

        They hurry to end within `seconds`. One that still waits for a worker after `last_start` seconds fails.
        """
        if not jobs:
            return []
        workers, closing_time = jobs[0][0]._workers, time.monotonic() + last_start
        distinct = {(trainings, network.text): (trainings, network, epochs) for trainings, network, epochs in jobs}
        longest_first = sorted(distinct.values(), key=lambda job: -job[1].flops * job[2])
        each = seconds / math.ceil(len(distinct) / workers.size)
        cores = max(workers.size // len(distinct), 1)
        threads, futures = ThreadPoolExecutor(workers.size), {}
        try:
            for turn, (trainings, network, epochs) in enumerate(longest_first):
                job = TrainingJob(network, epochs, seconds=each, cores=cores)
                latest = closing_time if turn >= workers.size else math.inf
                futures[trainings, network.text] = threads.submit(trainings._train, job, latest)
            for done, future in enumerate(as_completed(futures.values()), 1):
                future.result()
                progress(done / len(futures))
        except KeyboardInterrupt:
            threads.shutdown(wait=False, cancel_futures=True)
            workers.cancel()
            raise
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
        return [futures[trainings, network.text].result().until(epochs) for trainings, network, epochs in jobs]

    def weights(self, network: Trainable, epochs: int) -> tuple[TrainingRecord, bytes]:
        """A network's full record and last state. It trains again if the store dropped its weights."""
        (training,) = self.train([network], epochs)
        state = self._store.state(self._trainer.key, network.text, training.epochs)
        if state is None and not training.failure:
            training, state = self._run(TrainingJob(network, epochs))
        if training.failure or state is None:
            raise TrainingError(training.failure)
        return training, state

    def _train(self, job: TrainingJob, latest: float) -> TrainingRecord:
        text = job.network.text
        with self._locks.setdefault(text, threading.Lock()):
            past = self._store.training(self._trainer.key, text)
            if past.answers(job.epochs):
                return past
            if text in self._lost:
                return self._lost[text]
            if time.monotonic() > latest:
                return dataclasses.replace(past, failure=TOO_LATE)
            if state := self._store.state(self._trainer.key, text, past.epochs):
                job = dataclasses.replace(job, past=past, state=state)
            try:
                return self._run(job)[0]
            except TrainingError as error:
                self._lost[text] = dataclasses.replace(past, failure=f"training failed: {error}")
                return self._lost[text]

    def _run(self, job: TrainingJob) -> tuple[TrainingRecord, bytes]:
        try:
            training, state = self._workers.call(self._trainer, job, self._limit)
        except (CancelledError, ConnectionError, UserError):
            raise  # These are no fault of the network.
        except WorkerLost as error:
            raise TrainingError(error) from None
        except Exception as error:
            raise TrainingError(f"{type(error).__name__}: {error}"[:500]) from None
        self._store.put(self._trainer.key, job.network.text, training, state)
        return training, state


class Connection:
    """A problem's store and workers. Unless given them, it has a temporary store and its own workers."""

    def __init__(self, store: Path | None) -> None:
        self._path, self._lock = store, threading.Lock()
        self._given: Executor | None = None
        self._own: Executor | None = None
        self._cluster: Executor | None = None
        self._trainings: dict[tuple[Trainer, float], Trainings] = {}

    def open(self, store: Path | None, workers: Executor | None) -> None:
        with self._lock:
            self._path, self._given, self._trainings = store or self._path, workers or self._given, {}

    def suggest(self, count: int | None, cluster: str | None) -> None:
        """For the next run: how many workers of its own to have, or the cluster to use in place of any."""
        self.leave_cluster()
        with self._lock:
            if cluster or self._cluster:
                self._cluster, self._trainings = ClusterWorkers(cluster) if cluster else None, {}
            if count and not (cluster or self._given) and not (self._own and self._own.size == count):
                self._own, self._trainings = local_workers(count), {}

    def leave_cluster(self) -> None:
        """Until it is needed again."""
        if self._cluster:
            self._cluster.close()

    def trainings(self, trainer: Trainer, limit: float) -> Trainings:
        with self._lock:
            if self._path is None:
                folder = tempfile.mkdtemp(prefix="moo-nas-")
                weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
                self._path = Path(folder) / "trainings.sqlite"
            if (trainer, limit) not in self._trainings:
                if (workers := self._cluster or self._given or self._own) is None:
                    workers = self._own = local_workers()
                self._trainings[trainer, limit] = Trainings(trainer, Store(Path(self._path)), workers, limit)
            return self._trainings[trainer, limit]
