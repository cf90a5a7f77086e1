"""Choosing among a study's solutions, and writing one out as a model."""

import contextlib
import itertools
import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from moo_nas.analysis.records import ProblemRecord, RunRecord, variant_name
from moo_nas.analysis.results import best_of, narrowed
from moo_nas.analysis.selection import Thresholded, UnmetBoundError, best_ranking, choose, wanted_rates
from moo_nas.core.errors import UserError, notices, unknown
from moo_nas.core.problem import Exportable, Problem
from moo_nas.evaluation.evaluator import Planned, Trains
from moo_nas.loop.code import check_unchanged, fingerprints
from moo_nas.output.files import Drafts, not_ours
from moo_nas.output.wording import listed
from moo_nas.plugins import reloaded, script_of
from moo_nas.registry import simplified
from moo_nas.study.conflicts import check_same, plain
from moo_nas.study.folder import Folder
from moo_nas.study.methods import MethodRecord
from moo_nas.study.problems import located

Choices = dict[str, list[RunRecord]]
"""By problem: each run, cut down to its chosen point."""


def choices(folder: Folder, only: Mapping[str, Any], **preference: Any) -> Choices:
    """Choose from the front of each run that `only` admits: by its problem, algo, repr or seed."""
    found: Choices = {}
    unmet = []
    for run in _admitted(folder, only):
        problem = folder.problems[run.problem]
        try:
            index = choose(
                run.values, problem.objectives, problem.maximise, run.sizes, **_on_front(problem, preference)
            )
            found.setdefault(run.problem, []).append(narrowed(run, index))
        except UnmetBoundError as error:
            unmet.append((f"{run.label} on {run.problem}, seed {run.seed}", error))
    if not found:
        raise unmet[0][1] if unmet else UserError("No finished run with a front matches. See runs.csv.")
    if unmet:
        notices.warning("No point meets the bounds in: %s.", listed([f"[{run}]" for run, _ in unmet]))
    return found


def overall(folder: Folder, runs: Sequence[RunRecord], **preference: Any) -> RunRecord:
    problem = folder.problems[runs[0].problem]
    return best_of(list(runs), problem, **_on_front(problem, preference))


def rates_of(problem: ProblemRecord, bounds: Sequence[str] | None) -> dict[str, float]:
    """The recall, specificity or precision that these bounds ask of a table's model."""
    return wanted_rates(bounds)[1] if problem.is_two_class_table else {}


def _on_front(problem: ProblemRecord, preference: Mapping[str, Any]) -> Mapping[str, Any]:
    bounds = preference.get("bounds")
    return {**preference, "bounds": wanted_rates(bounds)[0] if problem.is_two_class_table else bounds}


def points(folder: Folder) -> Iterator[RunRecord]:
    """A run cut down to each point of its front, for every run, in the order of fronts.csv."""
    methods = (method for name in folder.problems for method in folder.methods if method.problem == name)
    runs = (run for method in methods for run in folder.records(method))
    return (narrowed(run, index) for run in runs for index in range(len(run.values)))


def point(folder: Folder, row: int) -> RunRecord:
    """The point in a row of fronts.csv, counted from 1 below the header."""
    found = next(itertools.islice(points(folder), row - 1, None), None) if 0 < row < 2**62 else None
    if found is None:
        count = sum(1 for _ in points(folder))
        raise UserError(f"There is no row {row}: the rows are 1 to {count}. To list them: moo-nas select FOLDER --all")
    return found


def ranking_best(
    folder: Folder, run: RunRecord, bounds: Sequence[str], data: str | None, accept_edits: bool
) -> RunRecord:
    """The same run, cut down to the formula within the bounds that ranks its table's training rows best."""
    problem = _problem_of(folder, run, data, accept_edits)
    if not isinstance(problem, Thresholded):
        return run
    whole = next(each for each in folder.records(_method_of(folder, run)) if each.seed == run.seed)
    return narrowed(whole, best_ranking(problem, whole.solutions, whole.values, whole.sizes, wanted_rates(bounds)[0]))


def export(
    folder: Folder,
    run: RunRecord,
    path: Path,
    data: str | None = None,
    force: bool = False,
    accept_edits: bool = False,
    **point: float,
) -> list[Path]:
    """Have the run's problem, loaded as that run met it, write the run's one solution to `path`.

    `point` is an operating point, for which a table's formula gets its threshold.
    """
    problem = _problem_of(folder, run, data, accept_edits)
    if isinstance(problem, Trains):
        problem.connect(store=folder.store, workers=None)
    if not isinstance(problem, Exportable):
        raise UserError(f"{run.problem} has no model to export. For the solution itself, use: moo-nas select")
    if point and not isinstance(problem, Thresholded):
        raise UserError(f"Costs set the threshold of a two-class table's formula, and {run.problem} has none.")
    with Drafts(path.parent, folder.path / ".exported-files") as drafts:
        write = problem.export if not (point and isinstance(problem, Thresholded)) else partial(problem.export, **point)
        write(run.solutions[0], drafts.path / path.name)
        for taken in () if force else drafts.in_the_way():
            if not is_model(taken):
                raise not_ours(taken)
        return drafts.publish()


def is_model(path: Path) -> bool:
    """Whether it says itself that moo-nas wrote it, perhaps for another study."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile):
        if path.suffix in (".keras", ".tflite"):
            with zipfile.ZipFile(path) as archive:
                return "moo-nas.json" in archive.namelist()
        if path.suffix == ".onnx":
            return b"moo-nas.json" in path.read_bytes()
        return path.suffix == ".json" and json.loads(path.read_bytes())["format"] == "moo-nas model"
    return False


def _method_of(folder: Folder, run: RunRecord) -> MethodRecord:
    key = run.problem, run.algo, run.repr, run.swept
    return next(each for each in folder.methods if (each.problem, each.algo, each.repr, each.swept) == key)


def _problem_of(folder: Folder, run: RunRecord, data: str | None, accept_edits: bool) -> Problem:
    """As that run met it."""
    method = _method_of(folder, run)
    with _reloaded(method, folder, data) as problem:
        recorded, found = folder.problems[run.problem].data, plain(problem.describe())
        shared = [{key: each[key] for key in recorded.keys() & found.keys()} for each in (recorded, found)]
        check_same(shared[0], shared[1], f"{folder.path} has {run.problem}", "Give the study's own data with --data.")
        if not accept_edits:
            advice = "If the change alters no result, add --accept-edits."
            check_unchanged(method.code.get(method.problem_subject), fingerprints(problem), "The study", advice)
        problem = problem.for_run(run.seed, run.repr)
        if method.seconds and isinstance(problem, Planned):
            problem = problem.within(method.seconds)
    return problem


@contextlib.contextmanager
def _reloaded(method: MethodRecord, folder: Folder, data: str | None) -> Iterator[Problem]:
    """Paths count from the folder where the study was run, or from this one if the user's file is no longer there."""
    if (source := method.source) is None:
        raise UserError(f"{method.problem} was given as a Python object. Call that object's export method.")
    origin, moved = Path(source["folder"]), Path(data).resolve() if data else None
    script = script_of(source["name"])
    if located(source):
        file = script or Path(source["name"])
        if moved and (script is None or moved.suffix == ".py"):
            found, moved = moved / file.name if file.suffix and moved.is_dir() else moved, None
        else:
            found = file if (origin / file).exists() else Path.cwd() / file
        if not (origin / found).exists():
            raise UserError(f"There is no {found}. Say where {file.name} is now, with --data.")
        source = source | {"name": f"{found}:{source['name'].rpartition(':')[2]}" if script else str(found)}
    if moved:
        settings = {key: value for key, value in source["settings"].items() if key.rpartition(".")[2] != "data"}
        source = source | {"settings": settings | {"data": str(moved)}}
    with contextlib.chdir(origin if origin.is_dir() else Path()):
        yield reloaded(source, folder.defaults)


def _admitted(folder: Folder, only: Mapping[str, Any]) -> Iterator[RunRecord]:
    methods = folder.methods
    for field in ("problem", "algo", "repr"):
        if wanted := only.get(field):
            names = [_spellings(method, field) for method in methods]
            methods = [
                each for each, own in zip(methods, names, strict=True) if simplified(wanted) in map(simplified, own)
            ]
            if not methods:
                raise unknown(f"{field} in this study:", wanted, dict.fromkeys(own[0] for own in names))
    runs = (run for method in methods for run in folder.records(method))
    return (run for run in runs if len(run.values) and only.get("seed") in (None, run.seed))


def _spellings(method: MethodRecord, field: str) -> list[str]:
    name: str = getattr(method, field)
    return [variant_name(name, method.swept), name] if field == "algo" else [name, Path(name).name]
