"""Where runs go: this process, its threads, local processes or a Dask cluster.

Each function yields every job with its record, or with the exception that ended it, as soon as it is known.
"""

import contextlib
import itertools
import logging
import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from typing import Any

from moo_nas.core.errors import UserError, notices, require
from moo_nas.study.jobs import Bench, Job

Outcomes = Generator[tuple[Job, str | BaseException], None, None]
Listener = Callable[[Job, int], None]
"""Hears how many evaluations a job has made."""

_CONNECT_SECONDS = 10
_LONGEST_NOTICE = 500
"""Short enough that several workers can write to one pipe without a lock."""
_bench: Bench


def in_turn(bench: Bench, jobs: Sequence[Job], listener: Listener) -> Outcomes:
    for job in jobs:
        outcome: str | Exception
        try:
            outcome = bench.perform(job, _telling(listener, job))
        except Exception as error:
            outcome = error
        yield job, outcome


def in_threads(bench: Bench, jobs: Sequence[Job], listener: Listener, count: int) -> Outcomes:
    """For runs that mostly wait for their trainings. They end when their workers are closed."""
    pool = futures.ThreadPoolExecutor(count)
    try:
        yield from _completed(lambda job: pool.submit(bench.perform, job, _telling(listener, job)), jobs, lambda: count)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def in_processes(parcel: bytes, jobs: Sequence[Job], count: int) -> Outcomes:
    """A crash takes the whole pool with it, so the jobs in flight are then tried again, each alone."""
    waiting = iter(jobs)
    while True:
        lost: list[Job] = []
        with _pool(parcel, count) as submit:
            for job, outcome in _completed(submit, waiting, lambda: 0 if lost else 2 * count):  # noqa: B023
                if isinstance(outcome, futures.BrokenExecutor):
                    lost.append(job)
                else:
                    yield job, outcome
        if not lost:
            return
        notices.warning("A worker process died. Its runs start again.")
        for job in lost:
            with _pool(parcel, 1) as submit:
                ((_, outcome),) = _completed(submit, [job], lambda: 1)
            crashed = isinstance(outcome, futures.BrokenExecutor)
            yield (
                job,
                UserError("Its process died twice, perhaps for lack of memory.") if crashed else outcome,
            )


def on_cluster(parcel: bytes, jobs: Sequence[Job], client: Any) -> Outcomes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        # Unlike scattered data, a task's result is made again when its worker is lost.
        bench = client.submit(_unpacked, parcel, pure=False)
    pool = client.get_executor(pure=False)
    try:
        yield from _completed(
            lambda job: pool.submit(_perform_remotely, bench, job.cell, job.seed),
            jobs,
            lambda: 2 * sum(client.nthreads().values()) + 16,
        )
    finally:
        pool.shutdown(wait=False)


@contextlib.contextmanager
def connected(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`. A client listens on no port."""
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise UserError(
            f"No Dask scheduler answers at {address}.\nStart one with `dask scheduler`, and give the address it prints."
        ) from None
    with client:
        if not client.nthreads():
            notices.info("The cluster has no workers yet. Start some with: dask worker %s", address)
        yield client


def packed(bench: Bench) -> bytes | None:
    """The bench as it travels, or None if it cannot: a problem may hold a lock or an open file."""
    import cloudpickle

    try:
        return bytes(cloudpickle.dumps(bench))
    except (TypeError, pickle.PicklingError):
        return None


def cores() -> int:
    """The cores that this process may use, within any limit of its container or batch job."""
    from joblib import cpu_count

    return int(cpu_count())


def _completed(submit: Callable[[Job], futures.Future[str]], jobs: Iterable[Job], width: Callable[[], int]) -> Outcomes:
    """Keep `width()` jobs in flight, so that memory does not grow with the study."""
    waiting, flying = iter(jobs), dict[futures.Future[str], Job]()
    while True:
        for job in itertools.islice(waiting, max(0, width() - len(flying))):
            try:
                flying[submit(job)] = job
            except futures.BrokenExecutor as error:
                yield job, error
                break
        if not flying:
            return
        for future in futures.wait(flying, timeout=5, return_when=futures.FIRST_COMPLETED).done:
            if future.cancelled():
                raise UserError("The workers dropped the study's jobs. Check them, then run the same command.")
            yield flying.pop(future), future.exception() or future.result()


@contextlib.contextmanager
def _pool(parcel: bytes, count: int) -> Iterator[Callable[[Job], futures.Future[str]]]:
    """loky's processes, unlike those of `multiprocessing`, need no `__main__` guard in the user's script."""
    from joblib.externals.loky import ProcessPoolExecutor

    heard, told = multiprocessing.Pipe(duplex=False)

    def relay() -> None:
        with heard, contextlib.suppress(EOFError):
            while True:
                notices.log(*heard.recv())

    threading.Thread(target=relay, daemon=True).start()
    pool = ProcessPoolExecutor(count, initializer=_prepare, initargs=(parcel, os.getpid(), told))
    try:
        yield lambda job: pool.submit(_perform, job)
    finally:
        pool.shutdown(kill_workers=True)
        told.close()


def _prepare(parcel: bytes, parent: int, told: Any) -> None:
    """Start a local worker. Notices and Ctrl-C are its parent's business, and it never outlives that."""
    global _bench

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    def forward(record: logging.LogRecord) -> bool:
        told.send((record.levelno, record.getMessage()[:_LONGEST_NOTICE]))
        return False

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    notices.setLevel(logging.INFO)
    notices.addFilter(forward)
    _bench = _unpacked(parcel)


def _perform(job: Job) -> str:
    return _bench.perform(job)


def _perform_remotely(bench: Bench, cell: int, seed: int) -> str:
    return bench.perform(Job(cell, seed, None))


def _unpacked(parcel: bytes) -> Bench:
    bench: Bench = pickle.loads(parcel)  # noqa: S301 - made by `packed` moments ago, and never stored
    return bench


def _telling(listener: Listener, job: Job) -> Callable[[int, int], None]:
    return lambda evaluations, budget: listener(job, evaluations)
