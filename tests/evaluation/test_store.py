import contextlib
import sqlite3

import numpy as np
import pytest

from moo_nas.core.errors import UserError
from moo_nas.evaluation.training.record import TrainingRecord
from moo_nas.evaluation.training.store import Store


def record(epochs, accuracy=0.5, finished=False, failure=""):
    curve = np.full((epochs, 2), accuracy)
    return TrainingRecord(curve, curve, curve.astype(np.float16), np.ones(epochs), 0.5, np.ones(2 * finished), failure)


def test_the_longest_record_stays(tmp_path):
    store = Store(tmp_path / "store.sqlite")
    assert store.training("t", "n").epochs == 0
    store.put("t", "n", record(3, failure="diverged"), b"three")
    store.put("t", "n", record(2), b"two")
    again = Store(store.path)
    training = again.training("t", "n")
    assert (training.epochs, training.setup, training.failure) == (3, 0.5, "diverged")
    assert training.probes.dtype == np.float16
    assert (again.state("t", "n", 3), again.state("t", "n", 2), again.state("u", "n", 3)) == (
        b"three",
        None,
        None,
    )
    assert again.totals() == {"networks": 1, "epochs": 3, "seconds": 3.5}


def test_a_prefix_shows_nothing_of_later_epochs():
    assert not record(5, finished=True).until(4).finished
    assert record(5, finished=True).until(5).finished
    assert [record(5, failure="diverged").until(epochs).failure for epochs in (4, 5, 6)] == [
        "",
        "",
        "diverged",
    ]


def test_the_worst_and_the_oldest_weights_make_room(tmp_path):
    store = Store(tmp_path / "store.sqlite", room=20)
    for name, accuracy in {"best": 0.9, "worst": 0.1, "good": 0.5}.items():
        store.put("t", name, record(1, accuracy, finished=True), bytes(10))
    for name in ("old", "newer", "newest"):
        store.put("t", name, record(1), bytes(10))
    names = ["best", "worst", "good", "old", "newer", "newest"]
    assert [name for name in names if store.state("t", name, 1)] == ["best", "good", "newer", "newest"]
    assert store.training("t", "worst").finished


def test_the_front_of_accuracy_and_size_keeps_its_weights_for_each_data_set(tmp_path):
    store = Store(tmp_path / "store.sqlite", room=25)
    networks = [
        ("easy", "small", 0.3, 2),
        ("hard", "best", 0.2, 10),
        ("easy", "good", 0.8, 10),
        ("easy", "best", 0.9, 10),
    ]
    for data, name, accuracy, size in networks:
        store.put(data, name, record(1, accuracy, finished=True), bytes(size))
    assert [bool(store.state(data, name, 1)) for data, name, *_ in networks] == [True, True, False, True]


def test_weights_are_kept_only_beside_the_scores_that_they_gave(tmp_path):
    store = Store(tmp_path / "store.sqlite")
    store.put("t", "n", record(2, 0.7, finished=True), b"")
    store.put("t", "n", record(2, 0.6, finished=True), b"other")
    assert (store.training("t", "n").scores[-1, 0], store.state("t", "n", 2)) == (0.7, None)
    store.put("t", "n", record(2, 0.7, finished=True), b"same")
    assert store.state("t", "n", 2) == b"same"


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    (tmp_path / "damaged").write_text("not a database, " * 20)
    with pytest.raises(UserError, match="cannot be used"):
        Store(tmp_path / "damaged")
    with contextlib.closing(sqlite3.connect(tmp_path / "newer")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(UserError, match="newer moo-nas"):
        Store(tmp_path / "newer")
