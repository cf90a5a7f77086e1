"""`ENGINE+guided`: its settings, and what stands between the engine and the loop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

from moo_nas.algorithms.wrapping import Wrapping
from moo_nas.core.algorithm import Nursery, Plan, Proposer, Setup
from moo_nas.core.errors import UserError
from moo_nas.core.settings import setting

POPULATION = 20
"""The engine's, unless the problem or the user gives another."""

FIRST = 10
MAX_FRONT = 2000


@dataclass(frozen=True, kw_only=True)
class Guided(Wrapping):
    """A model of everything evaluated so far screens many children, and only the most promising are evaluated."""

    first: int | None = setting(None, f"Candidates in the first brood: {FIRST}, or the population if fewer", 1, 1000)
    free: bool = setting(True, "Whether to use what the problem knows without evaluating, such as params")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.engine.name == "random":
            raise UserError("random stays unguided, as the baseline. Use another engine, as in nsga2+guided.")

    def configured(self, preset: str, suggested: Mapping[str, Any], chosen: Mapping[str, Any]) -> Self:
        return super().configured(preset, {"pop_size": POPULATION, **suggested}, chosen)

    def start(self, setup: Setup) -> Plan:
        """The engine breeds and hears a generation at a time. The run's brood is `batch`."""
        inner = self.engine.start(replace(setup, batch=min(self.pop_size, POPULATION)))
        first = math.ceil((self.first or min(FIRST, self.pop_size)) / setup.batch) * setup.batch
        waiting = max(inner.initial, inner.brood) + first
        return replace(
            inner,
            initial=first,
            brood=setup.batch,
            capacity=inner.capacity + waiting + MAX_FRONT,
            step=inner.step or inner.brood,
            wrapper=partial(self._screening, inner),
        )

    def _screening(self, plan: Plan, engine: Proposer, nursery: Nursery) -> Proposer:
        from moo_nas.algorithms.guided.screening import Screening  # SciPy takes long to import

        return Screening(engine, plan, nursery, self.free, MAX_FRONT)
