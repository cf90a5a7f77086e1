"""Test functions: ZDT (Zitzler, Deb and Thiele 2000), DTLZ (Deb, Thiele, Laumanns and Zitzler 2005) and WFG."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.compiling.jit import copy, kernel
from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.core.problem import MAX_OBJECTIVES, CompiledProblem, Objective, Problem, Scorer
from moo_nas.core.settings import Settings, setting
from moo_nas.core.spaces import Box
from moo_nas.problems import wfg

FRONT_POINTS = 2000


@dataclass(frozen=True, kw_only=True)
class Size(Settings):
    variables: int | None = setting(None, "Variables; the usual number for the function", 2, 100_000)
    objectives: int | None = setting(None, "Objectives of a DTLZ or WFG function; 3", 2, MAX_OBJECTIVES)
    position: int | None = setting(None, "WFG's position variables, k; 2 for each objective but one, and at least 4", 1)
    data: str | None = setting(None, "Not used; a study gives its data to all its problems")


class Synthetic(CompiledProblem):
    """Hypervolume is measured from 1.1 units. An objective's unit is 1, or its range where the function scales it."""

    Settings, section = Size, "problem"

    def __init__(self, name: str, bounds: list[tuple[float, float]], units: list[int]) -> None:
        self.name, self.number, self.space = name, int(name[-1]), Box(bounds)
        self.objectives = [
            Objective(f"f{each}", reference=11 * unit / 10, unit=float(unit)) for each, unit in enumerate(units, 1)
        ]

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> Problem:
        """A name such as `dtlz2-m5` gives the number of objectives, so that one study can hold several sizes."""
        function, _, objectives = name.partition("-m")
        size = Size.of(settings | ({"objectives": objectives} if objectives else {}))
        if size.position and not name.startswith("wfg"):
            raise UserError(f"Only the WFG functions take the setting position. Leave it out for {name}.")
        families: dict[str, Any] = {"zdt": ZdtProblem, "dtlz": DtlzProblem, "wfg": WfgProblem}
        problem: Problem = families[function[:-1]](function, size)
        problem.name, problem.preset = name, preset
        return problem

    def true_front(self) -> Floats:
        """The images of optimal points, less the dominated ones."""
        import moocore

        free = len(self.objectives) - 1
        line, scattered = np.linspace([0], [1], FRONT_POINTS), np.random.default_rng(0).random((FRONT_POINTS, free))
        steps = np.tri(free + 1, free, -1)
        scattered[: 2 * len(steps)] = np.r_[steps, 1 - steps]  # the front's corners, for DTLZ and for WFG
        return np.asarray(moocore.filter_dominated(self.optimal_values(scattered if free > 1 else line)))

    def optimal_values(self, positions: Floats) -> Floats:
        """The objectives at these positions along the front, from 0 to 1 in each of its dimensions."""
        raise NotImplementedError

    def describe(self) -> dict[str, Any]:
        return {"variables": len(self.space.buffer()), "objectives": len(self.objectives)}

    def _values_at(self, positions: Floats, distance: float) -> Floats:
        points = np.full((len(positions), len(self.space.buffer())), distance)
        points[:, : positions.shape[1]] = positions
        return self.evaluate(list(points)).values


class ZdtProblem(Synthetic):
    def __init__(self, name: str, size: Size) -> None:
        if size.objectives not in (None, 2):
            raise UserError(f"{name} has 2 objectives, not {size.objectives}. DTLZ and WFG have any number.")
        variables = size.variables or (10 if name in ("zdt4", "zdt6") else 30)
        super().__init__(name, [(0, 1), *[(-5, 5) if name == "zdt4" else (0, 1)] * (variables - 1)], [1, 1])

    def scorer(self) -> Scorer:
        return Zdt(self.number)

    def optimal_values(self, positions: Floats) -> Floats:
        return self._values_at(positions, 0.0)


class DtlzProblem(Synthetic):
    def __init__(self, name: str, size: Size) -> None:
        objectives = size.objectives or 3
        variables = size.variables or objectives - 1 + {"dtlz1": 5, "dtlz7": 20}.get(name, 10)
        if variables < objectives:
            raise UserError(f"{name} needs a variable for each of its {objectives} objectives, not {variables}.")
        units = [1] * (objectives - 1) + [2 * objectives if name == "dtlz7" else 1]
        super().__init__(name, [(0, 1)] * variables, units)

    def scorer(self) -> Scorer:
        return Dtlz(self.number)

    def optimal_values(self, positions: Floats) -> Floats:
        if self.number == 4:  # undo its bias
            positions = positions**0.01
        if self.number == 7:
            positions = _where_best_so_far(lambda x: x * (1 + np.sin(3 * np.pi * x)), positions)
        return self._values_at(positions, 0.5 if self.number <= 5 else 0.0)


class WfgProblem(Synthetic):
    def __init__(self, name: str, size: Size) -> None:
        objectives = size.objectives or 3
        self.position = k = size.position or max(4, 2 * (objectives - 1))
        variables = size.variables or k + 20
        if k % (objectives - 1):
            raise UserError(f"With {objectives} objectives, position must be a multiple of {objectives - 1}, not {k}.")
        if variables <= k or (name in ("wfg2", "wfg3") and (variables - k) % 2):
            raise UserError(
                f"{name} cannot have {variables} variables. It needs more than its {k} position variables,"
                f" and WFG2 and WFG3 an even number more, such as {k + 20}."
            )
        bounds: list[tuple[float, float]] = [(0, 2 * each) for each in range(1, variables + 1)]
        super().__init__(name, bounds, [2 * each for each in range(1, objectives + 1)])

    def scorer(self) -> Scorer:
        return wfg.Wfg(self.number, self.position, self.space.buffer(), np.zeros(len(self.objectives)))

    def optimal_values(self, positions: Floats) -> Floats:
        reduced = np.column_stack([positions, np.zeros(len(positions))])
        if self.number == 2:
            reduced[:, 0] = _where_best_so_far(lambda x: x * np.cos(5 * np.pi * x) ** 2, positions[:, 0])
        values = np.empty_like(reduced)
        for row in range(len(values)):
            wfg.shape(self.number, reduced[row], values[row])
        return values

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"position": self.position}


def _where_best_so_far(gain: Any, positions: Floats) -> Floats:
    """The positions, spread over those parts of [0, 1] where `gain` is higher than at every lower position.

    These are the pieces of a disconnected front.
    """
    grid = np.linspace(0, 1, 100_001)
    kept = grid[gain(grid) == np.maximum.accumulate(gain(grid))]
    return np.asarray(kept[np.rint(positions * (len(kept) - 1)).astype(int)])


class Zdt(NamedTuple):
    """One scorer for the five functions, so that an engine's loop is compiled once for all of them."""

    number: int

    @kernel
    def score(self, x: Floats, values: Floats, semantics: Array) -> float:
        if self.number == 1:
            values[0], values[1] = zdt1(x)
        elif self.number == 2:
            values[0], values[1] = zdt2(x)
        elif self.number == 3:
            values[0], values[1] = zdt3(x)
        elif self.number == 4:
            values[0], values[1] = zdt4(x)
        else:
            values[0], values[1] = zdt6(x)
        return 0.0


@kernel
def zdt1(x: Floats) -> tuple[float, float]:
    """A convex front."""
    f1 = x[0]
    g = 1 + 9 * x[1:].sum() / (len(x) - 1)
    h = 1 - np.sqrt(f1 / g)
    return f1, g * h


@kernel
def zdt2(x: Floats) -> tuple[float, float]:
    """A concave front."""
    f1 = x[0]
    g = 1 + 9 * x[1:].sum() / (len(x) - 1)
    h = 1 - (f1 / g) ** 2
    return f1, g * h


@kernel
def zdt3(x: Floats) -> tuple[float, float]:
    """A front in five pieces."""
    f1 = x[0]
    g = 1 + 9 * x[1:].sum() / (len(x) - 1)
    h = 1 - np.sqrt(f1 / g) - f1 / g * np.sin(10 * np.pi * f1)
    return f1, g * h


@kernel
def zdt4(x: Floats) -> tuple[float, float]:
    """ZDT1's front, behind many local ones."""
    f1, total = x[0], 0.0
    for value in x[1:]:
        total += value**2 - 10 * np.cos(4 * np.pi * value) + 10
    g = 1 + total
    h = 1 - np.sqrt(f1 / g)
    return f1, g * h


@kernel
def zdt6(x: Floats) -> tuple[float, float]:
    """A concave front. Solutions lie unevenly along it, and thin out towards it."""
    f1 = 1 - np.exp(-4 * x[0]) * np.sin(6 * np.pi * x[0]) ** 6
    g = 1 + 9 * (x[1:].sum() / (len(x) - 1)) ** 0.25
    h = 1 - (f1 / g) ** 2
    return f1, g * h


class Dtlz(NamedTuple):
    """With m objectives, the first m - 1 variables give the position on a front, and the rest its distance g."""

    number: int

    @kernel
    def score(self, x: Floats, values: Floats, semantics: Array) -> float:
        position, distance = x[: len(values) - 1], x[len(values) - 1 :]
        if self.number == 1:
            plane(position, rastrigin(distance), values)
        elif self.number == 7:
            pieces(position, 1 + 9 * distance.sum() / len(distance), values)
        else:
            g = rastrigin(distance) if self.number == 3 else roots(distance) if self.number == 6 else squares(distance)
            sphere(self.number, position, g, values)
        return 0.0


@kernel
def rastrigin(distance: Floats) -> float:
    """The g of DTLZ1 and DTLZ3, which makes many local fronts."""
    g = 0.0
    for x in distance:
        g += 100 * (1 + (x - 0.5) ** 2 - np.cos(20 * np.pi * (x - 0.5)))
    return g


@kernel
def squares(distance: Floats) -> float:
    """The g of DTLZ2, DTLZ4 and DTLZ5."""
    g = 0.0
    for x in distance:
        g += (x - 0.5) ** 2
    return g


@kernel
def roots(distance: Floats) -> float:
    """The g of DTLZ6, which is steep at its optimum."""
    g = 0.0
    for x in distance:
        g += x**0.1
    return g


@kernel
def plane(position: Floats, g: float, f: Floats) -> None:
    """DTLZ1. On its front the objectives sum to a half."""
    product = (1 + g) / 2
    for index, x in enumerate(position):
        f[-1 - index] = product * (1 - x)
        product *= x
    f[0] = product


@kernel
def sphere(number: int, position: Floats, g: float, f: Floats) -> None:
    """DTLZ2 to DTLZ6, on the unit sphere. DTLZ4 crowds points to its edges; DTLZ5 and DTLZ6 narrow to a curve."""
    product = 1 + g
    for index, x in enumerate(position):
        angle = x**100.0 if number == 4 else (1 + 2 * g * x) / (2 * (1 + g)) if number >= 5 and index > 0 else x
        f[-1 - index] = product * np.sin(angle * np.pi / 2)
        product *= np.cos(angle * np.pi / 2)
    f[0] = product


@kernel
def pieces(position: Floats, g: float, f: Floats) -> None:
    """DTLZ7, whose front has 2^(m - 1) pieces."""
    copy(position, f)
    h = float(len(f))
    for x in position:
        h -= x / (1 + g) * (1 + np.sin(3 * np.pi * x))
    f[-1] = (1 + g) * h
