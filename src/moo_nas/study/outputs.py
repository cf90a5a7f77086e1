"""A study's tables, as streams of rows. They are made from the runs' records and can always be made again."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from moo_nas.analysis.results import ProblemResults
from moo_nas.core.settings import section
from moo_nas.core.spaces import beside
from moo_nas.output.wording import listed
from moo_nas.study.folder import Folder
from moo_nas.study.grid import spelt
from moo_nas.study.methods import MethodRecord

Rows = Iterator[Sequence[Any]]
"""The header, then the data."""

_KEYS = ("problem", "algo", "repr", "seed")


def measured(folder: Folder, all_points: bool = False) -> list[ProblemResults]:
    every = []
    for name, problem in folder.problems.items():
        methods = [method for method in folder.methods if method.problem == name]
        most = None if all_points or folder.defaults else _largest_population(methods)
        results = ProblemResults(problem, (run for method in methods for run in folder.records(method)), most)
        for method in methods:
            for run in folder.records(method):
                results.add(run)
        every.append(results)
    return every


def _largest_population(methods: Sequence[MethodRecord]) -> int | None:
    """How many points of a front count when these are compared. The published protocols count them all."""
    if len(methods) < 2 or any(method.keeps_all or method.settings.get("preset") == "paper" for method in methods):
        return None
    return max((int(each.settings.get(f"{each.algo}.pop_size", 0)) for each in methods), default=0) or None


def described(folder: Folder, problem: str) -> str:
    """A problem's data and settings as its runs met them, which can depend on the method."""
    methods = (method for method in folder.methods if method.problem == problem)
    return _in_words(folder.problems[problem].data | section(method.settings, "problem") for method in methods)


def settings(folder: Folder) -> dict[str, str]:
    """Those of the runs, and of each engine and representation."""
    met: dict[str, list[dict[str, Any]]] = {"runs": []}
    operators: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for method in folder.methods:
        seeds = f"{min(method.seeds)} to {max(method.seeds)}" if len(method.seeds) > 1 else method.seeds[0]
        own = {key: method.settings.get(key) for key in ("preset", "surrogate", "patience", "initial", "noisy")}
        met["runs"].append({"budget": str(method.limits), "seeds": seeds} | {key: own[key] for key in own if own[key]})
        brood = {"children at a time": method.settings.get("batch")}
        met.setdefault(method.algo, []).append(section(method.settings, method.algo) | brood)
        operators.setdefault((method.repr, method.algo), []).append(section(method.settings, method.repr))
    engines: dict[tuple[str, str], list[str]] = {}
    for (representation, engine), tables in operators.items():
        engines.setdefault((representation, _in_words(tables)), []).append(engine)
    rows = {name: _in_words(each) for name, each in met.items()}
    rows |= {f"{name}, with {listed(users)}": words for (name, words), users in engines.items()}
    return {name: words for name, words in rows.items() if words}


def _in_words(tables: Iterable[Mapping[str, Any]]) -> str:
    """Each key with all the values that it has in any of them."""
    met: dict[str, dict[str, None]] = {}
    for table in tables:
        for key, value in table.items():
            met.setdefault(key, {})[spelt(value)] = None
    return "; ".join(f"{key}: {' or '.join(values)}" for key, values in met.items())


def runs(results: Sequence[ProblemResults]) -> Rows:
    methods = [method for result in results for method in result.methods.values()]
    columns = dict.fromkeys([*_KEYS, "evaluations", "seconds", "hypervolume", "test_hypervolume"])
    columns |= dict.fromkeys(key for method in methods for row in method.rows for key in row)
    swept = dict.fromkeys(key for method in methods for key in method.swept if key not in columns)
    yield [*columns, *swept]
    for method in methods:
        for row in method.rows:
            yield [*map(row.get, columns), *map(method.swept.get, swept)]


def fronts(results: Sequence[ProblemResults], folder: Folder) -> Rows:
    names = dict.fromkeys(name for result in results for name in result.problem.objectives)
    names |= {f"test_{name}": None for result in results if result.held_out for name in result.problem.objectives}
    header = [*_KEYS, *names, "selected", "solution"]
    variables = dict.fromkeys(name for result in results for name in result.problem.variables)
    yield [*header, *beside(variables, header, "variable")]
    for result in results:
        own = [*result.problem.objectives, *(f"test_{name}" for name in result.problem.objectives)]
        for method in (method for method in folder.methods if method.problem == result.problem.name):
            for run in folder.records(method):
                keys = run.problem, run.label, run.repr, run.seed
                held_out = [[]] * len(run.values) if run.test_values is None else run.test_values.tolist()
                for index, (values, tested) in enumerate(zip(run.values.tolist(), held_out, strict=True)):
                    scores = dict(zip(own, values + tested, strict=False))
                    text = run.solutions[index]
                    design = _design(text, result.problem.variables)
                    yield [
                        *keys,
                        *map(scores.get, names),
                        int(index == run.selected),
                        text,
                        *map(design.get, variables),
                    ]


def _design(text: str, variables: Sequence[str]) -> dict[str, Any]:
    values = ast.literal_eval(text) if variables else {}
    return values if isinstance(values, dict) else dict(zip(variables, values, strict=True))


def history(results: Sequence[ProblemResults]) -> Rows:
    yield [*_KEYS, "evaluations", "hypervolume"]
    for result in results:
        for method in result.methods.values():
            for row, curve in zip(method.rows, method.curves, strict=True):
                keys = [row[key] for key in _KEYS]
                yield from ([*keys, int(mark), volume] for mark, volume in curve.T.tolist())
