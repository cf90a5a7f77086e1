"""What the variants share: each is built on an engine, as in `nsga2+guided`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from moo_nas.core.algorithm import Algorithm


@dataclass(frozen=True, kw_only=True)
class Wrapping(Algorithm):
    engine: Algorithm

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "pop_size", self.engine.pop_size)

    @property
    def label(self) -> str:
        return f"{self.engine.label}+{self.name}"

    def configured(self, preset: str, suggested: Mapping[str, Any], chosen: Mapping[str, Any]) -> Self:
        return super().configured(
            preset, suggested, {**chosen, "engine": self.engine.configured(preset, suggested, chosen)}
        )

    def defaults(self) -> Mapping[str, Any]:
        return self.engine.defaults()

    def identity(self, space: Any) -> dict[str, Any]:
        return self.engine.identity(space) | {name: value for name, value in self.values().items() if name != "engine"}
