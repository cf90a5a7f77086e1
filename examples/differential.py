"""An engine that proposes its own vectors, in plain Python: differential evolution, DE/rand/1/bin.

moo-nas benchmark --problem zdt1 --algo examples/differential.py:DE --set de.weight=0.4
"""

from dataclasses import dataclass

import moocore
import numpy as np

from moo_nas import Algorithm, Plan, optimize


class Evolution:
    def __init__(self, size, weight, rate, box):
        self.size, self.weight, self.rate, self.members = size, weight, rate, np.zeros(0, int)
        self.low, self.high = box.low, box.high

    def propose(self, population, genomes, brood, random):
        generator = random.generator()
        targets, *others = generator.choice(self.members, (4, len(brood.vectors)))
        base, plus, minus = genomes.vectors[others]
        crossing = generator.random(base.shape) < self.rate
        trials = np.where(crossing, base + self.weight * (plus - minus), genomes.vectors[targets])
        brood.vectors[:], brood.parents[:, 0] = trials.clip(self.low, self.high), targets

    def update(self, population, genomes, children, random):
        pool = np.concatenate([self.members, children])
        points = population.objectives[pool]
        gaps = np.linalg.norm((points[:, None] - points) / (np.ptp(points, axis=0) + 1e-300), axis=2)
        room = np.sort(gaps, axis=1)[:, :3].sum(axis=1)  # the distances to the two nearest
        self.members = pool[np.lexsort([-room, moocore.pareto_rank(points)])[: self.size]]

    def kept(self):
        return self.members


@dataclass(frozen=True, kw_only=True)
class DE(Algorithm):
    weight: float = 0.5
    rate: float = 0.3

    def start(self, setup):
        size = self.pop_size
        engine = Evolution(size, self.weight, self.rate, setup.box(self.label))
        return Plan(engine, initial=size, brood=size, capacity=size)


if __name__ == "__main__":
    print(optimize("zdt1", DE(), evaluations=10_000).hypervolume)
