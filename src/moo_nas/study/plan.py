"""From grids to cells: one for each method on each problem, checked before anything runs."""

import copy
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from moo_nas.analysis.records import ProblemRecord
from moo_nas.api import explain_batch, is_automatic, resolve, setting_names
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.problem import CompiledProblem, Problem
from moo_nas.evaluation.evaluator import Trains
from moo_nas.loop.code import fingerprints, note_state
from moo_nas.loop.configuration import Configuration
from moo_nas.loop.run import Run
from moo_nas.plugins import get_algorithm, get_representation, section_of
from moo_nas.study.conflicts import agreed, check_same
from moo_nas.study.folder import Folder
from moo_nas.study.grid import BUDGETS, MOST_RUNS, OF_PROBLEM, StudyGrid, spelt
from moo_nas.study.methods import MethodRecord
from moo_nas.study.problems import Loaded, Problems
from moo_nas.study.repeat import command_for

MOST_CELLS = 10_000
WRITTEN_IF_COMPILED = 2_000
"""The largest budget whose log is written without asking. Writing a row costs several times as much as scoring it."""
_AS_SETTINGS = {"grammar": "ge.grammar", "preselect": "surrogate.preselect"}
"""Flags that are short for a setting."""


@dataclasses.dataclass(frozen=True)
class Cell:
    """A method's record, with the objects that run it."""

    method: MethodRecord
    problem: Problem
    resolver: Callable[..., Configuration]
    """`resolve`, with all the arguments that the study decides."""
    brood: int

    def start(self, seed: int, **options: Any) -> Run:
        """The folder has checked the user's code and holds the inherited defaults, so a checkpoint has no say."""
        configuration = self.resolver(seed=seed, accept_edits=True, **options)
        if configuration.problem.name != self.method.problem:
            configuration = dataclasses.replace(configuration, problem=copy.copy(configuration.problem))
            configuration.problem.name = self.method.problem
        return Run(lambda inherited: configuration)

    @property
    def trains(self) -> bool:
        return isinstance(self.problem, Trains)

    @property
    def is_compiled(self) -> bool:
        return isinstance(self.problem, CompiledProblem)


class StudyPlan:
    """The cells of some grids, as part of the study in `folder`.

    A setting goes to the methods that have it, and some method must.
    """

    def __init__(self, grids: Sequence[StudyGrid], folder: Folder | None = None) -> None:
        _check_size(grids)
        self.problems: dict[str, ProblemRecord] = {}
        self._defaults = folder.defaults if folder else {}
        self._automatic = {each.problem: each.algo for each in folder.methods if each.automatic} if folder else {}
        known = (
            {method.problem: (folder.problems[method.problem], method.source) for method in folder.methods}
            if folder
            else {}
        )
        self._loader = Problems(known.values(), self._defaults)
        self._plugins: dict[tuple[object, object], tuple[Any, dict[str, str]]] = {}
        self._cells: dict[str, Cell] = {}
        self._used, self._usable = {"data"}, dict[str, None]()
        for grid in grids:
            axes = grid.problem, grid.algo, grid.repr or ["ge" if grid.grammar else None], *grid.sweep.values()
            for problem, algo, representation, *values in itertools.product(*axes):
                self._add(grid, dict(zip(grid.sweep, values, strict=True)), problem, algo, representation)
        for grid in grids:
            self._check_used(grid)
        self.cells = list(self._cells.values())
        self.methods = [cell.method for cell in self.cells]

    def _add(self, grid: StudyGrid, point: dict[str, Any], problem: Any, algo: Any, representation: Any) -> None:
        at, is_named = grid.at(point), isinstance(problem, str | Path)
        loaded = self._loader.named(str(problem), at) if is_named else self._loader.built(problem)
        engine, engine_code = (algo, {}) if is_automatic(algo) else self._plugin(get_algorithm, algo)
        kept = {"algo": self._automatic[loaded.record.name]} if loaded.record.name in self._automatic else {}
        genome, genome_code = self._plugin(get_representation, representation)
        options = {name: getattr(at, name) for name in (*BUDGETS, "seconds", "timeout", "preset", "batch", "surrogate")}
        options |= {"pop_size": at.pop, "cache": not at.noisy, "patience": at.patience, "initial": at.given}
        resolver = partial(resolve, loaded.problem, engine, genome, self._defaults | kept | {"batch": 1}, **options)

        taken = loaded.source["settings"] if loaded.source and is_named else {}
        short = {key: getattr(at, flag) for flag, key in _AS_SETTINGS.items() if getattr(at, flag)}
        offered = short | {key: value for key, value in at.set.items() if key not in taken}
        bare = resolver(settings={_AS_SETTINGS["grammar"]: at.grammar} if at.grammar else {})
        wanted = self._keys(bare, [*offered, *_AS_SETTINGS.values()])
        settings = {key: value for key, value in offered.items() if key in wanted}
        configuration = _checked(resolver(settings=settings))
        log = configuration.budget <= WRITTEN_IF_COMPILED if isinstance(loaded.problem, CompiledProblem) else None
        resolver = partial(resolver, settings=settings, log=at.log or log)
        used = {*wanted, *taken, *(flag for flag, key in _AS_SETTINGS.items() if key in wanted)}
        used |= StudyGrid.names() - {*OF_PROBLEM, *_AS_SETTINGS}
        self._used |= used

        if grid.has_objects:
            own = {"problem": [problem], "algo": [algo], "repr": [representation] * bool(grid.repr)}
            alone = StudyGrid.of(grid.values() | own | {"sweep": {key: [point[key]] for key in point if key in used}})
            command = command_for(alone, configuration, loaded.source, {*StudyGrid.names(), *grid.set} - used)
        else:
            command = grid.command()
        method = MethodRecord(
            problem=loaded.record.name,
            algo=configuration.algorithm.label,
            repr=configuration.representation.label,
            swept={key: spelt(value) for key, value in point.items() if key in used},
            seeds=list(range(grid.seed, grid.seed + grid.runs)),
            evaluations=configuration.budget,
            seconds=at.seconds,
            keeps_all=configuration.problem.expensive,
            settings=_identity(configuration, at, settings) | {"problem": loaded.record.name},
            source=loaded.source,
            commands=[command],
            automatic=is_automatic(algo),
        )
        subjects = method.problem_subject, f"engine {method.algo}", f"representation {method.repr}"
        method.code = dict(zip(subjects, (loaded.code, engine_code, genome_code), strict=True))
        self._include(Cell(method, loaded.problem, resolver, configuration.brood), loaded)

    def note_state(self) -> None:
        """After runs in this process: what they changed among the user's variables is no edit."""
        for part, code in (*self._plugins.values(), *((each.problem, each.code) for each in self._loader.loaded())):
            note_state(code, part)

    def _plugin(self, get: Callable[[str], Any], given: Any) -> tuple[Any, dict[str, str]]:
        """An engine or a representation, with the fingerprints of its code."""
        if (key := (get, given if isinstance(given, str) else id(given))) not in self._plugins:
            plugin = get(given) if isinstance(given, str) else given
            self._plugins[key] = plugin, fingerprints(plugin)
        return self._plugins[key]

    def _include(self, cell: Cell, loaded: Loaded) -> None:
        """Grids may overlap."""
        method, record = cell.method, loaded.record
        known = self._cells.setdefault(method.key, cell).method
        first, second = ({**each.settings, "budget": str(each.limits)} for each in (known, method))
        check_same(first, second, f"The study already has {method.title}", "Use --sweep to compare settings.")
        if known.code != method.code:
            raise UserError(f"Two engines or representations share a name in {method.title}. Give each its own.")
        known.seeds = sorted({*known.seeds, *method.seeds})
        known.commands = list(dict.fromkeys(known.commands + method.commands))
        if (before := self.problems.setdefault(record.name, record)) is not record:
            methods = (cell.method for cell in self._cells.values())
            self.problems[record.name] = agreed(before, record, methods, "The study")

    def _keys(self, configuration: Configuration, keys: Iterable[str]) -> set[str]:
        """Those of the keys that some part of this run has."""
        problem, plugins = configuration.problem, (configuration.algorithm, configuration.representation)
        fields = [name for plugin in plugins for name in sorted(setting_names(plugin))]
        owners = [name for plugin in plugins for name in plugin.label.split("+")]
        owners += ["surrogate"] * bool(configuration.surrogate)
        self._usable |= dict.fromkeys([*fields, *(f"{owner}.NAME" for owner in (*owners, section_of(problem)))])
        return {key for key in keys if key in fields or key.rpartition(".")[0] in owners}

    def _check_used(self, grid: StudyGrid) -> None:
        flags = [flag for flag in (*OF_PROBLEM, *_AS_SETTINGS) if getattr(grid, flag)]
        for key in (key for key in (*flags, *grid.set, *grid.sweep) if key not in self._used):
            if _AS_SETTINGS.get(key, key).startswith("surrogate."):
                raise UserError(f"{key} has no effect without a surrogate. Add --surrogate kpls.")
            if key in StudyGrid.names():
                fix = "Add --repr ge." if key == "grammar" else "Leave it out."
                raise UserError(f"Nothing in this study takes --{key}. {fix}")
            raise unknown("setting for this study:", key, self._usable)


def _checked(configuration: Configuration) -> Configuration:
    """Fit the parts together, so that a faulty grammar or surrogate shows now and not when its turn comes."""
    with closing(configuration.evaluator()) as evaluator:
        configuration.variation(configuration.plan(), evaluator.probe)
    explain_batch(configuration)
    return configuration


def _check_size(grids: Sequence[StudyGrid]) -> None:
    cells = [
        math.prod(len(axis) or 1 for axis in (grid.problem, grid.algo, grid.repr, *grid.sweep.values()))
        for grid in grids
    ]
    runs = sum(count * grid.runs for count, grid in zip(cells, grids, strict=True))
    if sum(cells) > MOST_CELLS or runs > MOST_RUNS:
        raise UserError(
            f"This study has {sum(cells):,} pairs of method and problem, and {runs:,} runs. "
            f"The limits are {MOST_CELLS:,} and {MOST_RUNS:,}: split it."
        )


def _identity(configuration: Configuration, grid: StudyGrid, settings: Mapping[str, Any]) -> dict[str, Any]:
    identity = {key: value for key, value in configuration.identity().items() if key not in ("seed", "brood")}
    return {
        "preset": grid.preset or configuration.problem.preset,
        **identity,
        "surrogate": grid.surrogate,
        **{key: spelt(value) for key, value in settings.items() if key.startswith("surrogate.")},
        **{name: getattr(grid, name) for name in ("noisy", "patience") if getattr(grid, name)},
        "batch": configuration.brood,  # Last, since a change of population size changes it too.
    }
