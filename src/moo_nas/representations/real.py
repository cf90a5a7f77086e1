"""Real vectors, with Deb's bounded simulated binary crossover and polynomial mutation."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from moo_nas.compiling.jit import copy, kernel
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.random import Random
from moo_nas.core.representation import Genes, Representation, Variation
from moo_nas.core.settings import setting
from moo_nas.core.spaces import Box, Space


@dataclass(frozen=True, kw_only=True)
class RealVectors(Representation):
    """Vectors of reals within bounds, with simulated binary crossover (SBX) and polynomial mutation."""

    name = "real"
    spaces: ClassVar[tuple[type[Space], ...]] = (Box,)

    crossover_index: float = setting(15.0, "SBX's distribution index; higher keeps children nearer", 0, 1e4)
    mutation_index: float = setting(20.0, "Polynomial mutation's distribution index", 0, 1e4)
    variable_rate: float | None = setting(None, "Chance that a variable mutates; 1 over their number", 0, 1)
    repair: bool = setting(True, "Whether children are moved onto the problem's equality constraints")

    def bounds(self, space: Box) -> Box | None:
        return space

    def identity(self, space: Any) -> dict[str, Any]:
        """A run that repairs nothing is stored without that setting."""
        return {name: value for name, value in self.values().items() if name != "repair" or value}

    def movable(self, space: Any) -> Genes | None:
        return Genes(space.low, space.high, np.ones(len(space.low), bool)) if self.repair else None

    def encode(self, space: Any, phenotype: Any, sample: Array) -> Array:
        return np.array(phenotype)

    def bind(self, space: Any) -> Variation:
        return self.between(space.low, space.high, len(space.low))

    def between(self, low: Floats, high: Floats, variables: int) -> "RealVariation":
        rate = 1 / variables if self.variable_rate is None else self.variable_rate
        powers = self.crossover_index + 1, self.mutation_index + 1
        return RealVariation(low, high, *powers, rate, np.zeros(len(low), np.int64))


class RealVariation(NamedTuple):
    low: Floats
    high: Floats
    crossover_power: float
    mutation_power: float
    rate: float
    crossing: Ints
    """Room for the variables that cross."""

    def blank(self) -> Floats:
        return np.zeros(len(self.low))

    @kernel
    def sample(self, child: Floats, random: Random) -> int:
        for variable in range(len(child)):
            child[variable] = self.low[variable] + random.uniform() * (self.high[variable] - self.low[variable])
        return len(child)

    @kernel
    def cross(self, mother: Floats, father: Floats, child: Floats, random: Random) -> int:
        """Half of the variables cross, and each takes the value of either of SBX's two children."""
        count = 0
        for variable in range(len(child)):
            child[variable], self.crossing[count] = mother[variable], variable
            count += (random.below(2) == 0) & (abs(mother[variable] - father[variable]) > 1e-14 * abs(mother[variable]))
        for variable in self.crossing[:count]:
            half_gap, middle = abs(mother[variable] - father[variable]) / 2, (mother[variable] + father[variable]) / 2
            upper = random.below(2)
            room = upper * (self.high[variable] - middle) + (1 - upper) * (middle - self.low[variable])
            draw = random.uniform() * (2 - _power(half_gap / room, self.crossover_power))
            spread = _root(min(draw, 1.0) / min(2 - draw, 1.0), self.crossover_power)
            child[variable] = self.clip(variable, middle + (2 * upper - 1) * spread * half_gap)
        return len(child)

    @kernel
    def mutate(self, parent: Floats, child: Floats, random: Random) -> int:
        copy(parent, child)
        variable = random.gap(self.rate)
        while variable < len(child):
            value, width, draw = child[variable], self.high[variable] - self.low[variable], 2 * random.uniform()
            if width > 0:
                down = draw < 1
                room, draw = (value - self.low[variable], draw) if down else (self.high[variable] - value, 2 - draw)
                step = 1 - (draw + (1 - draw) * (1 - room / width) ** self.mutation_power) ** (1 / self.mutation_power)
                child[variable] = self.clip(variable, value + (-step if down else step) * width)
            variable += 1 + random.gap(self.rate)
        return len(child)

    @kernel
    def clip(self, variable: int, value: float) -> float:
        return float(min(max(value, self.low[variable]), self.high[variable]))

    @kernel
    def decode(self, genome: Floats, out: Floats) -> int:
        return copy(genome, out)


@kernel
def _power(base: float, power: float) -> float:
    """SBX's usual index, 15, makes the power 16, which needs no call to the slow `pow`."""
    return base**16 if power == 16 else float(base**power)


@kernel
def _root(base: float, power: float) -> float:
    return float(np.sqrt(np.sqrt(np.sqrt(np.sqrt(base)))) if power == 16 else base ** (1 / power))
