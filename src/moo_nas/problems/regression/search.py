"""The search for formulas on given rows."""

from collections.abc import Mapping
from typing import Any

from moo_nas.core.problem import CompiledProblem, Objective, Scorer
from moo_nas.formulas.regression.space import MAX_SIZE, Sketches
from moo_nas.programs.program import Program

MAX_CASES = 512
"""Training rows in a formula's semantics."""

SEARCH: dict[str, Any] = {
    "algorithm": "nsga2",
    "pop_size": 100,
    "tree.max_depth": 8,
    "tree.initial_depth": 2,
    "tree.inner_points": 0.5,
    "ge.initial_depth": 3,
    "lgp.max_length": 30,
}


class FormulaSearch(CompiledProblem):
    """`nrmse` is the root mean square of the leave-one-out residuals, over the target's deviation."""

    name = "the table"
    space: Sketches

    def __init__(self, space: Sketches) -> None:
        self.space, self.cases, beyond = space, min(len(space.rows), MAX_CASES), space.limits.max_size + 1.0
        self.objectives = (
            Objective("nrmse", reference=1.0, unit=1.0),
            Objective("size", reference=beyond, unit=beyond),
        )

    def defaults(self) -> Mapping[str, Any]:
        return SEARCH | {"tree.max_nodes": max(MAX_SIZE, self.space.limits.max_size)}

    def free_objectives(self, phenotype: Program) -> Mapping[str, float]:
        return {"size": len(phenotype)}

    def scorer(self) -> Scorer:
        return self.space.fitter()
