"""The shipped contract suite, over everything in the registry and the examples."""

import runpy
from pathlib import Path

import pytest

from moo_nas import (
    Binary,
    Box,
    Choice,
    Integer,
    Permutation,
    Real,
    Sentences,
    UserError,
    Variables,
    get_algorithm,
    get_problem,
    get_representation,
    optimize,
    registry,
    testing,
)
from moo_nas.formulas.operations import FUNCTIONS, vocabulary

EXAMPLES = Path(__file__).parents[1] / "examples"
ENGINES = ["nsga2", "spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead", "nsga3", "ibea"]
VARIANTS = [f"{engine}+{variant}" for engine in ENGINES for variant in registry.algorithms[engine].variants]
FOR_VECTORS = ["gde3", "smpso", "mocma"]
NEEDS_A_FRONT = (testing.spreads_over_any_scale, testing.ends_in_a_tiny_space)
SPACES = {
    "box": Box([(-1, 2)] * 4),
    "designs": Variables(
        {"a": Permutation(4), "b": Binary(3), "c": Choice(["x", None]), "d": Integer(1, 9), "e": Real(1, 9, log=True)}
    ),
    "sentences": Sentences("<s> ::= <s><s> | a | b | c"),
    "formulas": vocabulary(["a", "b c", "not"], FUNCTIONS, constants=[-1.5, 0.25, 3]),
}


def example(file, name):
    return runpy.run_path(str(EXAMPLES / file))[name]()


@pytest.mark.parametrize("check", testing.ALGORITHM_CHECKS)
@pytest.mark.parametrize(
    "name",
    [*registry.algorithms.names(), *VARIANTS, "example", f"{EXAMPLES / 'differential.py'}:DE"],
    ids=lambda name: name[-20:],
)
def test_algorithms(name, check):
    if name == "ga" and check in NEEDS_A_FRONT:
        pytest.skip("ga follows the first objective alone")
    if name.endswith("sdo") and check is testing.spreads_over_any_scale:
        pytest.skip("SDO and PSDO cut a front by semantic distance, not by spread")
    check(example("engine.py", "GSEMO") if name == "example" else get_algorithm(name))


@pytest.mark.parametrize("name", [*registry.representations.names(), "example"])
def test_representations(name):
    representation = example("representation.py", "Gray") if name == "example" else get_representation(name)
    spaces = [space for space in SPACES.values() if isinstance(space, representation.spaces)]
    assert spaces
    for space in spaces:
        testing.check_representation(representation, space)


@pytest.mark.parametrize("name", registry.problems.names())
def test_problems(name, request):
    source = registry.problems.targets[name]
    if source == registry.IMAGES and name != "digits":
        pytest.skip("the same problem class as digits, on other images")
    settings = {"epochs": 1, "train_images": 100, "final_epochs": 1, "transforms": "none"} if name == "digits" else {}
    if "synthetic" not in source and name not in ("digits", "wine", "breast-cancer"):
        settings["data"] = request.getfixturevalue("shared") / "data" / ("nas" if "lookup" in source else "uci")
    testing.check_problem(get_problem(name, **settings))


@pytest.mark.parametrize("name", [f"{EXAMPLES / 'problem.py'}:Curve", "pymoo:bnh", "pymoo:wfg4"])
def test_outside_problems(name):
    testing.check_problem(get_problem(name))


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
@pytest.mark.parametrize("name", [*registry.algorithms.names(), *VARIANTS])
def test_every_pairing_runs_on_a_table(name, representation):
    if name in FOR_VECTORS:
        with pytest.raises(UserError, match=r"(?s)moves real vectors.*such as nsga2"):
            optimize("wine", name, representation)
        return
    result = optimize("wine", name, representation, pop_size=20, evaluations=300)
    assert result.evaluations == 300
    assert 0 < len(result.F) <= 500
    assert result.problem.evaluate(result.solutions).values.tolist() == result.F.tolist()
