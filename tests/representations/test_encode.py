"""Whatever a result prints can be given back as a starting solution."""

import numpy as np
import pytest

from moo_nas import Sentences, UserError, get_representation, optimize
from moo_nas.core.random import Random
from moo_nas.formulas.operations import ARITHMETIC, vocabulary
from moo_nas.formulas.scaled import ScaledVocabulary
from moo_nas.problems.cnn.block_space import BlockSpace
from moo_nas.problems.cnn.spaces import Caps, ChainSpace, LayerSpace, MultiBranchSpace

COLUMNS = ["age", "blood sugar", "c"]
PLAIN = vocabulary(COLUMNS, [*ARITHMETIC, "if_then_else", "neg"], [-0.5, 2])
SCALED = ScaledVocabulary(COLUMNS, ARITHMETIC, [-0.5, 2], np.random.default_rng(0).normal([50, -3, 0], size=(30, 3)))
IMAGE = (32, 32, 3), 10
PONY = """
<e> ::= <e>+<e> | <e>-<e> | <e>*<e> | pdiv(<e>,<e>) | np.sin(<e>) | (<e>) | x[:, <i>] | x[:, <i>] | <c><c>.<c><c>
<i> ::= GE_RANGE:dataset_n_vars
<c> ::= GE_RANGE:10
"""
BRACKETED = """
<e> ::= (<e> <op> <e>) | (-<v>) | <v> | <v> | <d>.<d>e-<d>
<op> ::= + | * | ** | and | ">="
<v> ::= age | `blood sugar` | x2
<d> ::= GE_RANGE:10
"""


def samples(representation, space, count):
    variation, random, out = representation.bind(space), Random.seeded(1), space.buffer()
    for _ in range(count):
        genome = variation.blank()
        genome = genome[: variation.sample(genome, random)]
        yield space.show(space.unpack(out[: variation.decode(genome, out)]))


def given_back(representation, space, text):
    phenotype = space.accept(text)
    wider, out = space.including([phenotype]), space.buffer()
    variation = representation.bind(wider)
    sample = variation.blank()
    genome = representation.encode(wider, phenotype, sample[: variation.sample(sample, Random.seeded(2))])
    return space.unpack(out[: variation.decode(genome, out)])


def as_tree(program):
    return program.fold(lambda operation, inputs, values: hash((operation.name, repr(values), *inputs)))


@pytest.mark.parametrize("space", [PLAIN, SCALED], ids=["plain", "scaled"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tree", {"max_depth": 3}),
        ("lgp", {"registers": 4, "leaf_sources": 0.1}),
        ("ge", {"initial_depth": 3}),
        ("ge", {"initial_depth": 3, "grammar": PONY}),
        ("ge", {"initial_depth": 3, "grammar": BRACKETED}),
    ],
    ids=["tree", "lgp", "ge", "pony", "bracketed"],
)
def test_formulas(space, name, settings):
    representation = get_representation(name, **settings)
    for text in samples(representation, space, 12):
        assert as_tree(given_back(representation, space, text)) == as_tree(space.parse(text)), text


@pytest.mark.parametrize("name", ["tree", "lgp", "ge"])
def test_a_formula_may_hold_what_evolution_does_not_draw(name):
    for space in (PLAIN, SCALED):
        text = "sin(age - 0.37) * (age - 41) / 7"
        assert str(given_back(get_representation(name), space, text)) == text
    result = optimize("wine", "nsga2", name, initial="tanh(alcohol - 13.05)", pop_size=20, evaluations=200, log=True)
    assert result.log["solution"][0] == "tanh(alcohol - 13.05)"


@pytest.mark.parametrize("grammar", [None, PONY, BRACKETED])
def test_a_long_sum_is_found(grammar):
    text = " + ".join(["age * c"] * 30)
    assert str(given_back(get_representation("ge", grammar=grammar), PLAIN, text)) == text


@pytest.mark.parametrize(
    ("space", "name", "grammar"),
    [
        *((BlockSpace(*IMAGE, Caps(flops=1e8)), name, None) for name in ("tree", "lgp", "ge")),
        *((MultiBranchSpace(*IMAGE), name, None) for name in ("tree", "lgp")),
        (ChainSpace(*IMAGE), "lgp", None),
        (LayerSpace(*IMAGE), "ge", "layers"),
        (LayerSpace(*IMAGE), "ge", "small"),
    ],
)
def test_networks(space, name, grammar):
    representation = get_representation(name, **({"grammar": grammar} if grammar else {}))
    for text in samples(representation, space, 8):
        assert space.network(given_back(representation, space, text)).text == space.network(space.parse(text)).text


@pytest.mark.parametrize(
    "grammar",
    [
        '<s> ::= <s><s> | a | " " | "" | é<s>b',
        "<s> ::= <s>, <n> | <n>\n<n> ::= GE_RANGE:700",
        "<s> ::= if <t>:\\n\\t<s> | pass\n<t> ::= <t> or <t> | x",
    ],
)
def test_sentences(grammar):
    space, representation = Sentences(grammar), get_representation("ge", initial_depth=4)
    for text in samples(representation, space, 12):
        assert given_back(representation, space, text) == text
    with pytest.raises(UserError, match="does not derive"):
        given_back(representation, space, "a, 700")


def test_sentences_are_counted_once_each():
    assert Sentences('<s> ::= <t><t>\n<t> ::= a | a | aa | ""').count == 5
    assert Sentences("<s> ::= <t> | a\n<t> ::= b<s>").count is None


@pytest.mark.parametrize(
    ("name", "settings", "text", "advice"),
    [
        ("tree", {"max_depth": 2}, "age + c + c + c", "max_depth to 3"),
        ("tree", {"max_nodes": 5}, "$1 = age + c; $1 * $1", "Raise tree.max_nodes"),
        ("lgp", {"max_length": 2}, "age + c + c + c", "needs 3 genes"),
        ("lgp", {"registers": 1}, "(age + c) * (age - c)", "Raise lgp.registers"),
        ("lgp", {}, "age", "needs a function"),
        ("ge", {"max_codons": 3}, "age + c", "Raise ge.max_codons"),
        ("ge", {"grammar": PONY}, "cos(age)", "does not derive"),
        ("tree", {}, [1.0], "must be text"),
    ],
)
def test_what_does_not_fit_is_refused_with_the_fix(name, settings, text, advice):
    with pytest.raises(UserError, match=advice):
        given_back(get_representation(name, **settings), PLAIN, text)
