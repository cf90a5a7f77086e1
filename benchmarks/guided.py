"""Guided search beside Optuna: python benchmarks/guided.py [PART ...] [--keep FOLDER]

The parts are tables, not-free, functions, engines, noise and cost.
It needs the bench extra, and PyTorch for Optuna's GP sampler. Runs are kept in the folder and never made twice, so
delete ours after a change. `cost` keeps nothing, and takes under a minute. The tables go to docs/results/guided.md.
"""

import argparse
import copy
import resource
import time
from functools import cache, partial
from pathlib import Path

import guided_peers
import moocore
import numpy as np
from guided_measures import minimised, ours, problem_of, regrets, true_front
from guided_problems import REPORTED, REPORTED_TABLES, zdt1
from scipy.stats import gmean, mannwhitneyu
from tables import write_table

from moo_nas import FunctionProblem, optimize

SEEDS, GP_SEEDS = range(10), range(3)
WITH_GP = list(REPORTED)[:6]
"""On the other two, with three objectives and large fronts, it takes seconds for each candidate."""
ENGINES = ("nsga2", "spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead")
write = partial(write_table, "guided")


def kept(name, make):
    if not (path := FOLDER / f"{name}.npz").exists():
        rows, seconds = make()
        np.savez(path, rows=rows, seconds=seconds)
    return np.load(path)


@cache
def front_of(name):
    return kept(f"front {name}", lambda: (true_front(name), 0))["rows"]


def run(method, name, seed, evaluations):
    if name in REPORTED_TABLES and method in ("tpe", "random"):
        values = minimised(problem_of(name), problem_of(name).values)
        if method == "random":
            return np.random.default_rng(seed).permutation(values)[:evaluations], 0
        return guided_peers.on_cells(values, seed, evaluations)
    if method in guided_peers.SAMPLERS:
        return guided_peers.on_function(method, REPORTED[name], seed, evaluations)
    if method == "not free":
        return ours(name, "auto", seed, evaluations, settings={"guided.free": False})
    return ours(name, method, seed, evaluations, **({} if method == "auto" else {"pop_size": 20}))


def runs(method, name, evaluations, seeds=SEEDS):
    return [
        kept(f"{method} {name} {seed} {evaluations}", partial(run, method, name, seed, evaluations)) for seed in seeds
    ]


def curves(method, name, evaluations, seeds=SEEDS):
    """(seeds, evaluations), in %. An engine that stalls on repeats keeps its last regret."""
    found = [regrets(each["rows"], front_of(name)) for each in runs(method, name, evaluations, seeds)]
    return 100 * np.array([np.pad(curve, (0, evaluations - len(curve)), "edge") for curve in found])


def reached(curves, level):
    """The evaluations until the mean regret is that low; one more than there are if it never is."""
    return 1 + int((curves.mean(axis=0) > level).sum())


def shown(count, most):
    return f"over {most}" if count > most else count


def chance(lower, higher):
    """The one-sided p of a rank-sum test that the first are lower."""
    return mannwhitneyu(lower, higher, alternative="less").pvalue


def at(curves, marks):
    return " / ".join(f"{curves[:, mark - 1].mean():.2f}" for mark in marks)


def tables(method="auto", budget=400, table="tables"):
    rows, counts, marks = [], [], [mark for mark in (50, 100, 200, 400) if mark <= budget]
    for name in REPORTED_TABLES:
        guided, tpe, random = curves(method, name, budget), curves("tpe", name, 400), curves("random", name, 400)
        counts.append([reached(guided, tpe[:, 199].mean()), reached(guided, random[:, 399].mean())])
        rows.append(
            {
                "Table": name,
                f"Ours at {' / '.join(map(str, marks))}": at(guided, marks),
                "TPE": at(tpe, marks),
                "Random at 400": at(random, [400]),
                "To TPE's at 200": shown(counts[-1][0], budget),
                "To random's at 400": shown(counts[-1][1], budget),
                "Least p that TPE is ahead": f"{min(chance(tpe[:, n - 1], guided[:, n - 1]) for n in marks):.2f}",
            }
        )
    least = ["over " * bool(late) for late in np.max(counts, axis=0) > budget]
    means = [f"{word}{mean:.0f}" for word, mean in zip(least, gmean(counts), strict=True)]
    write(table, [*rows, dict(zip(rows[0], ["Geometric mean", "", "", "", *means, ""], strict=True))])


def functions():
    rows = []
    for name, function in REPORTED.items():
        guided, tpe = curves("auto", name, 100), curves("tpe", name, 200)
        row = {
            "Problem": name,
            "Variables, objectives, constraints": f"{len(function.variables)}, {function[2]}, {function[3]}",
            "Ours at 50 / 100": at(guided, [50, 100]),
            "TPE at 100 / 200": at(tpe, [100, 200]),
            "To TPE's at 200": shown(reached(guided, tpe[:, -1].mean()), 100),
            "GP sampler at 50 / 100": "",
            "Its seeds": 0,
            "Our time, as a share of its": "",
        }
        wanted = GP_SEEDS if name in WITH_GP and not arguments.no_gp else ()
        if seeds := [seed for seed in GP_SEEDS if seed in wanted or (FOLDER / f"gp {name} {seed} 100.npz").exists()]:
            own = np.median([each["seconds"] for each in runs("auto", name, 100)])  # The first may have compiled.
            other = np.mean([each["seconds"] for each in runs("gp", name, 100, seeds)])
            row["GP sampler at 50 / 100"] = at(curves("gp", name, 100, seeds), [50, 100])
            row |= {"Its seeds": len(seeds), "Our time, as a share of its": f"{own / other:.3f}"}
        rows.append(row)
    write("functions", rows)


def compared(guided, plain):
    means = {"Guided": f"{np.mean(guided):.2f}", "Plain": f"{np.mean(plain):.2f}"}
    return means | {"p that guided is ahead": f"{chance(guided, plain):.4f}"}


def engines():
    last = lambda method: curves(method, "cifar10, params", 100)[:, -1]  # noqa: E731
    write("engines", [{"Engine": name} | compared(last(f"{name}+guided"), last(name)) for name in ENGINES])


def noisy(name, engine, seed):
    """The true scores of the candidates that look non-dominated among the first 100."""
    random, problem, budget = np.random.default_rng(seed), copy.copy(problem_of(name)), 100
    if name == "ZDT1":  # the gaps on a front of 50 points
        problem = FunctionProblem(lambda x: zdt1(x) + random.normal(0, 0.02, 2), bounds=[(0, 1)] * 10)
        log = optimize(problem, engine, pop_size=20, evaluations=budget, seed=seed).log
        true = np.array([zdt1(x) for x in log.filter(regex=r"^x\d").to_numpy()])
    else:
        gap = np.diff(np.sort(front_of(name)[:, 0])).mean()
        problem.values = problem.values + [gap, 0] * random.normal(size=problem.values.shape)
        budget *= 1 if "+" in engine else 20
        log = optimize(problem, engine, evaluations=budget, seed=seed).log.drop_duplicates("solution")[:100]
        true = minimised(problem, problem_of(name).evaluate(log["solution"].tolist()).values)
    seen = minimised(problem, log[[objective.name for objective in problem.objectives]].to_numpy())
    return true[moocore.is_nondominated(seen)], 0


def noise():
    def last(name, engine):
        found = (kept(f"noisy {engine} {name} {seed}", partial(noisy, name, engine, seed)) for seed in SEEDS)
        return [100 * regrets(each["rows"], front_of(name))[-1] for each in found]

    names = "cifar10, params", "ZDT1"
    write("noise", [{"Problem": name} | compared(last(name, "nsga2+guided"), last(name, "nsga2")) for name in names])


def cost():
    rows = []
    for name, budget in [*((name, 200) for name in (*REPORTED, "cifar10, params")), ("DTLZ2", 2000)]:
        optimize(problem_of(name), "nsga2+guided", evaluations=22)
        started = time.process_time()
        optimize(problem_of(name), "nsga2+guided", evaluations=budget)
        seconds, peak = time.process_time() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        row = {"Seconds": f"{seconds:.1f}", "ms an evaluation": f"{1000 * seconds / budget:.1f}"}
        rows.append({"Problem": name, "Evaluations": budget} | row | {"Peak MB so far": f"{peak:.0f}"})
    write("cost", rows)


PARTS = {"tables": tables, "not-free": partial(tables, "not free", 200, "not free")} | {
    part.__name__: part for part in (functions, engines, noise, cost)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--keep", type=Path, default=Path("moo-nas-guided"))
    parser.add_argument("--no-gp", action="store_true", help="Make no more runs of the GP sampler, which take minutes")
    arguments = parser.parse_args()
    (FOLDER := arguments.keep).mkdir(exist_ok=True)
    for part in arguments.parts:
        PARTS[part]()
