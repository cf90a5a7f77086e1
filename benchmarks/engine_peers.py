"""GDE3, SMPSO, MO-CMA-ES, IBEA and NSGA-III in other libraries, with their defaults. Each returns its last points.

Platypus and DEAP call pygmo's compiled test functions, so that their times are those of their engines.
"""

import random

import moocore
import numpy as np
import platypus as pl
import pygmo as pg

POPULATION = 100
DIVISIONS = {2: 99, 3: 12}
"""Of NSGA-III's directions, by the number of objectives: 100 and 91 directions."""

PROBLEMS = {"zdt4": pg.zdt(4, 10), "dtlz2": pg.dtlz(2, 12, 3), "wfg4": pg.wfg(4, 24, 3, 4)}


def pygmo(engine, name, evaluations, seed):
    problem = pg.problem(PROBLEMS[name])
    divisions = DIVISIONS[problem.get_nobj()]
    size = POPULATION if problem.get_nobj() == 2 else 92
    algorithm = pg.nsga3(evaluations // size - 1, divisions=divisions, seed=seed)
    return pg.algorithm(algorithm).evolve(pg.population(problem, size, seed=seed)).get_f()


def pymoo(engine, name, evaluations, seed):
    from pymoo.algorithms.moo.gde3 import GDE3
    from pymoo.algorithms.moo.nsga3 import NSGA3
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem
    from pymoo.util.ref_dirs import get_reference_directions

    same = pg.problem(PROBLEMS[name])
    objectives = same.get_nobj()
    problem = get_problem(name, **({} if name == "zdt4" else {"n_var": same.get_nx(), "n_obj": objectives}))
    directions = get_reference_directions("das-dennis", objectives, n_partitions=DIVISIONS[objectives])
    algorithm = GDE3(POPULATION) if engine == "gde3" else NSGA3(directions)
    return minimize(problem, algorithm, ("n_eval", evaluations), seed=seed).pop.get("F")


class QuickFitness(pl.HypervolumeFitnessEvaluator):
    """Platypus's fitness for IBEA, with its loops in NumPy. A run takes a minute without this."""

    def evaluate(self, solutions):
        pl.normalize(solutions)
        room = 1 - np.array([each.normalized_objectives for each in solutions]) / self.rho
        volumes, shared = room.prod(axis=1), np.minimum(room[:, None], room).prod(axis=2)
        dominates = (room[:, None] >= room).all(axis=2)
        indicator = np.where(dominates, volumes - volumes[:, None], volumes - shared)
        self.losses = np.exp(-indicator / np.abs(indicator).max() / self.kappa)
        np.fill_diagonal(self.losses, 0)
        for row, (solution, fitness) in enumerate(zip(solutions, self.losses.sum(axis=0).tolist(), strict=True)):
            solution.row, solution.fitness = row, fitness

    def remove(self, solutions, index):
        losses = self.losses[solutions.pop(index).row].tolist()
        for solution in solutions:
            solution.fitness -= losses[solution.row]


def platypus(engine, name, evaluations, seed, fitness=QuickFitness):
    random.seed(seed)
    same = pg.problem(PROBLEMS[name])
    problem = pl.Problem(same.get_nx(), same.get_nobj(), function=lambda x: same.fitness(x).tolist())
    problem.types[:] = [pl.Real(float(low), float(high)) for low, high in zip(*same.get_bounds(), strict=True)]
    algorithm = {
        "gde3": lambda: pl.GDE3(problem, POPULATION),
        "smpso": lambda: pl.SMPSO(problem, POPULATION),
        "ibea": lambda: pl.IBEA(problem, POPULATION, fitness_evaluator=fitness()),
        "nsga3": lambda: pl.NSGAIII(problem, DIVISIONS[problem.nobjs]),
    }[engine]()
    algorithm.run(evaluations)
    return np.array([list(solution.objectives) for solution in algorithm.result])


def check_quick_fitness():
    own, quick = (platypus("ibea", "dtlz2", 400, 1, each) for each in (pl.HypervolumeFitnessEvaluator, QuickFitness))
    assert np.array_equal(own, quick), "the quick fitness gives another population than Platypus's own"


def deap(engine, name, evaluations, seed):
    """As in DEAP's examples, in the unit cube."""
    from deap import base

    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (DEAP draws from the global generator)
    same = pg.problem(PROBLEMS[name])
    low, high = same.get_bounds()
    fitness = type("Fitness", (base.Fitness,), {"weights": (-1,) * same.get_nobj()})

    class Individual(list):
        def __init__(self, genes):
            super().__init__(genes)
            self.fitness = fitness()

    def scored(individuals):
        genes = np.array(individuals)
        inside = genes.clip(0, 1)
        penalties = 1e-6 * ((genes - inside) ** 2).sum(axis=1)
        for individual, x, penalty in zip(individuals, low + inside * (high - low), penalties, strict=True):
            individual.fitness.values = (same.fitness(x) + penalty).tolist()
        return individuals

    size = 92 if engine == "nsga3" and same.get_nobj() == 3 else POPULATION
    members = scored([Individual(random.random() for _ in low) for _ in range(size)])
    evolve = _deap_nsga3 if engine == "nsga3" else _deap_mocma
    return np.array([each.fitness.values for each in evolve(members, Individual, scored, evaluations // size - 1)])


def _deap_nsga3(members, individual, scored, generations):
    from deap import tools

    objectives = len(members[0].fitness.values)
    directions = tools.uniform_reference_points(objectives, DIVISIONS[objectives])
    for _ in range(generations):
        children = [individual(each) for each in members]
        for mother, father in zip(children[::2], children[1::2], strict=True):
            tools.cxSimulatedBinaryBounded(mother, father, 30.0, 0.0, 1.0)
        for child in children:
            tools.mutPolynomialBounded(child, 20.0, 0.0, 1.0, 1 / len(child))
        members = tools.selNSGA3(members + scored(children), len(members), directions)
    return members


def _deap_mocma(members, individual, scored, generations):
    from deap import cma

    def least_contributor(front, ref):
        """DEAP's own answer, from one call in place of one for each point."""
        points = np.array([each.fitness.values for each in front])
        return moocore.hv_contributions(1e3 * points, ref=1e3 * ref).argmin()  # moocore rounds small ones to zero

    strategy = cma.StrategyMultiObjective(members, 0.6, lambda_=len(members), indicator=least_contributor)
    for _ in range(generations):
        strategy.update(scored(strategy.generate(individual)))
    return strategy.parents
