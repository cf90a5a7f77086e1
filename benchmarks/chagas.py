"""Chagas et al.'s seven engines on `ge-cnn-cifar10`, at equal steps and at equal evaluations.

Prints the table of docs/chagas.md. Run: python benchmarks/chagas.py [--data FOLDER] [--runs 100]
"""

import argparse

import numpy as np

from moo_nas import get_problem, optimize

PUBLISHED = {
    "pesa2": 0.8639,
    "spea2": 0.8638,
    "nsga2": 0.8636,
    "dbea": 0.8620,
    "emoea": 0.8496,
    "smsemoa": 0.8451,
    "paes": 0.6743,
}
"""Mean accuracy in the paper's Table 2."""


def measure(problem, engine, runs, **budget):
    """The evaluations of a run, and the mean and deviation over seeds of its best accuracy."""
    results = [optimize(problem, engine, seed=seed + 1, **budget) for seed in range(runs)]
    best = [result.F[:, 0].max(initial=0) for result in results]
    return results[0].evaluations, f"{np.mean(best):.4f} ± {np.std(best, ddof=1):.4f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="phenotypes.csv or its folder, in place of a download")
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    table = get_problem("ge-cnn-cifar10", data=arguments.data, preset="paper")
    print("| Engine | Chagas, Table 2 | 30 steps | Evaluations in those steps | 1,550 evaluations |")
    print("|---|---|---|---|---|")
    for name, published in PUBLISHED.items():
        spent, by_steps = measure(table, name, arguments.runs, steps=30)
        _, by_evaluations = measure(table, name, arguments.runs, generations=30)
        print(f"| `{name}` | {published:.4f} | {by_steps} | {spent:,} | {by_evaluations} |", flush=True)
    print(f"| `random` | | | | {measure(table, 'random', arguments.runs, generations=30)[1]} |")
