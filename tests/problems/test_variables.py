"""Named variables, from their declaration to the files of a study."""

import itertools
import math
import re
import time

import numpy as np
import pandas as pd
import pytest

from moo_nas import (
    Binary,
    Box,
    Choice,
    FunctionProblem,
    Integer,
    Permutation,
    Real,
    UserError,
    Variables,
    get_problem,
    get_representation,
    optimize,
    registry,
    start,
)
from moo_nas.core.random import Random
from moo_nas.study import run_study

VARIABLES = {
    "route": Permutation(5),
    "radius": Real(10, 200),
    "sensors": Binary(6),
    "rate": Real(1e-4, 1, log=True),
    "metal": Choice(["steel", "copper", None]),
    "plates": Integer(1, 9),
    "painted": Binary(),
    "steps": Permutation(["cut", "drill", "paint"]),
}
KNOWN = {
    "route": [4, 3, 2, 1, 0],
    "radius": 12.5,
    "sensors": [True, False] * 3,
    "rate": 0.03,
    "metal": None,
    "plates": 9,
    "painted": True,
    "steps": ["paint", "cut", "drill"],
}


def simulate(design):
    cost = design["radius"] * design["plates"] + sum(design["sensors"]) + design["route"].index(0)
    mass = 1000 / design["radius"] + design["rate"] + (design["metal"] == "steel") + design["painted"]
    return {"mass": mass, "stress": 2 - design["plates"], "cost": cost, "note": "passed over"}


def vessel(function=simulate, **options):
    return FunctionProblem(
        function, variables=VARIABLES, objectives=["cost", "mass"], constraints=["stress"], **options
    )


def test_the_function_gets_ordinary_values_once_for_each_design():
    seen = []
    result = optimize(vessel(lambda design: seen.append(design) or simulate(design)), "nsga2", evaluations=600)
    assert len(seen) == len(set(map(str, seen))) == 600
    for design in seen:
        assert type(design) is dict and list(design) == list(VARIABLES)
        assert [type(design[name]) for name in ("radius", "rate", "plates", "painted")] == [float, float, int, bool]
        assert set(map(type, design["sensors"])) == {bool} and set(map(type, design["route"])) == {int}
        assert result.problem.space.accept(design) == design
    assert {design["plates"] for design in seen} == set(range(1, 10))
    assert 0.3 < np.mean([design["rate"] < 0.01 for design in seen[:100]]) < 0.7

    log, frame, chosen = result.log, result.to_frame(), result.select()
    assert list(log) == ["number", *VARIABLES, "cost", "mass", "stress", "violation", "status", "reason", "seconds"]
    assert log[list(VARIABLES)].to_dict("records") == seen
    assert (log["stress"] == 2 - log["plates"]).all() and ((log["status"] == "ok") == (log["plates"] > 1)).all()
    assert frame[list(VARIABLES)].to_dict("records") == result.solutions
    assert simulate(chosen.solution)["cost"] == chosen.values["cost"]


def by_position(design):
    scores = simulate(design)
    design["route"].clear()
    return scores["cost"], scores["mass"], scores["stress"]


def by_columns(designs):
    rows = [{name: column.tolist()[row] for name, column in designs.items()} for row in range(len(designs["rate"]))]
    return pd.DataFrame(map(simulate, rows))


def asked_and_told(function, **options):
    run = start(vessel(None), "nsga2", **options)
    while not run.done:
        run.tell(list(map(function, run.ask())))
    return run.result()


def resumed(path, **options):
    for evaluations in (7, 33):
        optimize(vessel(), "nsga2", checkpoint=path, **options | {"evaluations": evaluations})
    return optimize(vessel(), "nsga2", checkpoint=path, **options)


@pytest.mark.parametrize(
    "route",
    [
        lambda path, **options: optimize(vessel(by_position), "nsga2", **options),
        lambda path, **options: optimize(vessel(by_columns, vectorized=True), "nsga2", **options),
        lambda path, **options: optimize(vessel(), "nsga2", workers=2, **options),
        lambda path, **options: asked_and_told(simulate, **options),
        resumed,
    ],
    ids=["by position", "vectorized", "workers", "ask and tell", "resumed"],
)
def test_every_route_gives_the_same_log(route, tmp_path):
    plain, other = (
        optimize(vessel(), "nsga2", pop_size=10, evaluations=80),
        route(tmp_path / "run", pop_size=10, evaluations=80),
    )
    pd.testing.assert_frame_equal(other.log.drop(columns="seconds"), plain.log.drop(columns="seconds"))


@pytest.mark.parametrize("engine", [*registry.algorithms.names(), "auto"])
def test_every_engine_takes_named_variables(engine):
    if engine in ("gde3", "smpso", "mocma"):
        with pytest.raises(UserError, match="Real"):
            start(vessel(), engine)
    else:
        result = optimize(vessel(), engine, pop_size=10, evaluations=30)
        assert [simulate(design)["cost"] for design in result.solutions] == result.F[:, 0].tolist() != []


@pytest.mark.parametrize("engine", ["gde3", "smpso", "mocma"])
def test_engines_for_vectors_take_logs_and_integers(engine):
    def errors(design):
        return np.log10(design["rate"] / 1e-5) ** 2 + abs(design["units"] - 20)

    variables = {"rate": Real(1e-8, 1, log=True), "units": Integer(1, 1000, log=True)}
    result = optimize(FunctionProblem(errors, variables=variables, objectives=1), engine, pop_size=10, evaluations=800)
    assert result.solutions[0]["units"] == 20 and 0.5e-5 < result.solutions[0]["rate"] < 2e-5


def test_a_design_that_was_changed_after_ask_is_refused():
    with pytest.raises(UserError, match="changed after ask"):
        asked_and_told(by_position, evaluations=10)


@pytest.mark.parametrize("engine", ["nsga2", "moead", "paes", "auto"])
def test_a_small_space_is_tried_without_repeats_and_ends(engine):
    variables = {"a": Integer(1, 5), "b": Choice([0.5, 2]), "c": Binary(2)}
    problem = FunctionProblem(lambda design: (design["a"], design["b"] / design["a"]), variables=variables)
    result = optimize(problem, engine, pop_size=10, evaluations=1000)
    assert (result.evaluations, len(result.F)) == (40, 5) and "all 40 designs" in result.stopped


def test_a_study_has_a_column_for_each_variable_and_a_run_starts_from_its_file(tmp_path):
    study = run_study(problem=[vessel()], algo="nsga2", runs=1, evaluations=200, out=tmp_path)
    result = optimize(vessel(), "nsga2", evaluations=200)
    assert study.fronts["sensors"].tolist() == [design["sensors"] for design in result.solutions]
    assert list(pd.read_csv(tmp_path / "fronts.csv"))[-len(VARIABLES) :] == list(VARIABLES)
    for initial in (tmp_path / "fronts.csv", result.to_frame(), result.texts):
        assert start(vessel(), "nsga2", initial=initial).ask()[: len(result.F)] == result.solutions


def test_options_may_be_any_objects():
    options = [math.sin, lambda x: x, lambda x: -x, {"depth": 2}, (8, 8), 1, True, 1.0, None, np.arange(3)]
    space = Variables({"kind": Choice(options)})
    for index, option in enumerate(options):
        assert space.unpack(space.pack({"kind": option}))["kind"] is option
        assert space.pack(space.accept(space.show({"kind": option}))) == [index]
    assert "0x" not in str(space.describe())


def test_names_that_clash_keep_their_columns():
    variables = {"status": Integer(0, 3), "cost": Real(0, 1), "solution": Binary()}
    problem = FunctionProblem(
        lambda design: (design["cost"], -design["status"]), variables=variables, objectives=["cost", "f"]
    )
    result = optimize(problem, "nsga2", evaluations=20)
    assert (
        " ".join(result.log) == "number status variable_cost solution cost f violation evaluation_status reason seconds"
    )
    assert " ".join(result.to_frame()) == "cost f selected solution status variable_cost variable_solution"


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Choice([]), "at least one"),
        (lambda: Choice("steel"), "needs a list"),
        (lambda: Choice(["a", "a"]), "twice"),
        (lambda: Real(0, 1, log=True), "low end above 0"),
        (lambda: Integer(-1, 5, log=True), "low end above 0"),
        (lambda: Real(2, 1), "Real(1, 2)"),
        (lambda: Real(0, math.inf), "finite"),
        (lambda: Integer(0.5, 3), "use Real"),
        (lambda: Binary(0), "length"),
        (lambda: Permutation(2.5), "length"),
        (lambda: Permutation([1, 1]), "twice"),
        (lambda: FunctionProblem(variables={"a": (0, 1)}), "Real(low, high)"),
        (lambda: FunctionProblem(variables=[Real(0, 1)]), "dictionary"),
        (lambda: vessel(bounds=[(0, 1)]), "either"),
        (lambda: vessel(lambda radius, plates: (1, 2)), "one argument, the candidate, not (radius, plates)"),
        (lambda: FunctionProblem(bounds=[(0, 1)], objectives={"a": "min", "b": "max"}), "maximize=[False, True]"),
        (lambda: FunctionProblem(bounds=[(0, 1)], objectives={"a", "b"}), "must be a list"),
        (lambda: vessel(maximize=[1]), "one for each of 2"),
        (lambda: vessel(maximize={"cost": True, "mas": False}), "by name: ['cost', 'mass']"),
        (lambda: vessel(equalities=["cost"]), "its own name"),
        (lambda: vessel(equalities=[len]), "names or number"),
        (lambda: start(vessel(), initial=[KNOWN | {"radius": 5}]), "radius is 5, outside its bounds"),
        (lambda: start(vessel(), initial=[KNOWN | {"plates": 1.5}]), "whole number"),
        (lambda: start(vessel(), initial=[KNOWN | {"metal": "tin"}]), "Choose from ['steel'"),
        (lambda: start(vessel(), initial=[KNOWN | {"sensors": [1, 0]}]), "list of 6 bits"),
        (lambda: start(vessel(), initial=[KNOWN | {"sensors": [2] * 6}]), "True and False"),
        (lambda: start(vessel(), initial=[KNOWN | {"route": [1, 2, 3, 4, 5]}]), "lacks 0"),
        (lambda: start(vessel(), initial=[KNOWN | {"radios": 11}]), "Did you mean 'radius'"),
        (lambda: start(vessel(), initial=[{"radius": 11}]), "lacks route"),
        (lambda: start(vessel(), initial=[[1, 2]]), "must be a dictionary"),
        (lambda: Box([(0, 1)] * 2).accept([0, 2]), "x1 is 2.0, outside"),
        (lambda: Box([(0, 1)] * 2).accept([0, 1, 0]), "one number for each"),
    ],
)
def test_mistakes_are_refused_with_the_fix(mistake, message):
    with pytest.raises(UserError, match=re.escape(message)):
        mistake()


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_directions_and_references_go_by_name(kind):
    cost, mass = vessel(maximize=kind({"mass": True, "cost": False}), reference=kind({"mass": 0, "cost": 9})).objectives
    assert (cost.maximize, cost.reference, mass.maximize, mass.reference) == (False, 9, True, 0)


def test_an_initial_design_comes_back_exactly():
    assert start(vessel(), "nsga2", initial=[KNOWN]).ask()[0] == KNOWN


@pytest.mark.parametrize("scores", [{"cost": 1, "mass": 1, "strain": 0}, (1, 1), (1, 1, 0, 0)])
def test_a_slow_function_with_the_wrong_scores_is_stopped_soon(scores):
    with pytest.raises(UserError, match=r"first 3 candidates .* \['cost', 'mass', 'stress'\]"):
        optimize(vessel(lambda design: time.sleep(0.002) or scores), "nsga2", evaluations=200)


def children(variable, operator, *parents, count=2000):
    space, mixed = Variables({"v": variable}), get_representation("mixed")
    variation, genomes = mixed.bind(space), [mixed.encode(space, {"v": each}, None) for each in parents]
    child, out, random = variation.blank(), space.buffer(), Random.seeded(1)
    for _ in range(count):
        getattr(variation, operator)(*genomes, child, random)
        yield space.unpack(out[: variation.decode(child, out)])["v"]


def test_order_crossover_makes_pymoos_children_and_those_of_a_ring():
    from pymoo.operators.crossover.ox import ox

    mother, father = [3, 0, 4, 1, 2], [2, 4, 1, 0, 3]
    stretches = itertools.combinations_with_replacement(range(5), 2)
    theirs = {tuple(ox(father, mother, seq=stretch)) for stretch in stretches}
    for first, length in itertools.product(range(5), range(1, 6)):
        stretch = (mother * 2)[first : first + length]
        rest = [item for item in np.roll(father, -father.index(stretch[-1])) if item not in stretch]
        theirs.add(tuple(np.roll(stretch + rest, first)))
    assert set(map(tuple, children(Permutation(5), "cross", mother, father))) == theirs


def test_samples_and_mutations_reach_what_they_should():
    assert np.bincount(list(children(Integer(0, 3), "sample"))) == pytest.approx([500] * 4, rel=0.15)
    assert pd.Series(map(str, children(Permutation(3), "sample"))).value_counts().tolist() == pytest.approx(
        [333] * 6, rel=0.2
    )
    assert max(children(Real(0, 1), "mutate", 0.99)) == 1
    assert set(children(Integer(0, 2), "mutate", 1)) == {0, 2}
    assert set(children(Integer(0, 1), "mutate", 0)) == {0, 1}
    assert set(children(Choice([1, 2, 3]), "mutate", 2)) == {1, 3}
    assert np.sum(list(children(Binary(50), "mutate", [False] * 50))) == pytest.approx(2000, rel=0.1)
    assert [0, 1, 2, 3] not in list(children(Permutation(4), "mutate", [0, 1, 2, 3]))


def test_a_pymoo_problem_of_five_objectives_brings_its_front():
    front = get_problem("pymoo:dtlz2", objectives=5).true_front()
    assert front.shape[1] == 5 and np.linalg.norm(front, axis=1) == pytest.approx(1)


def test_the_log_of_a_long_permutation_holds_every_item():
    problem = FunctionProblem(lambda design: design["x"][:2], variables={"x": Permutation(300)})
    log = optimize(problem, "nsga2", pop_size=10, evaluations=20).log
    assert [order[0] for order in log["x"]] == log["f1"].tolist() and sorted(log["x"][19]) == list(range(300))


def pymoo_problems():
    from pymoo.core import variable
    from pymoo.core.problem import ElementwiseProblem
    from pymoo.problems.functional import FunctionalProblem
    from pymoo.problems.single.knapsack import create_random_knapsack_problem
    from pymoo.problems.single.traveling_salesman import create_random_tsp_problem

    class Mixed(ElementwiseProblem):
        def _evaluate(self, x, out):
            out["F"], out["G"] = [x["y"] ** 2 + x["b"], (x["z"] - x["y"]) ** 2 + (x["c"] == "on")], 1 - x["z"]

    kinds = (
        variable.Binary(),
        variable.Choice(options=["on", "off"]),
        variable.Integer(bounds=(0, 2)),
        variable.Real(bounds=(0, 5)),
    )
    mixed = Mixed(vars=dict(zip("bcyz", kinds, strict=True)), n_obj=2, n_ieq_constr=1)
    return [
        (mixed, object),
        (FunctionalProblem(3, [sum, lambda x: (x - 7) @ (x - 7)], xl=-2, xu=9, vtype=int), int),
        (create_random_knapsack_problem(20), bool),
        (create_random_tsp_problem(8), int),
    ]


@pytest.mark.parametrize("index", range(4))
def test_pymoos_discrete_problems_run(index):
    theirs, dtype = pymoo_problems()[index]
    result = optimize(theirs, "nsga2", pop_size=20, evaluations=400)
    solutions = np.array(result.solutions)
    values, limits = theirs.evaluate(solutions, return_values_of=["F", "G"])
    assert solutions.dtype == dtype and values == pytest.approx(result.F) and (limits <= 0).all()
    assert index != 3 or sorted(solutions[0]) == list(range(8))
    again = start(theirs, "nsga2", initial=result.to_frame()).ask()[: len(solutions)]
    assert np.array(again).tolist() == solutions.tolist()
