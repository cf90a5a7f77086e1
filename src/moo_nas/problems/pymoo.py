"""Any pymoo problem, as one of ours."""

import contextlib
import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError, warn_once
from moo_nas.core.problem import Problem
from moo_nas.core.scores import Scores
from moo_nas.problems.function import FunctionProblem
from moo_nas.variables.kinds import Binary, Choice, Integer, Permutation, Real, Variable
from moo_nas.variables.space import Variables, Vectors


class PymooProblem(FunctionProblem):
    """A pymoo problem cannot say that it takes a permutation, so say it here. pymoo's own such problems are known."""

    def __init__(self, inner: Any, permutation: bool = False) -> None:
        super().__init__(**_space_of(inner, permutation), objectives=inner.n_obj)
        self.inner, self.name = inner, f"pymoo:{type(inner).__name__.lower()}"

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

    def evaluate(self, phenotypes: Sequence[Any], semantics: bool = False) -> Scores:
        values, below, equal = self.inner.evaluate(np.array(phenotypes), return_values_of=["F", "G", "H"])
        return Scores.constrained(values, below, equal, self.equality_tolerance, complete=True)

    def score(self, phenotype: Any) -> Floats:
        return np.asarray(self.evaluate([phenotype]).values[0])

    def constraints(self, phenotype: Any) -> Floats | None:
        return np.asarray(self.evaluate([phenotype]).constraints)[0] if self.defines("constraints") else None

    def equalities(self, phenotype: Any) -> Floats | None:
        return np.asarray(self.evaluate([phenotype]).equalities)[0] if self.defines("equalities") else None

    def defines(self, method: str) -> bool:
        is_inherited = getattr(type(self), method) is getattr(PymooProblem, method)
        counts = {"constraints": self.inner.n_ieq_constr, "equalities": self.inner.n_eq_constr}
        return not is_inherited or counts.get(method) != 0

    def true_front(self) -> Floats | None:
        """pymoo's, whether it computes that or has it on its disk. Nothing is downloaded here."""
        from unittest.mock import patch

        with contextlib.suppress(Exception), patch("urllib.request.urlretrieve", side_effect=OSError) as download:
            front = np.array(self._pareto_front(), float, ndmin=2)
            return front if front.shape[1] == len(self.objectives) and np.isfinite(front).all() else None
        if download.called:
            warn_once(f"{self.name} has no IGD+ until pymoo has downloaded its front. Call its pareto_front() once.")
        return None

    def _pareto_front(self) -> Any:
        """Beyond three objectives, DTLZ and its like need to be told the directions."""
        from pymoo.util.ref_dirs import get_reference_directions

        count = len(self.objectives)
        if count <= 3 or "ref_dirs" not in inspect.signature(self.inner._calc_pareto_front).parameters:
            return self.inner.pareto_front()
        partitions = max(each for each in range(1, 20) if math.comb(count + each - 1, each) <= 2000)
        return self.inner.pareto_front(get_reference_directions("das-dennis", count, n_partitions=partitions))


def _space_of(inner: Any, permutation: bool) -> dict[str, Any]:
    """The argument that gives a `FunctionProblem` the same space."""
    if getattr(inner, "vars", None):
        return {"variables": Variables({name: _variable(each) for name, each in inner.vars.items()})}
    if permutation or {"TravelingSalesman", "FlowshopScheduling"} & {kind.__name__ for kind in type(inner).__mro__}:
        return {"variables": Vectors({"x": Permutation(inner.n_var)}, int)}
    if (kind := np.dtype(inner.vtype).kind) == "b":
        return {"variables": Vectors({"x": Binary(inner.n_var)}, bool)}
    if kind not in "fiu" or not isinstance(inner.xl, np.ndarray) or inner.xu is None:
        raise UserError(f"{type(inner).__name__} does not say what its variables are. Give it xl and xu, or vars.")
    bounds = list(zip(inner.xl, inner.xu, strict=True))
    if kind == "f":
        return {"bounds": bounds}
    integers = {f"x{index}": Integer(np.ceil(low), np.floor(high)) for index, (low, high) in enumerate(bounds)}
    return {"variables": Vectors(integers, int)}


def _variable(theirs: Any) -> Variable:
    from pymoo.core import variable

    if isinstance(theirs, variable.Choice):
        return Choice(theirs.options)
    if isinstance(theirs, variable.Binary):
        return Binary()
    return Integer(*theirs.bounds) if isinstance(theirs, variable.Integer) else Real(*theirs.bounds)
