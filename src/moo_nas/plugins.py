"""From the names that users type to engines, representations and problems."""

import contextlib
import importlib
import inspect
import pkgutil
import re
import runpy
import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from moo_nas import registry
from moo_nas.core.algorithm import Algorithm
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.problem import Loadable, Objective, Problem
from moo_nas.core.representation import Representation
from moo_nas.core.settings import Plugin, section
from moo_nas.core.spaces import Space
from moo_nas.loop.code import SCRIPT

PRESETS = ("default", "paper")


def check_preset(preset: str) -> None:
    if preset not in PRESETS:
        raise unknown("preset", preset, PRESETS)


def get_algorithm(name: str, **settings: Any) -> Algorithm:
    """An engine such as `nsga2`, `moead+sno` or `FILE.py:NAME`. Settings left out come from the run's preset."""
    if registry.simplified(name.partition("+")[0]) == "auto":
        raise UserError(
            "auto is a choice that a run makes, so give it alone, by name. Or name an engine: nsga2+guided."
        )
    file, colon, rest = name.rpartition(":") if script_of(name) else ("", "", name)
    engine_name, plus, variant_name = rest.partition("+")
    engine = _plugin(file + colon + engine_name, registry.algorithms, Algorithm)
    if not plus:
        return engine(**settings)  # type: ignore[no-any-return]
    variant = registry.variants[variant_name]
    own = {key: settings.pop(key) for key in variant.names() - Algorithm.names() if key in settings}
    return variant(engine=engine(**settings), **own)  # type: ignore[no-any-return]


def get_representation(name: str, **settings: Any) -> Representation:
    """`tree`, `lgp`, `ge`, `real`, `mixed` or `FILE.py:NAME`. Settings left out come from the run's preset."""
    return _plugin(name, registry.representations, Representation)(**settings)  # type: ignore[no-any-return]


def _plugin(name: str, known: registry.Registry, kind: type[Plugin]) -> Any:
    """What makes the plugin from its settings. A user's file may hold a class or an instance."""
    if not script_of(name):
        return known[name]
    if isinstance(found := _defined(name), kind):
        return partial(type(found), **vars(found)["_given"])
    if not (isinstance(found, type) and issubclass(found, kind)):
        raise UserError(f"{name} is no {known.kind}. Name a subclass of {kind.__name__}.")
    return found


def get_problem(name: str | Path, preset: str = "default", **settings: Any) -> Problem:
    """A problem by its name, a table or image set by its path, `pymoo:NAME`, or `file.py:name`."""
    return load_problem(str(name), preset, settings)


def load_problem(name: str, preset: str, settings: Mapping[str, Any]) -> Problem:
    """`get_problem` for settings in the keys of `--set`: plain keys and the problem's own section are its."""
    check_preset(preset)
    name, source = problem_source(name)
    own = {key: value for key, value in settings.items() if "." not in key}
    own |= section(settings, "problem") | section(settings, section_of(source))
    if isinstance(source, type) and issubclass(source, Problem):
        problem = (
            source.load(name, preset, **own) if issubclass(source, Loadable) else _built(source, name, preset, own)
        )
    else:
        own.pop("data", None)
        if own and not callable(source):
            raise UserError(f"{name} is already built, so it takes no setting such as {next(iter(own))!r}.")
        problem = as_problem(_called(source, name, own) if callable(source) else source)
        problem.name = name
    if script := script_of(name):
        vars(problem)["__file__"] = str(script.resolve())
        _let_travel(problem, f"{script.resolve()}:{name.rpartition(':')[2]}", preset, settings)
    if not own or hasattr(source, "Settings"):  # Other settings would come back from a command as text.
        vars(problem)["_loaded_from"] = {"name": problem.name, "preset": preset, "settings": own, "folder": Path.cwd()}
    return problem


def loaded_from(problem: Problem) -> dict[str, Any] | None:
    """The arguments of the `get_problem` that made it, and the folder that their paths count from."""
    source = vars(problem).get("_loaded_from")
    return source if source and source["name"] == problem.name else None


def reloaded(source: Mapping[str, Any], defaults: Mapping[str, Any]) -> Problem:
    """The problem that those arguments give under the defaults of a stored run."""
    settings = source["settings"]
    former = {key: value for key, value in defaults.items() if "." in key and key.rpartition(".")[2] not in settings}
    return load_problem(source["name"], source["preset"], former | settings)


def _let_travel(problem: Problem, name: str, preset: str, settings: Mapping[str, Any]) -> None:
    """One that cannot be sent to a worker, for its lock or its C library, is loaded from its file there."""
    from moo_nas.execution.worker import packed

    with contextlib.suppress(Exception):
        if b"CDLL" not in packed(problem):  # An unused library can be packed, but not unpacked.
            return
    recipe = load_problem, (name, preset, dict(settings)), {"name": problem.name}
    vars(problem)["__reduce_ex__"] = lambda protocol: recipe


def section_of(problem: Any) -> str:
    """The prefix of a problem's settings in `--set`."""
    return str(getattr(problem, "section", "problem"))


def _called(function: Any, name: str, settings: dict[str, Any]) -> Any:
    """What a function that makes a problem returns."""
    try:
        inspect.signature(function).bind(**settings)
    except TypeError as error:
        raise UserError(
            f"{name} cannot be called to make a problem: {error}.\n"
            "Name a FunctionProblem(your_function, ...), or a function that returns one, with its arguments in --set."
        ) from None
    return function(**settings)


def _built(kind: type[Problem], name: str, preset: str, settings: dict[str, Any]) -> Problem:
    """A problem whose settings are the arguments of its class."""
    known = inspect.signature(kind).parameters
    if "data" not in known:  # a study gives its data to all its problems
        settings.pop("data", None)
    for setting in settings.keys() - known.keys():
        raise unknown(f"{name} setting", setting, known)
    problem = kind(**settings)
    problem.name, problem.preset = name, preset
    return problem


def problem_source(name: str) -> tuple[str, Any]:
    """The usual spelling of a problem's name, and the class, function or object behind it."""
    if known := registry.problems.find(name):
        return known, registry.problems[known]
    if sized := re.fullmatch(r"((?:dtlz|wfg)\d)-m\d+", name.lower()):
        return sized[0], registry.problems[sized[1]]
    if name.rpartition(":")[0].lower() == "pymoo":
        return name.lower(), pkgutil.resolve_name("moo_nas.problems.pymoo:PymooProblem")
    if script_of(name):
        return name, _defined(name)
    path = Path(name)
    ending = "/" if path.is_dir() else Path(path.name.lower().replace(".tar.gz", ".tgz")).suffix
    if not path.exists():
        if ending or len(path.parts) > 1:
            raise UserError(f"There is no file or folder {path}. Check the path.")
        raise unknown("problem", name, registry.problems.names())
    if ending not in registry.files:
        endings = ", ".join(each for each in registry.files if each != "/")
        raise UserError(f"Cannot tell what {path} holds. Give a folder of images, FILE.py:NAME, or one of {endings}.")
    return name, pkgutil.resolve_name(registry.files[ending])


def script_of(name: str) -> Path | None:
    """The file in FILE.py:NAME."""
    file = Path(name.rpartition(":")[0])
    return file if file.suffix == ".py" else None


def _defined(name: str) -> Any:
    """Run the file of FILE.py:NAME as `python FILE.py` would, but for its main block."""
    file, _, wanted = name.rpartition(":")
    if not (path := Path(file).resolve()).is_file():
        raise UserError(f"There is no file {file}. Check the path.")
    _import_from(path.parent)
    defined = runpy.run_path(str(path), run_name=SCRIPT)
    if wanted not in defined:
        raise unknown(f"name in {file}:", wanted, [each for each in defined if not each.startswith("_")])
    for each in defined.values():
        if isinstance(each, type) and each.__module__ == SCRIPT:
            each.__file__ = str(path)  # type: ignore[attr-defined]
    return defined[wanted]


_script_folders: set[Path] = set()


def _import_from(folder: Path) -> None:
    """Put it first on the path. A module of the same name beside an earlier script makes way."""
    import cloudpickle

    for name, module in list(sys.modules.items()) if _script_folders - {folder} else ():
        top = name.partition(".")[0]
        if (folder / f"{top}.py").exists() or (folder / top).is_dir():
            file = Path(getattr(module, "__file__", None) or "").with_suffix("")
            if any(file.is_relative_to(other / top) for other in _script_folders - {folder}):
                cloudpickle.register_pickle_by_value(module)  # A worker could import only one of the two.
                del sys.modules[name]
    _script_folders.add(folder)
    with contextlib.suppress(ValueError):
        sys.path.remove(str(folder))
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()


def as_problem(problem: Any) -> Problem:
    """Ours as it is, or pymoo's wrapped."""
    if isinstance(problem, Problem):
        if not isinstance(getattr(problem, "space", None), Space):
            raise UserError(f"{type(problem).__name__} needs a space, such as space = Box([(0, 1)] * 3).")
        if not all(isinstance(each, Objective) for each in getattr(problem, "objectives", [None])):
            raise UserError(f'{type(problem).__name__} needs objectives, such as [Objective("cost")].')
        return problem
    if hasattr(problem, "n_ieq_constr"):
        from moo_nas.problems.pymoo import PymooProblem

        return PymooProblem(problem)
    raise UserError(f"A {type(problem).__name__} is not a problem. Subclass Problem, or use FunctionProblem.")
