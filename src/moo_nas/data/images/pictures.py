"""Image sets that are stored as picture files, in a folder or an archive."""

from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np

from moo_nas.core.errors import UserError, notices
from moo_nas.data.files import Files, open_files
from moo_nas.data.images.arrays import Stack
from moo_nas.data.images.layouts import Arrange
from moo_nas.data.images.pixels import Pixels, Shape, allocate, choose_shape, decode, open_picture

SUFFIXES = {".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_UNREAD = {".avif", ".dcm", ".heic", ".heif", ".svg"}
_GREY_MODES = ("1", "L", "I", "F")


def read_pictures(
    root: Path,
    arrange: Arrange,
    size: int | None,
    largest: int,
    own: Shape | None = None,
) -> Stack | None:
    """The pictures that `arrange` labels, in the order of their names, or None if there are none.

    `own` is their shape where it is known, which saves a pass over the headers.
    """
    with open_files(root) as files:
        layout = arrange(_picture_names(files))
        if not layout:
            return None
        chosen = {name: opener for name, opener in files.items() if name in layout}
        images = _decode_all(root, chosen, choose_shape(own or _usual_shape(root, chosen), size, largest))
    labels, patients, test = map(np.array, zip(*(layout[name] for name in sorted(layout)), strict=True))
    return Stack(images, labels, test, patients)


def read_unlabelled(root: Path, shape: Shape) -> tuple[list[str], Pixels]:
    """The relative name and the pixels of every picture, in the order of their names."""
    with open_files(root) as files:
        names = _picture_names(files)
        if not names:
            raise UserError(f"There are no images in {root}. Give {', '.join(sorted(SUFFIXES))} or .npz files.")
        return [str(name) for name in sorted(names)], _decode_all(root, {n: files[n] for n in names}, shape)


def _picture_names(files: Files) -> list[PurePosixPath]:
    if unread := [name for name in files if name.suffix.lower() in _UNREAD]:
        notices.warning(f"Left out {len(unread):,} images such as {unread[0]}. Convert them to PNG or JPEG.")
    return [name for name in files if name.suffix.lower() in SUFFIXES]


def _source(root: Path, name: PurePosixPath) -> Path:
    return root if root.is_file() and root.name == str(name) else root / name


def _usual_shape(root: Path, files: Files) -> Shape:
    """The commonest size, in colour if any picture is. Only headers are read."""
    sizes: Counter[tuple[int, int]] = Counter()
    channels = 1
    for name, opener in files.items():
        with open_picture(opener, _source(root, name)) as picture:
            sizes[picture.height, picture.width] += 1
            if not picture.mode.startswith(_GREY_MODES):
                channels = 3
    return *max(sizes, key=lambda size: (sizes[size], size)), channels


def _decode_all(root: Path, files: Files, shape: Shape) -> Pixels:
    """Read in the order of `files`, since a compressed tar cannot seek back cheaply, and store by name."""
    images = allocate(len(files), shape)
    row_of = {name: row for row, name in enumerate(sorted(files))}
    for name, opener in files.items():
        images[row_of[name]] = decode(opener, _source(root, name), shape)
    return images
