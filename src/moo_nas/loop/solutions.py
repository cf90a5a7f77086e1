"""The solutions that a user gives as `initial`, from whatever form they come in."""

import ast
import contextlib
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from moo_nas.core.errors import UserError
from moo_nas.core.spaces import Space
from moo_nas.loop.result import Selection
from moo_nas.output.spreadsheet import unescaped
from moo_nas.variables.space import Variables

FILE_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".ods", ".parquet")
"""A lone text that ends so is a path, not a solution."""


def solutions_in(given: Any, space: Space) -> list[Any]:
    """The phenotypes of one solution or several: in a sequence, a data frame, a result or a file."""
    if isinstance(given, Path) or (isinstance(given, str) and given.lower().endswith(FILE_ENDINGS)):
        given = _read(Path(given), space)
    elif hasattr(given, "iloc"):
        given = _from_pandas(given, space)
    given = getattr(given, "solutions", given)
    given = list(given) if isinstance(given, Iterator) else given
    is_several = isinstance(given, Sequence | np.ndarray) and not isinstance(given, str) and np.iterable(given)
    if not is_several or (len(given) and isinstance(given[0], numbers.Number)):
        given = [given]
    phenotypes = []
    for number, solution in enumerate(given, 1):
        try:
            phenotypes.append(space.accept(solution.solution if isinstance(solution, Selection) else solution))
        except (TypeError, ValueError) as error:
            raise UserError(f"Initial solution {number} does not fit the problem. {error}") from None
    return phenotypes


def _from_pandas(given: Any, space: Space) -> Any:
    """A data frame, or a column or row of one."""
    if given.ndim == 2:
        return _rows(given, space)
    if given.index.dtype.kind == "i":
        return given.tolist()
    return _rows(given.to_frame().T, space) if {"solution", "violation"} & set(given.index) else given


def _read(path: Path, space: Space) -> list[Any]:
    """A .txt file has a solution on each line. Any other is a table, such as a study's fronts.csv."""
    from moo_nas.data.files import existing, reading
    from moo_nas.data.tables.formats import read_cells
    from moo_nas.data.tables.kinds import interpret

    if path.suffix.lower() == ".txt":
        with reading(path, "text"):
            return [line for line in existing(path).read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    table = read_cells(path)
    cells = {unescaped(name): column for name, column in table.columns.items()}
    found, blanks = _columns(space, list(cells)), space.columns([None])
    numeric = [found[name] for name, (blank,) in blanks.items() if name in found and isinstance(blank, float)]
    frame = interpret(replace(table, columns={name: cells[name] for name in numeric}))
    for name in {*found.values(), *cells.keys() & {"solution"}} - set(numeric):  # Here "none" and "NA" are not gaps.
        frame[name] = [unescaped(cell or "") for cell in cells[name].cast("string").to_pylist()]
    return _rows(frame, space)


def _rows(frame: Any, space: Space) -> list[Any]:
    """Each row's variables, or else its `solution`. Other columns, such as the objectives, are passed over."""
    found = _columns(space, list(frame.columns))
    rows = frame[list(found.values())].set_axis(list(found), axis=1).to_dict("records")
    if list(found) == ["solution"] and not (isinstance(space, Variables) and "solution" in space.variables):
        return [row["solution"] for row in rows]
    return list(map(_as_written, rows, frame["solution"]) if "solution" in frame.columns else rows)


def _columns(space: Space, present: list[Any]) -> dict[str, Any]:
    """Each variable's column, or else that of `solution`. Our tables put a prefix on a name that is taken."""
    from moo_nas.data.tables.standalone import match_columns

    names, found = list(space.columns([None])), {}
    for name in names:
        label = prefixed if (prefixed := f"variable_{name}") in present and prefixed not in names else name
        with contextlib.suppress(ValueError):
            found[name] = match_columns([label], [each for each in present if each == label or each not in names])[
                label
            ]
    if not found:
        with contextlib.suppress(ValueError):
            return match_columns(["solution"], present)
    if "solution" not in present and (missing := [name for name in names if name not in found]):
        raise UserError(f"A table of initial solutions needs the columns {', '.join(names)}. It lacks {missing[0]}.")
    return found


def _as_written(row: dict[str, Any], solution: Any) -> dict[str, Any]:
    """The row's `solution` gives the variables that it lacks, and tells 1 from "1" in cells that were not edited."""
    with contextlib.suppress(ValueError, SyntaxError, TypeError):
        for name, value in dict(ast.literal_eval(solution)).items():
            written = "" if value is None else str(value).strip()
            if name not in row or (isinstance(row[name], str) and row[name].strip() == written):
                row[name] = value
    return row
