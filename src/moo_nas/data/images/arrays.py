"""Image sets that are stored as arrays: digits, CIFAR-10, MNIST, and `.npz` files."""

import gzip
import zipfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.errors import UserError
from moo_nas.data.download import bundled
from moo_nas.data.files import damaged, open_files, reading
from moo_nas.data.images.pixels import MAX_BYTES, USUAL_SCALES, Pixels, Scale, as_bytes, choose_scale, extremes

CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")

_PARTS = ("", "train", "val", "valid", "validation", "test")
_IMAGES, _LABELS, _GROUPS = ("x", "images"), ("y", "labels"), ("groups",)


class Stack(NamedTuple):
    """Images as a reader found them. `labels` are numbers or text; `classes` names numbered labels."""

    images: Pixels
    labels: NDArray[Any]
    test: NDArray[np.bool_]
    patients: tuple[NDArray[Any], ...] = ()
    """Images that are equal in any of these are one group."""
    classes: tuple[str, ...] = ()
    scale: Scale | None = None

    def numbered(self, source: object) -> tuple[NDArray[np.int64], list[str]]:
        """Each image's position among the classes that occur, and their names."""
        values, labels = np.unique(self.labels, return_inverse=True)
        if not (self.classes and values.dtype.kind in "ui"):
            return labels, [str(value) for value in values]
        if values[0] >= 0 and values[-1] < len(self.classes):
            return labels, [self.classes[value] for value in values]
        if len(values) == len(self.classes):
            return labels, list(self.classes)
        raise UserError(
            f"{source} has {len(self.classes)} class names but labels from {values[0]} to {values[-1]}.\n"
            "Check that it is the right file, and that labels count the class names from 0."
        )


def read_digits() -> Stack:
    """scikit-learn's digits, with their 17 grey levels spread from 0 to 255."""
    rows = np.loadtxt(bundled("digits.csv.gz"), delimiter=",", dtype=np.int64)
    images = as_bytes(rows[:, :-1].reshape(-1, 8, 8, 1) / 16, "digits", None)
    return Stack(images, rows[:, -1], np.zeros(len(rows), bool))


def read_cifar(path: Path) -> Stack:
    """The binary version, packed or unpacked. A record is a label byte and three colour planes."""
    batches = {}
    with open_files(path) as files, reading(path, "CIFAR-10's binary version"):
        for name, opener in files.items():
            if name.match("data_batch_?.bin") or name.name == "test_batch.bin":
                with opener() as stream:
                    batches[name.name] = np.frombuffer(stream.read(), np.uint8).reshape(-1, 3073)
    if not batches:
        raise UserError(
            f"{path} holds no CIFAR-10 batches such as data_batch_1.bin (the Python version's pickles are "
            "not read).\nGive cifar-10-binary.tar.gz, its folder or an .npz, or leave out --data."
        )
    names = sorted(batches)
    test = np.repeat([name.startswith("test") for name in names], [len(batches[name]) for name in names])
    records = np.concatenate([batches.pop(name) for name in names])
    if not len(records) or records[:, 0].max() >= len(CIFAR_CLASSES):
        raise damaged(path, "CIFAR-10's binary version")
    images = np.ascontiguousarray(records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1))
    return Stack(images, records[:, 0].copy(), test, classes=CIFAR_CLASSES)


def read_mnist(path: Path) -> Stack:
    """The four IDX files, gzipped or not, in a folder or an archive."""
    arrays = []
    with open_files(path) as files:
        for stem in ("train-images", "t10k-images", "train-labels", "t10k-labels"):
            name = next((name for name in files if name.match(f"{stem}?idx?-ubyte*")), None)
            if name is None:
                raise UserError(
                    f"There is no {stem}-idx*-ubyte.gz in {path}.\n"
                    "Give the folder of MNIST's four files or an .npz, or leave out --data to download them."
                )
            with reading(path / name, "an IDX file"), files[name]() as stream:
                arrays.append(_idx(gzip.GzipFile(fileobj=stream) if name.suffix == ".gz" else stream))
    with reading(path, "MNIST"):
        images, labels = np.concatenate(arrays[:2])[..., None], np.concatenate(arrays[2:])
    if images.ndim != 4 or labels.shape != images.shape[:1]:
        raise damaged(path, "MNIST")
    return Stack(images, labels, np.arange(len(labels)) >= len(arrays[0]))


def read_npz(path: Path, rules: int) -> Stack:
    """Arrays `x` and `y` or `images` and `labels`, whole or in parts such as `x_train` or `test_images`."""
    arrays = _npz(path)
    parts = [part for part in _PARTS if _find(arrays, _IMAGES, part) is not None]
    if not parts or any(_find(arrays, _LABELS, part) is None for part in parts):
        raise UserError(
            f"{path} holds {', '.join(arrays) or 'nothing'}, not images with their labels.\n"
            "Name the arrays x and y, or x_train, y_train, x_test and y_test (images and labels also work)."
        )
    stored = [_stacked(_find(arrays, _IMAGES, part), path) for part in parts]
    scale = choose_scale([extremes(stack, path) for stack in stored if stack.dtype != np.uint8 and rules > 1])
    images = [as_bytes(stack, path, scale) for stack in stored]
    counts = [len(stack) for stack in images]
    labels = [
        _per_image(_find(arrays, _LABELS, part), n, "labels", path) for part, n in zip(parts, counts, strict=True)
    ]
    patients = []
    if any(_find(arrays, _GROUPS, part) is not None for part in parts):
        found = zip((_find(arrays, _GROUPS, part) for part in parts), counts, strict=True)
        patients.append(np.concatenate([_per_image(groups, count, "groups", path) for groups, count in found]))
    if len({stack.shape[1:] for stack in images}) > 1:
        raise UserError(f"The parts of {path} have images of different shapes. Save them in one shape.")
    classes = tuple(arrays.get("class_names", np.array([])).astype(str).ravel().tolist())
    test = np.repeat([part == "test" for part in parts], counts)
    whole = images[0] if len(parts) == 1 else np.concatenate(images)
    unusual = None if scale in USUAL_SCALES else scale  # New arrays may come in either of the usual scales.
    return Stack(whole, np.concatenate(labels), test, tuple(patients), classes, unusual)


def read_unlabelled(path: Path, scale: Scale | None) -> Pixels:
    """The images of an `.npy` or `.npz` file; of one in parts, the test part."""
    arrays = _npz(path)
    found = [_find(arrays, _IMAGES, part) for part in reversed(_PARTS)]
    candidates = [array for array in found if array is not None] or [*arrays.values()][: len(arrays) == 1]
    if not candidates:
        raise UserError(f"{path} holds {', '.join(arrays) or 'nothing'}. Name the array of images x or images.")
    return as_bytes(_stacked(candidates[0], path), path, scale)


def _idx(stream: IO[bytes] | gzip.GzipFile) -> Pixels:
    shape = np.frombuffer(stream.read(4 * stream.read(4)[3]), ">u4")
    return np.frombuffer(stream.read(MAX_BYTES), np.uint8).reshape(shape)


def _npz(path: Path) -> dict[str, NDArray[Any]]:
    """Half the limit, because joining the parts or converting the values makes a copy."""
    with reading(path, "a NumPy file of plain arrays (arrays of objects are not read)"):
        if path.suffix.lower() == ".npy":
            stored = path.stat().st_size
        else:
            with zipfile.ZipFile(path) as archive:
                stored = sum(entry.file_size for entry in archive.infolist())
        if stored > MAX_BYTES / 2:
            raise UserError(
                f"{path} holds {stored / 1e9:.2f} GB of arrays; the limit is {MAX_BYTES / 2e9:g} GB.\n"
                "Save the images smaller or as uint8, or bring them as a folder."
            )
        loaded = np.load(path)
        if isinstance(loaded, np.ndarray):
            return {"x": loaded}
        with loaded:
            return {key.lower(): np.asarray(loaded[key]) for key in loaded}


def _find(arrays: dict[str, NDArray[Any]], words: tuple[str, ...], part: str) -> Any:
    keys = (key.strip("_") for word in words for key in (f"{word}_{part}", f"{part}_{word}"))
    return next((arrays[key] for key in keys if key in arrays), None)


def _stacked(images: NDArray[Any], path: Path) -> NDArray[Any]:
    """With the channels last."""
    shape = images.shape
    if images.ndim == 3:
        images = images[..., None]
    elif images.ndim == 4 and shape[3] > 4 and shape[1] in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or not images.size:
        raise UserError(
            f"The images in {path} have shape {shape}.\n"
            "Save them as (count, height, width), or (count, height, width, 3) in colour."
        )
    return np.ascontiguousarray(images)


def _per_image(values: NDArray[Any] | None, count: int, what: str, path: Path) -> NDArray[Any]:
    """One value for each image, from a row, a column or one-hot rows."""
    values = np.array([]) if values is None else values
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    elif values.ndim == 2 and values.dtype.kind in "buif" and (np.count_nonzero(values, axis=1) == 1).all():
        values = values.argmax(axis=1)
    if values.shape != (count,):
        raise UserError(f"{path} has {count:,} images but {what} of shape {values.shape}. Give each image one.")
    if values.dtype.kind == "f":
        if not (np.isfinite(values) & (values == np.rint(values))).all():
            raise UserError(f"Some {what} in {path} are missing or fractions. Use whole numbers or text.")
        return values.astype(np.int64)
    return values.astype(str) if values.dtype.kind == "S" else values
