"""A row for each evaluation. It holds genomes, and decodes them only when somebody reads it."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from moo_nas.core.arrays import Array, Ints
from moo_nas.core.population import INVALID, MEASURED, PREDICTED, RAISED, Population
from moo_nas.core.problem import Problem, names_of
from moo_nas.core.representation import Representation
from moo_nas.core.scores import Outcome
from moo_nas.core.spaces import beside
from moo_nas.loop.breeder import Breeder
from moo_nas.loop.gate import REASONS
from moo_nas.loop.scoring import PythonScoring

if TYPE_CHECKING:
    import pandas as pd

MAX_BYTES = 2**30
"""A log that the user did not ask for stops growing here."""

_PLAIN = Outcome(())
_FIELDS = ("values", "constraints", "equalities", "violation", "status", "seconds")

Block = dict[str, Any]
"""The columns of some rows, as a checkpoint keeps them."""


@dataclass
class Log:
    problem: Problem
    representation: Representation
    limit: float
    """The last evaluation to keep."""
    blocks: list[Block] = field(default_factory=list)

    def __len__(self) -> int:
        return sum(len(block["number"]) for block in self.blocks)

    def plus(
        self, numbers: Ints, slots: Ints, population: Population, breeder: Breeder, scoring: PythonScoring
    ) -> Self:
        """A log with these candidates too."""
        if not len(slots) or numbers[0] > self.limit:
            return self
        outcomes, status = scoring.outcomes, population.status[slots]
        kept = [outcomes.get(slot, _PLAIN) for slot in slots.tolist()] if outcomes else []
        block = {
            "number": numbers,
            "genomes": breeder.genomes[slots, : breeder.lengths[slots].max()],
            "lengths": breeder.lengths[slots],
            **{name: getattr(population, name)[slots] for name in ("values", "violation", "status")},
            "constraints": _padded([outcome.constraints for outcome in kept], len(slots)),
            "equalities": _padded([outcome.equalities for outcome in kept], len(slots)),
            "seconds": np.where(status == INVALID, np.nan, scoring.seconds[slots]),
            "reasons": [outcomes[slot].failure for slot in slots[status == RAISED].tolist()],
        }
        if np.ptp(block["lengths"]):  # What lies beyond a genome's end was never written.
            block["genomes"][np.arange(block["genomes"].shape[1]) >= block["lengths"][:, None]] = 0
        if (dtype := self.representation.stored_as(self.problem.space)) is not None:
            block["genomes"] = block["genomes"].astype(dtype)
        is_full = self.limit < math.inf and block["genomes"][0].nbytes * numbers[-1] > MAX_BYTES
        return replace(self, blocks=[*self.blocks, block], limit=0 if is_full else self.limit)

    def rows(self) -> Iterator[tuple[Any, Outcome]]:
        """Each phenotype, or None if the genome has none, with its outcome."""
        space = self.problem.space
        variation, buffer = self.representation.bind(space), space.buffer()
        dtype = variation.blank().dtype
        for block in self.blocks:
            reasons = iter(block["reasons"])
            columns = (block[name].tolist() for name in _FIELDS)
            for genome, length, values, constraints, equalities, violation, status, seconds in zip(
                block["genomes"], block["lengths"], *columns, strict=True
            ):
                size = variation.decode(np.ascontiguousarray(genome[:length], dtype), buffer)
                failure = next(reasons) if status == RAISED else ""
                outcome = Outcome(tuple(values), tuple(constraints), violation, None, failure, status == PREDICTED)
                outcome.equalities, outcome.seconds = tuple(equalities), seconds
                yield None if size < 0 else space.unpack(buffer[:size]), outcome

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows, names = list(self.rows()), names_of(self.problem)
        status = self._column("status")
        values = np.where((status < INVALID)[:, None], self._column("values").reshape(-1, len(names)), np.nan)
        violation = np.where(status < INVALID, self._column("violation"), np.nan)
        states = [status >= INVALID, status != MEASURED, violation > 0], ["failed", "predicted", "infeasible"]
        scores = dict(zip(names, values.T, strict=True))
        scores |= _named([outcome.constraints for _, outcome in rows], self.problem.constraint_names, "g", scores)
        scores |= _named([outcome.equalities for _, outcome in rows], self.problem.equality_names, "h", scores)
        users = beside(self.problem.space.columns([each for each, _ in rows]), scores, "variable") | scores
        after = {
            "violation": violation,
            "status": np.select(*states, "ok"),
            "reason": [
                REASONS.get(at, outcome.failure) for at, (_, outcome) in zip(status.tolist(), rows, strict=True)
            ],
            "seconds": self._column("seconds"),
        }
        before = {"number": self._column("number")}
        return pd.DataFrame(beside(before, users, "evaluation") | users | beside(after, users, "evaluation"))

    def _column(self, name: str) -> Array:
        return np.concatenate([block[name] for block in self.blocks] or [np.zeros(0)])


def _named(rows: list[tuple[float, ...]], names: Sequence[str], letter: str, taken: Collection[str]) -> Block:
    """Columns of constraints. Those without a name are numbered."""
    columns = _padded(rows, len(rows)).T
    numbered = {f"{letter}{number}": column for number, column in enumerate(columns[len(names) :], len(names) + 1)}
    return dict(zip(names, columns, strict=False)) | beside(numbered, [*taken, *names], "evaluation")


def _padded(rows: list[tuple[float, ...]], count: int) -> Array:
    """Rows of any lengths as a matrix, filled up with NaN."""
    if not any(rows):
        return np.zeros((count, 0))
    width = max(map(len, rows))
    return np.array([row + (math.nan,) * (width - len(row)) for row in rows])
