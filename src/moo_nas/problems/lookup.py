"""Architecture search without training: a sentence's scores are looked up in a table of trained networks."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import moocore
import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.problem import Objective, Problem
from moo_nas.core.scores import Scores
from moo_nas.core.settings import Settings, setting
from moo_nas.core.spaces import Features
from moo_nas.data.networks import CELLS, DEVICES, NetworkTable, key, load_cells, load_networks
from moo_nas.programs.text import Sentences
from moo_nas.registry import Registry

COSTS = ("params", "flops", "latency")
ABSENT = "the table has no such network"


@dataclass(frozen=True, kw_only=True)
class LookupSettings(Settings):
    data: Path | None = setting(None, "The table's file or folder, in place of a download")
    objectives: tuple[str, ...] = setting((), "Among the table's measures; otherwise its first two")

    def table(self, name: str) -> NetworkTable:
        return load_networks(name, self.data)


@dataclass(frozen=True, kw_only=True)
class CellSettings(LookupSettings):
    """NAS-Bench-201 is part of the package. It passes over `data`, which a study gives to all its problems."""

    dataset: str = setting("cifar10", f"What the networks were trained on: {', '.join(CELLS)}")
    device: str = setting("edgegpu", f"Where the latency was measured: {', '.join(DEVICES)}")

    def table(self, name: str) -> NetworkTable:
        aliases = {"imagenet16": "imagenet16-120", "c10": "cifar10", "c100": "cifar100", "in16": "imagenet16-120"}
        data_sets, devices = Registry("dataset", dict(CELLS), aliases), Registry("device", dict.fromkeys(DEVICES))
        return load_cells(data_sets.canonical(self.dataset), devices.canonical(self.device))


class Cells(Sentences):
    """NAS-Bench-201's cells."""

    PATHS = ((3,), (0, 4), (1, 5), (0, 2, 5))
    """From the input to the output, by the edges' places in the text."""

    def features(self, phenotypes: Sequence[str]) -> Features:
        return [self._wiring(cell) for cell in phenotypes]

    def _wiring(self, cell: str) -> Counter[Any]:
        """What lies on the paths that carry a signal: by edge, in all, and by path. A skip adds nothing to a path."""
        operations = re.findall(r"(\w+)~", cell) + ["none"] * 6
        paths = [path for path in self.PATHS if all(operations[edge] != "none" for edge in path)]
        edges = sorted({edge for path in paths for edge in path})
        return Counter(
            [
                *((edge, operations[edge]) for edge in edges),
                *(operations[edge] for edge in edges),
                *(
                    tuple(sorted(operations[edge] for edge in path if operations[edge] != "skip_connect"))
                    for path in paths
                ),
                *(["path"] * len(paths) or ["cut"]),
            ]
        )


class LookupProblem(Problem):
    """The space is sentences, not programs: two sentences for one network were trained apart, and differ."""

    Settings: type[LookupSettings] = LookupSettings
    Space = Sentences

    def __init__(self, name: str, settings: LookupSettings, preset: str = "default") -> None:
        self.name, self.preset, self.table = name, preset, settings.table(name)
        self.space = self.Space(self.table.grammar)
        measures = self.table.measures
        chosen = [objective.lower() for objective in settings.objectives] or list(measures[:2])
        for objective in chosen:
            if objective not in measures:
                raise unknown(f"{name} objective", objective, measures)
        if len(set(chosen)) < len(chosen):
            raise UserError("objectives must name each objective once.")
        self.values = np.array(list(self.table.scores.values()))[:, [measures.index(one) for one in chosen]]
        self.row_of = {network: row for row, network in enumerate(self.table.scores)}
        self._costs = {name: column for column, name in enumerate(chosen) if name in COSTS}
        self.objectives = [
            Objective(one, reference=cap, unit=cap) if one in COSTS else Objective(one, True, reference=0.0, unit=1.0)
            for one, cap in zip(chosen, self.values.max(axis=0).tolist(), strict=True)
        ]

    @classmethod
    def load(cls, name: str, preset: str, **settings: Any) -> Problem:
        return cls(name, cls.Settings.of(settings), preset)

    def defaults(self) -> Mapping[str, Any]:
        """Chagas et al.'s sizes, under either preset."""
        return {"pop_size": 50, "generations": 30}

    def evaluate(self, phenotypes: Sequence[str], semantics: bool = False) -> Scores:
        rows = [self.row_of.get(key(sentence), -1) for sentence in phenotypes]
        scores = Scores(self.values.take(rows, axis=0))
        for index, row in enumerate(rows):
            if row < 0:
                scores.values[index], scores.errors[index] = np.nan, ABSENT
        return scores

    def free_objectives(self, phenotype: str) -> Mapping[str, float]:
        """Those of the objectives that are costs, which need no training."""
        return {name: self.values[self.row_of[key(phenotype)], column] for name, column in self._costs.items()}

    def true_front(self) -> Floats:
        maximize = [objective.maximize for objective in self.objectives]
        front: Floats = self.values[moocore.is_nondominated(self.values, maximise=maximize)]
        return front

    def describe(self) -> dict[str, Any]:
        return {
            "objectives": [objective.name for objective in self.objectives],
            "size": len(self.values),
            "fingerprint": self.table.fingerprint,
        }


class NASBench201(LookupProblem):
    Settings, Space = CellSettings, Cells

    def defaults(self) -> Mapping[str, Any]:
        """A budget that someone who had to train the networks could pay."""
        return {"pop_size": 20, "evaluations": 200}
