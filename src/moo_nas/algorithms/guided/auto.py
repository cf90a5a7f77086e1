"""`auto`, the default engine. Its choice depends on the problem and the budget alone."""

from moo_nas.core.problem import Problem

AUTO, PLAIN, GUIDED = "auto", "nsga2", "nsga2+guided"

SMALL_BUDGET = 500
"""Evaluations. The model takes a few seconds over so many."""


def automatic(problem: Problem, preset: str, budget: int, stored: str | None) -> str:
    """The engine's name. A stored run or study keeps the one that it began with."""
    if stored in (PLAIN, GUIDED):
        return stored
    return GUIDED if preset != "paper" and (problem.expensive or budget <= SMALL_BUDGET) else PLAIN
