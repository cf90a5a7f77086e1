"""What the engines evolve on the thesis's ten tables: the held-out balanced accuracy of each run's chosen formula.

python benchmarks/table_engines.py --data UCI              # NSGA-II against random search, under each preset
python benchmarks/table_engines.py --data UCI --engines    # every engine, under the default preset
"""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon
from tables import write_table

from moo_nas import get_problem, optimize

TASKS = ["ion", "spect", "yeast1", "yeast2", "abal1", "abal2", "climate", "glass", "parkinsons", "wine"]
ENGINES = ["random", "nsga2", "spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead"]
PRESETS = {"`default`": {}, "`default`, `margin=0`": {"margin": 0}, "`paper`": {"preset": "paper"}}


def choices(data, engine, seeds, **settings):
    """Means over the seeds, with a row for each task."""
    rows = []
    for task in TASKS:
        problem = get_problem(task, data=data, **settings)
        for seed in range(1, seeds + 1):
            choice = optimize(problem, engine, "tree", seed=seed).select()
            training, held_out = (np.mean([*rates.values()]) for rates in (choice.values, choice.test_values))
            rows.append({"task": task, "training": training, "held out": held_out, "nodes": len(choice.solution)})
    return pd.DataFrame(rows).groupby("task", sort=False).mean()


def against(evolved, drawn):
    gains = evolved["held out"] - drawn["held out"]
    return {"Tasks above `random`": int((gains > 0).sum()), "p": f"{wilcoxon(gains).pvalue:.3f}"}


def presets(data, seeds):
    found = {
        name: [choices(data, engine, seeds, **settings) for engine in ("nsga2", "random")]
        for name, settings in PRESETS.items()
    }
    rows = [
        {"Preset": name, "`nsga2`": f"{evolved['held out'].mean():.4f}", "`random`": f"{drawn['held out'].mean():.4f}"}
        | against(evolved, drawn)
        | {"`nsga2` in training": f"{evolved.training.mean():.3f}", "Nodes": round(evolved.nodes.mean())}
        for name, (evolved, drawn) in found.items()
    ]
    write_table("tables", "presets", rows)
    by_task = [
        {"Engine": f"`{engine}`"} | {task: f"{score:.3f}" for task, score in each["held out"].items()}
        for engine, each in zip(("nsga2", "random"), found["`default`"], strict=True)
    ]
    write_table("tables", "presets by task", by_task)


def engines(data, seeds):
    found = {engine: choices(data, engine, seeds) for engine in ENGINES}
    rows = [
        {
            "Engine": f"`{engine}`",
            "Training": f"{each.training.mean():.3f}",
            "Held out": f"{each['held out'].mean():.3f}",
        }
        | ({"Tasks above `random`": "", "p": ""} if engine == "random" else against(each, found["random"]))
        for engine, each in found.items()
    ]
    write_table("tables", "engines", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="the folder of UCI files")
    parser.add_argument("--engines", action="store_true")
    options = parser.parse_args()
    engines(options.data, 10) if options.engines else presets(options.data, 20)
