"""Times moo-nas beside the fastest peer that does the same work, and prints the ratios, worst first.

    python benchmarks/speed.py --data FOLDER [GROUP ...]

Needs the `bench` extra and the UCI files. The groups are real, engines, tables, pairings, estimator and
processes. Everything runs warm on one
core; a time is the median over seeds, of which a slow job gets fewer.
"""

import argparse
import logging
import os
import pickle
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import peers

from moo_nas import FunctionProblem, get_problem, get_representation, optimize, start

SEEDS, SECONDS = 11, 3
ROOT = Path(__file__).parents[1]

PYMOO_SCRIPT = """
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.optimize import minimize
from pymoo.problems import get_problem
print(minimize(get_problem("zdt1"), NSGA2(pop_size=100), ("n_eval", 25000), seed=1).F)
"""


def ours(engine, problem, pop, evaluations, seed, **options):
    return optimize(problem, engine, pop_size=pop, evaluations=evaluations, seed=seed, **options).hypervolume


def real_jobs():
    """Each job is its name, our run, and the peers' runs by name. A run takes a seed and returns its answer."""
    python = FunctionProblem(peers.zdt1, bounds=[(0, 1)] * 30, reference=1.1)
    for engine, name, pop, evaluations, objectives, rivals in [
        ("nsga2", "zdt1", 100, 25_000, 2, "pygmo pymoors pymoo"),
        ("nsga2", "zdt3", 1000, 100_000, 2, "pygmo pymoors"),
        *(("nsga2", "dtlz2", 100, 25_000, count, "pygmo") for count in (3, 5, 10)),
        ("nsga2", "dtlz2", 1000, 50_000, 5, "pygmo"),
        ("nsga2", "python", 100, 25_000, 2, "pygmo"),
        ("nsga2", "python", 100, 25_000, 2, "pymoo"),
        ("moead", "zdt3", 100, 25_000, 2, "pygmo"),
        ("moead", "zdt3", 1000, 100_000, 2, "pygmo"),
        ("moead", "dtlz2", 91, 25_025, 3, "pygmo"),
        ("moead", "python", 100, 25_000, 2, "pygmo"),
        ("spea2", "zdt3", 100, 25_000, 2, "pymoors pymoo"),
        ("spea2", "dtlz2", 100, 10_000, 5, "pymoo"),
        ("smsemoa", "zdt3", 100, 5000, 2, "pymoo"),
        ("smsemoa", "dtlz2", 100, 3000, 3, "pymoo"),
        *((engine, "zdt3", 100, 10_000, 2, "platypus") for engine in ("emoea", "paes", "pesa2")),
    ]:
        size = {"objectives": objectives} if objectives > 2 else {}
        problem = python if name == "python" else get_problem(name, **size)
        title = f"{engine}, {'Python objective' if name == 'python' else name}, {objectives} objectives, pop {pop:,}"
        theirs = {
            each: partial(getattr(peers, each), engine, name, pop, evaluations, **size) for each in rivals.split()
        }
        yield title, partial(ours, engine, problem, pop, evaluations), theirs

    gray = runpy.run_path(str(ROOT / "examples/representation.py"))["Gray"]()
    plugin = partial(ours, "nsga2", python, 100, 10_000, representation=gray)
    yield "nsga2, Python representation", plugin, {"DEAP": partial(peers.deap_plugin, gray, python.space, 100, 99)}


def engine_jobs():
    """Every engine against one yardstick, pygmo's NSGA-II."""
    for engine in ("pesa2", "emoea", "paes", "moead", "spea2", "dbea", "smsemoa"):
        yardstick = {"pygmo's NSGA-II": partial(peers.pygmo, "nsga2", "zdt1", 100, 25_000)}
        yield f"yardstick: {engine}, zdt1", partial(ours, engine, "zdt1", 100, 25_000), yardstick


def made_up_table(folder, rows, columns):
    from sklearn.datasets import make_classification

    features, target = make_classification(rows, columns, n_informative=5, weights=[0.9], random_state=0)
    header = ",".join([*(f"c{column}" for column in range(columns)), "target"])
    np.savetxt(
        path := folder / f"{rows}x{columns}.csv", np.c_[features, target], "%.6g", ",", header=header, comments=""
    )
    return path, features, target > 0


def table_jobs(data, folder):
    def on_half(peer, features, positive, problem, pop, seed):
        rows = problem.for_run(seed, "tree").training
        return peer(features[rows], positive[rows], pop, 50, seed)

    for name in ("ion", "yeast2", "abal2"):
        problem = get_problem(name, data=data, preset="paper")
        table = problem.table.features, problem.table.positive, problem, 500
        for peer, run in (("DEAP", peers.deap_trees), ("Operon", peers.operon)):
            yield (
                f"tree GP, {name}, pop 500",
                partial(ours, "nsga2", problem, 500, 25_500),
                {peer: partial(on_half, run, *table)},
            )
    for rows, columns, pop in ((2000, 10, 5000), (20_000, 10, 500), (2000, 100, 500)):
        path, *table = made_up_table(folder, rows, columns)
        problem = get_problem(path, target="target", preset="paper")
        theirs = {"Operon": partial(on_half, peers.operon, *table, problem, pop)}
        yield f"tree GP, {rows // 2:,} x {columns}, pop {pop:,}", partial(ours, "nsga2", problem, pop, 51 * pop), theirs

    problem = get_problem("yeast1", data=data, preset="paper")
    grammar = "<e> ::= <e>+<e> | <e>*<e> | (<e>-<e>) | pdiv(<e>,<e>) | x[<c>] | x[<c>] | x[<c>] | <d>.<d><d>\n"
    grammar += f"<c> ::= {' | '.join('01234567')}\n<d> ::= {' | '.join('0123456789')}\n"

    def balanced_accuracy(seed):
        return optimize(problem, "nsga2", get_representation("ge", grammar=grammar), seed=seed).F.mean(axis=1).max()

    table = problem.table.features, problem.table.positive, problem, 500
    yield (
        "GE, infix grammar, yeast1",
        balanced_accuracy,
        {"GRAPE": partial(on_half, partial(peers.grape, grammar), *table)},
    )


def pairing_jobs(data):
    """Within moo-nas, on Yeast2 at the thesis's size."""
    run = partial(ours, problem=get_problem("yeast2", data=data, preset="paper"), pop=500, evaluations=25_500)

    def of(engine, representation="tree"):
        return lambda seed: run(engine, seed=seed, representation=representation)

    for engine in ("nsga2", "spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead"):
        for representation in ("tree", "lgp", "ge"):
            yield f"pairing: {engine}, {representation}", of(engine, representation), {"our nsga2, tree": of("nsga2")}
    for name in [f"{engine}+{each}" for engine in ("nsga2", "spea2", "moead") for each in ("sdo", "psdo")] + [
        "moead+sno"
    ]:
        yield f"variant: {name}", of(name), {f"our {name.split('+')[0]}": of(name.split("+")[0])}


def estimator_jobs(folder):
    from gplearn.genetic import SymbolicClassifier
    from sklearn.metrics import roc_auc_score

    from moo_nas.estimator import GPClassifier

    def auc(make, features, target, seed):
        model = make(random_state=seed).fit(features[::2], target[::2])
        return roc_auc_score(target[1::2], model.predict_proba(features[1::2])[:, 1])

    for rows, columns in ((2000, 10), (20_000, 10), (2000, 100)):
        _, *table = made_up_table(folder, rows, columns)
        theirs = {"gplearn": partial(auc, partial(SymbolicClassifier, class_weight="balanced"), *table)}
        yield f"GPClassifier, {rows // 2:,} x {columns}", partial(auc, GPClassifier, *table), theirs


def process_jobs(folder):
    def python(*arguments):
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    def command(words, seed):
        with tempfile.TemporaryDirectory() as out:
            python("-m", "moo_nas", *words.replace("OUT", out).split())

    zdt1 = "benchmark --algo nsga2 --problem zdt1 --evaluations 25000"
    yield "command: nsga2, zdt1", partial(command, zdt1), {"pymoo": lambda seed: python("-c", PYMOO_SCRIPT)}
    yield "command: --help", partial(command, "--help"), {}
    for runs in (10, 100):
        study = f"benchmark --algo nsga2,spea2,moead --problem zdt3 --runs {runs} --out OUT"
        yield f"command: study and report, 3 x {runs} runs", partial(command, study), {}

    from pymoo.algorithms.moo.nsga2 import NSGA2
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem as pymoo_problem

    def checkpoint(run, seed):
        run.save(folder / "run.npz")
        run.load(folder / "run.npz")

    def pickled(algorithm, seed):
        with (folder / "run.pickle").open("wb") as file:
            pickle.dump(algorithm, file)
            os.fsync(file.fileno())
        pickle.loads((folder / "run.pickle").read_bytes())  # noqa: S301

    for pop in (100, 1000):
        (run := start("zdt3", "nsga2", pop_size=pop, generations=5)).finish()
        theirs = minimize(pymoo_problem("zdt3"), NSGA2(pop), ("n_gen", 6)).algorithm
        yield f"checkpoint saved and loaded, pop {pop:,}", partial(checkpoint, run), {"pymoo": partial(pickled, theirs)}


def measure(run, clock):
    """The median time and answer. The first run only warms up."""
    times, answers = [], []
    for seed in range(SEEDS + 1):
        started = clock()
        answers.append(run(seed + 1))
        times.append(clock() - started)
        if sum(times[1:]) > SECONDS:
            break
    return statistics.median(times[1:]), "" if answers[0] is None else f"{statistics.median(answers):.3f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("groups", nargs="*")
    parser.add_argument("--data", type=Path, help="the folder of UCI files; otherwise they are downloaded")
    parser.add_argument("--cpu", action="store_true", help="count this process's CPU time, on a busy machine")
    options = parser.parse_args()
    logging.getLogger("moo_nas").setLevel(logging.ERROR)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    clock, rows = time.process_time if options.cpu else time.perf_counter, []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        groups = {
            "real": real_jobs(),
            "engines": engine_jobs(),
            "tables": table_jobs(options.data, folder),
            "pairings": pairing_jobs(options.data),
            "estimator": estimator_jobs(folder),
            "processes": process_jobs(folder),
        }
        for group in options.groups or groups:
            for title, run, rivals in groups[group]:
                seconds, answer = measure(run, clock)
                timed = {peer: measure(rival, clock) for peer, rival in rivals.items()}
                peer = min(timed, key=timed.get, default=None)
                ratio = timed[peer][0] / seconds if peer else float("inf")
                theirs = f"{peer} | {timed[peer][0]:.3g} | {ratio:.2f}" if peer else "none | |"
                answers = f"{answer} / {timed[peer][1]}" if answer else ""
                rows.append((ratio, f"| {title} | {seconds:.3g} | {theirs} | {answers} |"))
                print(rows[-1][1], file=sys.stderr, flush=True)
    print("| Job | moo-nas (s) | Fastest peer | Peer (s) | Ratio | Answer, ours / theirs |\n|---|--:|---|--:|--:|---|")
    print("\n".join(row for _, row in sorted(rows)))


if __name__ == "__main__":
    main()
