"""Shows that a change to the code changes no result: record the fronts before it, and compare them after.

    python benchmarks/fronts.py record FILE.json [PATTERN]
    python benchmarks/fronts.py compare FILE.json [PATTERN]

There is a front for each engine, variant, representation and way of scoring, on two seeds. PATTERN is a regular
expression that picks some of them by name. Another processor may round differently, so compare on the same machine.
"""

import argparse
import json
import logging
import re
import sys
from pathlib import Path

import numpy as np

from moo_nas import FunctionProblem, get_problem, optimize

ENGINES = ["nsga2", "spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead", "ga", "random", "nsga3", "ibea"]
FOR_VECTORS = ["gde3", "smpso", "mocma"]
BRIDGED = ["pymoo:nsga3", "pymoo:agemoea", "pymoo:rvea"]
VARIANTS = [f"{engine}+{variant}" for engine in ("nsga2", "spea2", "moead") for variant in ("ssc", "sdo", "psdo")]
VARIANTS += ["moead+sno", "paes+ssc"]


def fragile(x):
    return (np.nan, 0) if x[2] > 0.9 else (x[0], 1 - np.sqrt(x[0]) + x[1] + x[2])


def searches():
    """Each is its name, and the arguments of `optimize`."""
    box = [(0, 1)] * 3
    constrained = FunctionProblem(fragile, bounds=box, constraints=lambda x: 0.5 - x[0] - x[1])
    vectorised = FunctionProblem(lambda x: np.c_[x[:, 0], 1 - x[:, 0] + x[:, 1]], bounds=box, vectorized=True)
    words = FunctionProblem(lambda text: (len(text), -text.count("ab")), grammar="<w> ::= a<w> | b<w> | b")
    paper, usual = get_problem("breast-cancer", preset="paper"), get_problem("wine")
    small = {"pop_size": 40, "evaluations": 1830}
    for engine in ENGINES + FOR_VECTORS + BRIDGED:
        for name in ("zdt1", "zdt2", "zdt3", "zdt4", "zdt6", "dtlz1", "dtlz2"):
            yield f"{engine} real {name}", (name, engine), small
        yield f"{engine} real constrained", (constrained, engine), small
        yield f"{engine} real vectorised", (vectorised, engine), small | {"batch": 5}
    for engine in ENGINES + BRIDGED:
        yield f"{engine} ge words", (words, engine), small | {"preset": "paper"}
    for engine in ENGINES + VARIANTS:
        for representation in ("tree", "lgp", "ge"):
            yield f"{engine} {representation} paper", (paper, engine, representation), small
    for representation in ("tree", "lgp", "ge"):
        yield f"nsga2 {representation} default", (usual, "nsga2", representation), small
    for decomposition in ("pbi", "weighted-sum"):
        yield f"moead real {decomposition}", ("dtlz2", "moead"), small | {"settings": {"decomposition": decomposition}}
    for engine in ("nsga2", "moead"):
        long = {"pop_size": 20, "evaluations": 6000}
        yield f"{engine} real fused", ("zdt1", engine), long
        yield f"{engine} real fused constrained", (constrained, engine), long
    yield "nsga2 tree fused", (paper, "nsga2", "tree"), long


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument("pattern", nargs="?", default="")
    options = parser.parse_args()
    logging.getLogger("moo_nas").setLevel(logging.ERROR)
    found = {}
    for name, arguments, settings in searches():
        for seed in (1, 2) if re.search(options.pattern, name) else ():
            result = optimize(*arguments, seed=seed, **settings)
            history = [[evaluations, front.tolist()] for evaluations, front in result.history]
            found[f"{name}, seed {seed}"] = [result.F.tolist(), result.texts, result.failures, history]
    recorded = json.loads(options.file.read_text()) if options.file.exists() else {}
    if options.action == "record":
        options.file.write_text(json.dumps(recorded | found))
        print(f"Recorded {len(found)} fronts.")
    else:
        changed = [name for name in found if found[name] != recorded.get(name)]
        print(f"{len(found) - len(changed)} of {len(found)} fronts are identical.", *changed, sep="\n")
        sys.exit(bool(changed))


if __name__ == "__main__":
    main()
