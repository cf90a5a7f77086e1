import itertools
import time
import types

import numpy as np
import pytest

from moo_nas import get_problem
from moo_nas.evaluation.training.record import TrainingJob
from moo_nas.problems.cnn.scoring import counted_scores, measures
from moo_nas.problems.cnn.trainer import CnnTrainer, Parts, Recipe
from moo_nas.problems.cnn.transforms import TRANSFORMS, is_harmless, transformed
from moo_nas.problems.cnn.trial import TransformTrial

TINY = {"train_images": 200, "validation_images": 60, "test_images": 60, "final_epochs": 0}


def test_the_recipe_learns_and_pauses_exactly():
    problem = get_problem("digits", epochs=6, transforms="light,shift", **TINY)
    network = problem.candidate("stage(16, separable, 1, none) stage(16, residual, 0)").network
    whole, weights = problem.trainer(TrainingJob(network, 6))
    assert problem.trainer(TrainingJob(network, 6, *problem.trainer(TrainingJob(network, 2))))[1] == weights
    exported, parts = problem.trainer.learner(network, weights).model, problem.parts
    predicted = exported.predict(parts.images[parts.test], verbose=0).argmax(axis=1)
    assert np.mean(predicted == parts.labels[parts.test]) == whole.held_out[0] > 0.5
    assert all(type(layer).__module__.startswith("keras") for layer in exported.layers)
    assert {layer.compute_dtype for layer in exported.layers} == {"float32"}


def test_shards_give_one_result_on_any_number_of_cores():
    problem = get_problem("digits", epochs=2, transforms="none", sharded=True, **TINY)
    network = problem.candidate("stage(16, residual, 0) dropout(0.1)").network
    alone, together = (problem.trainer(TrainingJob(network, 2, cores=cores)) for cores in (1, 4))
    assert alone[1] == together[1]
    assert np.mean(alone[0].predicted == problem.parts.labels[problem.parts.test]) == alone[0].held_out[0]


def test_the_gradients_of_shards_average_to_that_of_the_batch():
    problem = get_problem("digits", transforms="none", **TINY)
    network, parts, after = problem.candidate("conv(4) gap").network, problem.parts, []
    for shards in (1, 4):
        learner = problem.trainer.learner(network, None)
        learner.shards = shards
        loss = learner.learn(parts.images[:64], parts.labels[:64], None, 0.01, 1)
        after.append([float(loss), *np.ravel(learner.predict(parts.images[:3]))])
    assert after[0] == pytest.approx(after[1], abs=1e-5)


def test_a_hurried_training_ends_its_schedule_in_time(monkeypatch):
    from moo_nas.problems.cnn.learner import Learner

    rates, ticks = [], itertools.count()
    monkeypatch.setattr(Learner, "learn", lambda self, *batch: rates.append(batch[3]) or 1.0)
    clock = types.SimpleNamespace(**vars(time) | {"monotonic": lambda: next(ticks)})
    monkeypatch.setattr("moo_nas.problems.cnn.trainer.time", clock)
    problem = get_problem("digits", epochs=1000, transforms="none", **TINY)
    training, _ = problem.trainer(TrainingJob(problem.candidate("gap").network, 1000, seconds=60))
    assert training.finished
    assert 50 < next(ticks) <= 60
    assert rates[1:] == sorted(rates[1:], reverse=True)
    assert (rates[1], rates[-1]) == (0.01, pytest.approx(0, abs=0.001))


def test_a_step_of_muon_against_the_singular_values():
    from keras import ops

    from moo_nas.problems.cnn.optimizers import Muon

    random, muon = np.random.default_rng(0), Muon([(3, 3, 4, 5), (2,), (3,)])
    weights, slope = random.normal(size=(2, 185)).astype(np.float32)
    sizes = ops.convert_to_tensor(muon.sizes(0.01, 1), "float32")
    after = muon.update(ops.convert_to_tensor(weights), ops.convert_to_tensor(slope), muon.moments(), sizes)[0]
    left, values, right = np.linalg.svd(slope[:180].reshape(36, 5), full_matrices=False)
    values /= np.linalg.norm(values)
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    kernel = weights[:180] * 5**0.5 / np.linalg.norm(weights[:180]) - 0.08 * (left * values @ right).ravel()
    expected = [*kernel, *(weights[180:] - 0.01 * np.sign(slope[180:]))]
    assert ops.convert_to_numpy(after) == pytest.approx(expected, abs=1e-5)


def test_whitening_decorrelates_the_patches():
    from moo_nas.problems.cnn.lowering import whitening

    maps = np.random.default_rng(0).normal(size=(50, 9, 8, 2)).cumsum(axis=1).cumsum(axis=3)
    windows = np.lib.stride_tricks.sliding_window_view(maps, (2, 2), (1, 2))
    outputs = np.einsum("nhwcyx,yxcf->nhwf", windows, whitening(maps)).reshape(-1, 16)
    assert outputs[:, :8].T @ outputs[:, :8] / len(outputs) == pytest.approx(np.eye(8), abs=0.01)
    assert np.array_equal(outputs[:, 8:], -outputs[:, :8])


def test_eight_turns_show_an_image_in_all_eight_forms():
    images, random = np.tile(np.arange(16, dtype=np.uint8).reshape(1, 4, 4, 1), (8, 1, 1, 1)), np.random.default_rng(0)
    forms = transformed(images, ["mirror", "flip", "transpose"], np.arange(8), random)
    turned = [np.rot90(each, turns) for each in (images[0], images[0, ::-1]) for turns in range(4)]
    assert {form.tobytes() for form in forms} == {form.tobytes() for form in turned}
    assert transformed(images[:, :3], TRANSFORMS, np.arange(8), random).shape == (8, 3, 4, 1)
    assert np.array_equal(transformed(images, ["none"], np.arange(8), random), images)


def test_a_transform_is_harmless_only_on_evidence():
    labels, right = np.repeat(np.arange(40), 20), np.ones(800, bool)
    assert is_harmless(right, np.arange(800) % 20 > 0, labels)
    assert not is_harmless(right, labels > 1, labels)  # It turns two of forty classes into each other.
    assert not is_harmless(labels == 0, labels == 0, labels)  # The network has learnt nothing.


def test_the_trial_keeps_the_reflection_that_keeps_the_class():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=400)
    slopes = np.where(labels[:, None], np.arange(8), np.arange(8)[::-1])[:, :, None, None]  # Bright above, or below.
    images = (25 * slopes + random.integers(40, size=(400, 8, 8, 1))).astype(np.uint8)
    trial = TransformTrial(Parts.of(images, labels, 2, np.split(np.arange(400), [300, 390])), 1)
    harmless = trial.harmless(trial(TrainingJob(trial.network, trial.epochs))[0])
    assert {"mirror", "flip", "transpose"} & set(harmless) == {"mirror"}


def test_uneven_classes_weigh_the_same():
    def targets(counts):
        labels = np.repeat([0, 1], counts)
        rows = [np.arange(len(labels))] * 3
        return CnnTrainer(Parts.of(np.zeros((len(labels), 2, 2, 1), np.uint8), labels, 2, rows), Recipe())._targets

    assert targets([10, 12]) == pytest.approx(np.array([[0.9, 0.1], [0.1, 0.9]]))
    assert targets([90, 10]).sum(axis=1) * [90, 10] == pytest.approx([50, 50])


def test_scores_by_class_match_scikit_learn_and_scipy():
    from scipy.stats import binomtest
    from sklearn.metrics import balanced_accuracy_score, recall_score

    random = np.random.default_rng(0)
    outputs, labels = random.random((60, 3)), random.choice(3, 60, p=[0.7, 0.2, 0.1])
    scores, predicted = measures(outputs, labels, by_class=True), outputs.argmax(axis=1)
    expected = [balanced_accuracy_score(labels, predicted), *recall_score(labels, predicted, average=None)]
    assert scores[2:] == pytest.approx(expected)
    right, count = int(np.sum(predicted[labels == 2] == 2)), int(np.sum(labels == 2))
    low, high = binomtest(right, count).proportion_ci(method="wilson")
    rare = counted_scores(scores, labels, "abc")["recall"]["c"]
    assert rare == pytest.approx({"right": right, "images": count, "low": low, "high": high})
