"""Doing a plan's unfinished runs, and storing each the moment that it ends."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Generator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from moo_nas.core.errors import UserError, notices
from moo_nas.execution.cluster import Cluster
from moo_nas.execution.executor import Executor, InProcess, Threads, WorkerLost
from moo_nas.execution.processes import Processes, cores
from moo_nas.execution.worker import Unsendable
from moo_nas.loop.configuration import UNLIMITED, Options
from moo_nas.output.wording import counted
from moo_nas.plugins import script_of
from moo_nas.study.folder import CHECKPOINT, Folder
from moo_nas.study.plan import Cell
from moo_nas.study.tasks import Performer, Task

_MOST_THREADS = 64
_SECONDS_TO_SAVE = 3

Outcomes = Generator[tuple[Task, dict[str, str] | BaseException], None, None]
"""Each task with its files, or with the exception that ended it, as soon as that is known."""


class Progress(NamedTuple):
    """Of the runs that were still to do."""

    evaluations: int
    budget: int
    """0 if only their seconds end them."""
    finished: int
    runs: int


def run_pending(
    cells: Sequence[Cell], folder: Folder, resources: Options, progress: Callable[[Progress], None], logs_after: float
) -> list[tuple[str, BaseException]]:
    """Return the runs that raised, each with its exception. They stop no other run.

    Of the `resources`, only `workers` and `cluster` count.
    """
    tasks = [
        Task(index, seed, folder.file(cell.method, seed, CHECKPOINT), {})
        for index, cell in enumerate(cells)
        for seed in folder.pending(cell.method)
    ]
    # Seed by seed, so that a study that is stopped early can still be compared.
    tasks.sort(key=lambda task: task.seed)
    if done := sum(len(cell.method.seeds) for cell in cells) - len(tasks):
        notices.info("%s already finished; %s to go.", counted(done, "run"), f"{len(tasks):,}")
    _mention_idle_workers([cells[task.cell] for task in tasks], resources)
    tally, failed = _Tally(cells, tasks, progress), []
    # Cheap problems spread whole runs. Problems that train stay here, and spread their trainings.
    for trains, spread in ((False, _whole_runs), (True, functools.partial(_training_runs, folder.store))):
        if not (own := [task for task in tasks if cells[task.cell].trains == trains]):
            continue
        performer = Performer({task.cell: cells[task.cell] for task in own}, logs_after, tally.heard)
        with contextlib.closing(spread(performer, own, resources)) as outcomes:
            for task, outcome in outcomes:
                method = cells[task.cell].method
                if isinstance(outcome, BaseException):
                    failed.append((f"{method.title}, seed {task.seed}", outcome))
                else:
                    folder.add(method, task.seed, outcome)
                tally.finished(task)
    return failed


def _mention_idle_workers(runs: Sequence[Cell], resources: Options) -> None:
    busy = sum(1 if cell.is_compiled else cell.brood for cell in runs)
    steady = [cell.method.algo for cell in runs if cell.brood == 1 and not cell.is_compiled]
    fix = f"{steady[0]} breeds one child at a time: add --batch N." if steady else "More --runs would use them."
    if resources.cluster and resources.workers:
        notices.warning("--workers has no effect with --cluster, whose own workers are used.")
    elif resources.cluster and steady and len(runs) == 1:
        notices.warning(f"Only one of the cluster's workers can be busy. {fix}")
    elif 0 < busy < (resources.workers or 0):
        notices.warning(f"Only {busy} of the {resources.workers} workers can be busy. {fix}")


def _whole_runs(performer: Performer, tasks: Sequence[Task], resources: Options) -> Outcomes:
    """Workers that get no run of their own share the candidates of those that Python scores."""

    def scored(**options: Any) -> list[Task]:
        return [task if performer.cells[task.cell].is_compiled else task._replace(options=options) for task in tasks]

    if resources.cluster and (len(tasks) > 1 or performer.cells[tasks[0].cell].is_compiled):
        with Cluster(resources.cluster) as cluster:
            yield from _elsewhere(cluster, performer, [task._replace(checkpoint=None) for task in tasks])
        return
    if resources.cluster:
        tasks = scored(cluster=resources.cluster)
    elif (share := (resources.workers or 0) // len(tasks)) > 1:
        tasks = scored(workers=share)
    # With `workers`, a crash of FILE.py:NAME never ends the command. An object may keep state in this process.
    guarded = resources.workers and any(script_of(cell.method.problem) for cell in performer.cells.values())
    if (count := min(len(tasks), resources.workers or cores())) > 1 or (guarded and not tasks[0].options):
        with Processes(count, grace=_SECONDS_TO_SAVE) as processes:
            try:
                yield from _elsewhere(processes, performer, tasks)
                return
            except Unsendable:
                notices.warning("This problem cannot be sent to other processes, so its runs take turns.")
    yield from _performed(InProcess(), performer, tasks)


def _elsewhere(executor: Executor, performer: Performer, tasks: Sequence[Task]) -> Outcomes:
    """A run whose process dies is tried once more, with its candidates scored in a process of their own."""
    travelling, lost = dataclasses.replace(performer, listener=None), []
    for task, outcome in _performed(executor, travelling, tasks):
        if isinstance(outcome, WorkerLost):
            notices.warning("A run stopped because %s. It is tried again.", outcome)
            is_python = not performer.cells[task.cell].is_compiled
            lost.append(task._replace(options={**task.options, "isolate": is_python}))
        else:
            yield task, outcome
    for task, outcome in _performed(executor, travelling, lost):
        yield task, UserError(f"It stopped twice: {outcome}.") if isinstance(outcome, WorkerLost) else outcome


def _training_runs(store: Path, performer: Performer, tasks: Sequence[Task], resources: Options) -> Outcomes:
    from moo_nas.evaluation.training.workers import TRAINING_WORKER, local_workers

    address = resources.cluster
    with Cluster(address, **TRAINING_WORKER) if address else local_workers(resources.workers) as workers:
        problems: dict[int, Any] = {id(cell.problem): cell.problem for cell in performer.cells.values()}
        for problem in problems.values():
            problem.connect(store=store, workers=workers)
        # A run that is given seconds plans them for all the workers.
        is_timed = not address and any(cell.method.seconds for cell in performer.cells.values())
        yield from _performed(Threads(1 if is_timed else min(workers.size, _MOST_THREADS), workers), performer, tasks)


def _performed(executor: Executor, performer: Performer, tasks: Sequence[Task]) -> Outcomes:
    """What would end every run ends the study at once."""
    with contextlib.closing(executor.map(performer, tasks)) as outcomes:
        for position, outcome in outcomes:
            if isinstance(outcome, OSError | Unsendable):
                raise outcome
            yield tasks[position], outcome


class _Tally:
    """Adds up the evaluations of finished and running tasks. Several threads may report."""

    def __init__(self, cells: Sequence[Cell], tasks: Sequence[Task], progress: Callable[[Progress], None]) -> None:
        self._budgets = [cell.method.evaluations % UNLIMITED for cell in cells]
        self._done = Progress(0, sum(self._budgets[task.cell] for task in tasks), 0, len(tasks))
        self._running: dict[tuple[int, int], int] = {}
        self._progress = progress
        self._report()

    def heard(self, task: Task, evaluations: int) -> None:
        self._running[task.cell, task.seed] = evaluations
        self._report()

    def finished(self, task: Task) -> None:
        made = self._running.pop((task.cell, task.seed), 0)
        evaluations = self._done.evaluations + (self._budgets[task.cell] or made)
        self._done = self._done._replace(evaluations=evaluations, finished=self._done.finished + 1)
        self._report()

    def _report(self) -> None:
        running = sum(self._running.copy().values())
        self._progress(self._done._replace(evaluations=self._done.evaluations + running))
