"""What a report is made of. All text here is plain; each output format escapes it in its own way."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from moo_nas.output.latex import latex_text
from moo_nas.output.spreadsheet import write_rows
from moo_nas.output.wording import number

_LONGEST_CELL = 1_000


class Spread(NamedTuple):
    """A mean and its sample standard deviation."""

    mean: float
    deviation: float

    @classmethod
    def of(cls, values: Any) -> "Spread":
        series = pd.Series(values, dtype=float)
        return cls(float(series.mean()), float(series.std()))


class Marked(NamedTuple):
    """A spread, with +, - or = for how it compares with the baseline's."""

    mean: float
    deviation: float
    mark: str


class Shown(NamedTuple):
    """A number with its own spelling."""

    value: float
    text: str


class Code(str):
    """A formula or a command: monospaced, and free to wrap."""


@dataclasses.dataclass
class Text:
    kind: ClassVar[str] = "text"
    text: str
    style: str = ""
    """Empty for a paragraph, or "warning" or "code"."""
    is_filed: ClassVar[bool] = False


@dataclasses.dataclass
class Plot:
    kind: ClassVar[str] = "plot"
    name: str
    caption: str
    draw: Callable[[], Figure]
    """Called only when the figure is saved, so that one figure is in memory at a time."""
    is_filed: bool = False
    """Whether it is only saved in the folder, with a link on the page."""


@dataclasses.dataclass
class Table:
    kind: ClassVar[str] = "table"
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    bold: set[tuple[int, int]] = dataclasses.field(default_factory=set)
    folded: bool = False
    """Whether the page shows only the caption, up to its colon, until it is clicked."""
    is_filed: bool = False
    footer: Sequence[str] = ()
    """A last row of totals, which the CSV file leaves out."""

    def embolden_best(self, places: Sequence[tuple[int, int]], higher_is_better: bool) -> None:
        """Among these (row, column) cells, unless all tie."""
        values = np.array([_values(self.rows[row][column])[0] for row, column in places], dtype=float)
        best = (np.fmax if higher_is_better else np.fmin).reduce(values)
        winners = np.flatnonzero(np.isclose(values, best, rtol=1e-12, atol=0))
        if len(winners) < len(values):
            self.bold |= {places[winner] for winner in winners.tolist()}

    def transposed(self, corner: str) -> "Table":
        """With its first column as the header, which starts with `corner`."""
        (_, *names), *rows = zip(self.header, *self.rows, *[self.footer] * bool(self.footer), strict=True)
        bold = {(column - 1, row + 1) for row, column in self.bold}
        return dataclasses.replace(self, header=[corner, *names], rows=rows, bold=bold, footer=())

    @property
    def styles(self) -> list[str]:
        """Each column is "code", "words" or "number"."""
        return [
            "code" if isinstance(cell, Code) else "words" if isinstance(cell, str) else "number"
            for cell in self.rows[0]
        ]

    @property
    def texts(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.rows]

    def write_csv(self, file: Any) -> None:
        """Numbers are not rounded, and a deviation has a column of its own."""
        ends = [("", " sd", " mark")[: len(_values(cell))] for cell in self.rows[0]]
        write_rows(file, [[name + end for name, own in zip(self.header, ends, strict=True) for end in own]])
        write_rows(file, ([value for cell in row for value in _values(cell)] for row in self.rows))

    def latex(self) -> str:
        """A table that shrinks to fit the line. It needs the packages booktabs and graphicx."""
        columns = {"code": r"p{0.4\linewidth}", "words": "l", "number": "r"}
        body = [
            " & ".join(
                rf"\textbf{{{latex_text(text)}}}" if (row, column) in self.bold else latex_text(text)
                for column, text in enumerate(texts)
            )
            + r" \\"
            for row, texts in enumerate(self.texts)
        ]
        lines = [
            r"\begin{table}[!htbp]",
            r"\centering\small",
            rf"\caption{{{latex_text(self.caption)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{",
            rf"\begin{{tabular}}{{{''.join(columns[style] for style in self.styles)}}}",
            r"\toprule",
            " & ".join(map(latex_text, self.header)) + r" \\",
            r"\midrule",
            *body,
            *[r"\midrule", " & ".join(map(latex_text, self.footer)) + r" \\"] * bool(self.footer),
            r"\bottomrule",
            r"\end{tabular}}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


Part = Text | Plot | Table


@dataclasses.dataclass
class Section:
    title: str
    parts: list[Part]


def filed(parts: Sequence[Part], tables: int = 0, plots: int = 0) -> list[Part]:
    """The parts, with all but so many tables and plots in the folder only."""
    room = {"table": tables, "plot": plots}
    for part in parts:
        if not (isinstance(part, Text) or part.is_filed):
            room[part.kind] -= 1
            part.is_filed = room[part.kind] < 0
    return list(parts)


def _text(cell: Any) -> str:
    if isinstance(cell, Marked):
        return f"{_text(Spread(cell.mean, cell.deviation))} {cell.mark}".strip()
    if isinstance(cell, Spread):
        deviation = "" if np.isnan(cell.deviation) else f" \N{PLUS-MINUS SIGN} {number(cell.deviation)}"
        return number(cell.mean) + deviation
    if isinstance(cell, Shown):
        return cell.text
    if isinstance(cell, str):
        return cell if len(cell) <= _LONGEST_CELL else cell[:_LONGEST_CELL] + "\N{HORIZONTAL ELLIPSIS}"
    return f"{cell:,}" if isinstance(cell, int | np.integer) else number(cell)


def _values(cell: Any) -> Sequence[Any]:
    return cell if isinstance(cell, Spread | Marked) else [cell.value if isinstance(cell, Shown) else cell]
