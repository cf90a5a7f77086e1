"""Writes reference.md from the signatures and docstrings of the public names: python docs/make_reference.py"""

import ast
import dataclasses
import inspect
import pkgutil
import textwrap
from itertools import pairwise
from pathlib import Path

import moo_nas

SECTIONS = {
    "Searching": ["optimize", "start", "api:resolve", "loop.configuration:Options", "Result", "loop.result:Selection"],
    "Ask and tell": ["Run", "loop.exchange:Candidate"],
    "Problems": ["FunctionProblem", "Objective", "Problem", "Scores", "get_problem", "UserError"],
    "Variables": ["Real", "Integer", "Choice", "Binary", "Permutation", "Variables", "Box", "Sentences"],
    "Programs": ["ProgramProblem", "Function", "Constant", "Ephemeral", "Program", "Operation", "Vocabulary"],
    "Engines and representations": [
        *("get_algorithm", "get_representation", "Algorithm", "Plan", "core.algorithm:Setup", "core.algorithm:Engine"),
        *("core.algorithm:Proposer", "core.population:Population", "core.population:Genomes", "SimpleRepresentation"),
    ],
    "Studies": ["study:run_study", "study.grid:StudyGrid", "study:open_study", "study:Study"],
    "Statistics": ["analysis:compare", "analysis:Comparison"],
    "Estimators": ["estimator:GPClassifier", "estimator:GPRegressor", "formulas.model:Model"],
}
MADE_BY_US = {
    *("Result", "loop.result:Selection", "Run", "loop.exchange:Candidate", "study:Study", "analysis:Comparison"),
    *("core.algorithm:Setup", "core.algorithm:Engine", "core.algorithm:Proposer", "core.population:Population"),
    *("core.population:Genomes", "formulas.model:Model", "Program"),
}
"""Users get these, and never construct them."""
ONLY_SETTINGS = {"loop.configuration:Options", "study.grid:StudyGrid", "Integer"}
OPENING = """# API reference

This page is made from the docstrings by `python docs/make_reference.py`. The [manual](../README.md#manual) says how to
use these names, and `moo-nas list NAME` shows the settings of an engine, a representation or a problem."""


def page():
    listed = {name for names in SECTIONS.values() for name in names}
    assert listed >= set(moo_nas.__all__), f"Add to SECTIONS: {set(moo_nas.__all__) - listed}"
    parts = [OPENING]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(paragraph for name in names for paragraph in entry(name))]
    return "\n\n".join(filter(None, parts)) + "\n"


def entry(name):
    place = f"moo_nas.{name}" if ":" in name else f"moo_nas:{name}"
    thing = pkgutil.resolve_name(place)
    node = definition(thing)
    yield f"### `{place.replace(':', '.')}`"
    is_settings = hasattr(thing, "check_names")
    if name not in MADE_BY_US and not is_settings and (called := call(thing)):
        yield f"```text\n{textwrap.fill(node.name + called, 110, subsequent_indent='    ')}\n```"
    about, heading, parameters = (ast.get_docstring(node) or "").partition("Parameters\n---")
    yield about.strip()
    yield f"```text\n{heading}{parameters}\n```" * bool(heading)
    if isinstance(node, ast.ClassDef):
        described = settings(thing) if is_settings else fields(node, every=name in MADE_BY_US)
        yield "\n".join([*described, *(() if name in ONLY_SETTINGS else methods(thing, node))])


def definition(thing):
    """The source, since only that has the docstrings of attributes."""
    module = ast.parse(Path(inspect.getfile(thing)).read_text(encoding="utf-8"))
    return next(node for node in module.body if getattr(node, "name", None) == thing.__name__)


def call(function):
    """Its arguments, with the defaults that are plain values."""
    if inspect.isclass(function) and function.__init__ in (object.__init__, ValueError.__init__):
        return ""
    signature, shown = inspect.signature(function), []
    for parameter in (each for each in signature.parameters.values() if each.name != "self"):
        is_plain = isinstance(parameter.default, str | int | float | None) or parameter.default in ((), parameter.empty)
        shown.append(parameter.replace(annotation=parameter.empty, default=parameter.default if is_plain else ...))
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


def settings(kind):
    for field in dataclasses.fields(kind):
        default = "" if field.default in (None, (), dataclasses.MISSING) else f" (default `{field.default!r}`)"
        yield f"- `{field.name}`{default}: {field.metadata['about'].partition('  [')[0]}."


def fields(node, every):
    for member, following in pairwise([*node.body, None]):
        if isinstance(member, ast.AnnAssign) and not member.target.id.startswith("_"):
            about = following.value.value if isinstance(following, ast.Expr) else ""
            yield from [item(member.target.id, about)] * bool(about or every)


def methods(kind, node):
    for member in node.body:
        if isinstance(member, ast.FunctionDef) and not member.name.startswith("_") and ast.get_docstring(member):
            is_property = any("property" in ast.unparse(decorator) for decorator in member.decorator_list)
            method = None if is_property else getattr(kind, member.name)
            called = call(getattr(method, "py_func", method)) if method else ""
            yield item(member.name + called, ast.get_docstring(member))


def item(head, about):
    return f"- `{head}`" + f": {' '.join(about.split())}" * bool(about)


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(page(), encoding="utf-8")
