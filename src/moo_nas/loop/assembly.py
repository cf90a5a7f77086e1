"""Putting a run's parts together, with the arrays that they share."""

from dataclasses import replace
from typing import Any

import numpy as np

from moo_nas.compiling.jit import interpreted
from moo_nas.core.algorithm import Plan, Probe, Proposer
from moo_nas.core.errors import UserError
from moo_nas.core.population import TOO_LARGE, Population
from moo_nas.core.problem import has_equalities
from moo_nas.core.random import Random
from moo_nas.evaluation.evaluator import Evaluator
from moo_nas.loop.breeder import Breeder
from moo_nas.loop.configuration import Configuration
from moo_nas.loop.equalities import EqualityRepair
from moo_nas.loop.gate import Gate
from moo_nas.loop.guard import Guard, ProposerGuard
from moo_nas.loop.nursery import LoopNursery
from moo_nas.loop.proposals import Selecting, with_proposer
from moo_nas.loop.repair import AsBred, Repair, Unrepeated
from moo_nas.loop.scoring import CompiledScoring, PythonScoring
from moo_nas.loop.search import Scoring, Search

MAX_ELITE = 1000
"""The most points that an expensive run keeps beside the engine's."""

MAX_BYTES = 8 * 2**30
"""For the genomes and semantics of one population."""

SPARE_SLOTS = 800
"""Enough for the loop to run a while between clean-ups, and few enough to stay in the processor's cache."""

WORTH_FUSING = 200
"""Broods. Fusing the loop saves microseconds on each, but takes seconds to compile for each new pairing."""


def guarded(configuration: Configuration, plan: Plan) -> Plan:
    """The plan, with an engine from outside the package behind its guard."""
    engine: Any = plan.engine
    if type(engine).__module__.startswith("moo_nas."):
        return plan
    if hasattr(engine, "propose"):
        box = configuration.setup.box(configuration.algorithm.label)
        return replace(plan, engine=ProposerGuard(engine, plan.capacity, box))
    return replace(plan, engine=Guard(engine, plan.capacity))


def assemble(configuration: Configuration, plan: Plan, evaluator: Evaluator) -> tuple[Search, PythonScoring]:
    problem, scorer = configuration.problem, configuration.scorer()
    spare = max(plan.initial, plan.brood * max(1, SPARE_SLOTS // plan.brood))
    slots = plan.capacity + spare + MAX_ELITE * problem.expensive
    breeder = _breeder(configuration, plan, evaluator.probe, slots)
    signs = np.array([-1.0 if objective.maximize else 1.0 for objective in problem.objectives])
    population = Population.empty(slots, len(signs), plan.criteria, problem.cases * plan.semantics)
    python = PythonScoring(evaluator, breeder, population)
    scoring: Scoring = python if evaluator.batched else python.relay
    engine: Any = plan.engine
    if plan.wrapper:
        nursery = LoopNursery(python, breeder, configuration.representation)
        engine = plan.wrapper(engine if isinstance(engine, Proposer) else Selecting(engine, breeder), nursery)
    search = Search(
        scoring=scoring if scorer is None else CompiledScoring(breeder, scorer),
        engine=engine,
        mating=breeder,
        repair=_repair(configuration, breeder, population, python),
        breeder=breeder,
        population=population,
        gate=Gate(signs, np.zeros(TOO_LARGE + 1, np.int64)),
        random=Random.seeded(configuration.options.seed),
        parents=np.zeros((max(plan.initial, plan.brood), 2), np.int64),
        free=np.arange(spare),
        clock=np.zeros(3, np.int64),
        initial=plan.initial,
        brood=plan.brood,
    )
    if isinstance(engine, Proposer):
        search = with_proposer(search, engine)
    is_long = configuration.budget >= max(WORTH_FUSING * plan.brood, 5000)
    return search if is_long else interpreted(search), python


def _repair(configuration: Configuration, breeder: Breeder, population: Population, scoring: PythonScoring) -> Repair:
    problem, representation = configuration.problem, configuration.representation
    repair = Unrepeated.among(problem.space.count, breeder) if representation.avoids_repeats else AsBred()
    genes = representation.movable(problem.space) if has_equalities(problem) else None
    return repair if genes is None else EqualityRepair(repair, genes, breeder, population, scoring)


def _breeder(configuration: Configuration, plan: Plan, probe: Probe, slots: int) -> Breeder:
    problem, representation = configuration.problem, configuration.representation
    variation = configuration.variation(plan, probe)
    blank = variation.blank()
    if (needed := slots * (blank.nbytes + 4 * problem.cases * plan.semantics)) > MAX_BYTES:
        raise UserError(
            f"This population needs {needed / 2**30:.0f} GB, over the limit of {MAX_BYTES >> 30}."
            " Make it, or its genomes, smaller."
        )
    genomes, lengths = np.empty((slots, len(blank)), blank.dtype), np.zeros(slots, np.int64)
    rates = representation.rates(problem.space)
    return Breeder(variation, genomes, lengths, blank, problem.space.buffer(), *rates)
