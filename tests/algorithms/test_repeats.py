"""Where many candidates share a point, its repeats must not fill the population."""

import numpy as np
import pytest

from moo_nas import FunctionProblem, Objective, Operation, Problem, Vocabulary, get_algorithm, optimize, start
from moo_nas.core.algorithm import Setup
from moo_nas.core.population import Population
from moo_nas.core.random import Random
from moo_nas.loop.migrations import FORMER_DEFAULTS

ENGINES = ["nsga2", "spea2", "moead", "smsemoa", "emoea", "pymoo:nsga3", "pymoo:agemoea", "pymoo:rvea"]
WORDS = FunctionProblem(grammar="<w> ::= a<w> | b<w> | b")


@pytest.mark.parametrize("name", ENGINES)
def test_distinct_is_the_default_in_a_discrete_space(name):
    assert start(WORDS, name).algorithm.distinct
    assert not start(WORDS, name, preset="paper").algorithm.distinct
    assert not start("zdt1", name).algorithm.distinct
    assert not start(WORDS, name, settings={f"{name}.distinct": FORMER_DEFAULTS[f"{name}.distinct"]}).algorithm.distinct


@pytest.mark.parametrize("name", [*ENGINES, "dbea"])
def test_a_former_default_leaves_the_identity_as_it_was(name):
    former = {key: value for key, value in FORMER_DEFAULTS.items() if key.startswith(f"{name}.")}
    stored = former.keys() & start(WORDS, name, settings=former).identity().keys()
    assert stored == ({"nsga2.distinct"} if name == "nsga2" else set())
    assert former.keys() <= start(WORDS, name).identity().keys()


@pytest.mark.parametrize("name", ["nsga2", "spea2", "moead", "smsemoa", "emoea", "nsga3", "ibea", "pymoo:nsga3"])
@pytest.mark.parametrize("distinct", [True, False])
def test_clones_of_the_best_displace_others_only_in_the_textbook_engine(name, distinct):
    population = Population.empty(12, 2)
    population.objectives[:4] = np.arange(4.0)[:, None]
    engine = get_algorithm(name, pop_size=4, distinct=distinct).start(Setup([Objective("a"), Objective("b")])).engine
    for children in np.arange(12).reshape(3, 4):
        engine.survive(population, children, Random.seeded(1))
    assert set(population.objectives[engine.kept(), 0]) == ({0, 1, 2, 3} if distinct else {0})


class Regression(Problem):
    space = Vocabulary(
        [Operation("x", 0, choices=((0,), (1,), (2,))), Operation("add", 2), Operation("sub", 2), Operation("mul", 2)],
        variables=["a", "b", "c"],
    )
    objectives = (Objective("error"), Objective("nodes"))
    columns = np.random.default_rng(0).uniform(-1.5, 1.5, (3, 30))

    def score(self, program):
        functions, outputs = {"add": np.add, "sub": np.subtract, "mul": np.multiply}, []
        for operation, inputs, values in program.steps():
            arguments = [outputs[node] for node in inputs]
            outputs.append(functions[operation.name](*arguments) if inputs else self.columns[int(values[0])])
        a = self.columns[0]
        return np.abs(outputs[-1] - (a**4 + a**3 + a**2 + a)).mean(), len(program)


def test_error_against_size_is_lower_by_default_than_with_clones():
    def median_error(**settings):
        results = [optimize(Regression(), "nsga2", evaluations=6000, seed=seed, settings=settings) for seed in range(7)]
        return np.median([result.F[0, 0] for result in results])

    assert median_error() < 0.6 * median_error(distinct=False)
