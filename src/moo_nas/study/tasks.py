"""One task is one run: a cell and a seed go in, and the text of the run's files comes out."""

import dataclasses
import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from moo_nas.analysis.records import RunRecord
from moo_nas.loop.result import Result, hypervolume
from moo_nas.loop.run import Run
from moo_nas.output.spreadsheet import write_rows
from moo_nas.study.folder import CHECKPOINT, LOG, RECORD, serialised
from moo_nas.study.methods import Limits, MethodRecord
from moo_nas.study.plan import Cell

WORTH_A_CHECKPOINT = 5.0
"""Seconds. A quicker run is simply made again when its budget grows. For the user's own function, a tenth of this."""


class Task(NamedTuple):
    cell: int
    seed: int
    checkpoint: Path | None
    """None where the study's disk is out of reach."""
    options: Mapping[str, Any]
    """Where its candidates are scored."""


@dataclasses.dataclass(frozen=True)
class Performer:
    """Does any task of a study. It holds the data, and travels to each worker once."""

    cells: Mapping[int, Cell]
    logs_after: float
    """The seconds that a run must take for its log to be written."""
    listener: Callable[[Task, int], None] | None = None
    """Hears how many evaluations a task has made, if that is done in the study's own process."""

    def __call__(self, task: Task) -> dict[str, str]:
        """The text of the run's files, by their endings."""
        cell, listener = self.cells[task.cell], self.listener
        progress = None if listener is None else lambda evaluations, budget: listener(task, evaluations)
        run = cell.start(task.seed, **task.options)
        if task.checkpoint and not task.checkpoint.exists() and run.configuration.surrogate is None:
            _extend(run, task.checkpoint.parent, cell.method.limits)
        result = run.finish(progress, task.checkpoint, WORTH_A_CHECKPOINT / (1 if cell.is_compiled else 10))
        files = {RECORD: serialised(_record(cell.method, result))}
        if len(result.logged) and result.seconds >= self.logs_after:
            log, text = result.log, io.StringIO()
            write_rows(text, [log.columns, *log.itertuples(index=False)])
            files[LOG] = text.getvalue()
        return files


def _extend(run: Run, home: Path, limits: Limits) -> None:
    """Continue from the checkpoint of a smaller budget.

    A surrogate ranks a brood together, so a budget that cut one changes the run. It replays from the store instead.
    """
    saved = {
        found[1]: path for path in home.glob(f"seed{run.seed}-*") if (found := Limits.of_file(path.name, CHECKPOINT))
    }
    if smaller := [each for each in saved if each.within(limits)]:
        run.load(saved[max(smaller)])


def _record(method: MethodRecord, result: Result) -> RunRecord:
    objectives = result.problem.objectives
    history: dict[str, list[Any]] = {"evaluations": [mark for mark, _ in result.history]}
    if any(objective.reference is None for objective in objectives):
        history["front"] = [front.tolist() for _, front in result.history]
    else:
        history["hypervolume"] = [hypervolume(front, objectives) for _, front in result.history]
    notes = [
        f"{method.title}, seed {result.seed}: no candidate met the constraints. "
        f"The nearest, off by {violation:g}, was {result.problem.space.show(solution)}"
        for solution, violation in result.least_violating[:1]
    ]
    if result.evaluations < method.evaluations and not method.seconds:
        notes.append(f"{method.title} ended early, because {result.stopped}.")
    return RunRecord(
        problem=method.problem,
        algo=method.algo,
        repr=method.repr,
        swept=method.swept,
        seed=result.seed,
        evaluations=result.evaluations,
        seconds=result.seconds,
        values=result.F,
        test_values=result.test_F,
        sizes=result.sizes.tolist(),
        solutions=result.texts,
        selected=result.select().index if len(result.F) else None,
        history=history,
        failures=result.failure_reasons,
        notes=notes,
        report=result.report,
    )
