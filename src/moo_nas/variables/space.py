"""The space of named variables, and the same for problems that take one array."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from moo_nas.core.arrays import Array, Floats
from moo_nas.core.errors import UserError, unknown
from moo_nas.core.spaces import Space, vector_columns
from moo_nas.variables.kinds import Binary, Choice, Number, Permutation, Variable, read_literal

Design = dict[str, Any]


class Variables(Space):
    """Designs: dictionaries with a value for each named variable.

    A packed design has the numbers first, then the choices' indices, the bits and the permutations.
    """

    usual_representation = "mixed"

    def __init__(self, variables: Mapping[str, Variable]) -> None:
        example = '{"radius": Real(10, 200), "plates": Integer(1, 99)}'
        if not (isinstance(variables, Mapping) and variables):
            raise UserError(f"variables must be a dictionary such as {example}, not {variables!r:.60}.")
        for name, variable in variables.items():
            if not (isinstance(name, str) and name.strip()):
                raise UserError(f"A variable's name must be text, not {name!r}.")
            if not isinstance(variable, Number | Choice | Binary | Permutation):
                raise UserError(
                    f"The variable {name} is {variable!r:.60}.\n"
                    "Give moo_nas's Real(low, high), Integer(low, high), Choice(options), Binary(n) or Permutation(n)."
                )
        self.variables = dict(variables)
        self._packed = [pair for kind in (Number, Choice, Binary, Permutation) for pair in self._of(kind)]
        places, self.width = {}, 0
        for name, variable in self._packed:
            places[name] = slice(self.width, self.width + variable.width)
            self.width += variable.width
        self.places = [(name, variable, places[name]) for name, variable in self.variables.items()]
        """Each variable with its name and its part of a packed design."""
        self._lists = [name for name, variable in self._packed if variable.is_list]

    @property
    def count(self) -> int | None:
        counts: Any = [variable.count for variable in self.variables.values()]
        return None if None in counts else math.prod(counts)

    def accept(self, given: Any) -> Any:
        """From a dictionary, a row of a data frame, the values in the variables' order, or the text of `show`."""
        given, design = self._named(given), {}
        for name in given.keys() - self.variables.keys():
            raise unknown("variable", str(name), self.variables)
        for name, variable in self.variables.items():
            if name not in given:
                raise UserError(f"A design lacks {name}. Give a value for each of: {', '.join(self.variables)}.")
            try:
                design[name] = variable.accept(
                    given[name] if isinstance(variable, Choice) else read_literal(given[name])
                )
            except UserError as error:
                raise UserError(f"A design's {name} {error}.") from None
        return self.unpack(np.array(self._flat(design), float))

    def buffer(self) -> Floats:
        return np.zeros(self.width)

    def unpack(self, vector: Array) -> Any:
        return {name: variable.unpack(vector[place]) for name, variable, place in self.places}

    def pack(self, phenotype: Any) -> Floats:
        return np.array(self._flat(phenotype), float)

    def key(self, phenotype: Any) -> bytes:
        return b"".join([variable.key(phenotype[name]) for name, variable in self._packed])

    def copy(self, phenotype: Any) -> Any:
        design = phenotype.copy()
        for name in self._lists:
            design[name] = design[name].copy()
        return design

    def stack(self, phenotypes: Sequence[Any]) -> Any:
        """An array for each variable, with a row for each design."""
        columns = {name: [design[name] for design in phenotypes] for name in self.variables}
        for name, choice in self._of(Choice):
            if {type(option) for option in choice.options} not in ({str}, {int}, {float}, {bool}):
                columns[name] = np.fromiter(columns[name], object)  # type: ignore[assignment]
        return {name: np.array(column) for name, column in columns.items()}

    def show(self, phenotype: Any) -> str:
        return str({name: variable.plain(phenotype[name]) for name, variable in self.variables.items()})

    def columns(self, phenotypes: Sequence[Any]) -> dict[str, Any]:
        import pandas as pd

        blank = dict.fromkeys(self.variables) | {name: math.nan for name, _ in self._of(Number)}
        columns = {name: [(design or blank)[name] for design in phenotypes] for name in self.variables}
        for name, choice in self._of(Choice):
            if len({type(option) for option in choice.options}) > 1:  # pandas would make floats of 1 and None
                columns[name] = pd.Series(columns[name], dtype=object)
        return columns

    def features(self, phenotypes: Sequence[Any]) -> Floats:
        packed = np.reshape([self.pack(each) for each in phenotypes], (-1, self.width))
        return np.hstack([variable.features(packed[:, place]) for _, variable, place in self.places])

    def describe(self) -> list[str]:
        return [f"{name}: {variable!r}" for name, variable in self.variables.items()]

    def _of(self, kind: type) -> list[tuple[str, Any]]:
        return [(name, variable) for name, variable in self.variables.items() if isinstance(variable, kind)]

    def _flat(self, design: Design) -> list[float]:
        flat: list[float] = []
        for name, variable in self._packed:
            flat += variable.pack(design[name])
        return flat

    def _named(self, given: Any) -> Design:
        given = read_literal(given)
        try:
            if isinstance(given, str):
                raise TypeError
            return dict(given) if hasattr(given, "keys") else dict(zip(self.variables, given, strict=True))
        except (TypeError, ValueError):
            wanted = f"a dictionary with a value for each of {', '.join(self.variables)}"
            raise UserError(f"A design must be {wanted}, not {given!r:.60}.") from None


class Vectors(Variables):
    """Variables of one kind as one array, which is how pymoo's problems take integers, bits or a permutation."""

    def __init__(self, variables: Mapping[str, Variable], dtype: type) -> None:
        super().__init__(variables)
        self.dtype = dtype

    def accept(self, given: Any) -> Array:
        values, names = read_literal(given), list(self.columns([]))
        if hasattr(values, "keys") and set(values.keys()) == set(names):
            values = [read_literal(values[name]) for name in names]
        design = Variables(self.variables).accept(dict.fromkeys(self._lists, values) or values)
        return self.unpack(np.array(self._flat(design)))

    def unpack(self, vector: Array) -> Array:
        return vector.astype(self.dtype)

    def pack(self, phenotype: Any) -> Floats:
        return np.array(phenotype, float)

    def key(self, phenotype: Any) -> bytes:
        return bytes(phenotype.tobytes())

    def copy(self, phenotype: Any) -> Any:
        return phenotype.copy()

    def stack(self, phenotypes: Sequence[Any]) -> Array:
        return np.array(phenotypes)

    def show(self, phenotype: Any) -> str:
        return str(phenotype.tolist())

    def columns(self, phenotypes: Sequence[Any]) -> dict[str, Any]:
        return vector_columns(phenotypes, self.width)
