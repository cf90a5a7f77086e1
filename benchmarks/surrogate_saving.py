"""What each surrogate saves against full training, and what it loses, from real training.

    python benchmarks/surrogate_saving.py cifar10 --data cifar10.npz --store saving.sqlite
    python benchmarks/surrogate_saving.py eurosat --data eurosat.zip --store saving.sqlite

Each network trains once, for up to half an hour of one core in all; the store then answers every later run.
A run is charged the epochs and the processor time that it would have taken alone, model fitting included.
"""

import argparse
from pathlib import Path

import pandas as pd

from moo_nas import get_problem, optimize

MODES = {
    "random search": ("random", None, {}),
    "full training": ("nsga2", None, {}),
    "thesis": ("nsga2", "kpls", {"surrogate.rule": "thesis"}),
    "thesis, pre-selection": ("nsga2", "kpls", {"surrogate.rule": "thesis", "surrogate.preselect": True}),
    "staged": ("nsga2", "kpls", {}),
}
IMAGES = {"size": 16, "epochs": 30, "batch_size": 64, "shares": (0.5, 0.25, 0.25), "train_images": 2000}
IMAGES |= {"validation_images": 1000, "test_images": 1000, "max_flops": 2_000_000, "edition": 1}
EXPERIMENTS = {
    "cifar10": ("ge", {"ge.grammar": "small"}, 20, list(MODES)),
    "eurosat": ("lgp", {}, 2, ["staged", "full training"]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=EXPERIMENTS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--store", type=Path, required=True)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    representation, search, seeds, modes = EXPERIMENTS[arguments.problem]
    problem = get_problem(arguments.problem, data=arguments.data, store=arguments.store, **IMAGES)
    rows = []
    for seed in range(1, seeds + 1):
        for mode in modes:
            engine, surrogate, settings = MODES[mode]
            options = {"surrogate": surrogate, "settings": search | settings, "workers": arguments.workers}
            result = optimize(problem, engine, representation, pop_size=12, evaluations=72, seed=seed, **options)
            rows.append({"mode": mode, "seed": seed, **outcome(result)})
    runs = pd.DataFrame(rows).set_index(["mode", "seed"]).astype(float)
    print(runs.round(4).to_string() if seeds <= 2 else "", summary(runs).round(4).to_string(), sep="\n")


def outcome(result):
    choice, training = result.select(), result.report["training"]
    forecast = result.report.get("surrogate", {}).get("objectives", {}).get("accuracy", {})
    return {
        **{name: training[name] for name in ("networks", "epochs", "seconds")},
        "validation": choice.values["accuracy"],
        "held_out": choice.test_values["accuracy"],
        **{name: forecast.get(name) for name in ("n", "tau", "early_tau", "mse", "early_mse")},
    }


def summary(runs):
    """Means over the seeds, with the savings and the paired difference from full training."""
    means, full = runs.groupby("mode", sort=False).mean(), runs.loc["full training"]
    differences = runs["held_out"].sub(full["held_out"], level="seed").groupby("mode")
    return means.assign(
        epochs_saved=1 - means["epochs"] / full["epochs"].mean(),
        time_saved=1 - means["seconds"] / full["seconds"].mean(),
        difference=differences.mean(),
        standard_error=differences.sem(),
    )


if __name__ == "__main__":
    main()
