"""What `moo-nas fit` says and writes about a regression, in words that a reader outside the field can follow."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from moo_nas.analysis import residuals
from moo_nas.analysis.confusion import Estimate
from moo_nas.analysis.errors import MEASURES
from moo_nas.analysis.report.parts import Code, Part, Plot, Section, Shown, Table, Text
from moo_nas.analysis.resampling import bootstrapped
from moo_nas.core.arrays import Floats
from moo_nas.estimator.regression_assessment import FORMULA, PEERS, RegressionAssessment
from moo_nas.estimator.report import importance_parts, method_text, usage_parts, write_fit
from moo_nas.formulas.algebra import rounded
from moo_nas.formulas.export.features import meaning
from moo_nas.output.wording import counted, listed

_FEW_CASES = 30


class RegressionReport:
    def __init__(self, assessment: RegressionAssessment) -> None:
        self.found, self.table, self.errors = assessment, assessment.table, assessment.errors[FORMULA]
        self.model = assessment.regressor.model_
        self._method = method_text(self.table, assessment.folds)

    @cached_property
    def scores(self) -> dict[str, dict[str, Estimate]]:
        """Of the formula and each peer, by measure."""
        return {name: errors.estimates() for name, errors in self.found.errors.items()}

    @property
    def conclusion(self) -> str:
        scores = self.scores[FORMULA]
        return (
            f"Expect the formula to predict {self.table.target!r} with an R2 of {_ranged(scores['r2']).text}, "
            f"and to be off by {_amount(scores['mae'].value)} on average."
        )

    def summary(self) -> tuple[list[str], list[list[Any]]]:
        """The header and rows of the formula's scores, for a terminal."""
        rows = [[MEASURES[key][0], *each[:3]] for key, each in self.scores[FORMULA].items()]
        return ["measure", "score", "95% from", "to"], rows

    def remarks(self) -> list[str]:
        others = [f"{self.scores[name]['r2'].value:.3f} for {name}" for name in PEERS]
        return [
            f"{self._method} On the same folds, R2 is {listed(others)}.",
            f"The formula, in {counted(len(self.model.formula), 'node')}: {self.table.target} = {self.model}",
        ]

    def cautions(self) -> list[str]:
        table = self.table
        found = [
            f"The column {name!r} alone nearly fixes {table.target!r}: their rank correlation is {alike:.3f}. If one "
            "is worked out from the other, these scores mean nothing; leave it out with --ignore."
            for name, alike in self.found.twins.items()
        ]
        if not self.scores[FORMULA]["r2"].low > 0:
            found.append("The formula is not clearly better than the mean. Do not use it without more or better data.")
        if (cases := table.size if table.groups is None else len(np.unique(table.groups))) < _FEW_CASES:
            found.append(f"There are only {cases} {'rows' if table.groups is None else 'groups'}, so all is uncertain.")
        return found

    def write(self, folder: Path, command: str, force: bool = False) -> None:
        """model.json, and report.html with its figures and tables."""
        sections = [
            Section("The data", self._data()),
            Section("The formula", self._formula()),
            Section("What to expect", self._expectations()),
            Section("Other models", self._comparison()),
            Section("Which columns matter", importance_parts(self.found.importances, "R2")),
            Section("Shorter and longer formulas", self._front()),
            Section("Use and repeat", usage_parts(folder, command)),
        ]
        cautions = (Text(each, "warning") for each in self.cautions())
        opening = [Text(f"{self._method} Ranges are 95% intervals."), *cautions]
        write_fit(folder, {"model.json": self.model}, self.conclusion, opening, sections, force)

    def _data(self) -> list[Part]:
        table = self.table
        assert table.numbers is not None
        least, median, greatest = np.quantile(table.numbers, [0, 0.5, 1])
        return [
            Text(
                f"{table.name} has {table.size:,} rows with a {table.target!r}, which runs from {_amount(least)} to "
                f"{_amount(greatest)}, with a median of {_amount(median)} and a standard deviation of "
                f"{_amount(table.numbers.std())}. "
                f"The search could use {counted(table.frame.shape[1], 'column')}: {listed(list(table.frame), 30)}."
            )
        ]

    def _formula(self) -> list[Part]:
        rows = []
        for feature in self.model.encoder.features:
            known = self.model.ranges[feature["column"]].quantiles if feature["take"] == "value" else []
            rows.append(
                [feature["name"], meaning(feature), f"{_amount(known[0])} to {_amount(known[-1])}" if known else ""]
            )
        folds = [[Shown(number, str(number)), Code(each)] for number, each in enumerate(self.found.formulas, 1)]
        return [
            Text(f"{self.table.target} = {self.model}", "code"),
            Text(
                f"This is the whole model, in the table's own units: {counted(len(self.model.formula), 'node')}, "
                "counting every column, number and operator. It has no pole within the ranges below, or a little "
                "beyond them. Further out, nothing in the table speaks for it."
            ),
            Table("features", "What the formula's names stand for.", ["name", "meaning", "range in training"], rows),
            Table(
                "folds",
                "The formula of each fold. Where they differ, the table does not settle the form.",
                ["fold", "formula"],
                folds,
                folded=True,
            ),
        ]

    def _expectations(self) -> list[Part]:
        errors, target = self.errors, self.table.target
        rows = [
            [MEASURES[key][0], *(Shown(value, _amount(value)) for value in each[:3]), MEASURES[key][1]]
            for key, each in self.scores[FORMULA].items()
        ]
        low, high = np.quantile(errors.truth - errors.predicted, [0.05, 0.95])
        return [
            Table("scores", "Scores on left-out rows.", ["measure", "score", "95% from", "to", "meaning"], rows),
            Text(f"In 90% of left-out rows, the truth less the prediction was {_amount(low)} to {_amount(high)}."),
            Plot(
                "predictions",
                "Each left-out row's true value against its prediction. Exact ones lie on the diagonal.",
                partial(residuals.plot_predictions, errors, target),
            ),
            Plot(
                "residuals",
                "The errors. A curve shows something that the formula misses, and a funnel that its errors grow.",
                partial(residuals.plot_residuals, errors, target),
            ),
        ]

    def _comparison(self) -> list[Part]:
        def leads(weights: Floats) -> dict[str, float]:
            scores = {name: each.scores(weights)["r2"] for name, each in self.found.errors.items()}
            return {name: scores[name] - scores[FORMULA] for name in PEERS}

        gaps = bootstrapped(leads, len(self.errors.truth), self.errors.groups)
        rows = [
            [
                name,
                _ranged(scores["r2"]),
                *(_ranged(scores[key], _amount) for key in ("rmse", "mae")),
                _ranged(gaps[name], "{:+.3f}".format) if name in gaps else Shown(0.0, ""),
            ]
            for name, scores in self.scores.items()
        ]
        verdicts = [
            f"The formula predicts {'worse' if gap.low > 0 else 'better'} than {name}."
            if gap.low > 0 or gap.high < 0
            else f"These rows do not tell the formula apart from {name}."
            for name, gap in gaps.items()
        ]
        caption = "The same folds and columns. The last two models have scikit-learn's default settings."
        header = ["model", "R2", "RMSE", "MAE", "R2 less the formula's"]
        return [Text(" ".join(verdicts)), Table("models", caption, header, rows)]

    def _front(self) -> list[Part]:
        front = self.found.regressor.front_
        rows = [
            ["*" * selected, Shown(size, str(size)), Shown(rmse, _amount(rmse)), Code(formula)]
            for selected, size, rmse, formula in front[["selected", "size", "rmse", "formula"]].to_numpy().tolist()
        ]
        return [
            Text(
                "The best formula of each size. These errors are the search's own estimates, by which it chose the "
                "starred one; the scores above test that choice too. For a shorter model, add --set max_nodes=N."
            ),
            Table("front", "Error against size.", ["", "nodes", "expected RMSE", "formula"], rows),
        ]


def _amount(value: float) -> str:
    """In the target's units, to four digits."""
    return f"{rounded(value, 4):,.10g}"


def _ranged(estimate: Estimate, shown: Callable[[float], str] = "{:.3f}".format) -> Shown:
    return Shown(estimate.value, f"{shown(estimate.value)} ({shown(estimate.low)} to {shown(estimate.high)})")
