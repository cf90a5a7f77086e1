import numpy as np
import pytest

from moo_nas import get_problem, optimize
from moo_nas.formulas.algebra import _line, outputs, snapped, tidy_parts, weighted_sum
from moo_nas.formulas.operations import CONSTANTS, USUAL, vocabulary
from moo_nas.formulas.scaled import ScaledVocabulary
from moo_nas.programs.program import Program

FEATURES = np.random.default_rng(0).normal([0, 1.518, 19_500, 3e-5], [1, 0.003, 30, 1e-5], (200, 4))
SPACE = ScaledVocabulary(list("abcd"), USUAL, CONSTANTS, FEATURES)


def tidy(formula):
    return SPACE.parse(formula.fold(_line).text or "0")


def test_a_scaled_leaf_is_spelt_out_to_the_same_bits():
    nodes = vocabulary(list("abcdefgh")).parse("if_then_else(f, max(f, g) * h, e) - e").nodes
    spelt = SPACE.unpack(nodes)
    assert set(str(spelt)) >= set("abcd")
    searched = outputs([Program(nodes, SPACE)], SPACE.widened(FEATURES))
    assert np.array_equal(outputs([SPACE.parse(str(spelt))], FEATURES), searched)
    assert SPACE.widened(FEATURES)[:, 4:].std(axis=0) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("representation", ["tree", "lgp"])
def test_tidying_keeps_a_formula_up_to_scale_and_shift(random_formulas, representation):
    formulas = random_formulas(SPACE, 150, representation, **{"tree.initial_depth": 3, "lgp.initial_length": 10})
    tidied = [tidy(each) for each in formulas]
    assert sum(map(len, tidied)) < 0.7 * sum(map(len, formulas))
    for before, after in zip(outputs(formulas, FEATURES), outputs(tidied, FEATURES), strict=True):
        if before.std() > 0.2:
            assert abs(np.corrcoef(before, after)[0, 1]) > 0.995


def test_a_size_counts_the_nodes_of_the_solution_as_shown():
    problem = get_problem("wine", functions="if_then_else,sub")
    result = optimize(problem, "nsga2", pop_size=20, evaluations=200)
    assert result.sizes.tolist() == [len(result.problem.space.parse(text)) for text in result.texts]


def test_tidying_gives_up_on_a_value_that_doubles():
    text = "$1 = a * b; " + "".join(f"${step + 1} = ${step} * ${step}; " for step in range(1, 200)) + "$200"
    assert 0 < len(tidy_parts(SPACE.parse(text))) < 15


@pytest.mark.parametrize(
    ("text", "tidied"),
    [
        ("3 * if_then_else(a - 0, 2 * (b * 1), c + 0) + 1", "if_then_else(a, 2 * b, c)"),
        ("if_then_else(1 - 2, a, b * c)", "b * c"),
        ("if_then_else(a, b + 0, b)", "b"),
        ("nand_(True, a + 0)", "nand_(True, a)"),
    ],
)
def test_tidying_any_number_of_inputs(text, tidied):
    assert str(tidy(SPACE.parse(text))) == tidied


def test_a_weighted_sum_reads_as_written():
    parts = [SPACE.parse(text) for text in ("a", "max(b, 2)", "c - d")]
    assert str(weighted_sum([1, -0.5, -1], parts, -3)) == "a - 0.5 * max(b, 2) - (c - d) - 3"


@pytest.mark.parametrize(("value", "error", "short"), [(1.23456, 0.01, 1.23), (19_512.3, 6, 19_510), (0.1, 0, 0.1)])
def test_snapped(value, error, short):
    assert snapped(value, error) == short
