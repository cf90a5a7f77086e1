"""Optuna's side of benchmarks/guided.py. Each run returns a row of scores for each evaluation."""

import time

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

optuna.logging.set_verbosity(optuna.logging.ERROR)
SAMPLERS = {"tpe": optuna.samplers.TPESampler, "gp": optuna.samplers.GPSampler}


def distribution(variable):
    if isinstance(variable, list):
        return CategoricalDistribution(variable)
    return (IntDistribution if isinstance(variable[0], int) else FloatDistribution)(*variable)


def on_function(sampler, function, seed, evaluations):
    """With the sampler's defaults. Also returns the processor's seconds."""
    study = optuna.create_study(directions=["minimize"] * function.objectives, sampler=SAMPLERS[sampler](seed=seed))
    space = {f"x{place}": distribution(variable) for place, variable in enumerate(function.variables)}
    rows, started = [], time.process_time()
    for _ in range(evaluations):
        trial = study.ask(space)
        rows.append(function.call([trial.params[name] for name in space]))
        for number, value in enumerate(rows[-1][function.objectives :]):
            trial.set_constraint(str(number), value)
        study.tell(trial, rows[-1][: function.objectives])
    return np.array(rows), time.process_time() - started


def on_cells(values, seed, evaluations):
    """TPE on NAS-Bench-201's minimised `values`. It stalls on repeats, so a repeat is mutated until it is new."""
    study = optuna.create_study(directions=["minimize"] * 2, sampler=SAMPLERS["tpe"](seed=seed))
    space = {f"edge{edge}": CategoricalDistribution(range(5)) for edge in range(6)}
    random, seen, started = np.random.default_rng(seed), {}, time.process_time()
    for _ in range(evaluations):
        trial = study.ask(space)
        cell = [trial.params[name] for name in space]
        while tuple(cell) in seen:
            cell[random.integers(6)] = int(random.integers(5))
        seen[tuple(cell)] = row = values[np.ravel_multi_index(cell, (5,) * 6)].tolist()
        if (params := dict(zip(space, cell, strict=True))) == trial.params:
            study.tell(trial, row)
        else:
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            study.add_trial(optuna.trial.create_trial(params=params, distributions=space, values=row))
    return np.array(list(seen.values())), time.process_time() - started
