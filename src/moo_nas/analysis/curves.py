"""Figures of a classifier's risks: ROC and precision-recall curves, and calibration."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from moo_nas.analysis.confusion import share
from moo_nas.analysis.risks import Ranking
from moo_nas.analysis.style import COLOURS, FAINT, INK, LETTER, chart, line_style, point_style, styled

Curves = Mapping[str, Ranking]
"""By label. The first is the model's own."""

_CHANCE: dict[str, Any] = {"color": FAINT, "linewidth": 0.7, "linestyle": ":"}
_POINT: dict[str, Any] = {"color": INK, "marker": "*", "markersize": 12, "linestyle": "", "markeredgecolor": "white"}
_JOINED: dict[str, Any] = {"linestyle": "-", "linewidth": 0.8}
_MOST_POINTS, _MOST_BINS, _LONGEST_LABEL = 400, 10, 40


@styled()
def plot_roc(curves: Curves, point: Sequence[float] = ()) -> Figure:
    """`point` is the model's recall and specificity."""
    axes = _square("false alarms among the negative rows (1 - specificity)", "recall (sensitivity)", curves, point)
    axes.plot([0, 1], [0, 1], **_CHANCE)
    for index, ranking in enumerate(curves.values()):
        caught, alarms = (np.append(0, _thinned(each / each[-1])) for each in ranking.flagged())
        axes.plot(alarms, caught, **line_style(index))
    if point:
        axes.plot(1 - point[1], point[0], **_POINT)
    return _figure(axes)


@styled()
def plot_precision(curves: Curves, point: Sequence[float] = ()) -> Figure:
    """`point` is the model's recall and precision."""
    axes = _square("recall (sensitivity)", "precision (positive predictive value)", curves, point)
    for index, ranking in enumerate(curves.values()):
        caught, alarms = map(_thinned, ranking.flagged())
        axes.step(caught / caught[-1], caught / (caught + alarms), **line_style(index))
    if point:
        axes.axhline(next(iter(curves.values())).positive.mean(), **_CHANCE)
        axes.plot(*point, **_POINT)
    return _figure(axes)


@styled()
def plot_calibration(curves: Curves, worth: float) -> Figure:
    """What happened against what was predicted, in bands of risk. One curve alone has 95% intervals."""
    legend = [(_short(label), point_style(index)) for index, label in enumerate(curves)]
    axes = chart("predicted risk", "observed share", legend if len(legend) > 1 else ())
    for index, ranking in enumerate(curves.values()):
        bands = _bands(ranking, worth)
        predicted = [ranking.scores[rows].mean() for rows in bands]
        observed, lows, highs = np.transpose(
            [share(ranking.positive[each].sum(), len(each), worth)[:3] for each in bands]
        )
        axes.plot(predicted, observed, **point_style(index) | _JOINED)
        if len(curves) == 1:
            axes.vlines(predicted, lows, highs, color=COLOURS[0], linewidth=0.8)
    top = min(1.02, max(axes.get_xlim()[1], axes.get_ylim()[1]))
    axes.plot([0, top], [0, top], **_CHANCE)
    axes.set(xlim=(-top / 50, top), ylim=(-top / 50, top))
    return _figure(axes)


@styled()
def plot_bars(values: Mapping[str, float], label: str) -> Figure:
    """A bar for each name, from the top down."""
    names = [*map(_short, values)]
    left, height = 0.3 + LETTER * max(map(len, names)), 0.7 + 0.22 * len(names)
    figure = Figure(figsize=(left + 3.4, height))
    axes = figure.add_axes((left / (left + 3.4), 0.56 / height, 3.2 / (left + 3.4), 1 - 0.66 / height))
    axes.barh(range(len(names)), [*values.values()], 0.7, color=COLOURS[0])
    axes.set(xlabel=label, yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5))
    axes.locator_params(axis="x", nbins=5)
    return figure


def _bands(ranking: Ranking, worth: float) -> list[Any]:
    """The rows in bands of rising risk. Each has about as many rows that are predicted to be of the rarer outcome."""
    order = np.argsort(ranking.scores, kind="stable")
    is_rare = ranking.positive.mean() <= 0.5
    expected = np.cumsum((ranking.scores if is_rare else 1 - ranking.scores)[order] + 0.02)
    count = int(np.clip(min(ranking.positive.sum(), (~ranking.positive).sum()) * worth // 8, 3, _MOST_BINS))
    ends = np.searchsorted(expected, np.arange(1, count) / count * expected[-1])
    return [rows for rows in np.split(order, ends) if len(rows)]


def _square(x_label: str, y_label: str, curves: Curves, point: Sequence[float]) -> Axes:
    legend = [(_short(label), line_style(index)) for index, label in enumerate(curves)]
    axes = chart(x_label, y_label, legend + [("at its threshold", _POINT)] * bool(point))
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes


def _figure(axes: Axes) -> Figure:
    assert isinstance(axes.figure, Figure)
    return axes.figure


def _short(label: str) -> str:
    line = " ".join(label.split())
    return line if len(line) <= _LONGEST_LABEL else line[: _LONGEST_LABEL - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _thinned(values: Any) -> Any:
    return values[np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))]
