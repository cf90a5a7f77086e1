"""Oversampling and augmentation, for the training images only (Stapleton's thesis, 5.4 and Table 5.4)."""

import numpy as np
from numpy.typing import NDArray

_NEIGHBOURS = 5


def oversampled(
    images: NDArray[np.uint8], labels: NDArray[np.int64], random: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """SMOTE: the blends, each of an image and a near neighbour, that fill every class to the largest."""
    from sklearn.neighbors import NearestNeighbors

    classes, counts = np.unique(labels, return_counts=True)
    parts = [images[:0]]
    for label, count in zip(classes, counts, strict=True):
        if count == counts.max():
            continue
        members = images[labels == label].reshape(count, -1).astype(np.float32)
        bases = random.integers(count, size=counts.max() - count)
        partners = bases
        if count > 1:
            search = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, count - 1)).fit(members)
            near = search.kneighbors(return_distance=False)
            partners = near[bases, random.integers(near.shape[1], size=len(bases))]
        shares = random.random((len(bases), 1), np.float32)
        blends = members[bases] + shares * (members[partners] - members[bases])
        parts.append(blends.round().astype(np.uint8).reshape(-1, *images.shape[1:]))
    return np.concatenate(parts), np.repeat(classes, counts.max() - counts)


def random_warps(count: int, height: int, width: int, random: np.random.Generator) -> NDArray[np.float32]:
    """(count, 8) transforms for Keras's `affine_transform`, each from an output pixel to its source.

    The ranges mean what they did to Keras's `ImageDataGenerator`: rotation 30 degrees, shear 0.2 degrees,
    zoom 0.2 and shift 0.1 on each axis, and a horizontal flip.
    """
    turn, shear = np.radians(random.uniform(-1, 1, (2, count)) * [[30], [0.2]])
    zoom = random.uniform(0.8, 1.2, (count, 1, 2))
    zoom[:, 0, 0] *= random.choice([-1, 1], count)
    linear = np.array([[np.cos(turn), -np.sin(turn + shear)], [np.sin(turn), np.cos(turn + shear)]])
    linear = linear.transpose(2, 0, 1) * zoom
    centre = np.array([width - 1, height - 1]) / 2
    offset = centre - linear @ centre + random.uniform(-0.1, 0.1, (count, 2)) * [width, height]
    warps = np.zeros((count, 8), np.float32)
    warps[:, :6] = np.concatenate([linear, offset[:, :, None]], axis=2).reshape(count, 6)
    return warps
