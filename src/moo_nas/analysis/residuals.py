"""Figures of a regression's predictions and errors."""

from typing import Any

from matplotlib.figure import Figure

from moo_nas.analysis.errors import Errors
from moo_nas.analysis.records import Floats
from moo_nas.analysis.style import COLOURS, FAINT, chart, fit_scale, styled

_MOST_POINTS, _LONGEST_NAME = 1500, 24
_EXACT: dict[str, Any] = {"color": FAINT, "linewidth": 0.7, "linestyle": ":"}


@styled()
def plot_predictions(errors: Errors, target: str) -> Figure:
    figure = _scatter(errors.predicted, errors.truth, target, f"true {target[:_LONGEST_NAME]}")
    figure.axes[0].axline((errors.truth[0], errors.truth[0]), slope=1, **_EXACT)
    return figure


@styled()
def plot_residuals(errors: Errors, target: str) -> Figure:
    figure = _scatter(errors.predicted, errors.truth - errors.predicted, target, "truth less prediction")
    figure.axes[0].axhline(0, **_EXACT)
    return figure


def _scatter(predicted: Floats, values: Floats, target: str, label: str) -> Figure:
    axes, stride = chart(f"predicted {target[:_LONGEST_NAME]}", label), 1 + len(values) // _MOST_POINTS
    axes.plot(
        predicted[::stride], values[::stride], "o", color=COLOURS[0], markersize=2.5, alpha=0.6, markeredgewidth=0
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
        fit_scale(axis, 0, max(map(abs, axis.get_view_interval())))
    assert isinstance(axes.figure, Figure)
    return axes.figure
