"""GDE3, SMPSO, MO-CMA-ES, IBEA and NSGA-III beside other libraries' versions. Writes docs/results/engines.md.

    python benchmarks/five_engines.py quality FOLDER    # ten minutes; FOLDER keeps the other libraries' runs
    python benchmarks/five_engines.py timings           # under a minute

It needs `pip install platypus-opt pygmo deap`.
"""

import argparse
import json
import logging
import time
from pathlib import Path

import engine_peers
import moocore
import numpy as np
from tables import write_table

from moo_nas import get_problem, start

EVALUATIONS, SEEDS = 25_000, 11
PEERS = {
    "gde3": {"pymoo": 11, "platypus": 3},
    "smpso": {"platypus": 7},
    "mocma": {"deap": 11},
    "ibea": {"platypus": 11},
    "nsga3": {"pygmo": 11, "pymoo": 11, "deap": 5, "platypus": 1},
}
"""The libraries that have each engine, fastest first, and how many seeds each runs."""


def ours(engine, name, evaluations, seed):
    """SMPSO's front here is its archive alone, as in Platypus. A result also counts the swarm."""
    run = start(name, engine, evaluations=evaluations, seed=seed)
    points, state = run.finish().F, run._state
    return (
        state.search.population.values[state.engine.leaders[: state.engine.leading[0]]] if engine == "smpso" else points
    )


def timed(library, *arguments):
    search = ours if library == "ours" else getattr(engine_peers, library)
    started = time.process_time()
    return search(*arguments), time.process_time() - started


def stored(folder, engine, library, name, seed):
    if not (path := folder / f"{engine}-{library}-{name}-{seed}.json").exists():
        points, seconds = timed(library, engine, name, EVALUATIONS, seed)
        path.write_text(json.dumps({"points": points.tolist(), "seconds": seconds}))
    return json.loads(path.read_text())


def medians(name, fronts):
    """Of the hypervolume and IGD+, with each objective divided by its unit."""
    problem = get_problem(name)
    units = np.array([objective.unit for objective in problem.objectives])
    best, fronts = problem.true_front() / units, [np.divide(front, units) for front in fronts]
    return np.median([[moocore.hypervolume(front, ref=1.1), moocore.igd_plus(front, ref=best)] for front in fronts], 0)


def quality(folder):
    folder.mkdir(parents=True, exist_ok=True)
    engine_peers.check_quick_fitness()
    rows = []
    for engine, libraries in PEERS.items():
        for name in engine_peers.PROBLEMS:
            own = medians(name, [ours(engine, name, EVALUATIONS, seed) for seed in range(1, SEEDS + 1)])
            for library, seeds in libraries.items():
                runs = [stored(folder, engine, library, name, seed) for seed in range(1, seeds + 1)]
                theirs = medians(name, [run["points"] for run in runs])
                rows.append(
                    {
                        "Engine": engine,
                        "Problem": name,
                        "Library": library,
                        "Its seeds": seeds,
                        "Its seconds": f"{np.median([run['seconds'] for run in runs]):.2f}",
                        "Hypervolume, ours / its": f"{own[0]:.4f} / {theirs[0]:.4f}",
                        "Difference": f"{own[0] / theirs[0] - 1:+.1%}" if theirs[0] else "its is 0",
                        "IGD+, ours / its": f"{own[1]:.4f} / {theirs[1]:.4f}",
                    }
                )
    write_table("engines", "quality", rows)


def timings():
    rows = []
    for engine, (library, *_) in PEERS.items():
        for name in engine_peers.PROBLEMS:
            ours(engine, name, EVALUATIONS, 0), timed(library, engine, name, 300, 0)  # warm up
            seeds = range(1, 6 if library == "pygmo" else 2)
            pairs = [[timed(each, engine, name, EVALUATIONS, seed)[1] for each in ("ours", library)] for seed in seeds]
            own, theirs = np.median(pairs, axis=0)
            seconds = {
                "Our seconds": f"{own:.3f}",
                "Its seconds": f"{theirs:.3f}",
                "Times as fast": f"{theirs / own:.1f}",
            }
            rows.append({"Engine": engine, "Problem": name, "Fastest library": library, **seconds})
    write_table("engines", "timings", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["quality", "timings"])
    parser.add_argument("folder", type=Path, nargs="?", default=Path("engine-peers"))
    options = parser.parse_args()
    logging.getLogger("moo_nas").setLevel(logging.ERROR)
    quality(options.folder) if options.measure == "quality" else timings()


if __name__ == "__main__":
    main()
