"""A candidate that comes again is not paid for twice."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from operator import attrgetter
from typing import Any

from moo_nas.core.scores import Outcome
from moo_nas.evaluation.evaluator import Evaluator, Outcomes

MAX_BYTES = 256 * 2**20
"""A full cache starts again empty."""

_ENTRY_BYTES = 400

fields_of = attrgetter("values", "constraints", "violation", "semantics", "failure", "predicted", "equalities")
"""All but the seconds, as a plain tuple, which Python's garbage collector passes over."""


class CachedEvaluator(Evaluator):
    """A repeat has the first one's outcome, even if that was a failure, and takes 0 seconds."""

    def __init__(self, inner: Evaluator) -> None:
        super().__init__(inner.problem)
        self.inner, self.batched, self.streams, self.is_bare = inner, inner.batched, inner.streams, inner.is_bare
        self._key, self._known = inner.problem.space.key, dict[int, tuple[Any, ...]]()

    def known(self) -> dict[int, tuple[Any, ...]]:
        """The first fields of each outcome, by the hash of its phenotype's key, with room for more.

        The hash has 64 bits, so the chance that any two of 100,000 candidates share one is 3e-10.
        """
        if len(self._known) * (_ENTRY_BYTES + 4 * self.problem.cases) > MAX_BYTES:
            self._known.clear()
        return self._known

    @property
    def size(self) -> int:
        """How many distinct candidates it knows."""
        return len(self._known)

    def unknown(self, brood: dict[int, Any], record: Callable[[int, Outcome], None], semantics: bool) -> dict[int, Any]:
        """For ask and tell: `record` the repeats among these phenotypes by slot, and return one of each other."""
        new: dict[int, int] = {}
        for slot, key in zip(brood, map(hash, map(self._key, brood.values())), strict=True):
            if key in self._known and (known := self._recalled(key, semantics)):
                record(slot, known)
            else:
                new.setdefault(key, slot)
        return {slot: brood[slot] for slot in new.values()}

    def outcome(self, phenotype: Any, semantics: bool) -> Outcome:
        key = hash(self._key(phenotype))
        if key in self._known and (known := self._recalled(key, semantics)):
            return known
        return self._remember(key, self.inner.outcome(phenotype, semantics))

    def outcomes(self, phenotypes: Sequence[Any], semantics: bool) -> Outcomes:
        new: dict[int, list[int]] = {}
        for row, key in enumerate(map(hash, map(self._key, phenotypes))):
            if key in self._known and (known := self._recalled(key, semantics)):
                yield row, known
            else:
                new.setdefault(key, []).append(row)
        if not (keys := list(new)):
            return
        with closing(self.inner.outcomes([phenotypes[rows[0]] for rows in new.values()], semantics)) as outcomes:
            for position, outcome in outcomes:
                first, *repeats = new[keys[position]]
                yield first, self._remember(keys[position], outcome)
                for row in repeats:
                    yield row, Outcome(*fields_of(outcome))

    def learn(self, scored: Iterable[tuple[Any, Outcome]]) -> None:
        """Take in the phenotypes and outcomes of an earlier part of the run."""
        for phenotype, outcome in scored:
            if phenotype is not None:
                self._remember(hash(self._key(phenotype)), outcome)

    def close(self) -> None:
        self.inner.close()

    def _remember(self, key: int, outcome: Outcome) -> Outcome:
        (self._known if len(self._known) % 100 else self.known())[key] = fields_of(outcome)
        return outcome

    def _recalled(self, key: int, semantics: bool) -> Outcome | None:
        known = Outcome(*self._known[key])
        lacks_semantics = semantics and known.semantics is None and not known.failure
        return None if lacks_semantics or known.predicted else known
