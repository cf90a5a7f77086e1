"""What a study keeps of a problem and of a run: plain data, in the user's sign, that needs no plugin."""

import dataclasses
import functools
import types
import typing
from collections.abc import Mapping
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Record = TypeVar("Record")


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
    variables: list[str] = dataclasses.field(default_factory=list)
    """If it has any, each solution is the text of a dictionary or list of their values."""

    @property
    def is_table(self) -> bool:
        return "held_out" in self.data

    @property
    def is_two_class_table(self) -> bool:
        return self.is_table and self.objectives == ["tpr", "tnr"]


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
        run = checked(cls, {**fields, **arrays})
        marks, count = run.history["evaluations"], len(run.solutions)
        if "hypervolume" in run.history:
            steps = len(np.array([marks, run.history["hypervolume"]], float).T)
        else:
            steps = len([np.array(front, float).reshape(-1, objectives) for front in run.history["front"]])
        sound = {
            "values": np.isfinite(run.values).all(),
            "sizes": len(run.sizes) == count,
            "selected": run.selected in (range(count) or [None]),
            "history": np.array(marks, int).shape == (steps,),
            "evaluations": run.evaluations > 0,
        }
        for name in (name for name in sound if not sound[name]):
            raise ValueError(f"{name} does not fit the rest")
        return run


def checked(kind: type[Record], fields: Mapping[str, Any]) -> Record:
    """A dataclass from what a file holds. A field of the wrong type is a `TypeError`."""
    record = kind(**fields)
    for name, hint in _hints(typing.cast(Any, kind)).items():
        if not fits(value := getattr(record, name), hint):
            raise TypeError(f"{name} cannot be {str(value)[:40]}")
    return record


def fits(value: Any, hint: Any) -> bool:
    """Whether plain data has this type."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return any(fits(value, option) for option in inner)
    if origin in (list, dict) and isinstance(value, origin):
        items = value.values() if origin is dict else value
        return inner[-1] is Any or all(fits(item, inner[-1]) for item in items)
    return hint is Any or isinstance(value, int | float if hint is float else origin or hint)


_hints = functools.cache(typing.get_type_hints)


def variant_name(name: str, swept: Mapping[str, Any]) -> str:
    """Such as "moead (decomposition=pbi)". A setting's owner is named only where two would read the same."""
    short = [key.rpartition(".")[2] for key in swept]
    keys = short if len(set(short)) == len(short) else list(swept)
    shown = ", ".join(f"{key}={_spelt(value)}" for key, value in zip(keys, swept.values(), strict=True))
    return f"{name} ({shown})" if swept else name


def _spelt(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
