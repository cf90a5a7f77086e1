import math

import numpy as np
import pytest

from moo_nas import get_problem, start
from moo_nas.problems.cnn.block_space import BlockSpace
from moo_nas.problems.cnn.spaces import Caps

SPACE = BlockSpace((32, 32, 3), 10)


def network(text, space=SPACE):
    return space.network(space.parse(text))


def first_population(space, representation, count, **options):
    problem = get_problem("digits")
    problem.space = space
    run = start(problem, "random", representation, pop_size=count)
    vars(run.evaluator).update(options)
    return run.ask()


def test_stages_get_a_stem_and_a_head():
    assert str(SPACE.parse("avgpool stage(8)")) == "avgpool whiten stage(8) gmp"
    assert (
        str(SPACE.parse("conv(4) stage(8, separable, 2, stride) gap")) == "conv(4) stage(8, separable, 2, stride) gap"
    )
    built = network("stage(24) stage(48) stage(96)")
    convolutions = [(24, 24, 31), (24, 24, 15), (24, 48, 15), (48, 48, 7), (48, 96, 7), (96, 96, 3)]
    assert built.flops == 12 * 24 * 31**2 + sum(9 * ins * outs * side**2 for ins, outs, side in convolutions) + 960
    assert built.params == 168_154


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
@pytest.mark.parametrize(
    ("shape", "caps"),
    [((32, 32, 3), Caps(flops=5e6)), ((9, 13, 1), Caps(params=4000)), ((128, 90, 3), Caps(flops=2e6))],
)
def test_no_sample_is_over_a_cap(representation, shape, caps):
    space = BlockSpace(shape, 4, caps)
    programs = first_population(space, representation, 30, oversample=1)
    built = [space.network(program) for program in programs]
    assert len(built) == 30
    assert all(each.flops <= caps.flops and each.params <= caps.params for each in built)
    assert [network(str(program), space).text for program in programs] == [each.text for each in built]


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
def test_half_the_first_population_is_known_designs(representation):
    texts = list(map(str, first_population(SPACE, representation, 8)))
    assert texts[4:] == [str(SPACE.parse(design)) for design in SPACE.designs[:4]]
    assert len(set(texts)) == 8


def test_blocks_agree_with_keras():
    from moo_nas.problems.cnn.lowering import lower

    text = "stage(8, separable, 1, stride) stage(6, bottleneck, 2, avgpool) stage(4, double, 1, none)"
    for shape in [(19, 22, 3), (7, 8, 1)]:
        built = network(text, BlockSpace(shape, 3))
        model = lower(built, np.zeros(shape[2]), np.ones(shape[2]))
        assert model.count_params() == built.params
        for layer, number in list(built.layers.items())[1:]:
            assert model.get_layer(f"{layer.kind}_{number}").output.shape[1:] == layer.shape


def test_a_model_reads_the_network_that_is_trained():
    problem = get_problem("digits")
    texts = "stage(16, separable, 1, stride) stage(32)", "whiten stage(16, separable, 1, stride) stage(32) gmp"
    programs = [problem.space.parse(text) for text in (*texts, "flatten conv(8)")]
    short, spelt, impossible = problem.space.features(programs)
    assert (short, impossible) == (spelt, {})
    counts = {
        name: round(math.expm1(short[name])) for name in ("strided", "depthwise", "width at scale 1", "last side")
    }
    assert counts == {"strided": 1, "depthwise": 2, "width at scale 1": 32, "last side": 2}
    network = problem.candidate(texts[0]).network
    assert problem.free_objectives(programs[0]) == {"params": network.params, "flops": network.flops}
