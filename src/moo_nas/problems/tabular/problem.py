"""The thesis's task: a formula whose sign tells the rare class, judged by TPR and TNR."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError, notices
from moo_nas.core.problem import CompiledProblem, Problem, Scorer
from moo_nas.core.settings import setting
from moo_nas.data.splits import split
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.options import TableOptions
from moo_nas.data.uci import TASKS, PublishedTable, load_task
from moo_nas.formulas.algebra import each_output, weighted_sum
from moo_nas.formulas.fitting.sample import MAX_ROWS, MIN_ROWS, Sample
from moo_nas.formulas.operations import ARITHMETIC, CONSTANTS, SEARCH, USUAL, vocabulary
from moo_nas.formulas.scaled import ScaledVocabulary
from moo_nas.problems.tabular.rates import OBJECTIVES, Rates
from moo_nas.programs.program import Program
from moo_nas.programs.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

    from moo_nas.data.tables.labelled import LabelledTable
    from moo_nas.formulas.model import Model
    from moo_nas.formulas.score import Score

MAX_CASES = 4096
"""Training rows in a formula's semantics."""


@dataclass(frozen=True, kw_only=True)
class TableSettings(TableOptions):
    """The defaults are those of the `default` preset."""

    data: Path | None = setting(None, "A local copy of a published set")
    held_out: float = setting(0.5, "Share of the rows that search never sees", 0.01, 0.99)
    class_rows: int | None = setting(50_000, "The most training rows of one class; further ones are not used", 1)
    functions: tuple[str, ...] = setting(USUAL, "What evolution builds formulas from")
    constants: bool = setting(True, "Whether formulas hold numbers from -2 to 2")
    scale: bool = setting(True, "Whether evolution sees standardised columns")
    margin: float = setting(6, "Standard errors past 0 at which a training row counts in full; 0 just counts", 0, 100)
    refine: bool | None = setting(None, "Has no effect; studies of moo-nas 0.1 may name it")


_PAPER = {"class_rows": None, "functions": ARITHMETIC, "constants": False, "scale": False, "margin": 0}

_shared_vocabulary = functools.lru_cache(maxsize=16)(vocabulary)


class TableProblem(CompiledProblem):
    """A published task or a user's table, split by `seed`. Whatever is learnt comes from the training rows."""

    section = "table"
    Settings = TableSettings
    objectives = OBJECTIVES

    def __init__(
        self, name: str, preset: str, settings: TableSettings, table: "PublishedTable | LabelledTable", seed: int = 1
    ) -> None:
        self.name, self.preset, self.settings, self.table, self.seed = name, preset, settings, table, seed
        shares = (1 - settings.held_out, settings.held_out)
        training, self.held_out = split(table.positive, shares, seed, groups=table.groups)
        self.training = _capped(training, table.positive[training], settings.class_rows)
        if len(np.unique(table.positive[self.held_out])) < 2:
            raise UserError(
                f"All rows of one class of {name} are in one group, so none can be held out.\n"
                "Bring more groups of that class, or --set table.groups=off."
            )
        self.cases = min(len(self.training), MAX_CASES)
        self._features = self._encoded(self.training)
        self.space: Vocabulary = self._vocabulary()

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> Problem:
        if name not in TASKS:
            from moo_nas.data.tables.labelled import load_labelled

            options = TableOptions.of({key: settings[key] for key in TableOptions.names() & settings.keys()})
            if (own := load_labelled(name, options)).numbers is not None:
                from moo_nas.problems.regression.problem import RegressionProblem, RegressionSettings

                return RegressionProblem(name, preset, RegressionSettings.of(settings), own)
        chosen = TableSettings.of((_PAPER if preset == "paper" else {}) | settings)
        if _was_refined(chosen, preset):
            notices.warning(
                "moo-nas 0.1 added a scorecard to the formulas of a table. New fronts hold only what the engine "
                "evolved; for the most accurate model, use moo-nas fit."
            )
        if name not in TASKS:
            problem = cls(name, preset, chosen, own)
            if len(problem.training) + len(problem.held_out) < problem.table.size:
                notices.info(
                    f"Training uses {chosen.class_rows:,} rows of a class; --set table.class_rows=none uses all."
                )
            return problem
        table = load_task(name, chosen.data)
        for unused in (TableOptions.names() & settings.keys()) - {"rules", "groups" * (chosen.groups == "off")}:
            notices.warning(f"{name} has its own classes and columns, so {unused} applies to files only.")
        by_row = preset == "paper" or chosen.groups == "off" or chosen.rules == 1
        return cls(name, preset, chosen, replace(table, groups=None) if by_row else table)

    def defaults(self) -> Mapping[str, Any]:
        if self.preset == "paper":
            return {"pop_size": 500, "generations": 50}
        return {"pop_size": 500, "evaluations": 25_000, **SEARCH}

    def for_run(self, seed: int, representation: str) -> Problem:
        if seed == self.seed:
            return self
        return type(self)(self.name, self.preset, self.settings, self.table, seed)

    def scorer(self) -> Scorer:
        return self._rates(self._features, self.training, self.settings.margin)

    def test(self, phenotypes: Sequence[Program]) -> Floats:
        rates = self._rates(self._encoded(self.held_out), self.held_out)
        values, nothing = np.zeros((len(phenotypes), 2)), np.zeros(0, np.float32)
        for program, row in zip(phenotypes, values, strict=True):
            rates.score(program.nodes, row, nothing)
        return values

    def describe(self) -> dict[str, Any]:
        own = TableSettings.names() - TableOptions.names() - {"data", "refine", "margin" * (not self.settings.margin)}
        settings = {name: value for name, value in self.settings.values().items() if name in own}
        data = {"size": self.table.size, "fingerprint": self.table.fingerprint}
        if not isinstance(self.table, PublishedTable) and self.settings.rules > 1:
            data["columns"] = self.table.header
        if self.settings.rules == 1:  # It is part of what identifies a stored run.
            settings["refine"] = _was_refined(self.settings, self.preset)
        return {"preset": self.preset, **data, **settings}

    def model(self, solution: Program | str, **point: float) -> "Model":
        """A solution of this run with its preprocessing, ready to label new rows or to be exported.

        Its risk comes from the held-out rows, and so does its threshold if given a `recall`, `specificity`,
        `precision`, `miss_cost` or `false_alarm_cost`.
        """
        from moo_nas.formulas.model import Model
        from moo_nas.formulas.ranges import ranges_of

        score, promise = self._score(solution, point)
        groups = None if self.table.groups is None else self.table.groups[self.training]
        ranges = ranges_of(self._encoder, self._frame, self.training, groups)
        return replace(Model.of(self._encoder, self.table.classes, [score], ranges), promise=promise)

    def training_auc(self, solutions: Sequence[Program | str]) -> Floats:
        positive = self.table.positive[self.training]
        sample = Sample.of(self._features, positive, np.ones(len(positive)), most=MIN_ROWS)
        formulas = [self.space.parse(each) if isinstance(each, str) else each for each in solutions]
        return np.array([_auc(values, sample.positive) for values in each_output(formulas, sample.features)])

    def moved(self, solution: Program | str, **point: float) -> Program:
        """The formula less that threshold."""
        score, _ = self._score(solution, point)
        return weighted_sum([1], score.formulas, -score.threshold)

    def export(self, solution: Program | str, path: str | Path, **point: float) -> list[Path]:
        """Write a solution as .json, .py, .sympy or .tex."""
        return [self.model(solution, **point).export(path)]

    def _score(self, solution: Program | str, point: Mapping[str, float]) -> tuple["Score", str]:
        from moo_nas.formulas.fitting.operating import OperatingPoint
        from moo_nas.problems.tabular.held_out import fitted_on

        formula, rows = self.space.parse(solution) if isinstance(solution, str) else solution, self.held_out
        groups = None if self.table.groups is None else self.table.groups[rows]
        return fitted_on(formula, self._encoded(rows), self.table.positive[rows], groups, OperatingPoint.of(point))

    @functools.cached_property
    def _frame(self) -> "pd.DataFrame":
        import pandas as pd

        table = self.table
        return (
            pd.DataFrame(table.features, columns=table.feature_names)
            if isinstance(table, PublishedTable)
            else table.frame
        )

    @functools.cached_property
    def _encoder(self) -> Encoder:
        return Encoder.fit(self._frame, self.training, trends=getattr(self.table, "trends", ()))

    def _encoded(self, rows: Ints) -> Floats:
        table = self.table
        return table.features[rows] if isinstance(table, PublishedTable) else self._encoder.transform(table.frame, rows)

    def _rates(self, features: Floats, rows: Ints, margin: float = 0) -> Rates:
        features = self.space.widened(features) if isinstance(self.space, ScaledVocabulary) else features
        return Rates.over(features, self.table.positive[rows], margin)

    def _vocabulary(self) -> Vocabulary:
        table, settings = self.table, self.settings
        names = table.feature_names if isinstance(table, PublishedTable) else tuple(self._encoder.names)
        constants = CONSTANTS if settings.constants else ()
        if isinstance(table, PublishedTable) and not settings.scale:
            return _shared_vocabulary(names, settings.functions, constants)
        space = (
            ScaledVocabulary(names, settings.functions, constants, self._features[:MAX_ROWS])
            if settings.scale
            else vocabulary(names, settings.functions, constants)
        )
        if not isinstance(table, PublishedTable):
            space.table_columns = self._encoder.positions(table.frame)
        return space


def _auc(values: Floats, positive: Array) -> float:
    """The share of pairs in which the positive row has the higher value. A tie is half."""
    values = np.nan_to_num(values, nan=-np.inf)
    others = np.sort(values[~positive])
    return float(np.mean([np.searchsorted(others, values[positive], side) for side in ("left", "right")]) / len(others))


def _was_refined(settings: TableSettings, preset: str) -> bool:
    """Whether moo-nas 0.1 would have replaced the evolved front with scorecards."""
    return settings.rules == 1 and preset != "paper" if settings.refine is None else settings.refine


def _capped(rows: Ints, positive: Array, most: int | None) -> Ints:
    """The first of each class. A rate within one class does not depend on the other's size."""
    if most is None:
        return rows
    return rows[np.where(positive, np.cumsum(positive), np.cumsum(~positive)) <= most]
