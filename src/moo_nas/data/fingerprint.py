"""A short name for exact contents, so that a subset never passes for the full set."""

import hashlib
from typing import Any

from numpy.typing import NDArray


def digest(content: str | bytes, digits: int = 16) -> str:
    """The first hex digits of its SHA-256."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:digits]


def fingerprint(*arrays: NDArray[Any]) -> str:
    """Sixteen hex digits that depend on each array's shape, type and values, and not on its memory layout."""
    hashed = hashlib.sha256()
    for array in arrays:
        hashed.update(f"{array.shape}{array.dtype.str}".encode())
        rows = max(1, 2**22 * len(array) // max(1, array.nbytes))
        for start in range(0, len(array), rows):
            hashed.update(array[start : start + rows].tobytes())
    return hashed.hexdigest()[:16]
