"""Loading a study's problems, each once, and describing them for its folder."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from moo_nas import registry
from moo_nas.analysis.records import ProblemRecord
from moo_nas.core.errors import UserError
from moo_nas.core.problem import KnownFront, Problem, names_of
from moo_nas.data.fingerprint import digest
from moo_nas.loop.code import fingerprints
from moo_nas.plugins import as_problem, loaded_from, problem_source, reloaded, script_of, section_of
from moo_nas.study.conflicts import plain
from moo_nas.study.grid import OF_PROBLEM, StudyGrid
from moo_nas.variables.space import Variables

_COLUMNS = ("problem", "algo", "repr", "seed", "selected", "solution")
_MOST_TRUE_POINTS = 2_000

Source = dict[str, Any]
"""The `name`, `preset` and `settings` that load a problem, and the `folder` that their paths count from."""


class Loaded(NamedTuple):
    problem: Problem
    record: ProblemRecord
    """Under the name that the study knows it by."""
    source: Source | None
    code: dict[str, str]


class Problems:
    """`known` are those that the study has already, and `defaults` those that it began with."""

    def __init__(self, known: Iterable[tuple[ProblemRecord, Source | None]], defaults: Mapping[str, Any]) -> None:
        self._known, self._defaults = list(known), defaults
        self._loaded: dict[str | int, Loaded] = {}

    def named(self, name: str, grid: StudyGrid) -> Loaded:
        """With those of the grid's settings that are its own."""
        source = {"name": name, "preset": grid.preset or "default", "settings": _own_settings(name, grid)}
        if (key := json.dumps(source := plain(source | {"folder": Path.cwd()}), sort_keys=True)) not in self._loaded:
            self._loaded[key] = self._described(reloaded(source, self._defaults), source)
        return self._loaded[key]

    def built(self, given: Any) -> Loaded:
        if id(given) not in self._loaded:
            problem = as_problem(given)
            if any(other.problem.name == problem.name for other in self._loaded.values()):
                raise UserError(f"Two problems are called {problem.name!r}. Give each its own name.")
            source = plain(loaded_from(problem))
            problem = reloaded(source, self._defaults) if source and self._defaults else problem
            self._loaded[id(given)] = self._described(problem, source)
        return self._loaded[id(given)]

    def loaded(self) -> Iterable[Loaded]:
        return self._loaded.values()

    def _described(self, problem: Problem, source: Source | None) -> Loaded:
        record = _record(problem, self._known_name(problem, source))
        self._known.append((record, source))
        return Loaded(problem, record, source, fingerprints(problem))

    def _known_name(self, problem: Problem, source: Source | None) -> str:
        """A file that is spelt another way, or data that has moved, is still the same problem."""
        if (place := located(source)) is None or any(record.name == problem.name for record, _ in self._known):
            return problem.name
        data = plain(problem.describe())
        for record, other in self._known:
            is_copy = "fingerprint" in record.data and all(data.get(key) == record.data[key] for key in record.data)
            if located(other) and (located(other) == place or is_copy):
                return record.name
        return problem.name


def located(source: Source | None) -> Path | None:
    """The whole path of a problem that is the user's file or folder."""
    if source is None or registry.problems.find(name := source["name"]) or name.lower().startswith("pymoo:"):
        return None
    return Path(source["folder"], name).resolve()


def script_digest(source: Source | None) -> dict[str, str]:
    """All that version 1 knew of a FILE.py:NAME problem's code."""
    script = script_of(source["name"]) if source else None
    return {script.name: digest(script.read_bytes())} if script and script.is_file() else {}


def _own_settings(name: str, grid: StudyGrid) -> dict[str, Any]:
    """A problem that declares its `Settings` gets only those, so that one study can mix kinds of problem."""
    kind = None if script_of(name) else problem_source(name)[1]
    declared = getattr(kind, "Settings", None)
    flags = {flag: value for flag in OF_PROBLEM if (value := getattr(grid, flag)) not in (None, ())}
    if declared is not None:
        flags = {key: value for key, value in {**flags, **grid.set}.items() if key in declared.names()}
    owners = "problem", section_of(kind)
    return flags | {key: value for key, value in grid.set.items() if key.rpartition(".")[0] in owners}


def _record(problem: Problem, name: str) -> ProblemRecord:
    names = names_of(problem)
    if taken := set(names) & set(_COLUMNS):
        raise UserError(f"An objective cannot be named {taken.pop()}: fronts.csv has that column. Rename it.")
    reference = [objective.reference for objective in problem.objectives]
    front = problem.true_front() if isinstance(problem, KnownFront) else None
    return ProblemRecord(
        name=name,
        objectives=names,
        maximise=[bool(objective.maximize) for objective in problem.objectives],
        reference=None if None in reference else plain(reference),
        units=plain([objective.unit or 1.0 for objective in problem.objectives]),
        true_front=None if front is None else plain(front[:: 1 + len(front) // _MOST_TRUE_POINTS]),
        data=plain(problem.describe()),
        variables=list(problem.space.columns([])) if isinstance(problem.space, Variables) else [],
    )
