"""NSGA-II on named variables and under equality constraints, beside pymoo's with its usual operators for each kind.

    python benchmarks/variables.py [CACHE]     the hypervolumes; pymoo's fronts are kept in the folder CACHE
    python benchmarks/variables.py --time      the times alone

Writes the tables of docs/results/variables.md.
"""

import logging
import sys
import time
from pathlib import Path

import designs
import moocore
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.core import mixed, variable
from pymoo.core.problem import ElementwiseProblem
from pymoo.operators.crossover.ox import OrderCrossover
from pymoo.operators.crossover.pntx import TwoPointCrossover
from pymoo.operators.crossover.ux import UniformCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.mutation.inversion import InversionMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling, PermutationRandomSampling
from pymoo.optimize import minimize
from scipy.stats import mannwhitneyu
from tables import write_table

from moo_nas import Binary, Box, Choice, FunctionProblem, Integer, optimize, start

SEEDS = range(1, 12)
KINDS = {"pressure_vessel": 4000, "speed_reducer": 4000, "feature_selection": 3000, "knapsack": 10_000, "tour": 10_000}
EQUALITIES = {"spheres": 5000, "curved_surface": 5000, "robot_arm": 5000}


class Theirs(ElementwiseProblem):
    """The very same function. Bits and permutations reach it as pymoo's arrays, unconverted."""

    def __init__(self, ours, key=None, **space):
        self.function, self.key, self.stop = ours.function, key, 2 + len(ours.constraint_names)
        super().__init__(n_obj=2, n_ieq_constr=self.stop - 2, n_eq_constr=len(ours.equality_names), **space)

    def _evaluate(self, x, out):
        scores = self.function({self.key: x} if self.key else x)
        out["F"], out["G"], out["H"] = scores[:2], scores[2 : self.stop], scores[self.stop :]


def pymoo_front(ours, evaluations, seed, bit_crossover=TwoPointCrossover):
    space = ours.space
    if isinstance(space, Box):
        problem, operators = Theirs(ours, n_var=len(space.low), xl=space.low, xu=space.high), {}
    elif "x" not in space.variables:
        kinds = {name: getattr(variable, type(each).__name__) for name, each in space.variables.items()}
        bounded = {name: kinds[name](bounds=(each.low, each.high)) for name, each in space.variables.items()}
        problem, distinct = Theirs(ours, vars=bounded), mixed.MixedVariableDuplicateElimination()
        mating = mixed.MixedVariableMating(eliminate_duplicates=distinct)
        operators = {"sampling": mixed.MixedVariableSampling(), "mating": mating, "eliminate_duplicates": distinct}
    elif isinstance(space.variables["x"], Binary):
        problem = Theirs(ours, "x", n_var=space.width, xl=0, xu=1, vtype=bool)
        operators = {"sampling": BinaryRandomSampling(), "crossover": bit_crossover(), "mutation": BitflipMutation()}
    else:
        problem = Theirs(ours, "x", n_var=space.width, xl=0, xu=space.width - 1, vtype=int)
        operators = {
            "sampling": PermutationRandomSampling(),
            "crossover": OrderCrossover(),
            "mutation": InversionMutation(),
        }
    front = minimize(problem, NSGA2(pop_size=100, **operators), ("n_eval", evaluations), seed=seed).F
    return np.zeros((0, 2)) if front is None else front


def our_front(problem, evaluations, seed):
    return optimize(problem, "nsga2", pop_size=100, evaluations=evaluations, seed=seed).F


def hypervolumes(*sides):
    """As a share of the box around the fronts of all the runs, widened by a tenth at its worse ends."""
    points = np.vstack([front for fronts in sides for front in fronts])
    low, width = points.min(axis=0), 1.1 * np.ptp(points, axis=0)
    return [
        np.array([moocore.hypervolume((each - low) / width, ref=1) if len(each) else 0 for each in fronts])
        for fronts in sides
    ]


def cached(folder, name, evaluations, seed, **options):
    problem = getattr(designs, name)
    if folder is None:
        return pymoo_front(problem(), evaluations, seed, **options)
    path = folder / f"{name}-{evaluations}-{seed}{''.join(each.__name__ for each in options.values())}.npy"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        np.save(path, pymoo_front(problem(), evaluations, seed, **options))
    return np.load(path)


def compared(folder, name, evaluations, label="", **options):
    problem = getattr(designs, name)()
    fronts = [our_front(problem, evaluations, seed) for seed in SEEDS]
    peers = [cached(folder, name, evaluations, seed, **options) for seed in SEEDS]
    ours, theirs = hypervolumes(fronts, peers)
    return {
        "Problem": name.replace("_", " ") + label,
        "Evaluations": f"{evaluations:,}",
        "Median": f"{np.median(ours):.4f} / {np.median(theirs):.4f}",
        "Mean": f"{ours.mean():.4f} / {theirs.mean():.4f}",
        "Worst": f"{ours.min():.4f} / {theirs.min():.4f}",
        "Seeds that end feasible": " / ".join(str(sum(len(each) > 0 for each in side)) for side in (fronts, peers)),
        "p": f"{mannwhitneyu(ours, theirs).pvalue:.2g}",
    }


def timed(name, evaluations):
    """Processor time: warm, in turns, and the lesser of two runs."""
    problem, seconds = getattr(designs, name)(), {our_front: [], pymoo_front: []}
    for search in seconds:
        search(problem, 200, 0)
    for seed in (1, 2):
        for search, times in seconds.items():
            started = time.process_time()
            search(problem, evaluations, seed)
            times.append(time.process_time() - started)
    ours, theirs = map(min, seconds.values())
    asked = start(problem, "nsga2").ask() * (evaluations // 100)
    started = time.process_time()
    for solution in asked:
        problem.function(solution)
    own = time.process_time() - started
    return {
        "Problem": name.replace("_", " "),
        "Evaluations": f"{evaluations:,}",
        "moo-nas, s": f"{ours:.3f}",
        "Of that, in the function": f"{own:.3f}",
        "pymoo, s": f"{theirs:.3f}",
        "Share": f"{ours / theirs:.2f}",
    }


def small_space():
    variables = {"a": Integer(1, 5), "b": Choice([1, 2]), "c": Binary(2)}
    problem = FunctionProblem(lambda design: (design["a"], design["b"] / design["a"]), variables=variables)
    for size in (10, 100):
        result = optimize(problem, "nsga2", pop_size=size, evaluations=1000)
        calls = (result.log["seconds"] > 0).sum()
        yield {
            "Population": size,
            "Evaluations": result.evaluations,
            "Calls": calls,
            "`result.stopped`": result.stopped,
        }


def main():
    logging.getLogger("moo_nas").setLevel(logging.ERROR)
    if "--time" in sys.argv:
        write_table("variables", "time", [timed(*job) for job in (KINDS | EQUALITIES).items()])
        return
    folder = Path(sys.argv[1]) if sys.argv[1:] else None
    rows = [compared(folder, *job) for job in KINDS.items()]
    for name in ("feature_selection", "knapsack"):
        rows.append(
            compared(folder, name, KINDS[name], ", pymoo with uniform crossover", bit_crossover=UniformCrossover)
        )
    write_table("variables", "kinds", rows)
    write_table("variables", "equalities", [compared(folder, *job) for job in EQUALITIES.items()])
    write_table("variables", "small", list(small_space()))


if __name__ == "__main__":
    main()
