"""A network's layers as a figure, drawn without Graphviz."""

from typing import TYPE_CHECKING

from moo_nas.problems.cnn.network import Layer, Network

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {"conv": "#bcd7f0", "dense": "#f5d0a9", "batchnorm": "#e3d5f0", "dropout": "#f3f0c2"}
_COLOURS |= dict.fromkeys(["maxpool", "avgpool", "gap"], "#c5e5c5") | dict.fromkeys(
    ["concat", "add"], "#f4c2c2"
)
_COLUMN, _ROW = 2.5, 0.68
"""Inches."""


def draw(network: Network) -> "Figure":
    """A box for each layer with its output shape, a row for each depth, and branches side by side."""
    from matplotlib.figure import Figure

    rows: list[list[Layer]] = [[] for _ in range(network.depth + 1)]
    for layer, depth in network.depths.items():
        rows[depth].append(layer)
    places = {
        layer: (column - (len(row) - 1) / 2, -depth)
        for depth, row in enumerate(rows)
        for column, layer in enumerate(row)
    }
    columns = max(map(len, rows)) + 1
    figure = Figure(figsize=(_COLUMN * columns, _ROW * (len(rows) + 1)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-columns / 2, columns / 2), ylim=(0.5 - len(rows), 1.5))
    axes.set_axis_off()
    title = f"{network.params:,} parameters, {network.flops:,} FLOPs\nlearning rate {network.learning_rate:g}"
    axes.text(0, 1, title, ha="center", va="center", fontsize=10)
    boxes = {}
    for layer, (x, y) in places.items():
        style = {"boxstyle": "round,pad=0.35", "fc": _COLOURS.get(layer.kind, "#eeeeee"), "ec": "#555555"}
        caption = f"{_caption(layer)}\n{' x '.join(map(str, layer.shape))}"
        boxes[layer] = axes.text(x, y, caption, ha="center", va="center", fontsize=8, bbox=style, zorder=3)
    figure.draw_without_rendering()  # Arrows end at the boxes' edges, which only now have their sizes.
    for layer, end in places.items():
        for source in layer.inputs:
            start = places[source]
            skipped = start[1] - end[1] - 1
            # An arrow that skips rows bows outwards by about a box's width.
            bow = (1 if start[0] + end[0] < 0 else -1) * min(3 / (skipped + 1), 1.2) if skipped else 0
            arrow = {"arrowstyle": "-|>", "color": "#555555", "connectionstyle": f"arc3,rad={bow}"}
            edges = {"patchA": boxes[source].get_bbox_patch(), "patchB": boxes[layer].get_bbox_patch()}
            axes.annotate("", end, start, arrowprops={**arrow, **edges, "shrinkA": 0, "shrinkB": 0}, zorder=1)
    return figure


def _caption(layer: Layer) -> str:
    forms = {
        "conv": "conv {kernel_size}x{kernel_size}, {filters}, {activation}",
        "maxpool": "max pool {pool_size[0]}x{pool_size[1]}, stride {strides[0]}",
        "avgpool": "average pool {pool_size[0]}x{pool_size[1]}, stride {strides[0]}",
        "batchnorm": "batch norm {momentum:g}",
        "dropout": "dropout {rate:g}",
        "dense": "dense {units}, {activation}",
        "gap": "global average pool",
    }
    return forms.get(layer.kind, layer.kind).format(**layer.options)
