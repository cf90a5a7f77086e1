"""An engine in plain Python: GSEMO keeps every non-dominated candidate, and mutates a random one."""

from dataclasses import dataclass

import numpy as np

from moo_nas import Algorithm, Plan, optimize


class Archive:
    """Attributes are plain data, so the run can be saved. Members are slots of the population."""

    def __init__(self, capacity):
        self.capacity, self.members = capacity, np.zeros(0, int)

    def select(self, population, parents, random):
        parents[:, 0] = random.generator().choice(self.members, len(parents))  # no father: mutation only

    def survive(self, population, children, random):
        for child in children:
            held, own = population.objectives[self.members], population.objectives[child]
            ties = (held == own).all(axis=1) & (population.size[self.members] >= population.size[child])
            if ties.any() or not (held <= own).all(axis=1).any():
                self.members = np.append(self.members[~(own <= held).all(axis=1)], child)
            if len(self.members) > self.capacity:
                self.members = np.delete(self.members, random.below(len(self.members)))

    def kept(self):
        return self.members


@dataclass(frozen=True, kw_only=True)
class GSEMO(Algorithm):
    archive_size: int = 200

    def start(self, setup):
        engine = Archive(self.archive_size)
        return Plan(engine, initial=self.pop_size, brood=setup.batch, capacity=self.archive_size, crosses=False)


if __name__ == "__main__":
    print(optimize("zdt1", GSEMO(), evaluations=10_000).hypervolume)
