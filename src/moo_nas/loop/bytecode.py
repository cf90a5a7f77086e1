"""What the user's source and bytecode show, without running them."""

import ast
import contextlib
import dis
import functools
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from moo_nas.data.fingerprint import digest

_GROWING_METHODS = {"append", "extend", "insert", "add"}
_INTROSPECTION = {"vars", "asdict", "astuple", "getattr", "__dict__", "_asdict"}


@functools.lru_cache(maxsize=256)
def parsed(source: bytes) -> tuple[str, list[str]]:
    """A module without its comments, docstrings and main block, and the names that it may import."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # a compiled extension
        return digest(source), []
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if __name__ == '__main__':")]
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += ["." * node.level + ".".join(filter(None, [node.module, each.name])) for each in node.names]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree), imports


def bytecode(code: CodeType) -> str:
    """Its steps and constants, without line numbers."""

    def operand(value: Any) -> str:
        if isinstance(value, CodeType):
            return bytecode(value)
        return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)

    return " ".join(f"{step.opname} {operand(step.argval)}" for step in dis.get_instructions(code))


def imports_of(code: CodeType) -> list[str]:
    return _operands(code, "IMPORT_NAME")


def variables_of(function: FunctionType) -> dict[str, Any]:
    """The globals that it reads, the variables that it captures, and its defaults."""
    code, module = function.__code__, function.__globals__
    read = (name for name in _operands(code, "LOAD_GLOBAL") if not name.startswith("__"))
    variables = {name: module[name] for name in read if name in module}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            variables[name] = cell.cell_contents
    parameters = reversed(code.co_varnames[: code.co_argcount])
    variables |= zip(parameters, reversed(function.__defaults__ or ()), strict=False)
    return variables | (function.__kwdefaults__ or {})


class Usage:
    """What some code does with its names."""

    def __init__(self) -> None:
        self.assigned: set[str] = set()
        """Variables, `.attributes` and `variables['items']` that it counts with or adds to."""
        self._mentioned: set[str] = set()

    def reads(self, attribute: str) -> bool:
        return attribute in self._mentioned or bool(self._mentioned & _INTROSPECTION and attribute[0] != "_")

    def learn(self, code: CodeType) -> None:
        self._mentioned |= {*_operands(code, "LOAD_ATTR", "LOAD_METHOD")}
        self._mentioned |= _INTROSPECTION.intersection(_operands(code, "LOAD_GLOBAL"))
        for each in _nested(code):
            if each.co_name not in ("__init__", "__post_init__"):
                self.assigned.update(_assignments(each))


def _assignments(code: CodeType) -> Iterator[str]:
    """All the steps of `self.calls[0] += 1` start at one column, which tells whose item is being set."""
    names: dict[object, str] = {}
    parameters, item, last_sum = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], "", -9
    for number, step in enumerate(dis.get_instructions(code)):
        action, name, place = step.opname, step.argval, step.positions and step.positions[::2]
        is_attribute, is_counting = action in ("LOAD_ATTR", "LOAD_METHOD"), number - last_sum <= 3
        if action == "BINARY_OP" and step.argrepr.endswith("="):
            last_sum = number
        elif action == "STORE_GLOBAL" or (action == "STORE_DEREF" and name in code.co_freevars):
            yield name
        elif action == "STORE_ATTR" and is_counting:
            yield f".{name}"
        elif (action == "STORE_SUBSCR" and is_counting) or (is_attribute and name in _GROWING_METHODS):
            yield names.get(place, "") + item
        elif is_attribute or action in ("LOAD_GLOBAL", "LOAD_DEREF") or ("FAST" in action and name in parameters):
            names[place], item = f".{name}" if is_attribute else name, ""
        elif action == "LOAD_CONST" and isinstance(name, str):
            item = f"[{name!r}]"


def _operands(code: CodeType, *actions: str) -> list[str]:
    """Of its steps of these kinds, and of those of the functions inside it."""
    return [step.argval for each in _nested(code) for step in dis.get_instructions(each) if step.opname in actions]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
