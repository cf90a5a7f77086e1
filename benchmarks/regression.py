"""Symbolic regression beside SRBench's figures and pyoperon. It writes the tables of docs/results/regression.md.

    python benchmarks/regression.py PART FOLDER [--cache FOLDER] [--splits N]

FOLDER holds PMLB's sets, srbench.csv and feynman-formulas.csv. PART is `srbench`, `operon`, `engines`, or `timings`,
which takes under a minute. Every fit is kept in the cache, if one is given. Times are processor seconds, warm.
"""

import argparse
import csv
import functools
import json
import logging
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from scipy.stats import wilcoxon
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import write_table

import moo_nas
from moo_nas.estimator import GPRegressor

PAGE = "regression"
EQUATIONS, EQUATION_ROWS = 30, 300
EVALUATIONS = 10_000
ENGINES = "nsga2 spea2 pesa2 dbea smsemoa emoea paes moead ibea nsga3 ga nsga2+ssc nsga2+sdo moead+sno random"
METHODS = [(engine, "tree") for engine in ENGINES.split()]
METHODS += [(engine, representation) for representation in ("lgp", "ge") for engine in ("nsga2", "random")]
OPERON = {
    "allowed_symbols": "add,sub,mul,div,square,sqrt,exp,log,sin,cos,constant,variable",
    "optimizer_iterations": 3,
    "population_size": 500,
    "max_evaluations": 200_000,
}


def sets():
    return [path.name.removesuffix(".tsv.gz") for path in sorted(ARGUMENTS.folder.glob("*.tsv.gz"))]


@functools.cache
def equations():
    with (ARGUMENTS.folder / "feynman-formulas.csv").open() as file:
        rows = list(csv.DictReader(file))
    return {rows[at]["dataset"]: rows[at] for at in np.random.default_rng(0).permutation(len(rows))[:EQUATIONS]}


def sample(name, rows, seed, stretch=1.0):
    """Rows of an equation, from its ranges or from wider ones."""
    ranges = re.findall(r"(\w+) in \[(.*?),(.*?)\]", equations()[name]["ranges"])
    symbols = {variable: sympy.Symbol(variable) for variable, _, _ in ranges}
    truth = sympy.sympify(equations()[name]["formula"].partition("=")[2].replace("arc", "a"), symbols)
    low, high = np.array([bounds for _, *bounds in ranges], float).T
    table = np.random.default_rng(seed).uniform(low / stretch, high * stretch, (rows, len(ranges)))
    with np.errstate(all="ignore"):
        target = sympy.lambdify(list(symbols.values()), truth)(*table.T)
    return table[np.isfinite(target)], target[np.isfinite(target)]


def split(name, seed):
    if name in equations():
        return train_test_split(*sample(name, EQUATION_ROWS + 2000, seed), train_size=EQUATION_ROWS, random_state=seed)
    frame = pd.read_csv(ARGUMENTS.folder / f"{name}.tsv.gz", sep="\t")
    table, target = frame.drop(columns="target").to_numpy(float), frame["target"].to_numpy(float)
    return train_test_split(table, target, train_size=0.75, random_state=seed)


def cached(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        path = ARGUMENTS.cache / ("-".join(map(str, [function.__name__, *arguments])) + ".json")
        if not path.exists():
            path.write_text(json.dumps(function(*arguments)))
        return json.loads(path.read_text())

    return wrapper


def measured(model, name, seed):
    """An equation is recovered if the model is right to 0.1% on nine tenths of the rows from ranges twice as wide."""
    table, unseen, target, truth = split(name, seed)
    started = time.process_time()
    model.fit(table, target)
    found = {"seconds": time.process_time() - started}
    found["r2"] = r2_score(truth, np.nan_to_num(model.predict(unseen), posinf=1e30, neginf=-1e30))
    if name in equations():
        beyond, truth = sample(name, 2000, seed + 1, stretch=2.0)
        found["recovered"] = bool(np.mean(np.abs(model.predict(beyond) - truth) < 1e-3 * np.abs(truth)) > 0.9)
    return found


@functools.cache
def warm_up():
    GPRegressor(random_state=0).fit(*sample(next(iter(equations())), 50, 0))


@cached
def ours(name, seed):
    warm_up()
    model = GPRegressor(random_state=seed)
    found = measured(model, name, seed) | {"nodes": model.n_nodes_, "formula": model.formula_}
    return found | {"sympy": len(list(sympy.preorder_traversal(sympy.sympify(model.formula_))))}


@cached
def operon(name, seed):
    """On the sets it gets standardised columns and a standardised target, as in SRBench."""
    from pyoperon.sklearn import SymbolicRegressor

    model = SymbolicRegressor(**OPERON, random_state=seed + 1)
    if name in equations():
        return measured(model, name, seed) | {"nodes": model.stats_["model_complexity"]}
    scaled = TransformedTargetRegressor(make_pipeline(StandardScaler(), model), transformer=StandardScaler())
    return measured(scaled, name, seed) | {"nodes": scaled.regressor_[-1].stats_["model_complexity"]}


def linear(name, seed):
    return measured(LinearRegression(), name, seed)


def runs(method, names, splits):
    return pd.DataFrame([method(name, seed) | {"name": name} for seed in range(splits) for name in names])


def srbench():
    published = pd.read_csv(ARGUMENTS.folder / "srbench.csv", index_col="dataset")
    found, baseline = (runs(method, sets(), ARGUMENTS.splits or 10).groupby("name") for method in (ours, linear))
    table = pd.DataFrame(
        {
            "R², median": found["r2"].median(),
            "R², mean": found["r2"].mean(),
            "R², worst": found["r2"].min(),
            "Nodes": found["nodes"].median(),
            "Nodes in SymPy": found["sympy"].median(),
            "Seconds": found["seconds"].median(),
            "Linear regression, median": baseline["r2"].median(),
            "SRBench: Operon": published["operon_r2_test"],
            "SRBench: best": published["best_r2_test"],
        }
    )
    table.loc["All"] = [each.median() if name[:3] in ("Nod", "Sec") else each.mean() for name, each in table.items()]
    rows = [{"Set": name} | {key: f"{value:.3g}" for key, value in row.items()} for name, row in table.iterrows()]
    write_table(PAGE, "srbench", rows)


def beside_operon():
    rows = []
    for data, names, splits in (("Twenty sets", sets(), ARGUMENTS.splits or 1), ("Feynman", list(equations()), 1)):
        both = {"GPRegressor": runs(ours, names, splits), "pyoperon": runs(operon, names, splits)}
        for (method, own), other in zip(both.items(), reversed(both.values()), strict=True):
            rows.append(
                {
                    "Data": data,
                    "Method": method,
                    "Fits": len(own),
                    "Mean R², at least 0": f"{own['r2'].clip(0).mean():.4f}",
                    "Median R²": f"{own['r2'].median():.6f}",
                    "Ahead by 0.001": (own["r2"] > other["r2"] + 0.001).sum(),
                    "Recovered": f"{own['recovered'].sum()} of {len(own)}" if "recovered" in own else "",
                    "Median nodes": f"{own['nodes'].median():g}",
                    "Median seconds": f"{own['seconds'].median():.2f}",
                    "Total seconds": f"{own['seconds'].sum():.0f}",
                }
            )
    write_table(PAGE, "operon", rows)


@cached
def searched(engine, representation, name, seed):
    """The held-out error of a run's choice, as `benchmark` reports it."""
    path = ARGUMENTS.folder / f"{name}.tsv.gz"
    if name in equations():
        table, target = sample(name, 400, seed)
        pd.DataFrame(table).add_prefix("x").assign(target=target).to_csv(
            path := ARGUMENTS.cache / "law.csv", index=False
        )
    problem = moo_nas.get_problem(path, target="target", task="regression")
    choice = moo_nas.optimize(problem, engine, representation, evaluations=EVALUATIONS, seed=seed + 1).select()
    return choice.test_values


def engines():
    @functools.cache
    def errors(engine, representation):
        found = runs(
            functools.partial(searched, engine, representation), [*sets(), *equations()], ARGUMENTS.splits or 1
        )
        return found.assign(nrmse=found["nrmse"].clip(1e-6, 1)).groupby("name")["nrmse"].mean()

    rows = []
    for engine, representation in METHODS:
        own, sampled = errors(engine, representation), errors("random", representation)
        row = {"Engine": engine, "Representation": representation}
        for data, names in (("Sets", sets()), ("Equations", list(equations())), ("All", own.index)):
            gaps = (sampled - own)[names].round(6)
            row[f"{data}: error"] = f"{own[names].mean():.3f}"
            record = f"{(gaps > 0).sum()}-{(gaps < 0).sum()}"
            row[f"{data}: wins-losses, p"] = f"{record}, {wilcoxon(gaps).pvalue:.1g}" if gaps.any() else ""
        rows.append(row)
    write_table(PAGE, "engines", rows)


def timings():
    """On the first problem of Friedman (1991), with noise."""

    def seconds(rows):
        random = np.random.default_rng(0)
        table = random.uniform(size=(rows, 10))
        target = (
            10 * np.sin(np.pi * table[:, 0] * table[:, 1]) + 20 * (table[:, 2] - 0.5) ** 2 + table[:, 3:5] @ [10, 5]
        )
        model, started = GPRegressor(random_state=0), time.process_time()
        model.fit(table, target + random.normal(0, 1, rows))
        return f"{time.process_time() - started:.2f}"

    warm_up()
    rows = [{"Rows": f"{10**power:,}", "Seconds": seconds(10**power)} for power in range(2, 7)]
    write_table(PAGE, "timings", rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cache", type=Path, default=Path(tempfile.mkdtemp()))
    parser.add_argument("--splits", type=int)
    ARGUMENTS = parser.parse_args()
    ARGUMENTS.cache.mkdir(parents=True, exist_ok=True)
    logging.disable(logging.WARNING)
    {"srbench": srbench, "operon": beside_operon, "engines": engines, "timings": timings}[ARGUMENTS.part]()
