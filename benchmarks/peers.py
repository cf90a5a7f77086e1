"""The same jobs in other libraries. Each function runs one and returns its answer, for `speed.py` to compare."""

import contextlib
import io
import operator
import random
import tempfile
from pathlib import Path

import moocore
import numpy as np


def hypervolume(points):
    measure = moocore.hypervolume if np.shape(points)[1] <= 6 else moocore.hv_approx
    return measure(np.asarray(points), ref=1.1)


def zdt1(x):
    """A user's objective in plain Python."""
    g = 1 + 9 * x[1:].sum() / (len(x) - 1)
    return x[0], g * (1 - (x[0] / g) ** 0.5)


class PygmoFunction:
    def fitness(self, x):
        return zdt1(x)

    def get_bounds(self):
        return [0] * 30, [1] * 30

    def get_nobj(self):
        return 2


def pygmo(engine, name, pop, evaluations, seed, objectives=2):
    import pygmo as pg

    if name == "python":
        problem = pg.problem(PygmoFunction())
    else:
        problem = pg.problem(pg.zdt(int(name[-1]), 30) if "zdt" in name else pg.dtlz(2, objectives + 9, objectives))
    generations = evaluations // pop - 1
    if engine == "nsga2":
        algorithm = pg.nsga2(generations, cr=0.999, eta_c=15, m=1 / problem.get_nx(), eta_m=20, seed=seed)
    else:
        algorithm = pg.moead(generations, seed=seed)
    return hypervolume(pg.algorithm(algorithm).evolve(pg.population(problem, pop, seed=seed)).get_f())


def pymoo(engine, name, pop, evaluations, seed, objectives=2):
    from pymoo.algorithms.moo import nsga2, sms, spea2
    from pymoo.core.problem import ElementwiseProblem
    from pymoo.optimize import minimize
    from pymoo.problems import get_problem

    class Function(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"] = zdt1(x)

    if name == "python":
        problem = Function(n_var=30, n_obj=2, xl=0, xu=1)
    else:
        problem = get_problem(name, **({"n_var": objectives + 9, "n_obj": objectives} if "dtlz" in name else {}))
    kind = {"nsga2": nsga2.NSGA2, "spea2": spea2.SPEA2, "smsemoa": sms.SMSEMOA}[engine]
    algorithm = kind(pop, eliminate_duplicates=False, **({"n_offsprings": 1} if engine == "smsemoa" else {}))
    return hypervolume(minimize(problem, algorithm, ("n_eval", evaluations), seed=seed).F)


def pymoors(engine, name, pop, evaluations, seed):
    import pymoors as moors

    def fitness(x):
        g = 1 + 9 * x[:, 1:].mean(axis=1)
        share = x[:, 0] / g
        ripple = share * np.sin(10 * np.pi * x[:, 0]) if name == "zdt3" else 0
        return np.column_stack([x[:, 0], g * (1 - np.sqrt(share) - ripple)])

    algorithm = {"nsga2": moors.Nsga2, "spea2": moors.Spea2}[engine](
        sampler=moors.RandomSamplingFloat(min=0.0, max=1.0),
        crossover=moors.SimulatedBinaryCrossover(distribution_index=15),
        mutation=moors.GaussianMutation(gene_mutation_rate=1 / 30, sigma=0.1),
        fitness_fn=fitness,
        constraints_fn=moors.Constraints(lower_bound=0.0, upper_bound=1.0),
        num_vars=30,
        population_size=pop,
        num_offsprings=pop,
        num_iterations=evaluations // pop - 1,
        mutation_rate=1.0,
        crossover_rate=1.0,
        verbose=False,
        seed=seed,
    )
    algorithm.run()
    return hypervolume(algorithm.population.fitness)


def platypus(engine, name, pop, evaluations, seed):
    import platypus as pl

    random.seed(seed)
    problem = getattr(pl, name.upper())()
    algorithm = {
        "emoea": lambda: pl.EpsMOEA(problem, [0.01], pop),
        "paes": lambda: pl.PAES(problem),
        "pesa2": lambda: pl.PESA2(problem, pop),
    }[engine]()
    algorithm.run(evaluations)
    return hypervolume([list(solution.objectives) for solution in algorithm.result])


def _deap_nsga2(sample, breed, score, weights, pop, generations):
    from deap import base, tools

    def scored(individuals):
        for individual in individuals:
            individual.fitness = Fitness(score(individual))
        return individuals

    Fitness = type("Fitness", (base.Fitness,), {"weights": weights})
    members = tools.selNSGA2(scored([sample() for _ in range(pop)]), pop, nd="log")
    for _ in range(generations):
        parents = tools.selTournamentDCD(members, pop)
        children = [child for pair in zip(parents[::2], parents[1::2], strict=True) for child in breed(*pair)]
        members = tools.selNSGA2(members + scored(children), pop, nd="log")
    return np.array([member.fitness.values for member in members])


def _divide(a, b):
    return a / np.where(b == 0, 1, b)


def _rates(outputs, positive):
    flagged = outputs >= 0
    return flagged[positive].mean(), 1 - flagged[~positive].mean()


def deap_trees(features, positive, pop, generations, seed):
    """The thesis's protocol, with NumPy primitives. The answer is the training hypervolume."""
    from deap import gp

    random.seed(seed)
    primitives, columns = gp.PrimitiveSet("main", features.shape[1]), list(features.T.copy())
    for function in (operator.add, operator.sub, operator.mul, _divide):
        primitives.addPrimitive(function, 2)

    def graft(pset, type_):
        return gp.genGrow(pset, 1, 5) if random.random() > 1 / 6 else gp.genGrow(pset, 0, 0)

    def breed(mother, father):
        while True:
            children = gp.PrimitiveTree(mother), gp.PrimitiveTree(father)
            if random.random() < 0.6:
                gp.cxOnePointLeafBiased(*children, termpb=0.1)
            else:
                for child in children:
                    gp.mutUniform(child, graft, primitives)
            if all(child.height <= 8 for child in children):
                return children

    def score(tree):
        return _rates(gp.compile(tree, primitives)(*columns), positive)

    def sample():
        return gp.PrimitiveTree(gp.genHalfAndHalf(primitives, 1, 5))

    with np.errstate(all="ignore"):
        return moocore.hypervolume(_deap_nsga2(sample, breed, score, (1, 1), pop, generations), ref=0, maximise=True)


def deap_plugin(operators, space, pop, generations, seed):
    """NSGA-II on ZDT1 with the very operators of a plain-Python representation."""
    random.seed(seed)
    generator = np.random.default_rng(seed)

    class Individual:
        def __init__(self, genome):
            self.genome = genome

    def breed(*pair):
        crossed = (operators.cross(space, a.genome.copy(), b.genome, generator) for a, b in (pair, pair[::-1]))
        return [Individual(operators.mutate(space, genome, generator)) for genome in crossed]

    def score(individual):
        return zdt1(operators.decode(space, individual.genome))

    def sample():
        return Individual(operators.sample(space, generator))

    return hypervolume(_deap_nsga2(sample, breed, score, (-1, -1), pop, generations))


def operon(features, positive, pop, generations, seed):
    """NSGA-II on R2 and length in float32, with no local search. The answer is its formula's training AUC."""
    from pyoperon.sklearn import SymbolicRegressor
    from sklearn.metrics import roc_auc_score

    model = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,variable",
        objectives=["r2", "length"],
        population_size=pop,
        generations=generations,
        max_evaluations=10**9,
        max_depth=8,
        max_length=511,
        optimizer_iterations=0,
        n_threads=1,
        random_state=seed,
    ).fit(features, positive.astype(float))
    return roc_auc_score(positive, np.nan_to_num(model.predict(features)))


def grape(grammar, features, positive, pop, generations, seed):
    """GRAPE's own loop on balanced error. It runs each derived text as Python, as its examples do."""
    import grape as ge
    from deap import base, tools

    np.NaN = np.nan  # noqa: NPY201 (GRAPE predates NumPy 2)
    random.seed(seed)
    names = {"x": features.T.copy(), "pdiv": _divide}
    fitness = type("Fitness", (base.Fitness,), {"weights": (-1,)})

    class Individual(ge.Individual):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.fitness = fitness()

    def evaluate(individual, points):
        if individual.invalid:
            return (np.nan,)
        outputs = np.broadcast_to(eval(individual.phenotype, names), len(positive))  # noqa: S307
        return (1 - np.mean(_rates(outputs, positive)),)

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "grammar.bnf").write_text(grammar)
        bnf = ge.Grammar(str(path))
    toolbox, best = base.Toolbox(), tools.HallOfFame(1)
    toolbox.register("evaluate", evaluate)
    toolbox.register("select", tools.selTournament, tournsize=2)
    toolbox.register("mate", ge.crossover_onepoint)
    toolbox.register("mutate", ge.mutation_int_flip_per_codon)
    members = ge.sensible_initialisation(Individual, pop, bnf, 3, 7, 255, "lazy", "list")
    with np.errstate(all="ignore"), contextlib.redirect_stdout(io.StringIO()):
        ge.algorithms.ge_eaSimpleWithElitism(
            *(members, toolbox, 0.75, 0.05, generations, 1, bnf, 255, 35),
            points_train=[None],
            points_test=[None],
            codon_consumption="lazy",
            report_items=["gen"],
            halloffame=best,
        )
    return 1 - best[0].fitness.values[0]
