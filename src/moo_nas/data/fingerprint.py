"""A short name for exact contents, so that a subset never passes for the full set."""

import hashlib
from typing import Any

from numpy.typing import NDArray


def fingerprint(*arrays: NDArray[Any]) -> str:
    """Sixteen hex digits that depend on each array's shape, type and values, and not on its memory layout."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.shape}{array.dtype.str}".encode())
        rows = max(1, 2**22 * len(array) // max(1, array.nbytes))
        for start in range(0, len(array), rows):
            digest.update(array[start : start + rows].tobytes())
    return digest.hexdigest()[:16]
