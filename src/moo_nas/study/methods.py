"""What a study's folder knows of each method on each problem. It is plain data."""

import dataclasses
import json
import math
import re
from typing import Any, NamedTuple, Self

from moo_nas.analysis.records import variant_name
from moo_nas.loop.configuration import UNLIMITED
from moo_nas.output.wording import counted

Code = dict[str, dict[str, str]]
"""The fingerprints of the user's code, by what that code defines, such as "engine mine"."""


class Limits(NamedTuple):
    """A run's budget. It ends at whichever limit it meets first."""

    evaluations: int
    seconds: float = math.inf

    def __str__(self) -> str:
        return " or ".join(self._parts(counted(self.evaluations, "evaluation"), f"{self.seconds:g} s"))

    def within(self, other: "Limits") -> bool:
        return self.evaluations <= other.evaluations and self.seconds <= other.seconds

    def stem(self, seed: int) -> str:
        """The start of the names of a run's files."""
        return "-".join([f"seed{seed}", *self._parts(str(self.evaluations), f"{self.seconds!r}s")])

    @classmethod
    def of_file(cls, name: str, ending: str) -> tuple[int, Self] | None:
        """The seed and limits in the name of a run's file."""
        if found := re.fullmatch(rf"seed(\d+)(?:-(\d+))?(?:-(\d+\.\d+)s)?{re.escape(ending)}", name):
            return int(found[1]), cls(int(found[2] or UNLIMITED), float(found[3] or math.inf))
        return None

    def _parts(self, evaluations: str, seconds: str) -> list[str]:
        return [evaluations] * (self.evaluations < UNLIMITED) + [seconds] * (self.seconds < math.inf)


@dataclasses.dataclass(kw_only=True)
class MethodRecord:
    problem: str
    algo: str
    repr: str
    swept: dict[str, str]
    seeds: list[int]
    evaluations: int
    seconds: float | None = None
    keeps_all: bool = False
    """Whether its front is drawn from every candidate, and not from a population."""
    settings: dict[str, Any]
    """Everything but the seed, the budget and the user's code that decides a run's result."""
    code: Code = dataclasses.field(default_factory=dict)
    source: dict[str, Any] | None
    """The arguments that load the problem again; None if Python code built it."""
    commands: list[str]
    automatic: bool = False
    """Whether `auto` chose the engine. It then keeps that when the budget grows."""

    @property
    def key(self) -> str:
        return json.dumps([self.problem, self.algo, self.repr, self.swept], sort_keys=True)

    @property
    def title(self) -> str:
        return f"{variant_name(self.algo, self.swept)} with {self.repr} on {self.problem}"

    @property
    def limits(self) -> Limits:
        return Limits(self.evaluations, float(self.seconds or math.inf))

    @property
    def problem_sweep(self) -> dict[str, str]:
        """The swept settings that change the problem."""
        own = ["preset", *self.source["settings"]] if self.source else []
        return {key: value for key, value in self.swept.items() if key in own}

    @property
    def problem_subject(self) -> str:
        """The key of its problem in `code`."""
        return f"problem {variant_name(self.problem, self.problem_sweep)}"
