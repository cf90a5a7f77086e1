"""The engine's side of a search. It picks parents or proposes children, and picks survivors; it never evaluates."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Protocol, runtime_checkable

from moo_nas.core.arrays import Array, Ints
from moo_nas.core.errors import UserError
from moo_nas.core.population import Genomes, Population
from moo_nas.core.problem import Objective, Problem
from moo_nas.core.random import Random
from moo_nas.core.representation import Variation
from moo_nas.core.settings import Plugin, setting
from moo_nas.core.spaces import Box, Space

MAX_POPULATION = 20_000

Probe = Callable[[Any], Array | None]
"""From a phenotype to its semantics, outside the budget; None if it fails."""


class Engine(Protocol):
    """The state of a search.

    A checkpoint keeps a plain object's attributes, except those that start with an underscore. A compiled engine is a
    `NamedTuple`, whose `state()` names the arrays to keep.
    """

    def select(self, population: Population, parents: Ints, random: Random) -> None:
        """Fill each row of `parents` with the slots of a mother and a father. Both start as `NOBODY`."""

    def survive(self, population: Population, children: Ints, random: Random) -> None:
        """Take in scored children, the initial population first. The last brood of a budget may be short."""

    def kept(self) -> Ints:
        """The slots of its population and archive. Every other slot may be reused."""


@runtime_checkable
class Proposer(Protocol):
    """An engine that brings its own variation, such as differential evolution. Its state is kept as an `Engine`'s."""

    def propose(self, population: Population, genomes: Genomes, brood: Genomes, random: Random) -> None:
        """Fill each row of `brood` with a child and its parents, and change nothing else: it may never be scored."""

    def update(self, population: Population, genomes: Genomes, children: Ints, random: Random) -> None:
        """As `survive`. A child need not be one that it proposed: it may share its mother, or have none."""

    def kept(self) -> Ints: ...


class Nursery(Protocol):
    """What the loop lends to a wrapper, to breed children of its own and look at them."""

    problem: Problem
    numbers: Box | None
    """The bounds of a genome's leading genes, if those are real numbers."""

    def blank(self, rows: int) -> Genomes:
        """Room for a brood."""

    def breed(self, parents: Genomes, pairs: Ints, random: Random) -> Genomes:
        """A child for each (mother, father) among the rows of `parents`."""

    def phenotypes(self, genomes: Genomes) -> dict[int, Any]:
        """By row, of those that have one."""

    def constraints(self, slot: int) -> tuple[float, ...]:
        """The values of a child that has just been scored."""


@dataclass(frozen=True)
class Setup:
    """What an engine may know of the run."""

    objectives: Sequence[Objective]
    batch: int = 1
    """Children in flight, for a steady-state engine."""
    space: Space | None = None
    bounds: Box | None = None
    """Those of the genomes, if they are real vectors."""

    def box(self, engine: str) -> Box:
        """The bounds, for an engine that has no meaning without them."""
        if self.bounds is None:
            raise UserError(
                f"{engine} moves real vectors, so it needs bounds, or variables that are all Real or Integer,"
                " with their usual representation.\nHere, use an engine that breeds with any representation,"
                " such as nsga2, nsga3, ibea, spea2, smsemoa or moead."
            )
        return self.bounds


@dataclass(frozen=True)
class Plan:
    """An engine, and how the loop must feed it."""

    engine: Engine | Proposer
    initial: int
    """Candidates sampled at the start."""
    brood: int
    """Children bred before the engine hears of any."""
    capacity: int
    """The most slots that it keeps."""
    step: int = 0
    """Children in one of its native iterations, if that is not a brood."""
    crosses: bool = True
    criteria: int = 0
    """Columns of `Population.objectives`, after the problem's own, that a variant fills to steer the search."""
    semantics: bool = False
    """Whether it reads `Population.semantics`."""
    wrapper: Callable[[Proposer, Nursery], Proposer] | None = None
    """Makes what stands between the loop and the engine, which it gets as a `Proposer` whichever kind it is."""

    def __post_init__(self) -> None:
        for name in ("initial", "brood", "capacity"):
            if not (isinstance(count := getattr(self, name), Integral) and int(count) >= 1):
                raise UserError(f"A plan's {name} must be a whole number of at least 1, not {count!r}.")


@dataclass(frozen=True, kw_only=True)
class Algorithm(Plugin):
    """The settings of an engine."""

    variants: ClassVar[tuple[str, ...]] = ("ssc",)
    """The semantic variants that it works with."""

    pop_size: int = setting(100, "Members of the population", 1, MAX_POPULATION)

    def start(self, setup: Setup) -> Plan:
        raise NotImplementedError

    def defaults(self) -> Mapping[str, Any]:
        """What its paper sets for the representation, in the keys of `--set`. A problem's own defaults come first."""
        return {}

    def adapt(self, variation: Variation, plan: Plan, problem: Problem, probe: Probe) -> Variation:
        """A variant's chance to wrap the operators."""
        return variation
