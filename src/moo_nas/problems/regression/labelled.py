"""An exported formula's predictions for a table's rows, beside their true values."""

import contextlib

import numpy as np

from moo_nas.analysis.errors import Errors
from moo_nas.core.errors import UserError, silenced
from moo_nas.data.tables.formats import read_cells
from moo_nas.data.tables.kinds import interpret
from moo_nas.data.tables.labelled import announce_gaps, load_labelled
from moo_nas.data.tables.options import TableOptions
from moo_nas.data.tables.target import choose_target, read_numbers
from moo_nas.formulas.model import RegressionModel


def errors_on(model: RegressionModel, data: str, target: str | None = None) -> Errors:
    """The true values are in the column that the model was trained on, unless `target` names another."""
    table, groups = read_cells(data), None
    own = [name for name in table.columns if name.casefold() == model.target.casefold()]
    target = choose_target(table, target or next(iter(own), None))
    # The model's own columns may show which decimal mark the file has.
    read = {target, *(each["column"] for each in model.encoder.features if each["kind"] == "number")}
    table.columns, table.declared = {name: cells for name, cells in table.columns.items() if name in read}, set()
    truth = read_numbers(interpret(table)[target], data)
    predicted = model.decision_function(model.encoder.read(data), data)
    if (gaps := np.isnan(truth)).any():
        announce_gaps(gaps, target)
    with silenced(), contextlib.suppress(UserError):  # As a search would find them, if the file would do for one.
        groups = load_labelled(data, TableOptions(target=target, task="regression")).groups
    return Errors(truth[~gaps], predicted[~gaps], groups)
