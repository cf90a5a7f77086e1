"""Candidates as a model reads them: the space's features, and what the problem knows for free."""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from moo_nas.core.arrays import Floats
from moo_nas.core.problem import FreeObjectives, Problem
from moo_nas.core.scores import failure

MAX_NAMES = 500
"""Features by name that get a column each."""

MAX_REMEMBERED = 20_000


class Described(NamedTuple):
    """Some candidates, a row each."""

    features: Floats
    free: Floats
    """A column for each of `Describer.free_names`. A row of NaN is sure to fail."""

    def take(self, rows: Any) -> "Described":
        return Described(self.features[rows], self.free[rows])


def joined(parts: Sequence[Described]) -> Described:
    """Earlier parts may lack columns that the last has."""
    rows = sum(len(part.free) for part in parts)
    features, free = np.zeros((rows, parts[-1].features.shape[1])), np.full((rows, parts[-1].free.shape[1]), np.nan)
    stop = 0
    for part in parts:
        start, stop = stop, stop + len(part.free)
        features[start:stop, : part.features.shape[1]], free[start:stop, : part.free.shape[1]] = part
    return Described(features, free)


class Describer:
    """Features by name get their columns in the order in which evaluated candidates first had them."""

    def __init__(self, problem: Problem, uses_free: bool) -> None:
        self._space, self._columns, self.uses_free = problem.space, dict[Any, int](), uses_free
        self._ask = problem.free_objectives if uses_free and isinstance(problem, FreeObjectives) else None
        self._remembered: dict[bytes, tuple[Mapping[Any, float], Mapping[str, float] | None]] = {}
        self.free_names, self.error = list[str](), ""
        """Why the free objectives were last missing, if they ever were."""

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def describe(self, phenotypes: Mapping[bytes, Any], are_evaluated: bool = False) -> Described:
        """For at least one phenotype, by their keys."""
        if len(self._remembered) > MAX_REMEMBERED:
            self._remembered.clear()
        new = {key: phenotype for key, phenotype in phenotypes.items() if key not in self._remembered}
        features = self._space.features(list(new.values())) if new else []
        if isinstance(features, np.ndarray):
            free = [self._free(each) for each in new.values()] if self._ask else []
        else:
            self._remembered.update(zip(new, zip(features, map(self._free, new.values()), strict=True), strict=True))
            named, free = map(list, zip(*map(self._remembered.__getitem__, phenotypes), strict=True))
            features = self._matrix(named, are_evaluated)
        if are_evaluated and not self.free_names:
            self.free_names = list(next(filter(None, free), ()))
        rows = [[each.get(name, np.nan) if each else np.nan for name in self.free_names] for each in free]
        values = np.array(rows, float).reshape(len(phenotypes), len(self.free_names))
        values[~np.isfinite(values).all(axis=1)] = np.nan
        return Described(np.nan_to_num(features.astype(float).reshape(len(values), -1), posinf=0, neginf=0), values)

    def _free(self, phenotype: Any) -> Mapping[str, float] | None:
        try:
            return {name: float(value) for name, value in self._ask(phenotype).items()} if self._ask else None
        except Exception as error:
            self.error = failure(error).failure
            return None

    def _matrix(self, named: Sequence[Any], are_evaluated: bool) -> Floats:
        """Column 0 stands for all the names that have no column of their own."""
        names = list(chain.from_iterable(named))
        for name in names if are_evaluated else ():
            if len(self._columns) < MAX_NAMES:
                self._columns.setdefault(name, len(self._columns) + 1)
        columns = np.fromiter(map(self._columns.get, names, repeat(0)), np.int64, len(names))
        rows = np.repeat(np.arange(len(named)), list(map(len, named)))
        values = np.fromiter(chain.from_iterable(each.values() for each in named), float, len(names))
        matrix = np.zeros((len(named), len(self._columns) + 1))
        matrix[rows, columns] = values
        matrix[:, 0] = np.sqrt(np.bincount(rows, (columns == 0) & (values != 0), len(named)))
        return matrix
