import moocore
import numpy as np
import pytest

from moo_nas.analysis.records import ProblemRecord, RunRecord
from moo_nas.analysis.results import ProblemResults
from moo_nas.analysis.selection import choose


@pytest.fixture
def made_up():
    """Makes a problem's results from random fronts; `quality` maps each method to how good its fronts are."""

    def make(name, quality, seeds=range(1, 11), objectives=("tpr", "tnr"), report=None, skip=()):
        problem = ProblemRecord(name=name, objectives=list(objectives), maximise=[True] * 2, reference=[0, 0])
        results, random = ProblemResults(problem, []), np.random.default_rng(len(name))
        for algo, level in quality.items():
            for seed in (seed for seed in seeds if (algo, seed) not in skip):
                angles = random.uniform(0, np.pi / 2, 20)
                radius = level + random.normal(0, 0.02)
                values = moocore.filter_dominated(radius * np.c_[np.cos(angles), np.sin(angles)] ** 0.5, maximise=True)
                run = RunRecord(
                    problem=name,
                    algo=algo,
                    repr="tree",
                    seed=seed,
                    evaluations=1000,
                    seconds=0.1,
                    values=values,
                    test_values=values - random.uniform(0, 0.1, values.shape),
                    sizes=[3] * len(values),
                    solutions=[f"{algo} * x{index}" for index in range(len(values))],
                    selected=choose(values, objectives, [True] * 2),
                    history={"evaluations": [100, 300, 1000], "front": [values * s for s in (0.6, 0.9, 1)]},
                    failures={f"{algo} raised": 2},
                    report=report or {},
                )
                results.add(run)
        return results

    return make
