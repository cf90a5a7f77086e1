"""Multi-objective evolutionary search over programs, formulas and neural networks."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from moo_nas.api import optimize, start
    from moo_nas.core.algorithm import Algorithm, Plan
    from moo_nas.core.errors import UserError
    from moo_nas.core.problem import Objective, Problem
    from moo_nas.core.scores import Scores
    from moo_nas.core.spaces import Box
    from moo_nas.loop.result import Result
    from moo_nas.loop.run import Run
    from moo_nas.plugins import get_algorithm, get_problem, get_representation
    from moo_nas.problems.function import FunctionProblem
    from moo_nas.problems.program import ProgramProblem
    from moo_nas.programs.functions import Constant, Ephemeral, Function
    from moo_nas.programs.program import Operation, Program
    from moo_nas.programs.text import Sentences
    from moo_nas.programs.vocabulary import Vocabulary
    from moo_nas.representations.simple import SimpleRepresentation
    from moo_nas.variables.kinds import Binary, Choice, Integer, Permutation, Real
    from moo_nas.variables.space import Variables

__version__ = "0.1.0"

_HOMES = {
    "api": ["optimize", "start"],
    "core.algorithm": ["Algorithm", "Plan"],
    "core.errors": ["UserError"],
    "core.problem": ["Objective", "Problem"],
    "core.scores": ["Scores"],
    "programs.program": ["Operation", "Program"],
    "representations.simple": ["SimpleRepresentation"],
    "loop.result": ["Result"],
    "loop.run": ["Run"],
    "core.spaces": ["Box"],
    "variables.kinds": ["Binary", "Choice", "Integer", "Permutation", "Real"],
    "variables.space": ["Variables"],
    "programs.text": ["Sentences"],
    "programs.vocabulary": ["Vocabulary"],
    "plugins": ["get_algorithm", "get_problem", "get_representation"],
    "problems.function": ["FunctionProblem"],
    "problems.program": ["ProgramProblem"],
    "programs.functions": ["Constant", "Ephemeral", "Function"],
}

__all__ = [
    "Algorithm", "Binary", "Box", "Choice", "Constant", "Ephemeral", "Function", "FunctionProblem", "Integer",
    "Objective", "Operation", "Permutation", "Plan", "Problem", "Program", "ProgramProblem", "Real", "Result", "Run",
    "Scores", "Sentences", "SimpleRepresentation", "UserError", "Variables", "Vocabulary",
    "get_algorithm", "get_problem", "get_representation", "optimize", "start",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import on first use, so that `moo-nas --help` does not wait for Numba."""
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"moo_nas.{home}"), name)
    raise AttributeError(f"module 'moo_nas' has no attribute {name!r}")
