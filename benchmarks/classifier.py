"""GPClassifier beside other classifiers, and beside itself without evolution, on the same stratified half splits.

python benchmarks/classifier.py tasks --data UCI    # the thesis's ten tasks, 12 splits each
python benchmarks/classifier.py others              # tables that no setting was chosen on, 3 splits each
python benchmarks/classifier.py interactions        # made-up tables whose columns interact, 3 splits each
python benchmarks/classifier.py times               # processor time and memory, up to 1,000,000 rows

With --cache FOLDER, the other classifiers run only once.
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from joblib import Memory
from sklearn import datasets
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import write_table
from threadpoolctl import threadpool_limits

from moo_nas.data.splits import split
from moo_nas.data.uci import load_task
from moo_nas.estimator import GPClassifier

TASKS = ["ion", "spect", "yeast1", "yeast2", "abal1", "abal2", "climate", "glass", "parkinsons", "wine"]


def catboost(seed):
    from catboost import CatBoostClassifier

    options = {"thread_count": 1, "verbose": False, "allow_writing_files": False}
    return CatBoostClassifier(auto_class_weights="Balanced", random_seed=seed, **options)


PEERS = {
    "CatBoost": catboost,
    "Extra trees": lambda seed: ExtraTreesClassifier(class_weight="balanced", random_state=seed),
    "Random forest": lambda seed: RandomForestClassifier(class_weight="balanced", random_state=seed),
    "Boosting": lambda seed: HistGradientBoostingClassifier(class_weight="balanced", random_state=seed),
    "Logistic": lambda seed: make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced")),
}


def other_tables():
    digits, labels = datasets.load_digits(return_X_y=True)
    patients, progress = datasets.load_diabetes(return_X_y=True)
    flowers, species = datasets.load_iris(return_X_y=True)
    moons, side = datasets.make_moons((1800, 200), noise=0.3, random_state=0)
    noise = np.random.default_rng(0).normal(size=(2000, 8))
    shells, ring = datasets.make_gaussian_quantiles(n_samples=2000, n_features=6, n_classes=8, random_state=0)
    cancer = load_task("breast-cancer")
    return {
        "breast-cancer": (cancer.features, cancer.positive),
        "digit 3": (digits, labels == 3),
        "digit 8": (digits, labels == 8),
        "diabetes": (patients, progress > np.quantile(progress, 0.85)),
        "versicolor": (flowers, species == 1),
        "moons": (np.hstack([moons, noise]), side == 1),
        "shell": (shells, ring == 1),
    }


def interacting_tables(rows=2000):
    """Of 12 normal columns, a few make the label, with noise. 15% of the rows are positive."""
    random = np.random.default_rng(0)
    features = random.normal(size=(rows, 12))
    a, b, c, d, e, f = features.T[:6]
    signals = {
        "a + b + c + d": a + b + c + d,
        "ab": a * b,
        "ab + cd + ef": a * b + c * d + e * f,
        "abc": a * b * c,
        "(a + b)(c - d)": (a + b) * (c - d),
        "max(min(a, b), min(c, -d))": np.maximum(np.minimum(a, b), np.minimum(c, -d)),
        "b if a > 0, else c - b": np.where(a > 0, b, c - b),
    }
    noisy = {name: signal / signal.std() + 0.3 * random.normal(size=rows) for name, signal in signals.items()}
    return {name: (features, each > np.quantile(each, 0.85)) for name, each in noisy.items()}


def scores(model, features, positive):
    return {
        "auc": roc_auc_score(positive, model.predict_proba(features)[:, 1]),
        "balanced": balanced_accuracy_score(positive, model.predict(features)),
    }


def of_peer(name, features, positive, train, test, seed):
    return scores(PEERS[name](seed).fit(features[train], positive[train]), features[test], positive[test])


def compare(name, tables, groups, splits, cache):
    rows, peer = [], Memory(cache, verbose=0).cache(of_peer)
    for table, (features, positive) in tables.items():
        for seed in range(1, splits + 1):
            train, test = split(positive, (1, 1), seed, groups=groups.get(table))
            known = features[train], positive[train]
            grouped = {} if groups.get(table) is None else {"groups": groups[table][train]}
            both = GPClassifier(random_state=seed).fit_both(*known, **grouped)
            drawn = GPClassifier(algorithm="random", random_state=seed).fit(*known, **grouped)
            ours = {"Vote": both["vote"], "Formula": both["formula"], "Vote, `random`": drawn}
            found = {model: scores(fitted, features[test], positive[test]) for model, fitted in ours.items()}
            found |= {model: peer(model, features, positive, train, test, seed) for model in PEERS}
            rows += [{"table": table, "model": model} | each for model, each in found.items()]
    frame = pd.DataFrame(rows)
    auc, balanced = (frame.pivot_table(measure, "table", "model", sort=False) for measure in ("auc", "balanced"))
    gain = auc["Vote"] - auc["Vote, `random`"]
    for each in (auc, balanced, gain):
        each.loc["**Mean**"] = each.mean()
    cells = auc.map("{:.3f} / ".format) + balanced.map("{:.3f}".format)
    cells["Evolution adds"] = gain.map("{:+.3f}".format)
    write_table("tables", name, cells.rename_axis("Table").reset_index().to_dict("records"))


def times():
    random, found = np.random.default_rng(0), []
    for rows in (100, 1000, 100_000, 1_000_000):
        table = random.normal(size=(rows, 20))
        positive = table[:, 0] * table[:, 1] + table[:, 2] + random.normal(size=rows) > 3
        started = time.process_time()
        model = GPClassifier(random_state=0).fit(table, positive)
        fitted = time.process_time()
        model.predict(table)
        done, peak = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        seconds = {"Fit": f"{fitted - started:.1f} s", "Predict": f"{done - fitted:.2f} s"}
        found.append({"Rows": f"{rows:,}", **seconds, "Peak memory": f"{peak:.2f} GB"})
    write_table("tables", "times", found[1:])  # The first is a warm-up.


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["tasks", "others", "interactions", "times"])
    parser.add_argument("--data", help="the folder of UCI files")
    parser.add_argument("--cache", help="a folder for the other classifiers' scores")
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.job == "times":
            times()
        elif options.job == "tasks":
            tasks = [load_task(name, options.data) for name in TASKS]
            tables = {task.name: (task.features, task.positive) for task in tasks}
            compare("tasks", tables, {task.name: task.groups for task in tasks}, 12, options.cache)
        else:
            compare(
                options.job, (other_tables if options.job == "others" else interacting_tables)(), {}, 3, options.cache
            )
