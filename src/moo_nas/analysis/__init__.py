"""From fronts to conclusions: choosing a point, indicators, statistics, figures and the report."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moo_nas.analysis.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]


def __getattr__(name: str) -> Any:
    # Loaded on demand: choosing from a front must not pay for pandas and SciPy.
    if name in __all__:
        return getattr(importlib.import_module("moo_nas.analysis.comparison"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
