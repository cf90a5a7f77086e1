"""`benchmark`: run a study, and show what it found."""

import dataclasses
import inspect
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from moo_nas.cli.display import progress_display, say
from moo_nas.cli.shell import AcceptEdits, Force, pairs
from moo_nas.core.errors import notices
from moo_nas.study.grid import StudyGrid, grids_of

On = Annotated[
    str,
    Option(
        metavar="MEASURES",
        help="Compare on these: hypervolume, igd_plus, or an objective of the Borda choice",
    ),
]
_TABLES = {"set": "KEY=VALUE", "sweep": "KEY=A,B"}
_LISTS = ("algo", "repr", "problem", "objectives")
"""Given twice, these flags add up."""


def benchmark(
    file: Annotated[Path | None, Argument(metavar="[STUDY.toml]", help="A study file; flags override it")] = None,
    *,
    out: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Keep the study here, with a report. The same command resumes it"),
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Local processes  [default: all cores]")] = None,
    cluster: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to run on")] = None,
    on: On = "",
    accept_edits: AcceptEdits = False,
    force: Force = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the plan and its rough cost, and stop")] = False,
    **flags: Any,
) -> None:
    """Run engines and representations on problems, and compare them.

    \b
    benchmark --problem breast-cancer
    benchmark --algo nsga2,spea2,moead --problem zdt1,zdt2 --runs 10 --out study
    benchmark --algo spea2 --repr tree --problem patients.csv --target outcome
    """
    from moo_nas.cli import summary
    from moo_nas.study.api import run_study

    given = {name: value for name, value in flags.items() if value not in (None, False)}
    given |= {name: ",".join(given[name]) for name in _LISTS if name in given}
    given |= {name: pairs(f"--{name}", given[name]) for name in _TABLES if name in given}
    if dry_run:
        return summary.show_plan(grids_of(file, given), out, workers, accept_edits, force)
    given |= {"out": out, "workers": workers, "cluster": cluster, "accept_edits": accept_edits, "force": force}
    with progress_display() as progress:
        study = run_study(file, on=on, progress=progress, **given)
    summary.show_study(study)
    if study.is_kept:
        return say(f"\nReport: {study.folder.path / 'report.html'}")
    return notices.info("Nothing was saved. Add --out FOLDER to keep the fronts and models, and for a report.")


def _flag(field: dataclasses.Field[Any]) -> inspect.Parameter:
    """Values go to `StudyGrid` as text, which converts them as it does a study file's."""
    kind: Any = list[str] if field.name in (*_TABLES, *_LISTS) else bool if field.type is bool else str
    shape = (
        "N"
        if "int" in str(field.type) or "float" in str(field.type)
        else "A,B"
        if "tuple" in str(field.type)
        else field.name.upper()
    )
    option = Option(f"--{field.name}", metavar=_TABLES.get(field.name, shape), help=field.metadata["about"])
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


_file, *_options, _ = inspect.signature(benchmark).parameters.values()
_flags = [_flag(field) for field in dataclasses.fields(StudyGrid)]
benchmark.__signature__ = inspect.Signature([_file, *_flags, *_options])  # type: ignore[attr-defined]
