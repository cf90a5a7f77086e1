"""Workers on a Dask cluster. Each of their threads hands its tasks to a child process, and no disk is shared."""

import contextlib
import logging
import threading
import time
import uuid
import warnings
from collections.abc import Container, Iterator
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from moo_nas.core.errors import UserError, notices, require
from moo_nas.execution.executor import Executor, Function, WorkerLost
from moo_nas.execution.processes import Processes
from moo_nas.execution.worker import Packed, packed, unpacked

CONNECT_SECONDS = 10


class Cluster(Executor):
    """A client of the scheduler at `address`, which listens on no port. `options` are those of `Processes`."""

    def __init__(self, address: str, **options: Any) -> None:
        distributed = require("distributed", "cluster")
        try:
            self._client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise UserError(
                f"No Dask scheduler answers at {address}.\n"
                "Start one with `dask scheduler`, and give the address it prints."
            ) from None
        self._address, self._options, self._lock = address, options, threading.Lock()
        self._sent: dict[int, tuple[Function, Any]] = {}
        self._owner, self._closed = uuid.uuid4().hex, False
        self.threads = sum(self._client.nthreads().values())
        """How many the cluster had at the start."""
        self.size = max(256, 2 * self.threads)  # The scheduler queues what has no room yet, and clusters grow.
        if not self.threads:
            notices.info("The cluster has no workers yet. Start some with: dask worker %s", address)

    def call(self, function: Function, argument: Any, timeout: float | None = None) -> Any:
        owner = self._owner
        with self._explained(owner):
            with self._lock, warnings.catch_warnings():
                if self._closed or owner != self._owner:
                    raise CancelledError
                warnings.filterwarnings("ignore", "Sending large graph")
                if id(function) not in self._sent:
                    # Unlike scattered data, a task's result is made again when its worker is lost.
                    self._sent[id(function)] = function, self._submit(unpacked, packed(Packed(function)))
                sent = self._sent[id(function)][1]
                future = self._submit(partial(_call, owner, sent.key, self._options, packed(argument), timeout), sent)
            result, error = unpacked(future.result())
        if error is not None:
            raise error
        return result

    def cancel(self) -> None:
        with self._lock, contextlib.suppress(Exception):  # The scheduler may be gone.
            sent, owner, self._sent, self._owner = self._sent, self._owner, {}, uuid.uuid4().hex
            if self._client.status == "running":
                self._client.cancel([future for _, future in sent.values()])
                self._client.run(_release, owner, on_error="ignore")

    def close(self) -> None:
        self._closed = True
        self.cancel()
        log = logging.getLogger("distributed.client")  # It logs a traceback if it was trying to reconnect.
        was_disabled, log.disabled = log.disabled, True
        try:
            self._client.close()
        finally:
            log.disabled = was_disabled

    def _submit(self, function: Function, argument: Any) -> Any:
        return self._client.submit(function, argument, pure=False)

    @contextlib.contextmanager
    def _explained(self, owner: str) -> Iterator[None]:
        """Dask's own failures, as ours."""
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker:
            raise WorkerLost("it killed the cluster's workers that tried it") from None
        except UserError:
            raise
        except Exception as error:
            if self._closed or owner != self._owner:
                raise CancelledError from None
            raise ConnectionError(f"The Dask cluster at {self._address} stopped answering") from error


_children: dict[tuple[str, int], tuple[Processes, str]] = {}
"""On Dask's worker: a child for each client and thread, with Dask's key for the function that it last ran."""
_changing = threading.Lock()


def _call(
    owner: str, sent: str, options: dict[str, Any], argument: bytes, timeout: float | None, function: Packed
) -> bytes:
    from distributed import get_worker

    key = owner, threading.get_ident()
    with _changing:
        if key not in _children:
            threading.Thread(target=_watch, args=(key, get_worker().data), daemon=True).start()
        child = _children[key][0] if key in _children else Processes(1, **options)
        _children[key] = child, sent
        for other in [other for other in _children if other[1] == key[1] and other != key]:
            _children.pop(other)[0].close()
    try:
        return packed((child.call(function, unpacked(argument), timeout), None))
    except Exception as error:
        return packed((None, error))


def _watch(key: tuple[str, int], held: Container[str]) -> None:
    """End a child once Dask has dropped its function, as it does when a client is killed."""
    while True:
        time.sleep(1)
        with _changing:
            if key in _children and _children[key][1] not in held:
                _children.pop(key)[0].close()
            if key not in _children:
                return


def _release(owner: str) -> None:
    with _changing:
        for key in [key for key in _children if key[0] == owner]:
            _children.pop(key)[0].close()
