import itertools
import re

import numpy as np
import pytest

from moo_nas import get_problem, start
from moo_nas.core.errors import UserError
from moo_nas.problems.cnn.spaces import Caps, ChainSpace, LayerSpace, MultiBranchSpace

SPACE = LayerSpace((32, 32, 3), 10)


def network(text, space=SPACE):
    return space.network(space.parse(text))


def sentences(bnf):
    rules = dict(re.findall(r"^(<.+?>) ::= (.*)", re.sub(r"\n\s+\|", " |", bnf), re.MULTILINE))

    def expand(text):
        parts = [
            [each for option in rules[part].split("|") for each in expand(option)] if part in rules else [part]
            for part in re.split(r"(<.+?>)", text)
        ]
        return map("".join, itertools.product(*parts))

    return list(expand("<network>"))


def samples(space, representation, count):
    problem = get_problem("digits")
    problem.space = space
    run = start(problem, "random", representation, pop_size=count, evaluations=count)
    run.evaluator.oversample = 1  # No spare sample may stand in for a bad one.
    return run.ask()


def test_grammar_a_builds_the_papers_network():
    built = network("repeat(3, repeat(2, conv(auto) batchnorm) maxpool dropout(0.25)) flatten dense(128) lr(0.01)")
    assert [layer.shape[-1] for layer in built.layers if layer.kind == "conv"] == [32, 32, 64, 64, 128, 128]
    convs = [(3, 32, 32), (32, 32, 32), (32, 64, 16), (64, 64, 16), (64, 128, 8), (128, 128, 8)]
    assert built.flops == sum(9 * ins * outs * side**2 for ins, outs, side in convs) + 2048 * 128 + 128 * 10
    assert built.learning_rate == 0.01


@pytest.mark.parametrize(("name", "count", "distinct"), [("A", 2592, 1728), ("B", 6426, 6120), ("small", 432, 432)])
def test_grammars_have_their_published_sizes(name, count, distinct):
    texts = sentences(SPACE.grammar(name))
    assert len(texts) == count
    assert len({network(text).text for text in texts}) == distinct


@pytest.mark.parametrize(
    ("text", "same"),
    [
        ("repeat(conv(8), 2) repeat(0, maxpool)", "Conv(8, 3, ReLU) conv(8.0) skip flatten() lr(1e-3)"),
        ("conv(8) add(conv(8), skip)", "$a = conv(8); add($a conv(8), $a)"),
        ("conv(8) input conv(4)", "conv(4)"),
        ("repeat(9, maxpool)", "repeat(5, maxpool(2, 2))"),
        ("", "input"),
    ],
)
def test_spellings_of_one_network(text, same):
    assert network(text).text == network(same).text


def test_a_shared_layer_is_not_two_layers():
    assert network("conv(8) concat(skip, skip)").params < network("concat(conv(8), conv(8))").params


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("conv(8) maxpol", "Did you mean 'maxpool'"),
        ('open("x")', "Unknown layer 'open'"),
        ("conv(8", r"'\)' is missing"),
        ("conv(8))", "stray"),
        ("(conv(8))", "stray"),
        ("conv(8), maxpool", "stray"),
        ("conv(-8)", "filters must be a whole number"),
        ("conv(8, 3, swish)", "relu or tanh"),
        ("dropout(1.5)", "from 0 to 0.99"),
        ("dense", r"dense\(units"),
        ("add(conv(8))", "two arguments"),
        ("repeat(conv(8), maxpool)", "count must be"),
        ("conv(8); maxpool", "must name a layer"),
        ("repeat(1000, repeat(1000, repeat(1000, )))", "limit"),
        ("repeat(1, " * 5000 + ")" * 5000, "limit"),
        ("flatten conv(8)", "cannot come after"),
    ],
    ids=lambda value: value[:24],
)
def test_mistakes_are_named(text, cause):
    with pytest.raises(UserError, match=cause):
        network(text)


def test_a_layer_that_does_not_fit_is_named_or_left_out():
    space = MultiBranchSpace((8, 8, 1), 2)
    program = space.parse("repeat(4, maxpool) conv(32) dropout(0.1)")
    assert space.misfit(program) == 4
    assert str(program) == "maxpool maxpool maxpool dropout(0.1)"
    assert space.network(program).kinds[-1] == "gap"


def test_caps_are_checked_from_shapes():
    space = LayerSpace((32, 32, 3), 10, Caps(flops=2e6))
    program = space.parse("conv(32) batchnorm conv(32) maxpool")
    assert space.misfit(program) == 3
    with pytest.raises(UserError, match="max_flops=2,000,000"):
        space.network(program)


@pytest.mark.parametrize(
    ("side", "text", "repaired", "hidden"),
    [
        (64, "", "conv(32)", []),
        (64, "maxpool", "conv(32) maxpool", [256]),
        (64, "conv(32) maxpool maxpool", "conv(32) maxpool maxpool", [512]),
        (64, "conv(64) maxpool", "conv(64) maxpool", [128]),
        (8, "conv(64, 5) conv(64, 5) maxpool", "conv(64, 5) maxpool", [512]),
        (128, "conv(32) conv(128) batchnorm", "conv(32)", []),
    ],
)
def test_the_chains_repairs_and_head(side, text, repaired, hidden):
    space = ChainSpace((side, side, 3), 2)
    assert str(space.parse(text)) == repaired
    assert [layer.shape[0] for layer in network(text, space).layers if layer.kind == "dense"] == [*hidden, 2]


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
@pytest.mark.parametrize("kind", [LayerSpace, ChainSpace, MultiBranchSpace])
def test_text_reads_back_as_the_same_network(kind, representation):
    space = kind((13, 9, 3), 4)
    programs = samples(space, representation, 100)
    assert len(programs) == 100
    assert all(network(str(program), space).text == space.network(program).text for program in programs)


def test_a_thousand_multi_branch_genomes_decode_and_agree_with_keras():
    from moo_nas.problems.cnn.lowering import lower

    space, default = MultiBranchSpace((32, 27, 3), 2), LayerSpace((13, 9, 3), 4)
    networks = [space.network(program) for program in samples(space, "lgp", 1000)]
    assert len(networks) == 1000
    assert sum("concat" in each.kinds for each in networks[:50]) > 10
    for each in networks[:50] + [default.network(program) for program in samples(default, "tree", 20)]:
        model = lower(each, np.zeros(3), np.ones(3))
        assert model.count_params() == each.params
        for layer, number in list(each.layers.items())[1:]:
            assert model.get_layer(f"{layer.kind}_{number}").output.shape[1:] == layer.shape
