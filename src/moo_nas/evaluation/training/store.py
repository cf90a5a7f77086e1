"""The SQLite file of trainings that all runs of a study share."""

import contextlib
import dataclasses
import io
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from moo_nas.core.errors import UserError
from moo_nas.evaluation.training.record import TrainingRecord

VERSION = 2
"""Records of version 2 also have `predicted`. A file of version 1 stays so until it gains a record."""
STATE_BYTES = 900_000_000
"""Room for the weights of finished networks, and as much again for the states of unfinished ones."""

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS trainings (
    trainer TEXT, network TEXT, epochs INTEGER, seconds REAL, record BLOB, PRIMARY KEY (trainer, network));
CREATE TABLE IF NOT EXISTS states (
    trainer TEXT, network TEXT, epochs INTEGER, finished INTEGER, worth REAL, state BLOB,
    PRIMARY KEY (trainer, network));
PRAGMA user_version = {VERSION};
"""
_EVICT = """
WITH ranked AS (
    SELECT rowid AS id, finished, worth, length(state) AS size,
        worth >= max(worth) OVER (PARTITION BY trainer, finished ORDER BY length(state)) AS on_front
    FROM states)
DELETE FROM states WHERE rowid IN (
    SELECT id FROM (
        SELECT id, sum(size) OVER (PARTITION BY finished ORDER BY on_front DESC, worth DESC, id DESC) AS used
        FROM ranked)
    WHERE used > ?)
"""


class Store:
    """Learning curves are kept for good. Weights are kept while there is room.

    The least accurate finished networks, and the oldest unfinished ones, lose their weights first; those on the
    front of accuracy and size lose them last. Threads and processes may share the file.
    """

    def __init__(self, path: Path, room: int = STATE_BYTES) -> None:
        self.path, self._room = path, room
        path.parent.mkdir(parents=True, exist_ok=True)
        with self._transaction() as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise UserError(f"{path} has format {version}, from a newer moo-nas. Upgrade to read it.")
            if version == 0:
                database.executescript(_SCHEMA)

    def training(self, trainer: str, network: str) -> TrainingRecord:
        """The record so far, which has no epochs for a new network."""
        with self._transaction() as database:
            return _record(database, trainer, network)

    def state(self, trainer: str, network: str, epochs: int) -> bytes | None:
        """The trainer's state after exactly so many epochs, if it is kept."""
        with self._transaction() as database:
            query = "SELECT state FROM states WHERE trainer = ? AND network = ? AND epochs = ?"
            row = database.execute(query, (trainer, network, epochs)).fetchone()
        return row[0] if row else None

    def put(self, trainer: str, network: str, training: TrainingRecord, state: bytes) -> None:
        """Keep a record and its state, unless the store has a longer record, or a finished one that differs."""
        record = io.BytesIO()
        np.savez(record, **dataclasses.asdict(training))
        key = (trainer, network, training.epochs)
        with self._transaction() as database:
            database.execute("BEGIN IMMEDIATE")
            past = _record(database, trainer, network)
            if past.epochs > training.epochs or (past.finished and not training.repeats(past)):
                return
            database.execute(f"PRAGMA user_version = {VERSION}")
            seconds = training.setup + training.seconds.sum()
            database.execute("REPLACE INTO trainings VALUES (?, ?, ?, ?, ?)", (*key, seconds, record.getvalue()))
            if 0 < len(state) <= self._room:
                worth = float(training.scores[-1, 0]) if training.finished else 0.0
                row = (*key, training.finished, worth, state)
                database.execute("REPLACE INTO states VALUES (?, ?, ?, ?, ?, ?)", row)
                database.execute(_EVICT, (self._room,))

    def totals(self) -> dict[str, float]:
        """The networks, epochs and seconds of all that was really trained."""
        with self._transaction() as database:
            row = database.execute("SELECT count(*), total(epochs), total(seconds) FROM trainings").fetchone()
        return {"networks": row[0], "epochs": int(row[1]), "seconds": row[2]}

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with contextlib.closing(sqlite3.connect(self.path, timeout=600)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            raise UserError(
                f"The store of trainings {self.path} cannot be used: {error}.\n"
                "Check the disk, or move a damaged file away to train afresh."
            ) from error


def _record(database: sqlite3.Connection, trainer: str, network: str) -> TrainingRecord:
    query = "SELECT record FROM trainings WHERE trainer = ? AND network = ?"
    if (row := database.execute(query, (trainer, network)).fetchone()) is None:
        return TrainingRecord()
    with np.load(io.BytesIO(row[0])) as saved:
        return TrainingRecord(**{name: array if array.ndim else array.item() for name, array in saved.items()})
