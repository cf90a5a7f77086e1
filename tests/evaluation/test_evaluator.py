from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from moo_nas import optimize

SMALL = {"pop_size": 6, "evaluations": 18}


def test_a_network_trains_once_but_every_run_is_charged(stand_in):
    problem = stand_in(count=3)
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(lambda _: optimize(problem, "nsga2", **SMALL).report["training"], range(2))
    assert first == second
    assert first["epochs"] == problem.workers.epochs == 30 * first["networks"]
    assert first["seconds"] == 30.5 * first["networks"]
    assert first["kwh"] == pytest.approx(first["seconds"] / 3600 * 0.015 * 1.67)
    assert first["epochs_saved"] == first["seconds_saved"] == 0


def test_two_spellings_of_a_network_share_a_training(stand_in):
    problem = stand_in()
    scores = problem.evaluate(["repeat(2, conv(auto))", "conv(32) conv(32, 3) flatten lr(0.001)"])
    assert len(problem.workers.jobs) == 1
    assert scores.values[0].tolist() == scores.values[1].tolist()


def test_a_crash_or_an_oversized_network_fails_alone(stand_in):
    problem = stand_in(crashes=lambda job: "dropout" in job.network.text, objectives="params,accuracy")
    for _ in range(2):
        scores = problem.evaluate(["conv(8) dropout(0.5)", "conv(8)", "conv(512) conv(512)"])
    assert "crashed" in scores.errors[0]
    assert "cnn.max_flops" in scores.errors[2]
    assert scores.values[1, 0] == 80 + 8 * 8 * 8 * 10 + 10
    assert 1 not in scores.errors
    assert len(problem.workers.jobs) == 2


def test_the_first_population_is_within_the_caps(stand_in):
    assert optimize(stand_in(max_flops=1_000_000), "nsga2", pop_size=10, generations=0).failures == 0


def test_a_probe_is_a_partial_training_that_scoring_continues(stand_in):
    problem = stand_in()
    evaluator = problem.evaluator(None, None)
    probe = evaluator.probe("conv(8)")
    assert problem.workers.epochs == 10
    assert np.array_equal(evaluator.evaluate(["conv(8)"], True).semantics[0], probe)
    assert problem.workers.epochs == 30


def test_layers_are_reported_by_generation(stand_in):
    evaluator = stand_in().evaluator(None, None)
    evaluator.evaluate(["conv(8) maxpool", "conv(8) conv(8)"], False)
    evaluator.evaluate(["batchnorm"], False)
    assert evaluator.report()["layers"] == [
        {"evaluations": 2, "depth": 4, "proportions": {"conv": 0.75, "maxpool": 0.25}},
        {"evaluations": 3, "depth": 3, "proportions": {"batchnorm": 1}},
    ]


@pytest.mark.parametrize("representation", ["tree", "lgp", "ge"])
@pytest.mark.parametrize("engine", ["nsga2", "spea2", "pesa2", "dbea", "smsemoa", "emoea", "paes", "moead"])
def test_every_pairing_runs_with_and_without_the_surrogate(stand_in, engine, representation):
    problem = stand_in(objectives="accuracy,params")
    for surrogate in ("kpls", None):
        result = optimize(problem, engine, representation, surrogate=surrogate, **SMALL)
        assert result.evaluations == 18
        assert len(result.F) > 0
        assert np.array_equal(result.F, problem.evaluate(result.texts).values)  # No prediction is on a front.
        assert (result.report["training"]["epochs_saved"] > 0) == bool(surrogate)


@pytest.mark.parametrize("surrogate", [None, "kpls"])
@pytest.mark.parametrize("engine", ["nsga2+ssc", "nsga2+sdo", "spea2+psdo", "moead+sno"])
def test_semantic_variants_run_on_networks(stand_in, engine, surrogate):
    result = optimize(stand_in(), engine, "lgp", surrogate=surrogate, **SMALL)
    assert result.evaluations == 18
    assert result.hypervolume > 0
