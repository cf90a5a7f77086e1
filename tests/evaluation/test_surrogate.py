import json

import numpy as np
import pytest

from moo_nas import optimize, start
from moo_nas.core.errors import UserError
from moo_nas.evaluation.training import promotion
from moo_nas.evaluation.training.forecast import quality
from moo_nas.evaluation.training.kpls import DegenerateFit, Kpls


def networks(first, last):
    return [f"conv({filters})" for filters in range(first, last)]


@pytest.mark.parametrize("objectives", ["accuracy", "accuracy,f1_score"])
def test_the_thesis_trains_the_first_generation_and_then_40_percent(stand_in, objectives):
    problem = stand_in(objectives=objectives)
    evaluator = problem.evaluator(None, {"rule": "thesis"})
    assert evaluator.evaluate(networks(1, 21), False).measured.all()
    scores = evaluator.evaluate(networks(21, 41), False)
    assert scores.measured.sum() == 8
    assert problem.workers.epochs == evaluator.report()["training"]["epochs"] == 20 * 30 + 20 * 10 + 8 * 20
    assert evaluator.report()["training"]["epochs_saved"] == 12 * 20
    truth = problem.evaluate(networks(21, 41)).values[:, 0]
    assert scores.measured[truth.argmax()]
    assert np.abs(scores.values[:, 0] - truth).mean() < 0.05


@pytest.mark.parametrize("batch", [1, 20])
def test_the_default_saves_most_epochs_and_keeps_the_best(stand_in, batch):
    problem = stand_in()
    evaluator = problem.evaluator(None, {})
    batches = [evaluator.evaluate(networks(first, first + batch), False) for first in range(1, 81, batch)]
    assert problem.workers.epochs < 0.4 * 80 * 30
    assert max(each.values[each.measured, 0].max(initial=0) for each in batches) > (
        problem.evaluate(networks(1, 81)).values[:, 0].max() - 0.02
    )
    report = json.loads(json.dumps(evaluator.report(), allow_nan=False))["surrogate"]
    accuracy = report["objectives"]["accuracy"]
    assert (report["stages"], report["fallbacks"]) == ([3, 10], 0)
    assert accuracy["n"] == len(accuracy["actual"]) > 1
    assert accuracy["mse"] < 0.002


def test_a_degenerate_fit_means_real_training(stand_in):
    evaluator = stand_in(noise=0).evaluator(None, {"rule": "thesis"})
    evaluator.evaluate(networks(1, 7), False)
    assert evaluator.evaluate(networks(7, 13), False).measured.all()
    assert evaluator.report()["surrogate"]["fallbacks"] == 1


def test_something_is_measured_even_if_the_promoted_crash(stand_in):
    favourite = stand_in().evaluator(None, {}).evaluate(networks(1, 4), False).measured.argmax() + 1
    problem = stand_in(crashes=lambda job: f"[{favourite},3" in job.network.text and job.epochs == 30)
    scores = problem.evaluator(None, {}).evaluate(networks(1, 4), False)
    assert list(scores.errors) == [favourite - 1]
    assert scores.measured.all()


def test_preselection_starts_from_the_best_of_five_populations(stand_in):
    problem = stand_in()
    chosen = problem.evaluator(None, {"rule": "thesis", "preselect": True}).preselect(networks(1, 50), 4)
    assert problem.workers.epochs == 20 * 10
    early = [problem.trainer(job)[0].scores[-1, 0] for job in reversed(problem.workers.jobs)]
    assert list(chosen) == np.argsort(early)[::-1][:4].tolist()


def test_a_single_epoch_leaves_nothing_to_save(stand_in):
    assert stand_in(epochs=1).evaluator(None, {}).evaluate(networks(1, 9), False).measured.all()


@pytest.mark.parametrize(("engine", "rule"), [("nsga2", "staged"), ("smsemoa", "staged"), ("nsga2", "thesis")])
def test_a_run_ignores_the_store_the_workers_and_a_resume(stand_in, tmp_path, engine, rule):
    options = {"pop_size": 10, "surrogate": "kpls", "settings": {"surrogate.rule": rule}}
    options["settings"]["surrogate.promote"] = 0.6
    alone = optimize(stand_in(objectives="accuracy,params"), engine, evaluations=30, **options)
    knowing = stand_in(objectives="accuracy,params", count=4)
    optimize(knowing, engine, pop_size=10, evaluations=30)
    optimize(knowing, engine, evaluations=20, checkpoint=tmp_path / "run", **options)
    resumed = optimize(knowing, engine, evaluations=30, checkpoint=tmp_path / "run", **options)
    assert resumed.texts == alone.texts
    assert alone.report["surrogate"]["fits"] > 0
    for part, name in [("training", "epochs"), ("surrogate", "objectives"), ("surrogate", "fits")]:
        assert resumed.report[part][name] == alone.report[part][name]


def test_a_checkpoint_is_refused_under_another_rule(stand_in, tmp_path):
    optimize(stand_in(), "nsga2", pop_size=4, evaluations=4, checkpoint=tmp_path / "run")
    with pytest.raises(UserError, match="surrogate"):
        optimize(stand_in(), "nsga2", pop_size=4, evaluations=8, checkpoint=tmp_path / "run", surrogate="kpls")


@pytest.mark.parametrize("settings", [{"surrogate.stages": "3,10"}, {"surrogate.rules": "thesis"}])
def test_bad_settings_are_named(stand_in, settings):
    with pytest.raises(UserError, match=r"shares of the epochs|Did you mean 'rule'"):
        start(stand_in(), "nsga2", surrogate="kpls", settings=settings)


def test_kpls_copes_with_repeats_dead_columns_and_many_outputs():
    random = np.random.default_rng(0)
    skill = random.random(40)
    inputs = np.outer(skill, random.normal(size=20_000)) + random.normal(0, 0.1, (40, 20_000))
    inputs[:, :500], inputs[1] = 1e-9 * random.random((40, 500)), inputs[0]
    skill[1] = skill[0] + 0.05
    mean, spread = Kpls(inputs[:30], skill[:30]).predict(inputs[30:])
    assert quality(mean, skill[30:])["r2"] > 0.9
    assert (spread >= 0).all()
    for bad in [(np.ones((9, 5)), skill[:9]), (inputs[:9], np.ones(9)), (inputs[:2], skill[:2])]:
        with pytest.raises(DegenerateFit):
            Kpls(*bad)


def test_expected_improvements_agree_with_sampling():
    mean, spread = np.array([0.5, 0.7, 0.9]), np.array([0.2, 0.1, 0.0])
    draws = mean + spread * np.random.default_rng(1).standard_normal((200_000, 1))
    sampled = np.maximum(draws - 0.6, 0).mean(axis=0)
    assert promotion.expected_improvement(mean, spread, 0.6) == pytest.approx([*sampled[:2], 0], abs=1e-3)
    means, spreads = np.column_stack([mean, [2, 2, 2]]), np.column_stack([spread, [0, 0, 0]])
    volumes = promotion.expected_hypervolume_improvement(means, spreads, np.array([[0.6, 2]]), np.zeros(2))
    assert volumes == pytest.approx(2 * sampled, rel=0.1)


def test_only_networks_that_are_no_larger_are_rivals():
    hopes = np.array([[0.5, -10], [0.7, -100], [0.8, -1000]])
    rivals = np.vstack([hopes, [0.9, -500]])
    assert promotion.lead(hopes, rivals, np.array([True, False])) == pytest.approx([1, 0.2, -0.1])


def test_quality_matches_scikit_learn():
    from sklearn.metrics import mean_squared_error, r2_score

    predicted, actual = np.array([0.1, 0.4, 0.3, 0.8]), np.array([0.2, 0.3, 0.5, 0.9])
    expected = {"tau": 4 / 6, "mse": mean_squared_error(actual, predicted), "r2": r2_score(actual, predicted)}
    assert quality(predicted, actual) == pytest.approx(expected)
    assert quality(predicted[:0], actual[:0]) == dict.fromkeys(expected)


def test_the_joint_rule_learns_what_an_architecture_will_still_gain(stand_in):
    """Early scores say nothing here: all that counts is the width, and it shows only late."""
    problem = stand_in(edition=2, final_epochs=0, finalists=0)
    early = problem.trainer

    class Late:
        key = "late"

        def __call__(self, job):
            training, state = early(job)
            training.scores[20:] += 0.1 * job.network.features["last width"] - 0.3
            return training, state

    early.noise, problem.trainer = 0.001, Late()
    widths = np.random.default_rng(0).permutation(np.arange(2, 62))
    errors = {}
    for chosen in ({}, {"rule": "staged"}):
        evaluator = problem.evaluator(None, {"promote": 1, **chosen})
        for batch in widths.reshape(2, -1):
            evaluator.evaluate([f"conv({width})" for width in batch], False)
        report = evaluator.report()["surrogate"]
        errors[report["rule"]] = report["objectives"]["accuracy"]["mse"]
    assert errors["joint"] < errors["staged"] / 4
