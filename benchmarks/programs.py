"""GP with the user's own functions, beside DEAP: the 11-multiplexer, and a typed classifier of breast cancer.

    python benchmarks/programs.py            the tables of docs/results/programs.md, in about 2 minutes
    python benchmarks/programs.py --quick    the times alone, from one seed, in under a minute

Both sides get the same functions, population, number of candidates and depth limit, and maximise the rows that are
right. Times are processor seconds, with the kernels compiled already and the two sides in turn.
"""

import argparse
import inspect
import itertools
import operator
import random
import statistics
import time
import warnings

import numpy as np
from deap import algorithms, base, creator, gp, tools
from sklearn.datasets import load_breast_cancer
from tables import write_table

from moo_nas import Ephemeral, Function, ProgramProblem, optimize

POPULATION, BUDGET = 200, 10_000
MAXIMISE = {"objectives": 1, "maximize": True}
BITS = np.array(list(itertools.product([False, True], repeat=11)))
SELECTED = BITS[np.arange(len(BITS)), 3 + BITS[:, :3] @ [4, 2, 1]]
FEATURES, BENIGN = load_breast_cancer(return_X_y=True)
BENIGN = BENIGN == 1


def if_then_else(condition, a, b):
    return a if condition else b


def where(condition, a, b):
    return np.where(condition, a, b)


def divide(a, b):
    return a / b if b else 1.0


def divide_columns(a, b):
    return np.where(b != 0, np.divide(a, b), 1.0)


PLAIN = operator.and_, operator.or_, operator.not_, if_then_else, divide
NUMPY = np.logical_and, np.logical_or, np.logical_not, where, divide_columns


def right_by_row(rows, wanted):
    """A fitness that calls the program once for each row."""
    cases = list(zip(rows.tolist(), wanted.tolist(), strict=True))
    return lambda program: sum(program(*row) == answer for row, answer in cases)


def right_by_column(rows, wanted):
    """A fitness that calls the program once, with NumPy columns."""
    columns = list(rows.T.copy())
    return lambda program: np.count_nonzero(np.broadcast_to(program(*columns) == wanted, wanted.shape))


def right_by_outputs(rows, wanted):
    """A fitness that leaves the calling to moo-nas."""
    return lambda program: np.count_nonzero(program.outputs == wanted)


def our_multiplexer(right, and_, or_, not_, if_, _, budget, seed, **rows):
    functions = [and_, or_, not_, if_]
    problem = ProgramProblem(right, functions=functions, inputs=11, constants=[False, True], **MAXIMISE, **rows)
    return optimize(problem, "ga", pop_size=POPULATION, evaluations=budget, seed=seed).F[0, 0]


def our_classifier(right, and_, or_, not_, if_, div, budget, seed, **rows):
    functions = [Function(each, [bool, bool], bool) for each in (and_, or_)]
    functions += [Function(each, [float, float], float) for each in (operator.add, operator.sub, operator.mul, div)]
    functions += [Function(each, [float, float], bool) for each in (operator.lt, operator.eq)]
    functions += [Function(not_, [bool], bool), Function(if_, [bool, float, float], float)]
    constants = [False, True, Ephemeral(lambda random: random.uniform(0, 100))]
    problem = ProgramProblem(
        right, functions=functions, inputs=30, constants=constants, returns=bool, **MAXIMISE, **rows
    )
    return optimize(problem, "ga", pop_size=POPULATION, evaluations=budget, seed=seed).F[0, 0]


def deap_multiplexer(right, and_, or_, not_, if_, _, budget, seed):
    primitives = gp.PrimitiveSet("main", 11)
    for function, arity in ((and_, 2), (or_, 2), (not_, 1), (if_, 3)):
        primitives.addPrimitive(function, arity)
    primitives.addTerminal(False)
    primitives.addTerminal(True)
    return deap_search(primitives, right, budget, seed, gp.genFull, (2, 4), 7, 0.8, 0.1)


def deap_classifier(right, and_, or_, not_, if_, div, budget, seed):
    primitives = gp.PrimitiveSetTyped("main", [float] * 30, bool)
    for function in (and_, or_):
        primitives.addPrimitive(function, [bool, bool], bool)
    for function in (operator.add, operator.sub, operator.mul, div):
        primitives.addPrimitive(function, [float, float], float)
    for function in (operator.lt, operator.eq):
        primitives.addPrimitive(function, [float, float], bool)
    primitives.addPrimitive(not_, [bool], bool)
    primitives.addPrimitive(if_, [bool, float, float], float)
    primitives.addTerminal(False, bool)
    primitives.addTerminal(True, bool)
    primitives.addEphemeralConstant("number", lambda: random.uniform(0, 100), float)
    return deap_search(primitives, right, budget, seed, gp.genHalfAndHalf, (1, 2), 3, 0.5, 0.2)


def deap_search(primitives, right, budget, seed, grow, depths, tournament, crossover, mutation):
    """The first trees, tournament and rates are those of DEAP's own examples of these two tasks."""
    random.seed(seed)
    creator.create("Fitness", base.Fitness, weights=(1.0,))
    creator.create("Individual", gp.PrimitiveTree, fitness=creator.Fitness)
    toolbox, best = base.Toolbox(), tools.HallOfFame(1)
    toolbox.register("evaluate", lambda tree: (right(gp.compile(tree, primitives)),))
    toolbox.register("select", tools.selTournament, tournsize=tournament)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register(
        "mutate", gp.mutUniform, expr=lambda **wanted: gp.genGrow(min_=0, max_=2, **wanted), pset=primitives
    )
    for name in ("mate", "mutate"):
        toolbox.decorate(name, gp.staticLimit(operator.attrgetter("height"), 8))
    population = [creator.Individual(grow(primitives, *depths)) for _ in range(POPULATION)]
    algorithms.eaSimple(
        population, toolbox, crossover, mutation, budget // POPULATION - 1, halloffame=best, verbose=False
    )
    return best[0].fitness.values[0]


TASKS = {
    "11-multiplexer": (our_multiplexer, deap_multiplexer, BITS, SELECTED),
    "Typed classifier": (our_classifier, deap_classifier, FEATURES, BENIGN),
}
WAYS = {
    "DEAP, plain functions": (PLAIN, right_by_row),
    "moo-nas, plain functions, `rows=`": (PLAIN, right_by_outputs),
    "DEAP, NumPy functions": (NUMPY, right_by_column),
    "moo-nas, NumPy functions, `rows=`": (NUMPY, right_by_outputs),
    "moo-nas, NumPy functions, called once": (NUMPY, right_by_column),
}


def run(task, way, budget, seed):
    """Its seconds, and the rows that its best program gets right."""
    (ours, deap, rows, wanted), (functions, fitness) = TASKS[task], WAYS[way]
    options = {"rows": rows, "vectorized": functions is NUMPY} if fitness is right_by_outputs else {}
    started = time.process_time()
    right = (deap if way.startswith("DEAP") else ours)(fitness(rows, wanted), *functions, budget, seed, **options)
    return time.process_time() - started, right


def times(task, budget, seeds):
    for way in WAYS:
        run(task, way, 2 * POPULATION, 0)  # to compile, and to import
    runs = [{way: run(task, way, budget, seed) for way in WAYS} for seed in seeds]
    seconds = {way: statistics.mean(each[way][0] for each in runs) for way in WAYS}
    for way in WAYS:
        like = "DEAP, plain functions" if "plain" in way else "DEAP, NumPy functions"
        yield {
            "Task": task,
            "Way": way,
            "Seconds": f"{seconds[way]:.2f}",
            "Speed, to DEAP with the same functions": f"{seconds[like] / seconds[way]:.1f}x",
            "To DEAP with plain ones": f"{seconds['DEAP, plain functions'] / seconds[way]:.1f}x",
        }


def answers(task, budget, seeds):
    """Each way of a side runs the same search, so the quickest stands for all."""
    ours, deap, rows, _ = TASKS[task]
    for way, source in (("DEAP, NumPy functions", [deap, deap_search]), ("moo-nas, NumPy functions, `rows=`", [ours])):
        seconds, right = zip(*(run(task, way, budget, seed) for seed in seeds), strict=True)
        lines = [line for each in source for line in inspect.getsource(each).splitlines()[1:] if '"""' not in line]
        yield {
            "Task": task,
            "Library": way.partition(",")[0],
            "Lines": len(lines),
            "Rows right: median": f"{statistics.median(right):,.0f} of {len(rows):,}",
            "Least to most": f"{min(right):,.0f} to {max(right):,.0f}",
            "Seconds, with NumPy functions": f"{statistics.mean(seconds):.2f}",
        }


def calls():
    functions, right = PLAIN[:4], right_by_row(BITS, SELECTED)
    primitives, space = gp.PrimitiveSet("main", 11), ProgramProblem(functions=functions, inputs=11).space
    for function, arity in zip(functions, (2, 2, 1, 3), strict=True):
        primitives.addPrimitive(function, arity)
    random.seed(1)
    texts = [str(gp.PrimitiveTree(gp.genFull(primitives, 2, 5))) for _ in range(30)]
    for library, read in (("DEAP", lambda text: gp.compile(text, primitives)), ("moo-nas", space.parse)):
        programs, started = list(map(read, texts)), time.process_time()
        total = sum(map(right, programs))
        microseconds = 1e6 * (time.process_time() - started) / len(texts) / len(BITS)
        yield {"Library": library, "Microseconds a call": f"{microseconds:.1f}", "Rows right, in all": f"{total:,}"}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    warnings.simplefilter("ignore")
    write_table(
        "programs", "times", [row for task in TASKS for row in times(task, BUDGET, [1] if quick else range(1, 6))]
    )
    write_table("programs", "calls", list(calls()))
    if not quick:
        write_table("programs", "answers", [row for task in TASKS for row in answers(task, BUDGET, range(1, 12))])
