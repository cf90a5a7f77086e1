"""An exported formula's labels for a table's rows, beside their true ones."""

import contextlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError, notices, silenced
from moo_nas.data.tables.formats import read_cells
from moo_nas.data.tables.labelled import load_labelled
from moo_nas.data.tables.layout import RawTable
from moo_nas.data.tables.options import TableOptions
from moo_nas.data.tables.target import choose_target, read_labels
from moo_nas.data.uci import TASKS, load_task
from moo_nas.formulas.model import Model
from moo_nas.output.wording import listed


class Labelled(NamedTuple):
    """A model on the rows that have a label."""

    model: Model
    labels: NDArray[np.intp]
    """Each row's position among the model's classes."""
    margins: Floats
    groups: NDArray[np.intp] | None


def label_rows(path: Path, data: str, target: str | None = None) -> Labelled:
    model = Model.load(path)
    classes = [str(label) for label in model.classes]
    if data in TASKS and not Path(data).exists():
        notices.warning(f"All of {data} is scored, with any rows that the model was trained on.")
        task, target = load_task(data), "class"
        frame = pd.DataFrame(task.features, columns=task.feature_names)
        table = RawTable(data, {target: pa.chunked_array([np.array(task.classes)[task.positive.astype(int)]])})
        groups = task.groups
    else:
        table, frame = read_cells(data), model.encoder.read(data)
        target = choose_target(table, target) if target else _find_target(table, classes, model.encoder.inputs)
        groups = _groups(data, target)
    labels = _positions(table, target, classes)
    if not (labelled := labels >= 0).any():
        raise UserError(f"The column {target!r} of {data} has no labels. Name another with --target.")
    if not labelled.all():
        notices.warning(f"Left out {np.sum(~labelled):,} of {len(labels):,} rows, which have no {target!r}.")
    groups = groups if groups is not None and len(groups) == labelled.sum() else None
    return Labelled(model, labels[labelled], model.decision_function(frame, data)[labelled], groups)


def _groups(data: str, target: str) -> NDArray[np.intp] | None:
    """As a search would find them, if the file would do for one."""
    with silenced(), contextlib.suppress(UserError):
        return load_labelled(data, TableOptions(target=target), many=True).groups
    return None


def _find_target(table: RawTable, classes: list[str], inputs: list[str]) -> str:
    """The only column, apart from the model's inputs, that holds its classes."""
    fitting = []
    for name in table.columns.keys() - set(inputs):
        with contextlib.suppress(UserError):
            fitting += [name] * bool(np.any(_positions(table, name, classes) > 0))
    if len(fitting) != 1:
        return choose_target(table, None)
    notices.info(f"The true labels are in the column {fitting[0]!r}; --target names another.")
    return fitting[0]


def _positions(table: RawTable, target: str, classes: list[str]) -> NDArray[np.intp]:
    """Each row's position in `classes`, or -1 where it has no label. Labels are spelt as a search would read them."""
    order, spelt = read_labels(pa.chunked_array([classes]), target, declared=True)
    exact = {spelt[each]: position for position, each in enumerate(order.tolist())}
    known = {_key(name): position for name, position in exact.items()} | exact
    labels, names = read_labels(table.columns[target], target, declared=target in table.declared or "NA" in exact)
    others = 0 if classes == [f"not {classes[1]}", classes[1]] else None
    positions = [known.get(name, known.get(_key(name), others)) for name in names]
    if None in positions:
        raise UserError(
            f"The column {target!r} has the label {names[positions.index(None)]!r}, and the model knows only "
            f"{listed(classes, 30)}.\nRename it or leave out its rows, or name another --target."
        )
    return np.array([*positions, -1], np.intp)[labels]


def _key(name: str) -> str:
    return name.casefold().rstrip(".")
