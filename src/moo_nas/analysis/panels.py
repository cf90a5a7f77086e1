"""Fronts of three or more objectives. Each method gets a panel of its own, since overlaid they cannot be read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from moo_nas.analysis.style import FAINT, styled

Floats = NDArray[np.float64]
Layer = tuple[dict[str, Any], Floats]
"""Points, with their line properties."""

_ACROSS, _SIDE = 3, 2.3
"""Panels in a row, and the inches that each takes."""
_MOST_LINES = 200


@styled()
def plot_panels(panels: dict[str, list[Layer]], names: Sequence[str], true_front: Floats | None = None) -> Figure:
    """Three objectives as points in space, and any other number as parallel coordinates. All panels share a scale."""
    across = min(len(panels), _ACROSS)
    down, side = -(-len(panels) // across), _SIDE * (1.8 if len(panels) == 1 else 1)
    is_spatial = len(names) == 3
    figure = Figure(figsize=(across * side, down * side * (1 if is_spatial else 0.8)))
    behind: list[Layer] = [] if true_front is None else [({"color": FAINT, "alpha": 0.25}, true_front)]
    every = np.concatenate([points for layers in (behind, *panels.values()) for _, points in layers])
    every = every[np.isfinite(every).all(axis=1)]
    low, high = (every.min(axis=0), every.max(axis=0)) if len(every) else np.zeros((2, len(names)))
    high = np.where(high > low, high, low + np.maximum(np.abs(low), 1) / 10)
    for index, (title, layers) in enumerate(panels.items()):
        row, column = divmod(index, across)
        left, bottom, width, height = (0.0, 0.1, 0.88, 0.82) if is_spatial else (0.13, 0.2, 0.77, 0.56)
        place = (column + left) / across, (down - 1 - row + bottom) / down, width / across, height / down
        axes = figure.add_axes(place, projection="3d" if is_spatial else None)
        figure.text((column + 0.5) / across, (down - row - 0.03) / down, title, ha="center", va="top")
        (_in_space if is_spatial else _parallel)(axes, behind + layers, names, low, high)
    return figure


def _in_space(axes: Any, layers: list[Layer], names: Sequence[str], low: Floats, high: Floats) -> None:
    axes.view_init(elev=25, azim=45)
    for style, points in layers:
        dots = {"marker": "o", "markersize": 1.8 if style["color"] == FAINT else 2.5, "markeredgewidth": 0}
        axes.plot(*points.T, **dots | style | {"linestyle": ""})
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
    for axis, name in zip((axes.xaxis, axes.yaxis, axes.zaxis), names, strict=True):
        axis.set_major_locator(MaxNLocator(2))
        axis.set_tick_params(labelsize=7, pad=-3)
        axis.set_label_text(name, fontsize=8)
        axis.labelpad = -8
        axis.pane.set_visible(False)
    axes.set_box_aspect(None, zoom=0.95)
    axes.set_position(axes.get_position().translated(0.1 * axes.get_position().width, 0))


def _parallel(axes: Any, layers: list[Layer], names: Sequence[str], low: Floats, high: Floats) -> None:
    """Each objective has an upright axis, from its least value to its greatest, and each point is a line."""
    places = np.arange(len(names))
    for style, points in layers:
        heights = (points[:: 1 + len(points) // _MOST_LINES] - low) / (high - low)
        lines: Any = np.stack(np.broadcast_arrays(places if len(names) > 1 else [-0.03, 0.03], heights), axis=-1)
        width, alpha = (1.6, 1) if len(points) == 1 else (0.5, style.get("alpha", 0.6))
        axes.add_collection(LineCollection(lines, colors=style["color"], linewidths=width, alpha=alpha))
    axes.vlines(places, 0, 1, color=FAINT, linewidth=0.8)
    for place, name, least, most in zip(places, names, low, high, strict=True):
        ends = [f"{end:.3g}" if abs(end) > (most - least) / 1000 else "0" for end in (least, most)]
        axes.text(place, 1.03, ends[1], ha="center", va="bottom", fontsize=7)
        axes.text(place, -0.03, f"{ends[0]}\n{name}", ha="center", va="top", fontsize=7)
    axes.set(xlim=(-0.05, len(names) - 0.95), ylim=(0, 1))
    axes.set_axis_off()
