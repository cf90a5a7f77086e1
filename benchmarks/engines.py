"""How well each engine searches: beside the MOEA Framework on test functions, and beside random search on a table.

    python benchmarks/engines.py FOLDER

FOLDER holds reference/moea-framework.csv and uci/. Prints the table of docs/engines.md.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from moo_nas import get_problem, optimize

ENGINES = ["nsga2", "spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead", "random"]


def main():
    logging.getLogger("moo_nas").setLevel(logging.ERROR)
    folder = Path(sys.argv[1])
    theirs = pd.read_csv(folder / "reference/moea-framework.csv").groupby(["algo", "problem"])["hypervolume"].median()
    table = get_problem("yeast2", data=folder / "uci", preset="paper")
    print("| Engine | ZDT1 | DTLZ2 | Yeast2, `paper`: tree, lgp, ge |")
    print("|---|---|---|---|")
    for engine in ENGINES:
        cells = []
        for name in ("zdt1", "dtlz2"):
            median = np.median([optimize(name, engine, seed=seed).hypervolume for seed in range(1, 12)])
            cells.append(f"{median:.4f}" + (f" / {theirs[engine, name]:.4f}" if engine in theirs else ""))
        runs = [[optimize(table, engine, each, seed=seed) for seed in range(1, 11)] for each in ("tree", "lgp", "ge")]
        cells.append(", ".join(f"{np.mean([run.hypervolume for run in seeds]):.4f}" for seeds in runs))
        print(f"| {engine} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
