"""Studies from Python: `run_study` takes the flags of `benchmark`, and a `Study` gives data frames."""

import functools
import json
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

from moo_nas.analysis.records import RunRecord
from moo_nas.analysis.results import ProblemResults, check_measures
from moo_nas.core.errors import UserError, notices
from moo_nas.loop.code import STATE
from moo_nas.loop.configuration import Options
from moo_nas.output.files import replacing
from moo_nas.output.spreadsheet import write_rows
from moo_nas.output.wording import counted
from moo_nas.study import outputs, unnamed
from moo_nas.study.folder import Folder, claimed
from moo_nas.study.grid import grids_of, spelt
from moo_nas.study.plan import StudyPlan
from moo_nas.study.repeat import BY_HAND
from moo_nas.study.runner import Progress, run_pending

if TYPE_CHECKING:
    import pandas as pd

    from moo_nas.analysis.comparison import Comparison
    from moo_nas.analysis.findings import Findings
    from moo_nas.analysis.report.provenance import Provenance


class Study:
    """The finished runs in a study's folder, compared on the measures in `on`.

    Tables mark each method against the one named `against`. A front that is larger than the largest population is
    scored on that many points, unless `all_points`.
    """

    def __init__(
        self,
        folder: Folder,
        on: str | Sequence[str] = (),
        alpha: float = 0.05,
        against: str = "",
        all_points: bool = False,
    ) -> None:
        self.folder, self.alpha, self.against, self.all_points, self.is_kept = folder, alpha, against, all_points, True
        self.on = check_measures(on, folder.problems.values())

    @functools.cached_property
    def results(self) -> list[ProblemResults]:
        return outputs.measured(self.folder, self.all_points)

    @functools.cached_property
    def runs(self) -> "pd.DataFrame":
        """A row for each run, as in runs.csv."""
        return _frame(outputs.runs(self.results))

    @functools.cached_property
    def fronts(self) -> "pd.DataFrame":
        """A row for each point of each front, as in fronts.csv."""
        return _frame(outputs.fronts(self.results, self.folder))

    @functools.cached_property
    def history(self) -> "pd.DataFrame":
        """Each run's hypervolume against its evaluations, as in history.csv."""
        return _frame(outputs.history(self.results))

    @functools.cached_property
    def findings(self) -> "Findings":
        from moo_nas.analysis.findings import Findings

        return Findings(self.results, self.on, self.alpha, self.against)

    @property
    def conclusion(self) -> str:
        """The result in one sentence."""
        return self.findings.conclusion

    def compare(self, on: str | Sequence[str] = ()) -> "Comparison":
        """The tests behind the conclusion, or the same on another measure."""
        from moo_nas.analysis.findings import Findings

        keys = check_measures(on, self.folder.problems.values()) or self.on
        if not (headlines := Findings(self.results, keys, self.alpha).headlines):
            raise UserError("A comparison needs two methods with two runs each. Add --algo or --runs.")
        return headlines[0].comparison

    def records(self) -> list[RunRecord]:
        """Every finished run in full, with what its surrogate and its trainings reported."""
        return [run for method in self.folder.methods for run in self.folder.records(method)]

    @functools.cached_property
    def provenance(self) -> "Provenance":
        from moo_nas.analysis.report.provenance import Provenance
        from moo_nas.evaluation.training.store import Store

        folder = self.folder
        ending = ["--on", ",".join(self.on)] * bool(self.on) + ["--out", str(folder.path)]
        return Provenance(
            commands=[
                f"{command} {shlex.join(ending)}" if command.startswith("benchmark") else command
                for command in folder.commands
                if command != BY_HAND
            ],
            by_hand=[method.title for method in folder.methods if BY_HAND in method.commands],
            defaults={key: spelt(value) for key, value in folder.defaults.items()},
            cautions=folder.cautions,
            versions=folder.versions,
            data={name: outputs.described(folder, name) for name in folder.problems},
            settings=outputs.settings(folder),
            missing=[f"{method.title}, seed {seed}" for method in folder.methods for seed in folder.pending(method)],
            trained=Store(folder.store).totals() if folder.store.exists() else {},
        )

    def report(self, force: bool = False) -> Path:
        """Write the CSV files and the report into the study's folder, and return the page.

        A file that moo-nas did not write, or that was edited since, is replaced only with `force`.
        """
        from moo_nas.analysis.report import reporting, write_report

        path, results = self.folder.path, self.results
        tables = {
            "runs.csv": outputs.runs(results),
            "fronts.csv": outputs.fronts(results, self.folder),
            "history.csv": outputs.history(results),
        }
        references = {
            result.problem.name: dict(zip(result.problem.objectives, result.reference, strict=True))
            for result in results
        }
        with filelock.FileLock(path / ".reporting.lock"), reporting(path, force) as drafts:
            for name, rows in tables.items():
                with replacing(drafts / name) as file:
                    write_rows(file, rows)
            with replacing(drafts / "reference-points.json") as file:
                file.write(json.dumps(references, indent=1))
            write_report(self.findings, self.provenance, drafts)
        return path / "report.html"


def open_study(
    folder: str | Path, on: str | Sequence[str] = (), alpha: float = 0.05, against: str = "", all_points: bool = False
) -> Study:
    """The study in a folder, finished or not. Nothing is run."""
    return Study(Folder.existing(folder), on, alpha, against, all_points)


def run_study(
    file: str | Path | None = None,
    *,
    out: str | Path | None = None,
    workers: int | None = None,
    cluster: str | None = None,
    on: str | Sequence[str] = (),
    accept_edits: bool = False,
    force: bool = False,
    progress: Callable[[Progress], None] = lambda progress: None,
    **flags: Any,
) -> Study:
    """Run, resume or extend a study. `flags` are those of `benchmark`, and override the study `file`.

    `algo`, `repr` and `problem` take names or objects, one or a list. `set` and `sweep` take dictionaries.
    The study is kept in `out`, with a report. Without `out`, a costly one is kept in a folder of its own.
    """
    resources, path = Options(workers=workers, cluster=cluster), None if out is None else Path(out)
    plan = StudyPlan(grids_of(file, flags), None if path is None else Folder(path, force))
    check_measures(on, plan.problems.values())
    is_kept = path is not None or any(cell.trains for cell in plan.cells)
    with unnamed.claimed_for(plan.methods) if path is None else claimed(path) as path:
        folder = Folder(path, force)
        folder.extend(plan.methods, plan.problems, accept_edits)
        if out is None and (is_kept := is_kept or folder.has_work):
            notices.warning("This study is kept in %s. With --out FOLDER you choose the place.", path)
        try:
            folder.save()
            try:
                failed = run_pending(plan.cells, folder, resources, progress, logs_after=0 if is_kept else 1)
            finally:
                plan.note_state()
                if any(STATE in code.values() for method in plan.methods for code in method.code.values()):
                    folder.save()
            folder.fall_back()
            study = Study(folder, on)
            rows = [row for result in study.results for method in result.methods.values() for row in method.rows]
            if not is_kept and (is_kept := sum(row["seconds"] for row in rows) >= unnamed.COSTLY_SECONDS):
                notices.warning("This study took a while, so it is kept in %s.", path)
            if is_kept and rows:
                study.report(force)
        except BaseException as stop:
            if is_kept := is_kept or folder.has_work:
                stop.add_note(f"The work so far is safe in {path}, and the same command resumes the study.")
            raise
        finally:
            if not is_kept:
                unnamed.discard(folder)
    study.is_kept = is_kept
    for run, error in failed:
        others = f" ({counted(len(failed) - 1, 'other run')} failed too.)" * (len(failed) > 1)
        if isinstance(error, UserError):
            raise UserError(f"{run}: {error}{others}") from None
        error.add_note(f"This ended {run}.{others}")
        raise error
    return study


def _frame(rows: outputs.Rows) -> "pd.DataFrame":
    import pandas as pd

    header = next(rows)
    return pd.DataFrame(rows, columns=list(header))
