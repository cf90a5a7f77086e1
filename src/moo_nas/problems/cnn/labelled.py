"""An exported network's labels for images, beside their true ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices
from moo_nas.data.images import FULL_SIZES, load_labelled
from moo_nas.data.images.pixels import reshape
from moo_nas.output.wording import listed
from moo_nas.problems.cnn.exported import ExportedNetwork


def label_images(
    model: Path, data: str, classes: Sequence[str] = ()
) -> tuple[Sequence[str], NDArray[Any], NDArray[Any]]:
    """The classes, and each image's true and predicted position among them. Of data with a test part, only that."""
    network = ExportedNetwork(model, classes)
    stack = load_labelled(data, network.shape, network.scale)
    labels, names = stack.numbered(data)
    if not network.names and len(names) == network.outputs:
        notices.warning(f"{model} holds no class names, so they are taken to be {listed(names)}; see --classes.")
        network.names = tuple(names)
    rows = stack.test if stack.test.any() else np.ones(len(labels), bool)
    if not rows.all():
        notices.info(f"Only the test part of {data} is scored.")
    elif data in FULL_SIZES:
        notices.warning(f"All of {data} is scored, with any images that the network was trained on.")
    predicted = network.probabilities(reshape(stack.images[rows], network.shape)).argmax(axis=1)
    return network.classes, np.array(_positions(names, network.classes, data))[labels[rows]], predicted


def _positions(names: list[str], classes: Sequence[str], data: str) -> list[int]:
    """Where each name is among the classes, whatever its letter case. Numbers that name no class are positions."""
    known = {name.strip().casefold(): position for position, name in enumerate(classes)}
    if not any(map(str.isdecimal, known)) and set(names) <= set(map(str, range(len(classes)))):
        notices.warning(f"The labels of {data} are numbers. They are taken to count {listed(list(classes))} from 0.")
        return list(map(int, names))
    if strange := [name for name in names if name.strip().casefold() not in known]:
        raise UserError(
            f"{data} has the class {strange[0]!r}, and the network knows only {listed(list(classes), 30)}.\n"
            "Rename it or leave it out, or give the network's classes other names with --classes."
        )
    return [known[name.strip().casefold()] for name in names]
