"""`fit`: the best model from all rows of a table, with a report on what to expect of it."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from moo_nas.cli.display import printable, say, show_table
from moo_nas.cli.models import FalseAlarmCost, MissCost
from moo_nas.cli.shell import Force, pairs
from moo_nas.core.errors import UserError, notices, unknown
from moo_nas.core.settings import section

if TYPE_CHECKING:
    from moo_nas.data.tables.labelled import LabelledTable
    from moo_nas.estimator.regression_report import RegressionReport
    from moo_nas.estimator.report import FitReport

_OF_ESTIMATOR = ("runs", "pop_size", "evaluations", "rounds", "functions", "max_nodes")


def _least(name: str) -> Any:
    return Option(metavar="R", help=f"The least {name} to have on new rows, from 0 to 1")


def fit(
    table: Annotated[Path, Argument(metavar="TABLE", help="A file with a row for each case")],
    *,
    target: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict")] = None,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FOLDER", help="Where to write model.json and report.html")
    ] = None,
    task: Annotated[
        str | None, Option(metavar="NAME", help="classification or regression  [default: by the target]")
    ] = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="The class to detect  [default: the rarer]")] = None,
    recall: Annotated[float | None, _least("recall")] = None,
    specificity: Annotated[float | None, _least("specificity")] = None,
    precision: Annotated[float | None, _least("precision")] = None,
    miss_cost: MissCost = None,
    false_alarm_cost: FalseAlarmCost = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Rows with one value stay together; or off  [default: found]")
    ] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Test on later rows than were learnt from")] = None,
    ignore: Annotated[list[str] | None, Option(metavar="A,B", help="Columns that are not features")] = None,
    folds: Annotated[int, Option(metavar="N", min=2, max=100, help="Parts of the cross-validation")] = 5,
    mode: Annotated[str, Option(metavar="NAME", help="vote, or formula for one short formula")] = "vote",
    algo: Annotated[str, Option(metavar="NAME", help="The engine")] = "nsga2",
    repr: Annotated[str, Option(metavar="NAME", help="tree, lgp or ge")] = "tree",
    seed: Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="For the folds and the search")] = 1,
    workers: Annotated[int | None, Option(metavar="N", min=1, help="Threads  [default: 1]")] = None,
    set: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Such as table.dates=day-first, runs=64 or max_nodes=15")
    ] = None,
    force: Force = False,
) -> None:
    """Learn the best model from all rows of a table, and report what to expect of it.

    \b
    moo-nas fit patients.csv --target outcome --recall 0.9 --out model
    moo-nas fit houses.csv --target price --out model
    moo-nas predict model/model.json new.csv
    """
    from moo_nas.data.tables.labelled import load_labelled
    from moo_nas.data.tables.options import TableOptions
    from moo_nas.formulas.fitting.operating import OperatingPoint

    settings = pairs("--set", set or [])
    of_table = section(settings, "table")
    flags = {"target": target, "task": task, "positive": positive, "groups": groups, "ignore": ",".join(ignore or ())}
    own = {name: of_table.pop(name) for name in _OF_ESTIMATOR if name in of_table}
    own |= {name: settings[name] for name in _OF_ESTIMATOR if name in settings}
    options = TableOptions.of(of_table | {name: value for name, value in flags.items() if value})
    others = {key: value for key, value in settings.items() if key not in own and not key.startswith("table.")}
    parameters = {"algorithm": algo, "representation": repr, "settings": others, "random_state": seed, **own}
    rates = {"recall": recall, "specificity": specificity, "precision": precision}
    point = OperatingPoint(**rates, miss_cost=miss_cost, false_alarm_cost=false_alarm_cost)
    parameters |= {"n_jobs": workers, "mode": mode.lower(), "operating_point": point.values()}
    if out and out.is_file():
        raise UserError(f"{out} is a file. Give --out a folder, for model.json and report.html.")
    if out and (out / "study.json").exists():
        raise UserError(f"{out} holds a study, whose report would be lost. Give another --out folder.")
    labelled = load_labelled(table, options, many=True, time=time)
    _show((_classification if labelled.numbers is None else _regression)(labelled, parameters, folds), out, force)
    if out is None:
        notices.info("Nothing was saved. Add --out FOLDER to keep the model, and for a report.")


def _classification(table: "LabelledTable", parameters: dict[str, Any], folds: int) -> "FitReport":
    from moo_nas.estimator.assessment import assess
    from moo_nas.estimator.classifier import MODES, GPClassifier
    from moo_nas.estimator.report import FitReport

    if parameters["mode"] not in MODES:
        raise unknown("mode", parameters["mode"], MODES)
    return FitReport(assess(table, GPClassifier(**parameters), folds, _show_progress))


def _regression(table: "LabelledTable", parameters: dict[str, Any], folds: int) -> "RegressionReport":
    from moo_nas.estimator.regression_assessment import assess_regression
    from moo_nas.estimator.regression_report import RegressionReport
    from moo_nas.estimator.regressor import GPRegressor

    asked = [
        f"--{name.replace('_', '-')}" for name, value in parameters["operating_point"].items() if value is not None
    ]
    for name in [*asked, *parameters.keys() & {"runs", "rounds"}]:
        raise UserError(f"{name} is for classes, and {table.target!r} is a number. Leave it out, or change --task.")
    own = {name: value for name, value in parameters.items() if name not in ("mode", "operating_point")}
    return RegressionReport(assess_regression(table, GPRegressor(**own), folds, _show_progress))


def _show(report: "FitReport | RegressionReport", out: Path | None, force: bool) -> None:
    say(printable(report.conclusion), end="\n\n")
    show_table(*report.summary())
    for paragraph in report.remarks():
        say("\n" + printable(paragraph))
    for caution in report.cautions():
        notices.warning("%s", caution)
    if out:
        report.write(out, shlex.join(["moo-nas", *sys.argv[1:]]), force)
        say(f"\nModel: {out / 'model.json'}\nReport: {out / 'report.html'}")


def _show_progress(done: int, total: int) -> None:
    notices.info(f"Testing on fold {done} of {total - 1}..." if done else "Learning from all rows...")
