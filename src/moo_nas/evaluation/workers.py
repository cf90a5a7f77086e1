"""Where trainings run: in child processes of this machine, or of a Dask cluster's workers."""

import os
import queue
import shutil
import subprocess
import threading
import warnings
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any, Self

from moo_nas.evaluation.process import JobError, Process

MOST_BY_DEFAULT = 8
"""Each worker holds a framework and a copy of the images, so more than this must be asked for."""


class Workers(ABC):
    """Runs jobs for any number of threads, each waiting for its own."""

    count: int
    """How many jobs are worth having in flight."""
    _closed = False

    @abstractmethod
    def call(self, function: Callable[[Any], Any], argument: Any, limit: float) -> Any:
        """`function(argument)` within `limit` seconds, or `JobError`. A function travels once a worker."""

    @abstractmethod
    def cancel(self) -> None:
        """End the jobs asked for so far. Their callers get `CancelledError`."""

    def close(self) -> None:
        """Cancel, and refuse further jobs."""
        self._closed = True
        self.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class LocalWorkers(Workers):
    """`count` processes: by default one a GPU, or else one a core. More than the GPUs share them in turn."""

    def __init__(self, count: int | None = None) -> None:
        gpus = visible_gpus()
        self.count = count or len(gpus) or min(_cores(), MOST_BY_DEFAULT)
        self._processes = [
            Process({"CUDA_VISIBLE_DEVICES": gpus[index % len(gpus)]} if gpus else {}) for index in range(self.count)
        ]
        self._cancellations = 0
        # Last in, first out: a search that trains one network at a time starts only one process.
        self._idle: queue.LifoQueue[Process] = queue.LifoQueue()
        for process in reversed(self._processes):
            self._idle.put(process)
            weakref.finalize(self, process.close)

    def call(self, function: Callable[[Any], Any], argument: Any, limit: float) -> Any:
        cancellations = self._cancellations
        process = self._idle.get()
        try:
            if not self._closed and cancellations == self._cancellations:
                return process.call(function, argument, limit)
        except JobError:
            if cancellations == self._cancellations:
                raise
        finally:
            self._idle.put(process)
        raise CancelledError

    def cancel(self) -> None:
        self._cancellations += 1
        for process in self._processes:
            process.interrupt()


class ClusterWorkers(Workers):
    """A Dask client's workers. Each of their threads trains in a child process; no disk is shared."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._sent: dict[int, tuple[object, Any]] = {}
        self._lock = threading.Lock()
        self.count = 256  # The scheduler queues what the cluster has no room for, and clusters grow.

    def call(self, function: Callable[[Any], Any], argument: Any, limit: float) -> Any:
        from distributed import KilledWorker

        with self._lock, warnings.catch_warnings():
            if self._closed:
                raise CancelledError
            warnings.filterwarnings("ignore", "Sending large graph")
            if id(function) not in self._sent:
                # Unlike scattered data, a task's result is made again when its worker is lost.
                self._sent[id(function)] = function, self._client.submit(_Parcel(function), pure=False)
            remote = self._sent[id(function)][1]
            future = self._client.submit(_call_in_child, remote, _Parcel(argument), limit, pure=False)
        try:
            return future.result()
        except KilledWorker as error:
            raise JobError("it killed the cluster workers that tried it") from error

    def cancel(self) -> None:
        with self._lock:
            self._client.cancel([future for _, future in self._sent.values()])
            self._sent.clear()


class _Parcel:
    """Carries an object through Dask, which would otherwise take it apart in search of tasks."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def __call__(self) -> Any:
        return self._content


_of_thread = threading.local()


def _call_in_child(function: Callable[[Any], Any], argument: _Parcel, limit: float) -> Any:
    if not hasattr(_of_thread, "workers"):
        _of_thread.workers = LocalWorkers(1)
    return _of_thread.workers.call(function, argument(), limit)


def visible_gpus() -> list[str]:
    """The NVIDIA devices that this process may use, as `CUDA_VISIBLE_DEVICES` names them."""
    if (listed := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in listed.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    answer = subprocess.run(["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"], capture_output=True)
    return answer.stdout.decode().split() if answer.returncode == 0 else []


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
