"""The thesis's task: a formula whose sign tells the rare class, judged by TPR and TNR."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.jit import kernel
from moo_nas.core.problem import Objective, Problem, Scorer
from moo_nas.core.program import Program
from moo_nas.data.splits import split
from moo_nas.data.uci import load_task
from moo_nas.problems.tabular.interpreter import Interpreter
from moo_nas.problems.tabular.operations import vocabulary


class Rates(NamedTuple):
    """Scores over rows that have the positives first."""

    interpreter: Interpreter
    positives: int
    rows: int

    @staticmethod
    def over(features: Floats, positive: NDArray[np.bool_]) -> "Rates":
        order = np.argsort(~positive, kind="stable")
        return Rates(Interpreter.over(features[order]), int(positive.sum()), len(positive))

    @kernel
    def score(self, phenotype: Array, values: Floats, semantics: NDArray[np.float32]) -> float:
        self.interpreter.run(phenotype)
        outputs, negatives = self.interpreter.outputs, self.rows - self.positives
        values[0] = _flagged(outputs[: self.positives]) / self.positives
        values[1] = (negatives - _flagged(outputs[self.positives : self.rows])) / negatives
        for case in range(len(semantics)):
            semantics[case] = outputs[case]
        return 0.0


@kernel
def _flagged(outputs: Floats) -> int:
    count = 0
    for row in range(len(outputs)):
        count += outputs[row] >= 0
    return count


class TableProblem(Problem):
    section = "table"
    objectives = tuple(Objective(name, maximize=True, reference=0.0, unit=1.0) for name in ("tpr", "tnr"))

    def __init__(self, name: str, preset: str, data: Path | None = None) -> None:
        self.name, self.preset, self.table = (
            name,
            preset,
            load_task(name, None if data is None else Path(data)),
        )
        self.space = vocabulary(self.table.feature_names)
        self._split(1)

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> Problem:
        return cls(name, preset, **settings)

    def defaults(self) -> Mapping[str, Any]:
        return {"pop_size": 500, "generations": 50}

    def for_run(self, seed: int, representation: str) -> Problem:
        problem = copy.copy(self)
        problem._split(seed)
        return problem

    def _split(self, seed: int) -> None:
        self.training, self.held_out = split(self.table.positive, (0.5, 0.5), seed)
        self.cases = len(self.training)

    def scorer(self) -> Scorer:
        return Rates.over(self.table.features[self.training], self.table.positive[self.training])

    def test(self, phenotypes: Sequence[Program]) -> Floats:
        rates = Rates.over(self.table.features[self.held_out], self.table.positive[self.held_out])
        values, nothing = np.zeros((len(phenotypes), 2)), np.zeros(0, np.float32)
        for program, row in zip(phenotypes, values, strict=True):
            rates.score(program.nodes, row, nothing)
        return values

    def describe(self) -> dict[str, Any]:
        return {"preset": self.preset, "size": self.table.size, "fingerprint": self.table.fingerprint}
