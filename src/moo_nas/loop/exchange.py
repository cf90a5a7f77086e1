"""Ask and tell: the candidates that are out with the user, and the scores that come back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import is_
from typing import Any

from moo_nas.core.errors import UserError
from moo_nas.core.problem import returned_by
from moo_nas.core.scores import Scores
from moo_nas.evaluation.evaluator import accepted
from moo_nas.loop.state import State


@dataclass(frozen=True, eq=False)
class Candidate:
    """What `ask_one` hands out."""

    number: int
    """As in the log, from 1."""
    solution: Any


class Exchange:
    """One brood at a time is out. The engine hears of it once all its scores are in, so their order changes nothing."""

    def __init__(self, state: State) -> None:
        self._state, self._copy = state, state.problem.space.copy
        self.awaited: dict[int, Any] = {}
        """The phenotypes that have no scores yet, by number."""
        self._copies: dict[int, Any] = {}
        """What the user holds of those."""
        self._listed: list[Any] = []
        """The very list that `all` returned."""

    def refill(self, budget: int) -> None:
        """Take the brood's unscored candidates. If there are none, the engine takes the brood in."""
        self.awaited = self._state.next_brood(budget)

    def all(self) -> list[Any]:
        self._copies = {number: self._copy(phenotype) for number, phenotype in self.awaited.items()}
        self._listed = list(self._copies.values())
        return self._listed

    def one(self) -> Candidate | None:
        """The first that is not out yet."""
        number = next((number for number in self.awaited if number not in self._copies), None)
        if number is None:
            return None
        self._copies[number] = self._copy(self.awaited[number])
        return Candidate(number, self._copies[number])

    def take_all(self, scores: Any, violation: Any) -> None:
        if len(self._listed) == len(self._copies) and not all(map(is_, self._listed, self._copies.values())):
            raise _changed()
        self.take(list(self.awaited), scores, violation)

    def take(self, numbers: Sequence[int], scores: Any, violation: Any) -> None:
        """Record a row of scores for each of these candidates."""
        state, key = self._state, self._state.problem.space.key
        for number in numbers:
            if number not in self.awaited:
                raise UserError(f"Candidate {number} awaits no scores: it has been told already, or was never asked.")
            if number in self._copies and key(self._copies[number]) != key(self.awaited[number]):
                del self._copies[number]
                raise _changed()
        if not isinstance(scores, Scores):
            scores = Scores.told(scores, *returned_by(state.problem))
        scores = scores if violation is None else replace(scores, violation=violation)
        phenotypes = [self.awaited[number] for number in numbers]
        outcomes = accepted(state.problem, phenotypes, scores, state.scoring.semantics)
        for number, outcome in zip(numbers, outcomes, strict=True):
            state.record(number, self.awaited.pop(number), outcome)
            self._copies.pop(number, None)


def _changed() -> UserError:
    return UserError(
        "A candidate was changed after ask, or moved in its list, so its scores would belong to another.\n"
        "Call ask again, and round or repair a copy inside your function."
    )
