"""Fingerprints of the user's own code, so that work from before an edit is never taken for current.

A module counts by its source. A function also counts by its bytecode and the constants that it captures, since a
notebook has no file, and a script's other lines, such as the one with the budget, may change freely.

What a run itself changes, such as a count of calls, is state and no edit. The plain cases show in the bytecode, and
`note_state` finds the rest afterwards.
"""

import contextlib
import enum
import functools
import importlib.machinery
import importlib.util
import numbers
import random
import sys
import sysconfig
import tempfile
import time
import types
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from moo_nas.core.errors import UserError
from moo_nas.data.fingerprint import digest
from moo_nas.loop.bytecode import Usage, bytecode, imports_of, parsed, variables_of
from moo_nas.output.wording import listed

SCRIPT = "<script>"
"""The `__name__` under which the file of FILE.py:NAME runs. Its problem and its classes are given its `__file__`."""

STATE = ""
"""In place of the digest of a variable that changes as a run goes."""

_SCALARS = (type(None), str, bytes, numbers.Number, np.generic, range, slice, enum.Enum)
_COLLECTIONS = (list, tuple, set, frozenset, dict, np.ndarray)
_ROLES = {"limits": "constraints", "balances": "equalities", "outputs": "semantics"}
_WRAPPED = ("__wrapped__", "__func__", "__self__", "func", "fget", "py_func", "pyfunc")


def fingerprints(*parts: object) -> dict[str, str]:
    """A digest for each file, function and constant of the user's behind these problems, functions and plugins."""
    reader = _Reader()
    for _ in range(2):  # The first reading finds out which variables the code changes as it runs.
        found = reader.read(parts)
    return {name: digest("\n".join(texts)) for name, texts in found.items()}


def note_state(found: dict[str, str], *parts: object) -> None:
    """Mark what has changed since `found` was taken from these parts. The run did that, so it is no edit."""
    now = fingerprints(*parts) if found else {}
    found |= {name: STATE for name in found | now if found.get(name) != now.get(name) and not name.endswith(".py")}


def inherit_state(found: dict[str, str], stored: Mapping[str, str] | None) -> None:
    found |= {name: STATE for name, value in (stored or {}).items() if value == STATE}


def check_unchanged(stored: Mapping[str, str] | None, current: Mapping[str, str], owner: str, advice: str) -> None:
    """Refuse to go on with `owner`, such as a file's name, after an edit. `stored` is None if it is unknown."""
    if stored is None:
        return
    compared = [name for name in {**stored, **current} if "[" not in name or (name in stored and name in current)]
    if names := [name for name in compared if stored.get(name) not in (STATE, current.get(name, "absent"))]:
        raise UserError(f"{owner} was made before a change to {listed(names)}.\n{advice}")


class _Reader:
    """Follows references from some objects to all the user's code that they can reach."""

    def __init__(self) -> None:
        self._plugins: set[str] = set()
        """Installed packages that extend moo-nas, and so are not ordinary libraries."""
        self._usage = Usage()

    def read(self, parts: Iterable[object]) -> dict[str, list[str]]:
        self._found: dict[str, list[str]] = {}
        self._seen: dict[int | Path, object] = {}
        for part in parts:
            self._visit(part, searching=True)
        return self._found

    def _visit(self, value: Any, searching: bool = False) -> None:
        """While `searching`, a library's object is opened too: a pymoo problem may hold the user's functions."""
        if isinstance(value, (*_SCALARS, np.ndarray)) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, types.ModuleType):
            self._source(value.__name__, vars(value).get("__file__"))
        elif isinstance(value, type):
            self._class(value)
        elif isinstance(value, types.FunctionType) and self._is_own(*_home(value.__globals__)):
            self._function(value)
        elif isinstance(value, functools.partial):
            self._visit(value.func)
            names = [*getattr(getattr(value.func, "__code__", None), "co_varnames", ()), *["args"] * len(value.args)]
            for name, argument in (*zip(names, value.args, strict=False), *value.keywords.items()):
                self._variable(name, argument)
        else:
            self._instance(value, searching)

    def _instance(self, value: Any, searching: bool) -> None:
        kind, attributes = type(value), _attributes(value)
        self._visit(kind)
        self._source(SCRIPT, attributes.get("__file__"))
        held = value.values() if isinstance(value, dict) else value if isinstance(value, _COLLECTIONS) else ()
        is_table = len(held) > 1000 and set(map(type, held)) <= {int, float, str, list, tuple}
        for item in () if is_table else list(held):
            self._visit(item, searching)
        ours = [base for base in kind.__mro__ if _package(base.__module__) == "moo_nas"]
        if self._is_own_class(kind):
            for name, attribute in attributes.items():
                if self._usage.reads(name) and not any(name in _declared(base) for base in ours):
                    self._variable(name, attribute, f"{kind.__name__}.")
                elif f".{name}" not in self._usage.assigned:
                    self._visit(attribute)
        elif ours or searching:
            for name, attribute in attributes.items():
                self._visit(attribute, searching=bool(ours))
                if ours and isinstance(attribute, types.FunctionType) and self._is_own(*_home(attribute.__globals__)):
                    self._name(f"the problem's {_ROLES.get(name, name)}", attribute)
                elif "n_ieq_constr" in attributes and isinstance(attribute, numbers.Number | np.ndarray):
                    self._note(f"{kind.__name__}[{name!r}]", self._text(attribute))
        elif isinstance(value, types.SimpleNamespace) or kind.__name__ == "Namespace":
            for name in sorted(filter(self._usage.reads, attributes)):
                self._variable(name, attributes[name])
        if callable(value) or hasattr(kind, "__get__"):
            for name in _WRAPPED:
                with contextlib.suppress(Exception):  # Any object may be here, and its attributes may raise.
                    self._visit(object.__getattribute__(value, name))

    def _class(self, kind: type) -> None:
        if any(_package(base.__module__) == "moo_nas" for base in kind.__mro__):
            self._plugins.add(_package(kind.__module__))
        for base in filter(self._is_own_class, kind.__mro__):
            self._visit(sys.modules.get(base.__module__))
            self._source(SCRIPT, vars(base).get("__file__"))
            for name, member in vars(base).items():
                if callable(member) or hasattr(member, "__get__"):
                    self._visit(member)
                elif not name.startswith(("__", "_abc_", "_field")):
                    self._variable(name, member, f"{base.__name__}.")

    def _function(self, function: types.FunctionType) -> None:
        code, module = function.__code__, function.__globals__
        if code.co_qualname.startswith("__create_fn__"):  # written by `dataclass`
            return
        self._source(*_home(module))
        self._note(code.co_qualname.rpartition("<locals>.")[2], bytecode(code))
        self._usage.learn(code)
        for name in imports_of(code):
            self._import(name)
        for name, value in variables_of(function).items():
            self._variable(name, value)
        for name, value in vars(function).items():
            if not name.startswith("__"):
                self._variable(name, value, f"{code.co_name}.")

    def _variable(self, name: str, value: Any, prefix: str = "") -> None:
        if ("." * bool(prefix) + name) in self._usage.assigned or _is_incidental(value):
            return
        if isinstance(value, dict) and "[" not in name and len(value) <= 100 and set(map(type, value)) <= {str}:
            self._note(prefix + name, str(list(value)))
            for key, item in value.items():
                self._variable(f"{name}[{key!r}]", item, prefix)
        elif _is_data(value) or isinstance(value, (*_SCALARS, PurePath)):
            self._note(prefix + name, self._text(value))
        else:
            self._visit(value)
            if self._is_fitted(value):
                self._note(prefix + name, _contents(value))
            elif callable(value) and getattr(value, "__name__", name) != name:  # such as `wave = math.sin`
                self._name(prefix + name, value)

    def _name(self, name: str, function: Any) -> None:
        self._note(name, str(getattr(function, "__name__", "")))

    def _is_fitted(self, value: Any) -> bool:
        """Whether it is a library's object that may hold the user's numbers, such as a spline or a trained model."""
        package = _package(type(value).__module__)
        is_tool = package in ("moo_nas", "numba", "tqdm", "rich") or package in sys.stdlib_module_names
        return not (is_tool or isinstance(value, type | np.ufunc) or self._is_own_class(type(value)))

    def _text(self, value: Any, depth: int = 0) -> str:
        """Plain data in full, and anything else by its name. A folder may move, so a path counts from here."""
        if isinstance(value, _SCALARS):
            return str(value) if isinstance(value, np.generic | enum.Enum) else repr(value)
        if isinstance(value, PurePath):
            value = value.relative_to(Path.cwd()) if value.is_relative_to(Path.cwd()) else value
            return value.name if value.is_absolute() else str(value)
        if not _is_data(value) or depth > 8:
            self._visit(value)
            if self._is_fitted(value):
                return _contents(value)
            return str(getattr(value, "__name__", "") if callable(value) else type(value).__name__)
        if not isinstance(value, list | tuple | set | frozenset | dict):
            array, labels = np.asarray(value), list(value.keys()) if hasattr(value, "keys") else []
            if not array.dtype.hasobject:
                return f"{array.shape} {labels} {digest(array.tobytes())}"
            value = [*labels, *array.ravel().tolist()]
        items = [self._text(item, depth + 1) for item in (value.items() if isinstance(value, dict) else value)]
        return str(sorted(items) if isinstance(value, set | frozenset) else items)

    def _source(self, module: str, file: str | None) -> None:
        if module == "__main__" or not isinstance(file, str) or not self._is_own(module, file):
            return
        if (path := Path(file).resolve()) in self._seen or not path.is_file():
            return
        self._seen[path] = path
        text, imports = parsed(path.read_bytes())
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        self._note("/".join([*filter(None, package.split(".")), path.name]), text)
        for name in imports:
            with contextlib.suppress(ImportError):
                self._import(importlib.util.resolve_name(name, package))

    def _import(self, name: str) -> None:
        """Read the module and its packages if they are the user's. Nothing is imported."""
        first, *rest = name.split(".")
        with contextlib.suppress(ImportError, ValueError):
            spec = importlib.util.find_spec(first)
            while spec is not None and self._is_own(spec.name, spec.origin):
                self._source(spec.name, spec.origin)
                if not rest or not (folders := list(spec.submodule_search_locations or ())):
                    return
                package, spec = spec.name, importlib.machinery.PathFinder.find_spec(rest.pop(0), folders)
                if spec is not None:
                    spec.name = f"{package}.{spec.name}"

    def _is_own(self, module: str, file: str | None) -> bool:
        if (package := _package(module)) == "moo_nas":
            return False
        if file is None or file in ("built-in", "frozen"):
            return package not in sys.stdlib_module_names
        return package in self._plugins or not is_installed(file)

    def _is_own_class(self, kind: type) -> bool:
        return self._is_own(kind.__module__, getattr(sys.modules.get(kind.__module__), "__file__", None))

    def _note(self, name: str, text: str) -> None:
        if text not in (texts := self._found.setdefault(name, [])):
            texts.append(text)


def _attributes(value: object) -> dict[str, Any]:
    """Its own, in a dictionary or in slots."""
    attributes = {}
    for name in (name for base in type(value).__mro__ for name in vars(base).get("__slots__", ())):
        with contextlib.suppress(AttributeError):
            attributes[name] = object.__getattribute__(value, name)
    with contextlib.suppress(AttributeError):
        attributes |= object.__getattribute__(value, "__dict__")
    return attributes


def _declared(kind: type) -> set[str]:
    return {*vars(kind), *vars(kind).get("__annotations__", ())}


def _contents(value: object) -> str:
    """A digest of what it would pickle, less its random generators. Empty if it cannot be pickled."""
    from joblib.hashing import NumpyHasher

    class Hasher(NumpyHasher):  # type: ignore[misc]
        def save(self, part: object) -> None:
            is_random = isinstance(part, np.random.RandomState | np.random.Generator | random.Random)
            super().save(None if is_random else part)

    with contextlib.suppress(Exception):
        return str(Hasher().hash(value))
    return ""


def _is_incidental(value: object) -> bool:
    """Whether it is new in each process: the time of its start, or a temporary folder."""
    if isinstance(value, str | Path):
        folder = Path(str(value)[:1000])
        return folder.parent == Path(tempfile.gettempdir()) and folder.name.startswith(tempfile.gettempprefix())
    return isinstance(value, float) and 0 <= time.time() - value < 1e6


def _is_data(value: object) -> bool:
    return isinstance(value, _COLLECTIONS) or type(value).__name__ in ("DataFrame", "Series")


@functools.cache
def is_installed(file: str) -> bool:
    """Whether it belongs to Python or to an installed package."""
    path = Path(file)
    return path.is_relative_to(sysconfig.get_path("stdlib")) or bool({"site-packages", "dist-packages"} & {*path.parts})


def _home(module: Mapping[str, Any]) -> tuple[str, str | None]:
    return module.get("__name__") or "__main__", module.get("__file__")


def _package(module: object) -> str:
    return str(module).partition(".")[0]
