"""From a name or a path to a checked `ImageSet`, and from a path to images to label."""

import functools
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices
from moo_nas.data.files import existing
from moo_nas.data.images import arrays, layouts, pictures
from moo_nas.data.images.imageset import ImageSet
from moo_nas.data.images.pixels import Pixels, Shape, choose_shape, reshape
from moo_nas.data.images.published import FULL_SIZES, read_published


def load_images(
    name_or_path: str | Path,
    data: str | Path | None = None,
    size: int | None = None,
    *,
    largest: int = 128,
    groups: str | None = None,
) -> ImageSet:
    """A named set, read from `data` or downloaded; or the user's folder, archive or `.npz` file.

    Images become squares of side `size`. Without one they keep their usual shape, shrunk until no side
    exceeds `largest`. `groups` is a regular expression that finds the patient in a picture's path.
    """
    if min(largest, 1 if size is None else size) < 1:
        raise UserError("The image size must be at least 1 pixel.")
    name = str(name_or_path)
    published = isinstance(name_or_path, str) and name in FULL_SIZES
    if groups is not None and (published or name.lower().endswith(".npz")):
        raise UserError("A groups pattern is for your own folder of images. An .npz takes an array named groups.")
    if published:
        stack = read_published(name, data, size, largest)
    else:
        stack = _read_own(existing(name_or_path), size, largest, groups)
    labels, classes = _number_classes(stack, name)
    height, width, channels = stack.images.shape[1:]
    images = reshape(stack.images, choose_shape((height, width, min(channels, 3)), size, largest))
    if images.max() < 32:
        notices.warning(f"The images of {name} are nearly black. Save them so that they use their full range.")
    test = stack.test & ~stack.test.all()
    return ImageSet(name, images, labels, classes, _groups(stack.images, stack.patients), test)


def load_unlabelled(path: str | Path, shape: Shape) -> tuple[list[str], Pixels]:
    """The names and pixels, in a model's `shape`, of a picture, a folder, an archive, an `.npz` or an `.npy`.

    They are prepared exactly as `load_images` prepares them. An array's images are named by row number.
    """
    found = existing(path)
    if found.suffix.lower() not in (".npz", ".npy"):
        return pictures.read_unlabelled(found, shape)
    images = reshape(arrays.read_unlabelled(found), shape)
    return [str(row) for row in range(len(images))], images


def _read_own(path: Path, size: int | None, largest: int, groups: str | None) -> arrays.Stack:
    if path.suffix.lower() == ".npz":
        return arrays.read_npz(path)
    stack = pictures.read_pictures(path, functools.partial(layouts.class_folders, groups=groups), size, largest)
    if stack is None:
        raise UserError(
            f"{path} has no class folders with images in them.\n"
            "Put each class's images in a folder of its own, such as cats/1.png and dogs/1.jpg."
        )
    return stack


def _number_classes(stack: arrays.Stack, name: str) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    values, labels = np.unique(stack.labels, return_inverse=True)
    classes = [str(value) for value in values]
    if stack.classes and values.dtype.kind in "ui":
        if values[0] >= 0 and values[-1] < len(stack.classes):
            classes = [stack.classes[value] for value in values]
        elif len(values) == len(stack.classes):
            classes = list(stack.classes)
        else:
            raise UserError(
                f"{name} has {len(stack.classes)} class names but labels from {values[0]} to {values[-1]}.\n"
                "Check that it is the right file, and that labels count the class names from 0."
            )
    if len(classes) < 2:
        raise UserError(f"{name} has only one class, {classes[0]!r}. Bring images of at least two.")
    spellings: dict[str, str] = {}
    for label in classes:
        if (other := spellings.setdefault(label.strip().casefold(), label)) != label:
            raise UserError(f"The classes {other!r} and {label!r} of {name} differ only in case or spaces. Rename one.")
    if not stack.test.all() and len(unseen := np.setdiff1d(labels, labels[~stack.test])):
        raise UserError(f"The class {classes[unseen[0]]!r} of {name} is only in the test part. Add it to training.")
    return labels.astype(np.int64), tuple(classes)


def _groups(images: Pixels, patients: NDArray[Any] | None) -> NDArray[np.int64]:
    """One number for all the images that patients and exact copies link, found by union-find."""
    groups = np.arange(len(images)) if patients is None else np.unique(patients, return_inverse=True)[1]
    parent = list(range(len(images)))

    def root(group: int) -> int:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    first_seen: dict[bytes, int] = {}
    for image, group in zip(images, groups.tolist(), strict=True):
        parent[root(group)] = root(first_seen.setdefault(hashlib.sha256(image.data).digest(), group))
    return np.array([root(group) for group in groups.tolist()], np.int64)
