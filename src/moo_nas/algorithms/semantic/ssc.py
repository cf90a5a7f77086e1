"""Semantic similarity-based crossover: Uy, Hoai, O'Neill, McKay and Galvan-Lopez (2011)."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from moo_nas.algorithms.semantic.variant import Variant
from moo_nas.compiling.jit import kernel, portable
from moo_nas.core.algorithm import Plan, Probe, Proposer, Setup
from moo_nas.core.arrays import Array, Floats, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.problem import Problem, Scorer, compiled_scorer
from moo_nas.core.random import Random
from moo_nas.core.representation import Variation
from moo_nas.core.settings import setting
from moo_nas.core.spaces import Space


@dataclass(frozen=True, kw_only=True)
class SSC(Variant):
    """Cross again until the child's outputs are near the mother's. An engine that never crosses mutates again."""

    trials: int | None = setting(None, "Tries before any child will do: 20, or 2 where a probe is a training", 1, 1000)

    def start(self, setup: Setup) -> Plan:
        plan = self.engine.start(setup)
        if isinstance(plan.engine, Proposer):
            raise UserError(f"There is no {self.label}: {self.engine.label} never crosses. Use it without +ssc.")
        return plan

    def adapt(self, variation: Variation, plan: Plan, problem: Problem, probe: Probe) -> Variation:
        self.require_semantics(problem)
        scorer, values = compiled_scorer(problem), np.zeros(len(problem.objectives))
        return SimilarVariation(
            prober=_PlainProber(probe, problem.space) if scorer is None else _CompiledProber(scorer, values),
            inner=variation,
            phenotype=problem.space.buffer(),
            outputs=np.zeros((2, problem.cases), np.float32),
            probes=np.zeros(1, np.int64),
            trials=self.trials or (2 if problem.expensive else 20),
            low=self.lbss or 0.0,
            high=self.ubss,
            crosses=plan.crosses,
        )


class Prober(Protocol):
    def probe(self, phenotype: Array, outputs: NDArray[np.float32]) -> None: ...


class _CompiledProber(NamedTuple):
    scorer: Scorer
    values: Floats

    @portable
    def probe(self, phenotype: Array, outputs: NDArray[np.float32]) -> None:
        self.scorer.score(phenotype, self.values, outputs)


@dataclass
class _PlainProber:
    ask: Probe
    space: Space

    def probe(self, phenotype: Array, outputs: NDArray[np.float32]) -> None:
        found = self.ask(self.space.unpack(phenotype))
        outputs[:] = np.nan if found is None else found


class SimilarVariation(NamedTuple):
    prober: Prober
    inner: Variation
    phenotype: Array
    outputs: NDArray[np.float32]
    """(2, cases): the mother's, and the child's."""
    probes: Ints
    trials: int
    low: float
    high: float
    crosses: bool

    @portable
    def cross(self, mother: Array, father: Array, child: Array, random: Random) -> int:
        for _ in range(self.trials if self.observe(mother, 0) else 0):
            length = self.inner.cross(mother, father, child, random)
            if self.observe(child[:length], 1) and self.low <= _mean_gap(self.outputs) <= self.high:
                return length
        return self.inner.cross(mother, father, child, random)

    @portable
    def mutate(self, parent: Array, child: Array, random: Random) -> int:
        for _ in range(self.trials if not self.crosses and self.observe(parent, 0) else 0):
            length = self.inner.mutate(parent, child, random)
            if self.observe(child[:length], 1) and self.low <= _mean_gap(self.outputs) <= self.high:
                return length
        return self.inner.mutate(parent, child, random)

    @portable
    def observe(self, genome: Array, row: int) -> bool:
        """Put the genome's semantics in a row of `outputs`, if it decodes."""
        size = self.inner.decode(genome, self.phenotype)
        if size >= 0:
            self.probes[0] += 1
            self.prober.probe(self.phenotype[:size], self.outputs[row])
        return size >= 0

    @portable
    def sample(self, child: Array, random: Random) -> int:
        return self.inner.sample(child, random)

    @portable
    def decode(self, genome: Array, out: Array) -> int:
        return self.inner.decode(genome, out)

    def blank(self) -> Array:
        return self.inner.blank()

    def counters(self) -> dict[str, Ints]:
        return {"semantic_probes": self.probes}


@kernel
def _mean_gap(outputs: NDArray[np.float32]) -> float:
    total = 0.0
    for case in range(outputs.shape[1]):
        total += abs(outputs[0, case] - outputs[1, case])
    return total / int(outputs.shape[1])
