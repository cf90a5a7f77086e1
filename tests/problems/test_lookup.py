import itertools
import json

import numpy as np
import pandas as pd
import pytest

from moo_nas import get_problem, optimize
from moo_nas.core.errors import UserError
from moo_nas.data.networks import CELLS, CELLS_FILE, DEVICES, TABLES, key, load_cells, load_networks
from moo_nas.problems.lookup import ABSENT
from moo_nas.programs.grammar import Grammar


def sentences(name):
    rules = Grammar(TABLES[name].grammar).rules

    def expand(symbol):
        if isinstance(symbol, str):
            return [symbol]
        choices = (itertools.product(*map(expand, alternative.symbols)) for alternative in rules[symbol])
        return ["".join(parts) for parts in itertools.chain(*choices)]

    return expand(0)


@pytest.fixture
def half_table(tmp_path):
    """Every second sentence of grammar A, scoring higher the later it comes."""
    rows = [f"{text},{row / 1296},{row / 2592}\n" for row, text in enumerate(sentences("ge-cnn-cifar10")[::2])]
    (tmp_path / "phenotypes.csv").write_text("phenotype,accuracy,f1_score\n" + "".join(rows))
    return tmp_path / "phenotypes.csv"


@pytest.mark.parametrize(("name", "count"), list(zip(TABLES, (2592, 6426, 6561), strict=True)))
def test_the_grammars_have_the_published_sizes(name, count):
    assert len(sentences(name)) == len(set(map(key, sentences(name)))) == count


@pytest.mark.parametrize(("name", "count"), list(zip(TABLES, (2482, 2297, 6561), strict=True)))
def test_every_published_network_is_a_sentence(shared, name, count):
    table = load_networks(name, shared / "data" / "nas")
    assert len(table.scores) == count
    assert table.scores.keys() <= set(map(key, sentences(name)))


def test_the_published_optima(shared):
    cifar = get_problem("ge-cnn-cifar10", data=shared / "data" / "nas")
    best = cifar.evaluate(["(((conv*3)bnorm-pool-dropout)*3)fc*1*128*lr-0.001"]).values
    assert np.array_equal(cifar.true_front(), best)
    assert best[0] == pytest.approx([0.872525, 0.877863], abs=1e-6)
    macro = get_problem("nas-bench-macro", data=shared / "data" / "nas", objectives="accuracy,flops")
    assert macro.evaluate(["22212202"]).values[0, 0] == pytest.approx(0.9313, abs=1e-4)
    assert [(one.maximize, one.reference) for one in macro.objectives] == [(True, 0), (False, 105_660_928)]


def test_a_search_counts_absent_networks_as_failed(half_table, caplog):
    problem = get_problem("ge-cnn-cifar10", data=half_table)
    result = optimize(problem, "nsga2")
    assert result.evaluations == 1550
    assert result.failure_reasons[ABSENT] > 0
    assert result.F.tolist() == [list(problem.table.scores[result.solutions[0]])]
    assert result.F[0, 0] > 0.95
    assert problem.describe()["size"] == 1296
    assert "has 1,296 networks; the full ge-cnn-cifar10 has 2,482" in caplog.text


def test_repeats_are_averaged_whatever_their_spaces(tmp_path):
    trainings = [("1(Conv ),(Flatten),(Lr 0.01)", "0.25"), ("1(Conv),(Flatten),(Lr 0.01)", "0.75")]
    records = [{"fields": {"phenotype": text, "accuracy": score, "f1_score": "0E-20"}} for text, score in trainings]
    (tmp_path / "dump.json").write_text(json.dumps(records))
    problem = get_problem("ge-cnn-pathmnist", data=tmp_path)
    assert problem.evaluate([trainings[1][0]]).values.tolist() == [[0.5, 0]]


@pytest.mark.parametrize("kept", [0, 10, 5000, -3])
def test_a_truncated_table(half_table, kept):
    half_table.write_text(half_table.read_text()[:kept])
    with pytest.raises(UserError, match="cut short"):
        get_problem("ge-cnn-cifar10", data=half_table)


def test_mistakes(half_table):
    with pytest.raises(UserError, match="not the table of nas-bench-macro"):
        get_problem("nas-bench-macro", data=half_table)
    with pytest.raises(UserError, match="Choose from: accuracy, f1_score"):
        get_problem("ge-cnn-cifar10", data=half_table, objectives="accuracy,params")
    with pytest.raises(UserError, match="It works with: ge"):
        optimize(get_problem("ge-cnn-cifar10", data=half_table), "nsga2", "tree")


def test_steps_repeat_the_papers_pattern_and_equal_budgets_close_the_gap(shared):
    problem = get_problem("ge-cnn-cifar10", data=shared / "data" / "nas")

    def mean_best(engine, runs, **budget):
        return np.mean([optimize(problem, engine, seed=seed, **budget).F[:, 0].max() for seed in range(runs)])

    paes, steady, generational = (mean_best(engine, 20, steps=30) for engine in ("paes", "smsemoa", "pesa2"))
    assert paes + 0.05 < steady < generational - 0.01
    assert mean_best("paes", 10, generations=30) > generational - 0.01


def test_nas_bench_201_is_in_the_package():
    assert sum(file.stat().st_size for file in CELLS_FILE.parent.iterdir()) < 400_000
    problems = [get_problem("nas-bench-201", dataset=name) for name in ("CIFAR-10", "cifar100", "ImageNet16-120")]
    assert [round(each.true_front()[:, 0].max(), 4) for each in problems] == [0.9161, 0.7349, 0.4673]
    largest = "|{0}~0|+|{0}~0|{0}~1|+|{0}~0|{0}~1|{0}~2|".format("nor_conv_3x3")
    assert problems[0].free_objectives(largest) == {"params": 1_531_546}
    result = optimize(problems[0], "nsga2")
    assert (result.evaluations, result.failure_reasons) == (200, {})
    with pytest.raises(UserError, match="pixel3"):
        get_problem("nas-bench-201", device="pixel")


def test_the_extract_of_nas_bench_201_matches_its_source(shared):
    source = pd.read_csv(shared / "data" / "nas" / "nas-bench-201.csv.gz", dtype={"cell": str}, index_col="cell")
    for data_set, short, device in zip(CELLS, ("c10", "c100", "in16"), DEVICES, strict=False):
        scores = load_cells(data_set, device).scores
        accuracy, params, _, latency = np.transpose(list(scores.values()))
        np.testing.assert_allclose(100 * accuracy, source[f"{short}_val"], atol=1e-4)
        np.testing.assert_allclose(params / 1e6, source[f"{short}_params_m"])
        np.testing.assert_allclose(latency, source[f"{short}_{device}_latency"], rtol=3e-4)
        cell = "|none~0|+|skip_connect~0|nor_conv_1x1~1|+|nor_conv_3x3~0|avg_pool_3x3~1|none~2|"
        assert 100 * scores[cell][0] == pytest.approx(source[f"{short}_val"]["012340"])


def test_a_cells_features_pass_over_edges_that_lead_nowhere():
    cell = "|nor_conv_3x3~0|+|{}~0|none~1|+|skip_connect~0|{}~1|none~2|".format
    cells = cell("none", "skip_connect"), cell("avg_pool_3x3", "skip_connect"), cell("none", "none")
    plain, with_dead_end, without_convolution = get_problem("nas-bench-201").space.features(cells)
    assert plain == with_dead_end
    assert (plain["nor_conv_3x3"], plain["path"], without_convolution["nor_conv_3x3"]) == (1, 2, 0)
