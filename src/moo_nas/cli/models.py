"""`select`, `export`, `predict` and `evaluate`."""

import itertools
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from moo_nas.cli.analysis import StudyFolder
from moo_nas.cli.display import printable, say, show_table
from moo_nas.cli.shell import AcceptEdits, Force
from moo_nas.core.errors import UserError, notices

if TYPE_CHECKING:
    from moo_nas.analysis.confusion import Confusion, Estimate
    from moo_nas.analysis.records import RunRecord
    from moo_nas.study.folder import Folder

_NETWORKS = (".keras", ".tflite", ".onnx")
_HEADERS = {"file,row,label,score", "file,row,label,score,risk", "file,row,prediction", "file,label,confidence"}
"""What tells earlier predictions from a user's own table."""
_SOLUTION_WIDTH = 40

Method = Annotated[str, Option("--method", "--by", metavar="NAME", help="borda, knee or weights")]
Weights = Annotated[str | None, Option(metavar="A,B", help="A weight for each objective: 3,1 or tpr=3,tnr=1")]
Bounds = Annotated[
    list[str] | None, Option("--bound", "--where", metavar="BOUND", help="Such as 'tpr>=0.9' or 'size<=25'")
]
Only = Annotated[str | None, Option(metavar="NAME", help="Only the runs with this one")]
Seed = Annotated[int | None, Option(metavar="N", help="Only the runs with this seed")]
ModelFile = Annotated[
    Path, Argument(metavar="MODEL", help="A .json, .keras, .tflite or .onnx file from `export` or `fit`")
]
Classes = Annotated[
    str | None, Option(metavar="A,B", help="A network's class names in order, if its file lacks the right ones")
]
MissCost = Annotated[
    float | None, Option(metavar="X", help="What a missed positive row costs; the cheapest point is taken")
]
FalseAlarmCost = Annotated[float | None, Option(metavar="X", help="What a false alarm costs  [default: 1]")]


def select(
    folder: StudyFolder,
    method: Method = "borda",
    weights: Weights = None,
    bounds: Bounds = None,
    problem: Only = None,
    algo: Only = None,
    repr: Only = None,
    seed: Seed = None,
    every: Annotated[bool, Option("--all", help="List every point, with its row for `export --row`")] = False,
) -> None:
    """Choose a solution from each run's front, and one over all runs."""
    from moo_nas.cli.summary import score_names, scores_of
    from moo_nas.study import models
    from moo_nas.study.folder import Folder

    study = Folder.existing(folder)
    preference: dict[str, Any] = {"method": method, "weights": weights, "bounds": bounds}
    only = {"problem": problem, "algo": algo, "repr": repr, "seed": seed}
    width = _SOLUTION_WIDTH if sys.stdout.isatty() else sys.maxsize
    if every:
        _refuse_a_choice("--all", preference, only)
        return _list_points(study, width)
    for name, runs in models.choices(study, only, **preference).items():
        best = models.overall(study, runs, **preference)
        header = ["", "problem", "algo", "repr", "seed", *score_names(best, study.problems[name].objectives)]
        rows = [
            [
                "*" * (run is best),
                name,
                run.label,
                run.repr,
                str(run.seed),
                *scores_of(run, 0),
                printable(run.solutions[0], width),
            ]
            for run in runs
        ]
        show_table([*header, "solution"], rows)
        say("\n*", printable(best.solutions[0]), end="\n\n")
        if models.rates_of(study.problems[name], bounds):
            say("New rows fall short of training rates. So `export --bound` takes that run's best-ranking formula,")
            say("and sets its threshold on held-out rows.")
    say("The star is the choice over all runs, which `moo-nas export` writes. Held-out scores play no part in it.")
    return None


def _list_points(study: "Folder", width: int) -> None:
    from moo_nas.cli.summary import score_names, scores_of
    from moo_nas.study import models

    for name, group in itertools.groupby(enumerate(models.points(study), 1), key=lambda item: item[1].problem):
        runs = dict(group)
        names = score_names(next(iter(runs.values())), study.problems[name].objectives)
        rows = [
            [str(row), name, run.label, run.repr, str(run.seed), *scores_of(run, 0), printable(run.solutions[0], width)]
            for row, run in runs.items()
        ]
        show_table(["row", "problem", "algo", "repr", "seed", *names, "solution"], rows)
        say()
    say("To write one of them: moo-nas export FOLDER --row N")


def _refuse_a_choice(reason: str, preference: dict[str, Any], only: dict[str, Any]) -> None:
    given = {"method": preference["method"] != "borda", "weights": preference["weights"], "bound": preference["bounds"]}
    for flag, is_given in (given | {flag: value is not None for flag, value in only.items()}).items():
        if is_given:
            raise UserError(f"--{flag} has no effect with {reason}. Leave one of them out.")


def export(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A study's folder, or a .keras file to convert")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="FILE", help="Its ending picks the format  [default: model, in the folder]"),
    ] = None,
    row: Annotated[
        int | None, Option(metavar="N", help="The point in this row of fronts.csv, from 1; see `select --all`")
    ] = None,
    method: Method = "borda",
    weights: Weights = None,
    bounds: Bounds = None,
    miss_cost: MissCost = None,
    false_alarm_cost: FalseAlarmCost = None,
    problem: Only = None,
    algo: Only = None,
    repr: Only = None,
    seed: Seed = None,
    data: Annotated[str | None, Option(metavar="PATH", help="Where the study's data is now")] = None,
    classes: Classes = None,
    accept_edits: AcceptEdits = False,
    force: Force = False,
) -> None:
    """Write a study's chosen model, or any point of its fronts, to a file.

    A network becomes .keras with a picture, or .tflite, .int8.tflite or .onnx. A formula becomes .json, .py (NumPy),
    .tex or .sympy. With costs, or a bound on tpr, tnr or precision, its threshold is set on held-out rows.
    """
    from moo_nas.cli.summary import score_names, scores_of
    from moo_nas.output.wording import listed, number
    from moo_nas.study import models
    from moo_nas.study.folder import Folder

    preference: dict[str, Any] = {"method": method, "weights": weights, "bounds": bounds}
    only = {"problem": problem, "algo": algo, "repr": repr, "seed": seed}
    costs = {"miss_cost": miss_cost, "false_alarm_cost": false_alarm_cost}
    if folder.suffix.lower() == ".keras" and not folder.is_dir():
        _refuse_a_choice("a .keras file", preference, only | {"row": row, "miss-cost": miss_cost or false_alarm_cost})
        return _convert(folder, out, data, _names(classes), force)
    if classes:
        raise UserError("A study knows its classes. --classes is for converting a .keras file.")
    study = Folder.existing(folder)
    run = _chosen(study, row, preference, only)
    path = out / "model" if out and out.is_dir() else out or folder / "model"
    point = models.rates_of(study.problems[run.problem], bounds)
    if point and bounds and method == "borda" and weights is None:
        run = models.ranking_best(study, run, bounds, data, accept_edits)
    point |= {name: cost for name, cost in costs.items() if cost is not None}
    written = models.export(study, run, path, data, force, accept_edits, **point)
    scores = zip(score_names(run, study.problems[run.problem].objectives), scores_of(run, 0), strict=True)
    say(
        f"{run.label} with {run.repr}, seed {run.seed}{', before its threshold was moved' * bool(point)}:",
        ", ".join(f"{name} {number(value)}" for name, value in scores),
    )
    say(" ", printable(run.solutions[0]))
    return say("Wrote", listed([str(path) for path in written]))


def _chosen(study: "Folder", row: int | None, preference: dict[str, Any], only: dict[str, Any]) -> "RunRecord":
    from moo_nas.output.wording import listed
    from moo_nas.study import models

    if row is not None:
        _refuse_a_choice("--row", preference, only)
        return models.point(study, row)
    found = models.choices(study, only, **preference)
    if len(found) > 1:
        raise UserError(f"This study has {listed(list(found))}. Name one with --problem.")
    (runs,) = found.values()
    return models.overall(study, runs, **preference)


def _convert(source: Path, out: Path | None, data: str | None, classes: list[str], force: bool) -> None:
    from moo_nas.output.files import has_contents, not_ours
    from moo_nas.problems.cnn.export import convert
    from moo_nas.study.models import is_model

    if out is None or out.suffix.lower() == ".keras":
        raise UserError(f"Say what to convert {source} to: --out model.tflite, model.int8.tflite or model.onnx.")
    if has_contents(out) and not force and not is_model(out):
        raise not_ours(out)
    convert(source, out, data, classes)
    say("Wrote", out)


def predict(
    model: ModelFile,
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="Tables, or images and folders of them")],
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="A CSV file to write, not the screen")
    ] = None,
    classes: Classes = None,
    force: Force = False,
) -> None:
    """Label new rows or images with an exported model, as CSV."""
    from moo_nas.output.files import has_contents, not_ours, replacing
    from moo_nas.output.spreadsheet import write_rows
    from moo_nas.output.wording import harmless

    if out and out.resolve() in (path.resolve() for path in (model, *inputs)):
        raise UserError(f"{out} is an input, and would be lost. Choose another name for --out.")
    if _is_network(model, classes):
        from moo_nas.problems.cnn.export import predict_images

        frame = predict_images(model, inputs, _names(classes))
    else:
        from moo_nas.formulas.model import predict_table

        frame = predict_table(model, inputs)
    rows = itertools.chain([frame.columns], frame.itertuples(index=False))
    if out is None:
        return write_rows(
            sys.stdout, ([harmless(each) if isinstance(each, str) else each for each in row] for row in rows)
        )
    if has_contents(out) and not force and _first_line(out) not in _HEADERS | {",".join(frame.columns)}:
        raise not_ours(out)
    with replacing(out) as file:
        return write_rows(file, rows)


def evaluate(
    model: ModelFile,
    data: Annotated[str, Argument(metavar="DATA", help="A table or images with their labels, or a published set")],
    target: Annotated[str | None, Option(metavar="COLUMN", help="A table's column of true labels")] = None,
    classes: Classes = None,
) -> None:
    """Score an exported model on labelled data, with intervals and a confusion matrix."""
    from moo_nas.analysis.confusion import Confusion, Estimate

    is_network = _is_network(model, classes)
    if is_network and target:
        raise UserError("--target is for tables. The labels of images are their folders' names, or in a labels.csv.")
    if not is_network and _scored_numbers(model, data, target):
        return
    if is_network:
        from moo_nas.problems.cnn.labelled import label_images

        confusion, scores = Confusion.of(*label_images(model, data, _names(classes))), dict[str, Estimate]()
    else:
        confusion, scores = _scored_table(model, data, target)
    say(f"{model} on {confusion.counts.sum():,} {'images' if is_network else 'rows'} of {data}", end="\n\n")
    scores = confusion.summary() | scores
    rows = [[name, *estimate[:3], estimate.counts] for name, estimate in (scores | confusion.recalls()).items()]
    show_table(["measure", "score", "95% from", "to", "counts"], rows)
    say("\nConfusion matrix: a row for each true class, and a column for each predicted one.")
    counts = zip(confusion.classes, confusion.counts.tolist(), strict=True)
    show_table(["", *confusion.classes], [[name, *row] for name, row in counts])


def _scored_numbers(path: Path, data: str, target: str | None) -> bool:
    """Show the errors of the model, if it is a regression."""
    from moo_nas.analysis.errors import MEASURES
    from moo_nas.formulas.model import Model, RegressionModel
    from moo_nas.problems.regression.labelled import errors_on

    if not isinstance(model := Model.load(path), RegressionModel):
        return False
    errors = errors_on(model, data, target)
    say(f"{path} on {len(errors.truth):,} rows of {data}", end="\n\n")
    rows = [[MEASURES[key][0], *estimate[:3]] for key, estimate in errors.estimates().items()]
    show_table(["measure", "score", "95% from", "to"], rows)
    return True


def _scored_table(path: Path, data: str, target: str | None) -> tuple["Confusion", dict[str, "Estimate"]]:
    """The confusion matrix, and the scores that only a table's model has."""
    from moo_nas.analysis.confusion import Confusion, share
    from moo_nas.analysis.risks import Risks
    from moo_nas.formulas.model import winners
    from moo_nas.problems.tabular.labelled import label_rows

    model, labels, margins, groups = label_rows(path, data, target)
    confusion = Confusion.of([*map(str, model.classes)], labels, winners(margins), groups)
    scores = confusion.rates() if margins.ndim == 1 else {}
    if model.risks:
        scores |= Risks(labels, model.chances(margins)).estimates(groups)
    if "mean_risk" in scores:
        scores["prevalence"] = share(labels.sum(), len(labels), confusion.worth)
    if model.promise:
        notices.info(model.promise)
    if groups is not None:
        notices.info(
            f"The rows are in {len(set(groups.tolist())):,} groups, such as patients; the intervals allow for it."
        )
    return confusion, scores


def _is_network(model: Path, classes: str | None) -> bool:
    if model.suffix.lower() not in (".json", *_NETWORKS):
        raise UserError(f"{model} is not a .json or .keras model, nor .tflite or .onnx. Make one with export or fit.")
    if classes and model.suffix.lower() == ".json":
        raise UserError(f"{model} names its own classes. --classes is for networks.")
    return model.suffix.lower() in _NETWORKS


def _names(classes: str | None) -> list[str]:
    names = [name.strip() for name in classes.split(",")] if classes else []
    if not all(names) or len(set(names)) < len(names):
        raise UserError(f"--classes takes different names with commas between them, not {classes!r}.")
    return names


def _first_line(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.readline(10_000).strip()
