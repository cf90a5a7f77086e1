"""What `moo-nas fit` says and writes about a classifier, in words that a reader outside the field can follow."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from moo_nas import __version__
from moo_nas.analysis import curves
from moo_nas.analysis.confusion import Estimate
from moo_nas.analysis.report.page import reporting, write_page
from moo_nas.analysis.report.parts import Part, Plot, Section, Shown, Table, Text
from moo_nas.analysis.resampling import bootstrapped
from moo_nas.core.arrays import Floats
from moo_nas.data.tables.labelled import LabelledTable
from moo_nas.estimator.assessment import PEERS, Assessment, cases_by_class
from moo_nas.estimator.folds import Fold
from moo_nas.formulas.export.features import meaning
from moo_nas.formulas.model import Model
from moo_nas.output.wording import counted, listed

_NAMES = {"vote": "the vote", "formula": "the one formula"} | {name: name for name in PEERS}
_MEASURES = {
    "tpr": ("recall (sensitivity)", "Of the positive rows, the share that is flagged"),
    "tnr": ("specificity", "Of the negative rows, the share that is passed"),
    "precision": ("precision (PPV)", "Of the flagged rows, the share that is positive"),
    "npv": ("negative predictive value", "Of the passed rows, the share that is negative"),
    "accuracy": ("accuracy", "The share of rows that get the right class"),
    "balanced_accuracy": ("balanced accuracy", "The same, were the classes equally common"),
    "roc_auc": ("ROC AUC", "How often a row of the class outranks another row; 0.5 is chance"),
    "average_precision": ("average precision", "Precision over all recalls; chance is the class's share"),
    "brier": ("Brier score", "The mean squared error of the risks; lower is better"),
}
_FEW_CASES, _MOST_CURVES, _MOST_BARS = 30, 7, 20


class FitReport:
    def __init__(self, assessment: Assessment) -> None:
        self.found, self.table, self.mode = assessment, assessment.table, assessment.mode
        self.is_binary = len(self.table.classes) == 2
        self.risks, self.confusion = assessment.risks[self.mode], assessment.confusions[self.mode]
        self.cases = cases_by_class(self.table, np.arange(self.table.size))

    @cached_property
    def scores(self) -> dict[str, dict[str, Estimate]]:
        """Of each mode and each peer, by measure."""
        found, rates = self.found, self.found.rates
        return {name: rates.get(name, {}) | risks.estimates(found.groups) for name, risks in found.risks.items()}

    @property
    def conclusion(self) -> str:
        scores, table = self.scores[self.mode], self.table
        if self.found.giveaways:
            return f"{listed([*map(repr, self.found.giveaways)], 3)} may give {table.target!r} away. Check that first."
        if not self.is_binary:
            return (
                f"Expect the model to tell the {len(table.classes)} classes of {table.target!r} apart with a balanced "
                f"accuracy of {_percent(scores['balanced_accuracy'])}."
            )
        return (
            f"Expect the model to catch {_percent(scores['tpr'])} of new rows whose {table.target!r} is "
            f"{table.classes[1]!r}, and to pass {_percent(scores['tnr'])} of the others."
        )

    def summary(self) -> tuple[list[str], list[list[Any]]]:
        """The header and rows of the model's scores, for a terminal."""
        rows = [[_MEASURES[key][0], *each[:3], each.counts] for key, each in self._measures(self.mode).items()]
        return ["measure", "score", "95% from", "to", "counts"], rows

    def remarks(self) -> list[str]:
        others = [
            f"{self.scores[name]['roc_auc'].value:.3f} for {_NAMES[name]}" for name in self.scores if name != self.mode
        ]
        return [
            f"{self._method} On the same folds, ROC AUC is {listed(others)}.",
            self._rule(self.mode),
            f"The one formula: {self.model('formula')}",
        ]

    def cautions(self) -> list[str]:
        table, scores = self.table, self.scores[self.mode]
        found = [
            f"The column {name!r} gives the label away: alone it has a balanced accuracy of {alone:.2f}. If it is "
            f"known only after {table.target!r} is, these scores mean nothing; leave it out with --ignore."
            for name, alone in self.found.giveaways.items()
        ]
        if scores["roc_auc"].low <= 0.5:
            found.append("The model is not clearly better than chance. Do not use it without more or better data.")
        if self.cases.min() < _FEW_CASES:
            cases = counted(int(self.cases.min()), "row" if table.groups is None else "group")
            found.append(f"Only {cases} have the class {table.classes[self.cases.argmin()]!r}, so all is uncertain.")
        if self.found.refusals:
            found.append(
                f"In {self.found.refusals} of the folds no threshold met the request, and the final model's was used."
            )
        return found

    def model(self, mode: str) -> Model:
        return replace(self.found.classifiers[mode].model_, classes=self.table.classes)

    def write(self, folder: Path, command: str, force: bool = False) -> None:
        """model.json, formula.json, and report.html with its figures and tables."""
        models = {"model.json": self.model(self.mode), "formula.json": self.model("formula")}
        sections = [
            Section("The data", self._data()),
            Section("What to expect", self._expectations()),
            Section("Ranking and risk", self._curves()),
            Section("Other models", self._comparison()),
            Section("Which columns matter", importance_parts(self.found.importances, "ROC AUC")),
            Section("The one formula", self._formula()),
            Section("Use and repeat", usage_parts(folder, command)),
        ]
        opening = [
            Text(f"{self._method} Ranges are 95% intervals."),
            *(Text(each, "warning") for each in self.cautions()),
        ]
        write_fit(folder, models, self.conclusion, opening, sections, force)

    @property
    def _method(self) -> str:
        return method_text(self.table, self.found.folds)

    def _measures(self, name: str) -> dict[str, Estimate]:
        return {key: self.scores[name][key] for key in _MEASURES if key in self.scores[name]}

    def _rule(self, mode: str) -> str:
        model = self.model(mode)
        if not self.is_binary:
            return "A row gets the class that would be likeliest if the classes were equally common."
        risk, promise = expit(model.risks[0].shift), self.found.classifiers[mode].promise_
        advice = "" if model.promise else " --recall, --specificity, --precision or --miss-cost set another."
        rule = f"A row is flagged as {model.classes[1]!r} at a risk of {risk:.1%} or more."
        return f"{rule} {promise and promise.basis}{advice}"

    def _data(self) -> list[Part]:
        table, counts = self.table, np.bincount(self.table.labels)
        names = [name + " (positive)" * (self.is_binary and at == 1) for at, name in enumerate(table.classes)]
        columns = {"class": names, "rows": counts.tolist(), "share": [_share(each / table.size) for each in counts]}
        columns |= {} if table.groups is None else {"groups": self.cases.tolist()}
        positive = f" The positive class, which the model flags, is {table.classes[1]!r}." * self.is_binary
        return [
            Text(
                f"{table.name} has {table.size:,} labelled rows. The model predicts {table.target!r} from "
                f"{counted(table.frame.shape[1], 'column')}: {listed(list(table.frame), 30)}.{positive}"
            ),
            Table("classes", "The rows of each class.", [*columns], list(zip(*columns.values(), strict=True))),
        ]

    def _expectations(self) -> list[Part]:
        classes, confusion = self.table.classes, self.confusion
        rows = [
            [_MEASURES[key][0], *_cells(each), each.counts, _MEASURES[key][1]]
            for key, each in self._measures(self.mode).items()
        ]
        counts = [[name, *row] for name, row in zip(classes, confusion.counts.tolist(), strict=True)]
        parts: list[Part] = [
            Text(self._rule(self.mode)),
            Table(
                "scores", "Scores on left-out rows.", ["measure", "score", "95% from", "to", "counts", "meaning"], rows
            ),
            Table(
                "confusion",
                "The confusion matrix: left-out rows by their true class, and by their predicted one.",
                ["true class", *(f"predicted {name}" for name in classes)],
                counts,
            ),
        ]
        if self.is_binary:
            return [*parts, self._thresholds()]
        recalls = [
            [name, *_cells(each), each.counts] for name, each in zip(classes, confusion.recalls().values(), strict=True)
        ]
        return [
            *parts,
            Table("recalls", "Each class's recall.", ["class", "recall", "95% from", "to", "counts"], recalls),
        ]

    def _thresholds(self) -> Table:
        (ranking,), rows = self.risks.rankings.values(), []
        for risk in (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9):
            flagged, positive = ranking.scores >= risk, ranking.positive
            if flagged.any():
                rates = (
                    flagged.mean(),
                    flagged[positive].mean(),
                    1 - flagged[~positive].mean(),
                    positive[flagged].mean(),
                )
                rows.append([Shown(risk, f"{risk:.0%}"), *map(_share, rates)])
        header = ["flag at a risk of", "rows flagged", "recall", "specificity", "precision"]
        return Table("thresholds", "What other thresholds give on the left-out rows.", header, rows or [[np.nan] * 5])

    def _curves(self) -> list[Part]:
        scores, worth, risks = self.scores[self.mode], self.confusion.worth, self.found.risks
        if self.is_binary:
            drawn = {_NAMES[name]: risks[name].rankings[1] for name in dict.fromkeys([self.mode, *risks])}
            own, which = {"": self.risks.rankings[1]}, ""
            recall, specificity, precision = (scores[key].value for key in ("tpr", "tnr", "precision"))
            points = [recall, specificity], [recall, precision]
            predicted, observed = scores["mean_risk"].value, self.risks.labels.mean()
            text = f"The mean predicted risk is {predicted:.1%}, and {observed:.1%} of the rows are positive."
        else:
            rankings = sorted(self.risks.rankings.items(), key=lambda item: -item[1].positive.sum())[:_MOST_CURVES]
            own = drawn = {self.table.classes[label]: ranking for label, ranking in rankings}
            which = f" The {_MOST_CURVES} commonest classes are drawn." * (len(self.risks.rankings) > _MOST_CURVES)
            points, text = ([], []), "Each class is set against all the others."
        return [
            Text(f"{text} Risks hold where the classes are as common as in this table."),
            Plot(
                "roc",
                f"ROC curves: each threshold's recall and false alarms. The diagonal is chance.{which}",
                partial(curves.plot_roc, drawn, points[0]),
            ),
            Plot(
                "precision-recall",
                f"Precision-recall curves: how many of the flagged rows are rightly flagged.{which}",
                partial(curves.plot_precision, drawn, points[1]),
            ),
            Plot(
                "calibration",
                "Calibration: rows in bands of predicted risk, and the share that had the outcome. "
                f"True risks lie on the diagonal.{which}",
                partial(curves.plot_calibration, own, worth),
            ),
        ]

    def _comparison(self) -> list[Part]:
        risks, keys = self.found.risks, ["roc_auc", "average_precision", "brier"]

        def leads(weights: Floats) -> dict[str, float]:
            areas = {name: each.scores(weights)["roc_auc"] for name, each in risks.items()}
            return {name: area - areas[self.mode] for name, area in areas.items()}

        gaps = bootstrapped(leads, len(self.risks.labels), self.found.groups)
        rows = [
            [
                _NAMES[name] + " (model.json)" * (name == self.mode),
                *(_ranged(self.scores[name][key]) for key in keys),
                _ranged(gaps[name], "+") if name != self.mode else Shown(0.0, ""),
            ]
            for name in dict.fromkeys([self.mode, *risks])
        ]
        better, worse = (
            [_NAMES[name] for name, gap in gaps.items() if sign * gap.low > 0 and sign * gap.high > 0]
            for sign in (1, -1)
        )
        verdicts = [f"It ranks rows better than {listed(worse)}."] * bool(worse)
        verdicts += [f"It ranks rows worse than {listed(better)}."] * bool(better)
        unclear = [_NAMES[name] for name in gaps if name != self.mode and _NAMES[name] not in better + worse]
        verdicts += [f"These rows do not tell it apart from {listed(unclear)}."] * bool(unclear)
        header = ["model", *(_MEASURES[key][0] for key in keys), "ROC AUC less the model's"]
        return [
            Text(
                f"The model is {_NAMES[self.mode]}. The vote adds evolved formulas to a scorecard. {' '.join(verdicts)}"
            ),
            Table(
                "models",
                "The same folds and columns. The last two models have scikit-learn's default settings.",
                header,
                rows,
            ),
        ]

    def _formula(self) -> list[Part]:
        model, rates = self.model("formula"), self.scores["formula"]
        shown = [
            f"a {_MEASURES[key][0]} of {_percent(rates[key])}"
            for key in ("tpr", "tnr", "balanced_accuracy")
            if key in rates
        ]
        parts: list[Part] = [
            Text("A rule to work out by hand, in the table's own units. It is saved as formula.json."),
            Text(str(model), "code"),
            Text(f"Such a formula had {listed(shown)} on left-out rows."),
        ]
        if self.is_binary:
            (score,) = model.scores
            odds = f"{score.scale:.4g} * S {score.log_odds_at(0):+.4g}".replace("+", "+ ").replace(" -", " - ")
            parts.append(Text(f"If S is the sum on the left, the risk is 1 / (1 + exp(-({odds})))."))
        else:
            parts.append(Text("The class with the highest value wins."))
        rows = [[feature["name"], meaning(feature)] for feature in model.encoder.features]
        return [*parts, Table("features", "What the formula's names stand for.", ["name", "meaning"], rows)]


def method_text(table: LabelledTable, folds: Sequence[Fold]) -> str:
    """Where the scores come from."""
    whole, tested = (
        " Each group of rows stayed whole." * (table.groups is not None),
        sum(len(each.test) for each in folds),
    )
    how = (
        f"{len(folds)}-fold cross-validation, in which each row was scored by a model fitted without it"
        if table.times is None
        else f"the latest {tested:,} rows by {table.times.name!r}, in "
        f"{counted(len(folds), 'period')} that were each scored by a model fitted on earlier rows"
    )
    return f"The model learnt from all {table.size:,} rows. Its scores come from {how}.{whole}"


def importance_parts(falls: pd.DataFrame, measure: str) -> list[Part]:
    """`falls` has a row for each fold, and how far the `measure` falls there for each column."""
    means = falls.mean().sort_values(ascending=False, kind="stable")
    rows = [[str(name), mean, falls[name].min(), falls[name].max()] for name, mean in means.items()]
    label = f"fall in {measure} when the column is shuffled"
    return [
        Text(
            "A column matters if the model does worse on left-out rows once that column's values are shuffled among "
            "them. Columns that say the same thing share the credit, and none is shown to be a cause."
        ),
        Plot(
            "columns",
            "The columns that the model relies on most.",
            partial(curves.plot_bars, means[:_MOST_BARS].to_dict(), label),
        ),
        Table(
            "columns",
            f"Every column: the {label}.",
            ["column", "mean", "least in a fold", "most in a fold"],
            rows,
            folded=True,
        ),
    ]


def usage_parts(folder: Path, command: str) -> list[Part]:
    model = shlex.quote(str(folder / "model.json"))
    return [
        Text("To predict new rows, and to check the model on rows whose outcome is known:"),
        Text(f"moo-nas predict {model} new.csv\nmoo-nas evaluate {model} labelled.csv", "code"),
        Text(
            "These scores hold for rows like the table's. Check them again at another site or time. "
            f"Made by moo-nas {__version__} with:"
        ),
        Text(command, "code"),
    ]


def write_fit(
    folder: Path,
    models: Mapping[str, Any],
    conclusion: str,
    opening: Sequence[Part],
    sections: Sequence[Section],
    force: bool,
) -> None:
    """The report, and the models by their files' names. Nothing is written if somebody else's file is in the way."""
    with reporting(folder, force, needed=[*models]) as drafts:
        for name, model in models.items():
            model.export(drafts / name)
        write_page(drafts, conclusion, opening, sections)


def _percent(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({estimate.low:.0%} to {estimate.high:.0%})"


def _share(value: float) -> Shown:
    return Shown(float(value), f"{value:.1%}")


def _cells(estimate: Estimate) -> list[Shown]:
    return [Shown(value, "" if np.isnan(value) else f"{value:.3f}") for value in estimate[:3]]


def _ranged(estimate: Estimate, sign: str = "") -> Shown:
    return Shown(estimate.value, f"{estimate.value:{sign}.3f} ({estimate.low:{sign}.3f} to {estimate.high:{sign}.3f})")
