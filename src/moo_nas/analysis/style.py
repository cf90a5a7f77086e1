"""The look that every figure shares, and how one is saved."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

INK, FAINT = "#1c2430", "#6f7885"
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333")
"""Okabe and Ito's palette, which survives colour blindness. Dashes and markers survive grey print."""
_DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)))
_MARKERS = "os^Dv"

FONT_SIZE = 10
LETTER = 0.56 * FONT_SIZE / 72
"""A generous width for one letter, in inches. Layouts are fixed from it, since measuring text is slow."""

_SETTINGS: dict[Any, Any] = {
    # STIX comes with Matplotlib, matches the Times of most papers, and embeds in a PDF quickly.
    "font.family": "serif",
    "font.serif": ["STIXGeneral", "Times New Roman", "Liberation Serif", "Times"],
    "font.size": FONT_SIZE,
    "text.color": INK,
    "text.parse_math": False,
    "text.usetex": False,
    "axes.edgecolor": FAINT,
    "axes.formatter.useoffset": False,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": FONT_SIZE,
    "axes.titley": 1.0,
    "xtick.color": FAINT,
    "xtick.labelcolor": INK,
    "ytick.color": FAINT,
    "ytick.labelcolor": INK,
    "grid.color": "#dde1e6",
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "moo-nas",
}


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Draw in the project's style. Names are never read as mathematics. Also works as a decorator."""
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def line_style(index: int) -> dict[str, Any]:
    """The colour and dashes of the index-th series."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": _DASHES[index % len(_DASHES)]}


def point_style(index: int) -> dict[str, Any]:
    """The colour and marker of the index-th series."""
    marker = _MARKERS[index % len(_MARKERS)]
    return line_style(index) | {"marker": marker, "linestyle": "", "markerfacecolor": "none"}


def chart(x_label: str, y_label: str, legend: Sequence[tuple[str, dict[str, Any]]] = ()) -> Axes:
    """Axes on a new figure one column wide, with a legend of (label, line properties) beneath them."""
    longest = max((len(label) for label, _ in legend), default=0)
    width = max(4.4, longest * LETTER + 0.7)
    columns = max(1, int((width - 0.2) / (longest * LETTER + 0.5)))
    below = 0.56 + 0.21 * -(-len(legend) // columns)
    height = 2.75 + below
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((0.78 / width, below / height, 1 - 1.0 / width, 2.63 / height))
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.xaxis.set_label_coords(0.5, -0.11)
    axes.yaxis.set_label_coords(-0.6 / (width - 1.0), 0.5)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]))
    if legend:
        handles = [Line2D([], [], **style) for _, style in legend]
        labels = [label for label, _ in legend]
        figure.legend(handles, labels, loc="lower center", ncols=columns, borderaxespad=0, columnspacing=1)
    return axes


def fit_scale(axis: Axis, low: float, high: float, is_cost: bool = False) -> None:
    """Large numbers get short labels. A cost's axis is logarithmic, as is one of counts that span a hundredfold."""
    if low > 0 and (low < high / 3 if is_cost else low < high / 100 and high >= 10_000):
        axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=9))
        axis.set_minor_locator(NullLocator())
        axis.set_major_formatter("{x:g}")
    if high >= 10_000:
        axis.set_major_formatter(EngFormatter(sep=""))


@styled()
def render(figure: Figure, kind: str) -> bytes:
    """The figure as "svg", "pdf" or "png". The same figure always gives the same bytes."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    output = io.BytesIO()
    figure.savefig(output, format=kind, dpi=200, metadata=undated.get(kind))
    return output.getvalue()
