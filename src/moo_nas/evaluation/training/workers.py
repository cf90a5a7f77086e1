"""Where networks train: a process for each GPU, or else for each core; or a cluster."""

import threading
from typing import Any

from moo_nas.evaluation.training.devices import worker_environments
from moo_nas.execution.cluster import Cluster
from moo_nas.execution.executor import Executor, Function
from moo_nas.execution.processes import Processes, cores

TRAINING_WORKER: dict[str, Any] = {"quiet": True, "lifetime": 200}
"""Deep-learning frameworks print banners, and keep a little of every network."""


def local_workers(count: int | None = None) -> Processes:
    environments = worker_environments(count, cores())
    return Processes(len(environments), environments, **TRAINING_WORKER)


class ClusterWorkers(Executor):
    """Closing it ends its client, and a later task opens another."""

    def __init__(self, address: str) -> None:
        self._address, self._lock = address, threading.Lock()
        self._cluster: Cluster | None = None
        self.size = self._connected().size

    def call(self, function: Function, argument: Any, timeout: float | None = None) -> Any:
        return self._connected().call(function, argument, timeout)

    def cancel(self) -> None:
        with self._lock:
            cluster, self._cluster = self._cluster, None
        if cluster:
            cluster.close()

    def _connected(self) -> Cluster:
        with self._lock:
            self._cluster = self._cluster or Cluster(self._address, **TRAINING_WORKER)
            return self._cluster
