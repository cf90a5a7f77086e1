"""Test functions: ZDT (Zitzler, Deb and Thiele 2000) and DTLZ (Deb, Thiele, Laumanns and Zitzler 2005)."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError
from moo_nas.core.jit import kernel
from moo_nas.core.problem import MAX_OBJECTIVES, Objective, Problem, Scorer
from moo_nas.core.settings import Settings, setting
from moo_nas.core.spaces import Box


@dataclass(frozen=True, kw_only=True)
class Size(Settings):
    variables: int | None = setting(None, "Variables; the usual number for the function", 2, 100_000)
    objectives: int | None = setting(None, "Objectives of a DTLZ function; 3", 2, MAX_OBJECTIVES)
    data: str | None = setting(None, "Not used; a study gives its data to all its problems")


class Synthetic(Problem):
    def __init__(self, name: str, size: Size) -> None:
        number, scalable = int(name[-1]), name.startswith("dtlz")
        objectives = size.objectives or 2 + scalable
        usual = objectives - 1 + 5 * number if scalable else 30 if number <= 3 else 10
        variables = size.variables or usual
        if (objectives != 2 and not scalable) or variables < objectives:
            raise UserError(
                f"{name} cannot have {objectives} objectives and {variables} variables."
                " ZDT has 2 objectives, and DTLZ needs a variable for each."
            )
        self.name, self._scorer = name, Dtlz(number) if scalable else Zdt(number)
        self.space = Box([(0, 1)] + [(-5, 5) if name == "zdt4" else (0, 1)] * (variables - 1))
        self.objectives = [Objective(f"f{each + 1}", reference=1.1, unit=1.0) for each in range(objectives)]

    Settings = Size

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> Problem:
        problem = cls(name, Size.of(settings))
        problem.preset = preset
        return problem

    def scorer(self) -> Scorer:
        return self._scorer

    def true_front(self) -> Floats:
        """The images of points with optimal distance variables, less the dominated ones."""
        import moocore

        free = len(self.objectives) - 1
        points = np.full((2000, len(self.space.buffer())), 0.5 if isinstance(self._scorer, Dtlz) else 0.0)
        points[:, :free] = np.random.default_rng(0).random((2000, free)) if free > 1 else np.linspace([0], [1], 2000)
        return np.asarray(moocore.filter_dominated(self.evaluate(list(points)).values))

    def describe(self) -> dict[str, Any]:
        return {"variables": len(self.space.buffer()), "objectives": len(self.objectives)}


class Zdt(NamedTuple):
    number: int

    @kernel
    def score(self, x: Floats, values: Floats, semantics: Array) -> float:
        total = 0.0
        for value in x[1:]:
            total += value**2 - 10 * np.cos(4 * np.pi * value) + 10 if self.number == 4 else value
        f1, g = x[0], 1 + 9 * total / (len(x) - 1)
        if self.number == 4:
            g = 1 + total
        elif self.number == 6:
            f1 = 1 - np.exp(-4 * f1) * np.sin(6 * np.pi * f1) ** 6
            g = 1 + 9 * (total / (len(x) - 1)) ** 0.25
        h = 1 - (f1 / g) ** 2 if self.number == 2 or self.number == 6 else 1 - np.sqrt(f1 / g)
        if self.number == 3:
            h -= f1 / g * np.sin(10 * np.pi * f1)
        values[0], values[1] = f1, g * h
        return 0.0


class Dtlz(NamedTuple):
    number: int

    @kernel
    def score(self, x: Floats, values: Floats, semantics: Array) -> float:
        linear, free, g = self.number == 1, len(values) - 1, 0.0
        for value in x[free:]:
            offset = value - 0.5
            g += 100 * (1 + offset**2 - np.cos(20 * np.pi * offset)) if linear else offset**2
        radius = (1 + g) / 2 if linear else 1 + g
        for variable in range(free):
            angle = x[variable] * np.pi / 2
            values[free - variable] = radius * (1 - x[variable] if linear else np.sin(angle))
            radius *= x[variable] if linear else np.cos(angle)
        values[0] = radius
        return 0.0
