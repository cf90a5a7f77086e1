"""Real vectors, with Deb's bounded simulated binary crossover and polynomial mutation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.jit import copy, kernel
from moo_nas.core.random import Random
from moo_nas.core.representation import Representation, Variation
from moo_nas.core.settings import setting
from moo_nas.core.spaces import Box


@dataclass(frozen=True, kw_only=True)
class Real(Representation):
    spaces = (Box,)

    crossover_index: float = setting(15.0, "SBX's distribution index; higher keeps children nearer", 0, 1e4)
    mutation_index: float = setting(20.0, "Polynomial mutation's distribution index", 0, 1e4)
    variable_rate: float | None = setting(None, "Chance that a variable mutates; 1 over their number", 0, 1)

    def bind(self, space: Box) -> Variation:
        rate = 1 / len(space.low) if self.variable_rate is None else self.variable_rate
        return RealVariation(space.low, space.high, self.crossover_index + 1, self.mutation_index + 1, rate)


class RealVariation(NamedTuple):
    low: Floats
    high: Floats
    crossover_power: float
    mutation_power: float
    rate: float

    def blank(self) -> Floats:
        return np.zeros(len(self.low))

    @kernel
    def sample(self, child: Floats, random: Random) -> int:
        for variable in range(len(child)):
            child[variable] = self.low[variable] + random.uniform() * (
                self.high[variable] - self.low[variable]
            )
        return len(child)

    @kernel
    def cross(self, mother: Floats, father: Floats, child: Floats, random: Random) -> int:
        """Half of the variables cross, and each takes the value of either of SBX's two children."""
        power = self.crossover_power
        for variable in range(len(child)):
            child[variable] = mother[variable]
            half_gap, coin = abs(mother[variable] - father[variable]) / 2, random.below(4)
            if coin < 2 and half_gap > 1e-14 * abs(mother[variable]):
                middle = (mother[variable] + father[variable]) / 2
                room = self.high[variable] - middle if coin else middle - self.low[variable]
                draw = random.uniform() * (2 - (half_gap / room) ** power)
                spread = (draw if draw <= 1 else 1 / (2 - draw)) ** (1 / power)
                child[variable] = self.clip(variable, middle + (2 * coin - 1) * spread * half_gap)
        return len(child)

    @kernel
    def mutate(self, parent: Floats, child: Floats, random: Random) -> int:
        copy(parent, child)
        variable = random.gap(self.rate)
        while variable < len(child):
            value, width, draw = (
                child[variable],
                self.high[variable] - self.low[variable],
                2 * random.uniform(),
            )
            if width > 0:
                down = draw < 1
                room, draw = (
                    (value - self.low[variable], draw) if down else (self.high[variable] - value, 2 - draw)
                )
                step = 1 - (draw + (1 - draw) * (1 - room / width) ** self.mutation_power) ** (
                    1 / self.mutation_power
                )
                child[variable] = self.clip(variable, value + (-step if down else step) * width)
            variable += 1 + random.gap(self.rate)
        return len(child)

    @kernel
    def clip(self, variable: int, value: float) -> float:
        return float(min(max(value, self.low[variable]), self.high[variable]))

    @kernel
    def decode(self, genome: Floats, out: Floats) -> int:
        return copy(genome, out)
