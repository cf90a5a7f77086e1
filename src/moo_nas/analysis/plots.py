"""Figures of fronts and of their progress. Values are in the user's sign."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike, NDArray

from moo_nas.analysis.panels import plot_panels
from moo_nas.analysis.style import COLOURS, FAINT, INK, LETTER, chart, fit_scale, line_style, point_style, styled

Floats = NDArray[np.float64]
Series = Mapping[str, tuple[int, Floats]]
"""Points by label, each with the index of its style, so that a method looks the same in every figure."""

_CHOSEN = {"color": INK, "marker": "*", "markersize": 12, "linestyle": "", "markeredgecolor": "white"}
_TRUE = {"color": FAINT, "marker": ".", "markersize": 1.5, "linestyle": ""}
_MOST_CLASSES = 25
COSTS = ("params", "flops", "latency", "size")


@styled()
def plot_front(
    values: ArrayLike,
    names: Sequence[str],
    selected: int | None = None,
    test_values: ArrayLike | None = None,
) -> Figure:
    """One front, with the chosen row starred and the same solutions' held-out scores beside it."""
    points = np.asarray(values, dtype=float).reshape(-1, len(names))
    layers = [("front", point_style(0) | {"markerfacecolor": COLOURS[0]}, points)]
    if test_values is not None:
        layers.append(("held out", point_style(1), np.asarray(test_values, float).reshape(points.shape)))
    if selected is not None:
        layers.append(("chosen", _CHOSEN, points[[selected]]))
    return _points(layers, names)


@styled()
def plot_fronts(fronts: Series, names: Sequence[str], true_front: Floats | None = None) -> Figure:
    """Several fronts on one chart."""
    layers = [] if true_front is None else [("true front", _TRUE, true_front)]
    layers += [(label, point_style(index), points) for label, (index, points) in fronts.items()]
    return _points(layers, names)


@styled()
def plot_attainment(surfaces: Series, names: Sequence[str], maximise: Sequence[bool]) -> Figure:
    """Attainment surfaces of two objectives, each given by its corners."""
    order = _axes_of(names)
    names, maximise = [names[axis] for axis in order], [maximise[axis] for axis in order]
    surfaces = {label: (index, corners[:, order]) for label, (index, corners) in surfaces.items()}
    axes = chart(names[0], names[1], [(label, line_style(index)) for label, (index, _) in surfaces.items()])
    every = np.concatenate([corners for _, corners in surfaces.values()])
    _fit(axes, [every])
    axes.update_datalim(every)
    axes.autoscale_view()
    axes.set_autoscale_on(False)
    worst = np.where(maximise, *np.transpose([axes.get_xlim(), axes.get_ylim()]))
    for index, corners in surfaces.values():
        if len(corners):
            ordered = corners[np.argsort(-corners[:, 0] if maximise[0] else corners[:, 0])]
            steps = np.vstack([[ordered[0, 0], worst[1]], ordered, [worst[0], ordered[-1, 1]]])
            axes.plot(*steps.T, drawstyle="steps-post", **line_style(index))
    return _figure(axes)


@styled()
def plot_curves(curves: Series, x_label: str, y_label: str) -> Figure:
    """Curves with a band. Each has the columns x, middle, low and high."""
    axes = chart(x_label, y_label, [(label, line_style(index)) for label, (index, _) in curves.items()])
    for index, curve in curves.values():
        x, middle, low, high = curve.T
        axes.fill_between(x, low, high, color=line_style(index)["color"], alpha=0.1, linewidth=0)
        axes.plot(x, middle, marker="o" if len(x) == 1 else "", **line_style(index))
    fit_scale(axes.xaxis, 0, axes.get_xlim()[1])
    fit_scale(axes.yaxis, 0, axes.get_ylim()[1])
    axes.locator_params("x", integer=True)
    return _figure(axes)


@styled()
def plot_predictions(pairs: Series, name: str) -> Figure:
    """Predicted against actual values. Each series has the columns actual and predicted."""
    layers = [(label, point_style(index), points) for label, (index, points) in pairs.items()]
    figure = _points(layers, [f"actual {name}", f"predicted {name}"])
    every = np.concatenate([points for _, _, points in layers])
    ends = [every.min(), every.max()]
    figure.axes[0].plot(ends, ends, color=FAINT, linewidth=0.8, zorder=0)
    return figure


@styled()
def plot_shares(x: ArrayLike, shares: Mapping[str, Floats], x_label: str, y_label: str) -> Figure:
    """Parts of a whole, stacked."""
    fills: list[dict[str, Any]] = [
        {"color": COLOURS[index % len(COLOURS)], "alpha": 0.9 / (1 + index // len(COLOURS))}
        for index in range(len(shares))
    ]
    legend = [(label, fill | {"linewidth": 6}) for label, fill in zip(shares, fills, strict=True)]
    axes = chart(x_label, y_label, legend)
    bottom = np.zeros(np.shape(x))
    for share, fill in zip(shares.values(), fills, strict=True):
        axes.bar(x, share, bottom=bottom, width=0.9, **fill)
        bottom = bottom + share
    axes.set_ylim(0, 1)
    axes.locator_params("x", integer=True, min_n_ticks=1)
    return _figure(axes)


@styled()
def plot_confusion(counts: NDArray[np.int64], classes: Sequence[str]) -> Figure:
    """True classes in rows. A cell is shaded by its share of the row, and has its count while there is room."""
    labels = [name if len(name) <= 24 else f"{name[:23]}\N{HORIZONTAL ELLIPSIS}" for name in classes]
    is_labelled = len(classes) <= _MOST_CLASSES
    side = min(max(0.4 * len(classes), 1.6), 6.0)
    margin = 0.55 + LETTER * (max(map(len, labels)) if is_labelled else 4)
    whole = margin + side + 0.1
    axes = Figure(figsize=(whole, whole)).add_axes((margin / whole, margin / whole, side / whole, side / whole))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="predicted class", ylabel="true class")
    if is_labelled:
        axes.set_xticks(range(len(classes)), labels, rotation=90)
        axes.set_yticks(range(len(classes)), labels)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour, fontsize=8)
    return _figure(axes)


def _points(layers: Sequence[tuple[str, dict[str, Any], Floats]], names: Sequence[str]) -> Figure:
    """A scatter plot for two objectives, and one panel for any other number."""
    if len(names) != 2:
        drawn = [(style if style is _CHOSEN else {"color": style["color"]}, points) for _, style, points in layers]
        figure = plot_panels({"": drawn}, names)
        handles = [Line2D([], [], **style) for _, style, _ in layers]
        figure.legend(handles, [label for label, _, _ in layers], loc="upper center", ncols=len(layers))
        return figure
    order = _axes_of(names)
    axes = chart(names[order[0]], names[order[1]], [(label, style) for label, style, _ in layers])
    for _, style, points in layers:
        axes.plot(*points[:, order].T, **style)
    _fit(axes, [points[:, order] for _, _, points in layers])
    return _figure(axes)


def _axes_of(names: Sequence[str]) -> list[int]:
    """Which of two objectives goes across and which up. A cost goes across, as in papers on architecture search."""
    return [1, 0] if names[1] in COSTS and names[0] not in COSTS else [0, 1]


def _fit(axes: Axes, clouds: Sequence[Floats]) -> None:
    every = np.concatenate(clouds)
    if len(every):
        for axis, column in zip((axes.xaxis, axes.yaxis), every.T, strict=True):
            fit_scale(axis, np.fmin.reduce(column), np.fmax.reduce(column), axis.get_label_text() in COSTS)


def _figure(axes: Axes) -> Figure:
    return cast(Figure, axes.figure)
