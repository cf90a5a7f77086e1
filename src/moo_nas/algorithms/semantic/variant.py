"""What the semantic variants of Stapleton's thesis (4.1) share: each wraps an engine and has two thresholds."""

from dataclasses import dataclass

from moo_nas import registry
from moo_nas.algorithms.wrapping import Wrapping
from moo_nas.core.errors import UserError
from moo_nas.core.problem import Problem
from moo_nas.core.settings import setting


@dataclass(frozen=True, kw_only=True)
class Variant(Wrapping):
    ubss: float = setting(0.5, "Upper bound of semantic similarity", 0)
    lbss: float | None = setting(None, "Lower bound of semantic similarity", 0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.name not in self.engine.variants:
            known = registry.algorithms
            hosts = [name for name in known.names() if self.name in known[name].variants]
            raise UserError(f"There is no {self.label}. {self.name} works with: {', '.join(hosts)}.")
        if self.lbss is not None and self.lbss > self.ubss:
            raise UserError(f"lbss ({self.lbss}) must not exceed ubss ({self.ubss}).")

    def require_semantics(self, problem: Problem) -> None:
        if problem.cases == 0:
            raise UserError(
                f"{self.label} compares outputs on data, and {problem.name} has none. Use {self.engine.label}."
            )
