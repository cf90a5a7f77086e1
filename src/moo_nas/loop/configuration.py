"""Everything that decides a run, with names looked up and presets applied."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from moo_nas.core.algorithm import MAX_POPULATION, Algorithm, Plan, Probe, Setup
from moo_nas.core.arrays import Array
from moo_nas.core.errors import UserError
from moo_nas.core.problem import Problem, Scorer, compiled_scorer, has_kernel
from moo_nas.core.representation import Representation, Variation
from moo_nas.core.settings import Settings, setting
from moo_nas.data.fingerprint import digest
from moo_nas.evaluation.cache import CachedEvaluator
from moo_nas.evaluation.evaluator import Evaluator, Trains
from moo_nas.loop.initial import genomes_of

DEFAULT_EVALUATIONS = 25_000
UNLIMITED = 10**12
"""The evaluations of a run that only its seconds end."""

LOGGED, LOGGED_IF_COMPILED = 100_000, 5_000
"""The largest budgets whose log is kept without asking."""

CLUSTER_WORKERS = 8
"""What a cluster is taken to have, unless `workers` says."""


@dataclass(frozen=True, kw_only=True)
class Budget(Settings):
    """At most one of the three. Evaluations count candidates, whether or not a cache answered."""

    evaluations: int | None = setting(None, "Candidates in all", 1, UNLIMITED)
    generations: int | None = setting(None, "Populations' worth of candidates after the first", 0, 10**8)
    steps: int | None = setting(
        None, "The engine's native iterations, the initial population being the first", 1, 10**8
    )

    def total(self, pop_size: int, plan: Plan) -> int:
        if len(given := [name for name, value in self.values().items() if value is not None]) > 1:
            raise UserError(f"Give one budget, not both {given[0]} and {given[1]}.")
        if self.generations is not None:
            return pop_size * (self.generations + 1)
        if self.steps is not None:
            return plan.initial + (self.steps - 1) * (plan.step or plan.brood)
        return self.evaluations or DEFAULT_EVALUATIONS


@dataclass(frozen=True, kw_only=True)
class Options(Settings):
    seed: int = setting(1, "The run is a function of its settings and this", 0, 2**62)
    batch: int | None = setting(None, "Children in flight for a steady-state or guided engine", 1, MAX_POPULATION)
    seconds: float | None = setting(None, "Stop the search after so long", 1e-3, 1e9)
    patience: int | None = setting(None, "Stop once the front has not improved in so many evaluations", 1)
    min_gain: float = setting(1e-3, "The least gain in hypervolume that counts, as a share of the front's box", 0, 1)
    timeout: float | None = setting(None, "Seconds after which one candidate fails", 1e-3, 2e6)
    workers: int | None = setting(None, "Processes that score candidates", 1, 1024)
    cluster: str | None = setting(None, "A Dask scheduler's address")
    isolate: bool = setting(False, "Score in another process, even with one worker and no timeout")
    cache: bool = setting(True, "Whether a repeated candidate gets its earlier scores")
    log: bool | None = setting(None, "Whether to keep a row for each evaluation; by default, up to a limit")
    accept_edits: bool = setting(False, "Go on from a checkpoint although the user's code has changed")

    @property
    def parallel(self) -> int:
        """How many candidates can be scored at once."""
        return self.workers or (CLUSTER_WORKERS if self.cluster else 1)

    @property
    def elsewhere(self) -> bool:
        """Whether candidates are scored in other processes."""
        return bool(self.parallel > 1 or self.cluster or self.timeout or self.isolate)


@dataclass(frozen=True)
class Configuration:
    problem: Problem
    """As this run meets it."""
    algorithm: Algorithm
    representation: Representation
    options: Options
    batch: int
    brood: int
    budget: int
    surrogate: Mapping[str, Any] | None
    """The `surrogate.*` settings, if it has one."""
    inherited: Mapping[str, Any]
    """Defaults that it takes from the stored run that it continues."""
    initial: Sequence[Any] = ()
    """The phenotypes that the user gave to start from."""

    def initial_genomes(self) -> list[Array]:
        if len(self.initial) > self.budget:
            raise UserError(f"There are {len(self.initial):,} initial solutions. Give a budget of at least that.")
        space = self.problem.space
        return genomes_of(self.initial, self.representation, space, self.options.seed) if self.initial else []

    @property
    def setup(self) -> Setup:
        return setup_of(self.problem, self.representation, self.batch)

    def plan(self) -> Plan:
        """A new engine."""
        return self.algorithm.start(self.setup)

    def variation(self, plan: Plan, probe: Probe) -> Variation:
        """The representation's operators on this problem's space, as a variant may have wrapped them."""
        return self.algorithm.adapt(self.representation.bind(self.problem.space), plan, self.problem, probe)

    def scorer(self) -> Scorer | None:
        """The problem's kernel, if the loop may call that in place of the evaluator."""
        return None if self.options.elsewhere else compiled_scorer(self.problem)

    def evaluator(self) -> Evaluator:
        problem, options = self.problem, self.options
        if isinstance(problem, Trains):
            return problem.evaluator(options.workers, self.surrogate, options.timeout, options.cluster)
        evaluator = Evaluator(problem)
        if options.elsewhere:
            from moo_nas.evaluation.isolated import IsolatedEvaluator

            evaluator = IsolatedEvaluator(problem, partial(_executor, options), options.parallel, options.timeout)
        is_called = options.elsewhere or not has_kernel(problem)
        return CachedEvaluator(evaluator) if options.cache and is_called else evaluator

    def log_limit(self) -> float:
        """The last evaluation that the log keeps."""
        if self.options.log is not None:
            return float("inf") if self.options.log else 0
        limit = LOGGED_IF_COMPILED if has_kernel(self.problem) else LOGGED
        return limit if self.budget <= limit or self.budget == UNLIMITED else 0

    def identity(self) -> dict[str, Any]:
        """What a stored run must match to be continued, as plain data."""
        identity = {
            "problem": self.problem.name,
            "objectives": [vars(objective) for objective in self.problem.objectives],
            "algo": self.algorithm.label,
            "repr": self.representation.label,
            "seed": self.options.seed,
            "brood": self.brood,
        }
        if self.initial:
            texts = "\n".join(map(self.problem.space.show, self.initial))
            identity["initial"] = f"{len(self.initial)} solutions ({digest(texts, 12)})"
        identity |= {f"problem.{name}": value for name, value in self.problem.describe().items()}
        for plugin in (self.algorithm, self.representation):
            identity |= {f"{plugin.label}.{name}": value for name, value in plugin.identity(self.problem.space).items()}
        return dict(json.loads(json.dumps(identity, default=str)))


def setup_of(problem: Problem, representation: Representation, batch: int = 1) -> Setup:
    return Setup(problem.objectives, batch, problem.space, representation.bounds(problem.space))


def _executor(options: Options) -> Any:
    from moo_nas.execution.cluster import Cluster
    from moo_nas.execution.processes import Processes

    return Cluster(options.cluster) if options.cluster else Processes(options.parallel)
