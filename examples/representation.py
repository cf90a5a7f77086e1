"""A representation in plain Python: real vectors as Gray-coded bits."""

from dataclasses import dataclass

import numpy as np

from moo_nas import Box, SimpleRepresentation, optimize


@dataclass(frozen=True, kw_only=True)
class Gray(SimpleRepresentation):
    spaces = (Box,)

    bits: int = 16

    def sample(self, space, random):
        return random.integers(2, size=self.bits * len(space.low), dtype=np.uint8)

    def cross(self, space, mother, father, random):
        start, stop = np.sort(random.integers(len(mother) + 1, size=2))
        mother[start:stop] = father[start:stop]  # parents are copies
        return mother

    def mutate(self, space, parent, random):
        return parent ^ (random.random(len(parent)) < 1 / len(parent))

    def decode(self, space, genome):
        binary = np.bitwise_xor.accumulate(genome.reshape(-1, self.bits), axis=1)
        share = binary @ 2.0 ** np.arange(self.bits)[::-1] / (2**self.bits - 1)
        return space.low + share * (space.high - space.low)


if __name__ == "__main__":
    print(optimize("zdt1", "spea2", Gray(), evaluations=10_000).hypervolume)
