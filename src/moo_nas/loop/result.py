"""What a run found."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from moo_nas.analysis import indicators
from moo_nas.core.arrays import Floats, Ints
from moo_nas.core.errors import UserError, notices
from moo_nas.core.problem import Objective, Problem, names_of
from moo_nas.core.spaces import Box, beside
from moo_nas.loop.log import Log
from moo_nas.variables.space import Variables

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

BUDGET_SPENT = "its budget was spent"


def hypervolume(values: Floats | None, objectives: Sequence[Objective]) -> float | None:
    """Measured from the objectives' reference point; None if they have none. Rows that are not finite add nothing."""
    reference = [objective.reference for objective in objectives if objective.reference is not None]
    if values is None or len(reference) < len(objectives):
        return None
    return indicators.hypervolume(values, [objective.maximize for objective in objectives], reference)


@dataclass(frozen=True)
class Selection:
    """One point of a front."""

    index: int
    solution: Any
    text: str
    values: dict[str, float]
    test_values: dict[str, float] | None


@dataclass(frozen=True, repr=False)
class Result:
    """What a run found, and what it cost."""

    problem: Problem
    """As this run met it, with its own split of the data."""
    algorithm: str
    representation: str
    seed: int
    F: Floats
    """The front: a row for each distinct point, in the user's sign, sorted from the best first objective."""
    solutions: list[Any]
    """Each point's smallest phenotype: a design, a vector, a `Program` or a sentence."""
    sizes: Ints
    test_F: Floats | None
    """The same solutions scored on held-out data."""
    least_violating: list[tuple[Any, float]]
    """If nothing was feasible: the solutions that came nearest, with their violations."""
    evaluations: int
    stopped: str
    """Why the run ended, such as "its budget was spent". Empty if it has not."""
    failure_reasons: dict[str, int]
    history: list[tuple[int, Floats]]
    """The front after a growing number of evaluations; the last entry is the search's last front."""
    seconds: float
    report: dict[str, Any]
    """What the evaluator and the variant counted, such as trainings and semantic probes."""
    logged: Log
    """What `log` is made from. Its length is the number of evaluations that it holds."""

    def __repr__(self) -> str:
        run = f"{self.algorithm} with {self.representation} on {self.problem.name}"
        return f"<Result of {run}: {len(self.F)} points after {self.evaluations:,} evaluations>"

    @property
    def names(self) -> list[str]:
        """Of the objectives."""
        return names_of(self.problem)

    @property
    def texts(self) -> list[str]:
        """The solutions as text, which `initial` can read back."""
        return [self.problem.space.show(solution) for solution in self.solutions]

    @property
    def failures(self) -> int:
        """How many candidates failed."""
        return sum(self.failure_reasons.values())

    @functools.cached_property
    def log(self) -> "pd.DataFrame":
        """A row for each evaluation: number, variables or text, objectives, constraints, status, reason, seconds."""
        if len(self.logged) == 0 < self.evaluations:
            raise UserError("This run kept no log. Pass log=True, which holds for any budget.")
        if len(self.logged) < self.evaluations:
            notices.warning(
                f"The log has {len(self.logged):,} of {self.evaluations:,} evaluations; the rest were not kept."
            )
        return self.logged.to_frame()

    @property
    def hypervolume(self) -> float | None:
        """Of the front; None if the objectives have no reference point."""
        return hypervolume(self.F, self.problem.objectives)

    @property
    def test_hypervolume(self) -> float | None:
        """Of the same solutions on held-out data."""
        return hypervolume(self.test_F, self.problem.objectives)

    def select(
        self,
        method: str = "borda",
        *,
        weights: Sequence[float] | None = None,
        bounds: str | Sequence[str] = (),
    ) -> Selection:
        """Choose by `borda`, `knee` or `weights`, within bounds such as `"tpr>=0.9"`. Test scores play no part.

        On a table, a bound on a rate takes the formula that ranks best, and sets its threshold on held-out rows.
        """
        from moo_nas.analysis.selection import Thresholded, best_ranking, choose, wanted_rates

        if len(self.F) == 0:
            raise UserError("The front is empty: no candidate was feasible. See result.least_violating.")
        maximize = [objective.maximize for objective in self.problem.objectives]
        problem = self.problem
        bounds, rates = wanted_rates(bounds) if bounds and isinstance(problem, Thresholded) else (bounds, {})
        index = choose(self.F, self.names, maximize, self.sizes, method=method, weights=weights, bounds=bounds)
        if rates and isinstance(problem, Thresholded) and method == "borda" and weights is None:
            index = best_ranking(problem, self.solutions, self.F, self.sizes, bounds)
        solution, values = self.solutions[index], self.F[[index]]
        tested = None if self.test_F is None else self.test_F[[index]]
        if rates and isinstance(problem, Thresholded):
            solution = problem.moved(solution, **rates)
            values, tested = problem.evaluate([solution]).values, problem.test([solution])

        def named(values: Floats) -> dict[str, float]:
            return dict(zip(self.names, values[0].tolist(), strict=True))

        text = problem.space.show(solution)
        return Selection(index, solution, text, named(values), None if tested is None else named(tested))

    def to_frame(self) -> "pd.DataFrame":
        """A row for each point: objectives, `test_<objective>`, `selected` (the Borda choice), the text of the
        `solution`, and each variable."""
        import pandas as pd

        frame = pd.DataFrame(self.F, columns=self.names)
        if self.test_F is not None:
            frame[[f"test_{name}" for name in self.names]] = self.test_F
        selected = frame.index == (self.select().index if len(frame) else -1)
        frame = frame.assign(selected=selected.astype(int), solution=self.texts)
        space = self.problem.space
        if not isinstance(space, Box | Variables):
            return frame
        return frame.join(pd.DataFrame(beside(space.columns(self.solutions), frame.columns, "variable")))

    def plot(self) -> "Figure":
        """The front, with the Borda choice marked and the held-out scores beside it."""
        from moo_nas.analysis.plots import plot_front

        return plot_front(self.F, self.names, selected=self.select().index, test_values=self.test_F)
