"""A user's table with a numeric target: formulas of every size, judged by their error."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.problem import Problem
from moo_nas.core.settings import setting
from moo_nas.data.splits import split
from moo_nas.data.tables.encoder import Encoder
from moo_nas.data.tables.labelled import LabelledTable
from moo_nas.data.tables.options import TableOptions
from moo_nas.formulas.algebra import outputs
from moo_nas.formulas.model import RegressionModel
from moo_nas.formulas.ranges import ranges_of
from moo_nas.formulas.regression.fitter import Limits
from moo_nas.formulas.regression.space import FUNCTIONS, MAX_SIZE, MOST_NODES, Rows, Sketches, box_around
from moo_nas.problems.regression.search import FormulaSearch
from moo_nas.programs.program import Program

_FEWEST_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class RegressionSettings(TableOptions):
    data: Path | None = setting(None, "Has no effect; a study gives it to all its problems")
    held_out: float = setting(0.25, "Share of the rows that search never sees", 0.01, 0.99)
    rows: int = setting(2000, "The most training rows that formulas are fitted to", _FEWEST_ROWS, 1_000_000)
    functions: tuple[str, ...] = setting(FUNCTIONS, "What evolution builds formulas from")
    max_size: int = setting(MAX_SIZE, "The most columns, numbers and operators in a formula", 1, MOST_NODES)


class RegressionProblem(FormulaSearch):
    """Split by `seed`. Whatever is learnt comes from the training rows.

    A search finds formulas that are lucky even on left-out rows, so with n training rows each node adds 1 / n to
    `nrmse`. The front then ends where further nodes stop paying.
    """

    section = "table"

    def __init__(self, name: str, preset: str, settings: RegressionSettings, table: LabelledTable, seed: int = 1):
        assert table.numbers is not None
        self.name, self.preset, self.settings, self.table, self.seed = name, preset, settings, table, seed
        self._target, shares = table.numbers, (1 - settings.held_out, settings.held_out)
        self.training, self.held_out = split(table.labels, shares, seed, groups=table.groups)
        if min(len(self.training), len(self.held_out)) < _FEWEST_ROWS:
            raise UserError(
                f"{name} has too few rows: training and testing each need {_FEWEST_ROWS}.\n"
                "Bring more, or change table.held_out."
            )
        self._encoder = Encoder.fit(table.frame, self.training, trends=table.trends)
        rows, names = self._rows(self.training), self._encoder.names
        box, rows = box_around(rows.features, names), rows[np.arange(min(len(rows), settings.rows))]
        space = Sketches(names, settings.functions, rows, Limits(box, settings.max_size, node_cost=1 / len(rows)))
        space.table_columns = self._encoder.positions(table.frame)
        super().__init__(space)

    def defaults(self) -> Mapping[str, Any]:
        return {**super().defaults(), "evaluations": 25_000}

    def for_run(self, seed: int, representation: str) -> Problem:
        return self if seed == self.seed else type(self)(self.name, self.preset, self.settings, self.table, seed)

    def test(self, phenotypes: Sequence[Program]) -> Floats:
        """Here `nrmse` is the plain error over the deviation of these rows: the root of 1 - R2."""
        rows = self._rows(self.held_out)
        with np.errstate(all="ignore"):
            errors = np.sqrt(rows.mean((outputs(phenotypes, rows.features) - rows.target) ** 2))
        spread = rows.target.std() if np.ptp(rows.target) else self._target.std()
        return np.column_stack([errors / spread, [*map(len, phenotypes)]])

    def describe(self) -> dict[str, Any]:
        own = RegressionSettings.names() - TableOptions.names() - {"data"}
        settings = {name: value for name, value in self.settings.values().items() if name in own}
        data = {"size": self.table.size, "fingerprint": self.table.fingerprint, "columns": self.table.header}
        return {"preset": self.preset, "task": "regression", **data, **settings}

    def model(self, solution: Program | str) -> RegressionModel:
        """A solution of this run with its preprocessing, ready to predict new rows or to be exported."""
        formula = self.space.parse(solution) if isinstance(solution, str) else solution
        ranges = ranges_of(self._encoder, self.table.frame, self.training)
        return RegressionModel.predicting(self.table.target, self._encoder, formula, ranges)

    def export(self, solution: Program | str, path: str | Path) -> list[Path]:
        """Write a solution as .json, .py, .sympy or .tex."""
        return [self.model(solution).export(path)]

    def _rows(self, rows: Ints) -> Rows:
        return Rows(self._encoder.transform(self.table.frame, rows), self._target[rows], np.ones(len(rows)))
