"""Any picture or array as bytes of one shape. Search and prediction both come through here."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.errors import UserError, require
from moo_nas.data.files import Opener

if TYPE_CHECKING:
    from PIL.Image import Image

Pixels = NDArray[np.uint8]
Shape = tuple[int, int, int]
"""Height, width and channels."""

MAX_PIXELS = 80_000_000
"""In one picture."""
MAX_BYTES = 1_500_000_000
"""Of one set in memory."""


def choose_shape(own: Shape, size: int | None, largest: int) -> Shape:
    """A square of side `size`, or else the images' own shape, shrunk until no side exceeds `largest`."""
    height, width, channels = own
    if size is not None:
        return size, size, channels
    scale = min(1, largest / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale)), channels


def allocate(count: int, shape: Shape) -> Pixels:
    """Room for `count` images, if that is within the limit."""
    height, width, channels = shape
    if (needed := count * height * width * channels) > MAX_BYTES:
        raise UserError(
            f"{count:,} images of {height}x{width}x{channels} take {needed / 1e9:.1f} GB; "
            f"the limit is {MAX_BYTES / 1e9:g} GB.\nChoose a smaller image size, or bring fewer images."
        )
    return np.empty((count, *shape), np.uint8)


def as_bytes(values: NDArray[Any], source: object, *, sixteen_bits: bool = False) -> Pixels:
    """Pixel values from 0 to 255, given those, fractions from 0 to 1, or 16-bit values."""
    if values.dtype == np.uint8:
        return values
    if values.dtype.kind not in "buif":
        raise UserError(f"{source} holds {values.dtype} in place of pixel values. Save the images as uint8.")
    low, high = float(values.min()), float(values.max())
    if not 0 <= low <= high <= (255 if values.dtype.kind == "f" else 65535):
        raise UserError(
            f"{source} has pixel values from {low:g} to {high:g}.\n"
            "Save them from 0 to 255 or from 0 to 1, without standardising them."
        )
    scale = 1 / 257 if sixteen_bits or high > 255 else 255 if high <= 1 else 1
    result = np.empty(values.shape, np.uint8)
    for index, row in enumerate(values):
        result[index] = np.rint(row * float(scale))
    return result


def reshape(images: Pixels, shape: Shape) -> Pixels:
    """A stack of images in `shape`; the stack itself if it has that shape already."""
    if images.shape[1:] == shape:
        return images
    pillow, result = require("PIL.Image", "nas"), allocate(len(images), shape)
    for index, image in enumerate(images):
        result[index] = fit(pillow.fromarray(image[..., 0] if image.shape[2] == 1 else image), shape)
    return result


@contextmanager
def open_picture(opener: Opener, source: object) -> Iterator["Image"]:
    """A picture with only its header read so far. A failure to decode it names the file."""
    pillow = require("PIL.Image", "nas")
    too_large = UserError(f"{source} has more than {MAX_PIXELS:,} pixels. Shrink it, or cut it into tiles.")
    try:
        with warnings.catch_warnings(action="ignore"), opener() as stream, pillow.open(stream) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise too_large
            yield picture
    except UserError:
        raise
    except pillow.DecompressionBombError:
        raise too_large from None
    except Exception as error:  # Pillow's decoders and the archive readers raise many kinds.
        raise UserError(f"{source} is cut short, damaged, or not an image. Replace it or remove it.") from error


def decode(opener: Opener, source: object, shape: Shape) -> Pixels:
    """One picture file, upright and in `shape`."""
    with open_picture(opener, source) as picture:
        # A large JPEG decodes several times faster at a fraction of its size, kept well above the final one.
        picture.draft(None, (4 * max(shape),) * 2)
        require("PIL.ImageOps", "nas").exif_transpose(picture, in_place=True)
        if picture.mode.startswith(("I", "F")):
            grey = as_bytes(np.asarray(picture), source, sixteen_bits=picture.mode != "F")
            return fit(require("PIL.Image", "nas").fromarray(grey), shape)
        return fit(picture, shape)


def fit(picture: "Image", shape: Shape) -> Pixels:
    """Stretch to `shape` (bilinear, antialiased), with white behind whatever is transparent."""
    from PIL import Image

    height, width, channels = shape
    mode = "RGBA" if picture.has_transparency_data else "L" if picture.mode in ("1", "L") else "RGB"
    picture = picture if picture.mode == mode else picture.convert(mode)
    picture = picture.resize((width, height), Image.Resampling.BILINEAR)
    if mode == "RGBA":
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    return np.asarray(picture.convert("L" if channels == 1 else "RGB")).reshape(shape)
