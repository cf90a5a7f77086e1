"""Many runs as one study: its grid, its folder, where the runs go, and what comes out."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moo_nas.study.api import Study, open_study, run_study

__all__ = ["Study", "open_study", "run_study"]


def __getattr__(name: str) -> Any:
    # Loaded on demand: the command line reads its flags from `grid` and must not wait for Numba.
    if name in __all__:
        return getattr(importlib.import_module("moo_nas.study.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
