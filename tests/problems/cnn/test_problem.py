import contextlib
import json
import sqlite3
import zipfile

import numpy as np
import pytest
from PIL import Image

from moo_nas import get_problem, optimize, start
from moo_nas.core.errors import UserError
from moo_nas.evaluation.training.record import TrainingRecord
from moo_nas.evaluation.training.store import Store
from moo_nas.problems.cnn.export import predict_images

NETWORK = "conv(8) batchnorm concat(maxpool, conv(4)) dropout(0.1) lr(0.01)"


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    store = tmp_path_factory.mktemp("store") / "trainings.sqlite"
    return get_problem("digits", edition=1, epochs=3, train_images=400, max_flops=500_000, store=store)


@pytest.mark.parametrize(("representation", "surrogate"), [("ge", None), ("tree", "kpls"), ("lgp", "kpls")])
def test_each_representation_really_trains(digits, representation, surrogate):
    result = optimize(digits, "nsga2", representation, pop_size=4, generations=1, surrogate=surrogate, workers=1)
    assert result.select().test_values["accuracy"] > 0.6


def test_the_exported_model_repeats_the_test_accuracy(digits, tmp_path):
    import keras

    digits.evaluator(1, None)
    reported = digits.test([NETWORK])[0, 0]
    model, picture = digits.export(NETWORK, tmp_path / "new" / "best")
    images, labels = digits.parts.images[digits.parts.test], digits.parts.labels[digits.parts.test]
    outputs = keras.saving.load_model(model).predict(images, verbose=0)
    assert np.mean(outputs.argmax(axis=1) == labels) == reported > 0.8
    enlarged = keras.saving.load_model(model).predict(images.repeat(3, axis=1).repeat(3, axis=2), verbose=0)
    assert np.mean(enlarged.argmax(axis=1) == labels) > 0.75
    assert Image.open(picture).height > 300

    with contextlib.closing(sqlite3.connect(digits.settings.store)) as database, database:
        database.execute("DELETE FROM states")
    (again,) = digits.export(NETWORK, tmp_path / "again.keras")
    assert np.array_equal(keras.saving.load_model(again).predict(images, verbose=0), outputs)

    Image.fromarray(images[0, :, :, 0]).resize((32, 32), Image.NEAREST).convert("RGB").save(tmp_path / "one.PNG")
    np.save(tmp_path / "all.npy", images)
    table = predict_images(model, [tmp_path / "one.PNG", tmp_path / "all.npy"])
    assert table["file"][:2].tolist() == [str(tmp_path / "one.PNG"), f"{tmp_path / 'all.npy'}[0]"]
    assert table["label"].tolist() == [str(label) for label in outputs.argmax(axis=1)[[0, *range(len(images))]]]


def test_an_export_that_was_trained_again_carries_its_own_scores(tmp_path, caplog):
    import keras

    problem = get_problem("digits", edition=1, epochs=1, train_images=200, store=tmp_path / "trainings.sqlite")
    network, store = problem.candidate(NETWORK).network, Store(problem.settings.store)
    curve = np.ones((1, 3))
    on_another_machine = TrainingRecord(curve[:, :2], curve, curve, np.ones(1), held_out=np.ones(2))
    store.put(problem.trainer.key, network.text, on_another_machine, b"")
    (model,) = problem.export(NETWORK, tmp_path / "model.keras")
    outputs = keras.saving.load_model(model).predict(problem.parts.images[problem.parts.test], verbose=0)
    accuracy = np.mean(outputs.argmax(axis=1) == problem.parts.labels[problem.parts.test])
    assert json.loads(zipfile.ZipFile(model).read("moo-nas.json"))["test_accuracy"] == accuracy < 1
    assert f"test accuracy {accuracy:.4f} (not 1.0000)" in caplog.text
    assert store.training(problem.trainer.key, network.text).repeats(on_another_machine)


def test_files_that_are_not_ours_are_refused(digits, tmp_path):
    with pytest.raises(UserError, match=r"Use \.keras"):
        digits.export(NETWORK, tmp_path / "best.h5")
    with pytest.raises(UserError, match="Cannot read"):
        predict_images(tmp_path / "missing.keras", [])
    with zipfile.ZipFile(tmp_path / "newer.keras", "w") as archive:
        archive.writestr("moo-nas.json", '{"version": 3}')
    with pytest.raises(UserError, match="newer moo-nas"):
        predict_images(tmp_path / "newer.keras", [])
    (tmp_path / "cut.keras").write_bytes((tmp_path / "newer.keras").read_bytes()[:40])
    with pytest.raises(UserError, match="damaged"):
        predict_images(tmp_path / "cut.keras", [])


def test_the_paper_preset_follows_the_representation():
    problem = get_problem("digits", preset="paper")
    chagas, thesis = start(problem, "nsga2", "ge"), start(problem, "ga", "lgp", surrogate="kpls")
    chain = start("digits", "ga", "lgp", preset="paper", settings={"cnn.space": "chain"})
    assert [(run.problem.settings.space, run.problem.epochs, run.budget) for run in (chagas, thesis, chain)] == [
        ("default", 70, 1550),
        ("multi-branch", 30, 450),
        ("chain", 30, 750),
    ]
    assert (thesis.evaluator.settings.rule, thesis.evaluator.stages) == ("thesis", [10])
    parts = thesis.problem.parts
    assert len({*parts.train, *parts.validation, *parts.fitness, *parts.test}) == len(parts.images) == 1797


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"objectives": "params,flops"}, "must include accuracy"),
        ({"objectives": "acuracy"}, "Did you mean 'accuracy'"),
        ({"epoch": 3}, "Did you mean 'epochs'"),
        ({"shares": "0.5,0.5"}, "three or four"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(UserError, match=cause):
        get_problem("digits", **settings)


def test_a_users_grammar_is_checked_before_training(digits):
    run = start(digits, "nsga2", pop_size=20, settings={"ge.grammar": "<n> ::= conv(<f>) maxpool\n<f> ::= 4 | 6"})
    assert set(map(str, run.ask())) == {"conv(4) maxpool", "conv(6) maxpool"}
    with pytest.raises(UserError, match="maxpool"):
        start(digits, "nsga2", settings={"ge.grammar": "<n> ::= conv(4) | conv(4) maxpol"})
