"""What a study keeps of a problem and of a run: plain data, in the user's sign, that needs no plugin."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ProblemRecord:
    """A problem's objectives and data. Without a `reference` point, one is derived from all its runs."""

    name: str
    objectives: list[str]
    maximise: list[bool]
    reference: list[float] | None = None
    units: list[float] | float = 1.0
    """What each objective is divided by before a distance is measured."""
    true_front: list[list[float]] | None = None
    data: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class RunRecord:
    """One finished run. `values`, `test_values`, `sizes` and `solutions` have a row for each front point."""

    problem: str
    algo: str
    repr: str
    swept: dict[str, Any] = dataclasses.field(default_factory=dict)
    """The settings that tell this run's method from others with its engine and representation."""
    seed: int
    evaluations: int
    seconds: float
    values: Floats
    test_values: Floats | None = None
    sizes: list[int]
    solutions: list[str]
    selected: int | None
    history: dict[str, list[Any]]
    """`evaluations`, and at each its `hypervolume`; or its `front`, while the reference point is unknown."""
    failures: dict[str, int] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)
    report: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def label(self) -> str:
        return variant_name(self.algo, self.swept)

    def to_json(self) -> dict[str, Any]:
        held_out = None
        if self.test_values is not None:
            held_out = np.where(np.isfinite(self.test_values), self.test_values, np.array(None)).tolist()
        return vars(self) | {"values": self.values.tolist(), "test_values": held_out}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any], objectives: int) -> Self:
        arrays: dict[str, Any] = {
            name: np.array(fields[name], dtype=float).reshape(len(fields["solutions"]), objectives)
            for name in ("values", "test_values")
            if fields[name] is not None
        }
        return cls(**{**fields, **arrays})


def variant_name(name: str, swept: Mapping[str, Any]) -> str:
    """Such as "moead (decomposition=pbi)". A setting's owner is named only where two would read the same."""
    short = [key.rpartition(".")[2] for key in swept]
    keys = short if len(set(short)) == len(short) else list(swept)
    shown = ", ".join(f"{key}={_spelt(value)}" for key, value in zip(keys, swept.values(), strict=True))
    return f"{name} ({shown})" if swept else name


def _spelt(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
