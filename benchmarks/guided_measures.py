"""Our runs for benchmarks/guided.py, and the regret of anyone's."""

import functools
import logging
import time

import moocore
import numpy as np
from guided_problems import FUNCTIONS, TABLES

import moo_nas
from moo_nas import FunctionProblem, get_problem, optimize

logging.getLogger("moo_nas").setLevel(logging.ERROR)


def variable(spec):
    if isinstance(spec, list):
        return moo_nas.Choice(spec)
    return (moo_nas.Integer if isinstance(spec[0], int) else moo_nas.Real)(*spec)


@functools.cache
def problem_of(name):
    if name in TABLES:
        return get_problem(TABLES[name][0], **TABLES[name][1])
    call, variables, objectives, constraints = FUNCTIONS[name]
    if all(isinstance(spec[0], float) for spec in variables):
        limits = (lambda x: call(x.tolist())[objectives:]) if constraints else None
        return FunctionProblem(
            lambda x: call(x.tolist())[:objectives], bounds=variables, objectives=objectives, constraints=limits
        )
    return FunctionProblem(
        lambda design: call(list(design.values())),
        variables={f"x{place}": variable(spec) for place, spec in enumerate(variables)},
        objectives=objectives,
        constraints=[f"g{number}" for number in range(constraints)] or None,
    )


def minimised(problem, values):
    return values * [-1 if objective.maximize else 1 for objective in problem.objectives]


def ours(name, engine, seed, evaluations, **options):
    """A row of objectives and a violation for each distinct candidate, and the processor's seconds.

    A plain engine repeats itself, so it runs on until it has made that many distinct candidates.
    """
    problem, started = problem_of(name), time.process_time()
    is_guided = engine == "auto" or engine.endswith("+guided")
    budget = evaluations * (1 if is_guided or name in FUNCTIONS else 20)
    log = optimize(problem, engine, evaluations=budget, seed=seed, log=True, **options).log
    seconds = time.process_time() - started
    log = log.drop_duplicates("solution") if name in TABLES else log
    points = minimised(problem, log[[objective.name for objective in problem.objectives]].to_numpy())
    violation = np.where(np.isnan(points[:, 0]), 1, log.get("violation", 0))
    return np.column_stack([points, violation])[:evaluations], seconds


def true_front(name):
    """A table's own; a formula's where there is one; otherwise the front of 100,000 evaluations by NSGA-II."""
    if name in TABLES:
        return minimised(problem_of(name), problem_of(name).true_front())
    if name in ("ZDT1", "DTLZ2"):
        steps = np.linspace(0, 1, 10_000 if name == "ZDT1" else 150)
        corners = [[a] + [0] * 9 for a in steps] if name == "ZDT1" else [[a, b, 0.5] for a in steps for b in steps]
        return np.array(list(map(FUNCTIONS[name].call, corners)))
    rows = ours(name, "nsga2", 1000, 100_000, pop_size=200)[0]
    return moocore.filter_dominated(rows[rows[:, -1] <= 0, :-1])


def regrets(rows, front):
    """After each row: 1 - hypervolume / the true front's, with that front scaled to 0..1 and the reference at 1.1."""
    objectives, best, widths = front.shape[1], front.min(axis=0), np.ptp(front, axis=0)
    measure, points = moocore.Hypervolume([1.1] * objectives), (rows[:, : front.shape[1]] - best) / widths
    points[(rows[:, objectives:] > 0).any(axis=1)] = 2
    whole = measure((front - best) / widths)
    return np.array([1 - measure(points[: count + 1]) / whole for count in range(len(points))])
