"""Any real-valued pymoo problem, as one of ours."""

from typing import Any

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError
from moo_nas.core.problem import Problem
from moo_nas.problems.function import FunctionProblem

EQUALITY_TOLERANCE = 1e-4
"""pymoo's own."""


class PymooProblem(FunctionProblem):
    def __init__(self, inner: Any) -> None:
        if not isinstance(inner.xl, np.ndarray) or inner.xu is None or inner.vtype not in (None, float):
            raise UserError(f"{type(inner).__name__} is not a box of real numbers. Give it real bounds, xl and xu.")
        bounds = list(zip(inner.xl, inner.xu, strict=True))
        constraints = self._limits if inner.n_ieq_constr + inner.n_eq_constr else None
        super().__init__(self._values, bounds=bounds, objectives=inner.n_obj, constraints=constraints, vectorized=True)
        self.inner, self.name = inner, f"pymoo:{type(inner).__name__.lower()}"
        self._latest: dict[str, Floats] = {}

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> Problem:
        """`variables` and `objectives` size a scalable problem. WFG has no size of its own, and gets 24 and 3."""
        from pymoo.problems import get_problem

        from moo_nas.problems.synthetic import Size

        key, size = name.removeprefix("pymoo:"), Size.of(settings)
        usual = {"n_var": 24, "n_obj": 3} if key.startswith("wfg") else {}
        given = {"n_var": size.variables, "n_obj": size.objectives}
        try:
            inner = get_problem(key, **usual | {word: value for word, value in given.items() if value})
        except Exception as error:
            raise UserError(
                f"pymoo cannot build {key!r}: {error}\nCheck its name, or pass the object from Python."
            ) from None
        problem = cls(inner)
        problem.name, problem.preset = name, preset
        return problem

    def _values(self, points: Floats) -> Floats:
        self._latest = self.inner.evaluate(points, return_values_of=["F", "G", "H"], return_as_dictionary=True)
        return np.asarray(self._latest["F"])

    def _limits(self, points: Floats) -> Floats:
        """Always asked for right after the values of the same points, which pymoo computes together."""
        return np.hstack([self._latest["G"], np.abs(self._latest["H"]) - EQUALITY_TOLERANCE])
