"""From a name or a path to a checked `ImageSet`, and from a path to images to label."""

import hashlib
import re
from collections.abc import Hashable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, notices
from moo_nas.data.files import Files, existing, open_files
from moo_nas.data.images import arrays, layouts, pictures
from moo_nas.data.images.imageset import ImageSet
from moo_nas.data.images.lists import with_lists
from moo_nas.data.images.pixels import Pixels, Scale, Shape, choose_shape, reshape
from moo_nas.data.images.published import FULL_SIZES, read_published
from moo_nas.data.images.subjects import find_subjects, listed_subjects
from moo_nas.output.wording import listed

RULES = 2
"""The version of the rules by which files are read. A stored study goes on with those that it began with."""


def load_images(
    name_or_path: str | Path,
    data: str | Path | None = None,
    size: int | None = None,
    *,
    largest: int = 128,
    groups: str | None = None,
    rules: int = RULES,
) -> ImageSet:
    """A named set, read from `data` or downloaded; or the user's folder, archive or `.npz` file.

    Images become squares of side `size`. Without one they keep their usual shape, shrunk until no side
    exceeds `largest`. `groups` is a regular expression that finds the patient in a picture's path.
    Without it, patients are found from the names; `off` links only exact copies.
    """
    if min(largest, 1 if size is None else size) < 1:
        raise UserError("The image size must be at least 1 pixel.")
    name = str(name_or_path)
    published = isinstance(name_or_path, str) and name in FULL_SIZES
    if groups not in (None, "off") and (published or name.lower().endswith(".npz")):
        raise UserError("A groups pattern is for your own folder of images. An .npz takes an array named groups.")
    if published:
        stack = read_published(name, data, size, largest, rules)
    elif name.lower().endswith(".npz"):
        stack = arrays.read_npz(existing(name), rules)
    else:
        stack = _read_folders(existing(name), size, largest, groups, rules)
    labels, classes = _number_classes(stack, name)
    height, width, channels = stack.images.shape[1:]
    images = reshape(stack.images, choose_shape((height, width, min(channels, 3)), size, largest))
    if images.max() < 32:
        notices.warning(f"The images of {name} are nearly black. Save them so that they use their full range.")
    counts = [f"{label} ({count:,})" for label, count in zip(classes, np.bincount(labels), strict=True)]
    notices.info(f"{name} has {len(classes):,} classes: {listed(counts, 100)}.")
    if scale := stack.scale:
        notices.info(f"Pixel values from {scale[0]:g} to {scale[1]:g} are scaled from 0 to 255.")
    test = stack.test & ~stack.test.all()
    return ImageSet(name, images, labels, classes, _groups(stack.images, stack.patients), test, scale)


def load_unlabelled(path: str | Path, shape: Shape, scale: Scale | None = None) -> tuple[list[str], Pixels]:
    """The names and pixels, in a model's `shape` and `scale`, of a picture, a folder, an archive or a NumPy file.

    They are prepared exactly as `load_images` prepares them. An array's images are named by row number.
    """
    found = existing(path)
    if found.suffix.lower() not in (".npz", ".npy"):
        with open_files(found) as files:
            return pictures.read_unlabelled(found, files, shape, scale)
    images = reshape(arrays.read_unlabelled(found, scale), shape)
    return [str(row) for row in range(len(images))], images


def load_labelled(name_or_path: str, shape: Shape, scale: Scale | None) -> arrays.Stack:
    """Images to score a model on, scaled as its training images were. Of arrays in parts, only the last part."""
    if name_or_path in FULL_SIZES and not Path(name_or_path).exists():
        height, width, _ = shape
        return read_published(name_or_path, None, height if height == width else None, max(height, width), RULES)
    if (root := existing(name_or_path)).suffix.lower() != ".npz":
        with open_files(root) as files:
            return pictures.read_pictures(root, files, _layout(root, files, RULES), shape, scale)
    whole, last_part = arrays.read_npz(root, RULES), arrays.read_unlabelled(root, scale)
    if (count := len(last_part)) < len(whole.labels):
        notices.info(f"Only the {'test' if whole.test.any() else 'validation'} part of {name_or_path} is scored.")
    return arrays.Stack(last_part, whole.labels[-count:], np.ones(count, bool), classes=whole.classes)


def _layout(root: Path, files: Files, rules: int) -> layouts.Layout:
    paths = pictures.picture_names(files)
    layout = (
        with_lists(layouts.class_folders(paths), paths, files) if rules > 1 else layouts.former_class_folders(paths)
    )
    if not layout:
        raise UserError(
            f"{root} has no class folders with images in them.\nPut each class's images in a folder of its own, "
            "such as cats/1.png and dogs/1.jpg, or list them in a labels.csv with the columns file and label."
        )
    if loose := [path for path in paths if path not in layout]:
        notices.warning(f"Left out {len(loose):,} images that are in no class, such as {loose[0]}.")
    return layout


def _read_folders(root: Path, size: int | None, largest: int, groups: str | None, rules: int) -> arrays.Stack:
    with open_files(root) as files:
        layout = _layout(root, files, rules)
        shape, scale = pictures.survey(root, {path: files[path] for path in files if path in layout}, rules)
        stack = pictures.read_pictures(root, files, layout, choose_shape(shape, size, largest), scale)
    if groups is None and rules > 1:
        return _with_subjects(stack, dict(sorted(layout.items())))
    return stack._replace(patients=(np.array([_patient(str(path), groups) for path in sorted(layout)]),))


def _patient(path: str, pattern: str | None) -> str:
    if pattern is None or pattern == "off":
        return path
    try:
        match = re.search(pattern, path)
    except re.error as error:
        raise UserError(f"groups must be a regular expression, such as 'patient[0-9]+': {error}.") from None
    if match is None:
        raise UserError(f"The groups pattern {pattern!r} is not found in {path}. It must match every image's path.")
    return match[1 if match.re.groups else 0]


def _with_subjects(stack: arrays.Stack, layout: layouts.Layout) -> arrays.Stack:
    """Group by the subjects that the names or a list give, and say which those are."""
    paths, labels = list(layout), np.unique(stack.labels, return_inverse=True)[1]
    columns = listed_subjects([each.cells for each in layout.values()], labels, stack.images)
    found = {f"the column {column}": subjects for column, subjects in columns.items()}
    found["their names"] = find_subjects([PurePosixPath(each.name) for each in layout.values()], labels, stack.images)
    patients = {source: _numbered(subjects) for source, subjects in found.items()}
    for source, numbers in patients.items():
        if (sizes := np.bincount(numbers)).max() > 1:
            first, *_, last = np.flatnonzero(numbers == sizes.argmax())
            notices.warning(
                f"By {source}, the {len(paths):,} images are of {np.count_nonzero(sizes):,} subjects: {paths[first]} "
                f"and {paths[last]} are of one. Each subject stays in one part of the split.\n"
                "If that is wrong, set cnn.groups to a pattern that finds the subject in a path, or to off."
            )
    test = stack.test
    held_out = [np.isin(numbers, numbers[test]) for numbers in patients.values()]
    if not test.all() and np.any(held_out, axis=0)[~test].mean() > 0.5:
        notices.warning("Most training images share their subject with the test part, so all are split anew.")
        test = np.zeros_like(test)
    return stack._replace(patients=tuple(patients.values()), test=test)


def _numbered(keys: Sequence[Hashable]) -> NDArray[np.int64]:
    """For each key, the row of its first appearance."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])


def _number_classes(stack: arrays.Stack, name: str) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    labels, classes = stack.numbered(name)
    if len(classes) < 2:
        raise UserError(f"{name} has only one class, {classes[0]!r}. Bring images of at least two.")
    spellings: dict[str, str] = {}
    for label in classes:
        if (other := spellings.setdefault(label.strip().casefold(), label)) != label:
            raise UserError(f"The classes {other!r} and {label!r} of {name} differ only in case or spaces. Rename one.")
    if not stack.test.all() and len(unseen := np.setdiff1d(labels, labels[~stack.test])):
        raise UserError(f"The class {classes[unseen[0]]!r} of {name} is only in the test part. Add it to training.")
    return labels.astype(np.int64), tuple(classes)


def _groups(images: Pixels, patients: Sequence[NDArray[Any]]) -> NDArray[np.int64]:
    """One number for all the images that patients and exact copies link, found by union-find."""
    groups = np.unique(patients[0], return_inverse=True)[1] if patients else np.arange(len(images))
    parent = list(range(len(images)))

    def root(group: int) -> int:
        while parent[group] != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    copies = _numbered([hashlib.sha256(image.data).digest() for image in images])
    if count := np.count_nonzero(copies != np.arange(len(images))):
        notices.info(f"{count:,} images are exact copies of others, and stay in the same part of the split.")
    for firsts in (copies, *(_numbered(each.tolist()) for each in patients[1:])):
        for group, other in zip(groups.tolist(), groups[firsts].tolist(), strict=True):
            parent[root(group)] = root(other)
    return np.array([root(group) for group in groups.tolist()], np.int64)
