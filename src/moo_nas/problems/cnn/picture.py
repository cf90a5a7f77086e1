"""A network's layers as a figure, drawn without Graphviz."""

from typing import TYPE_CHECKING

from moo_nas.problems.cnn.network import Layer, Network

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {"conv": "#bcd7f0", "dense": "#f5d0a9", "batchnorm": "#e3d5f0", "dropout": "#f3f0c2"}
_COLOURS |= dict.fromkeys(["maxpool", "avgpool", "gap"], "#c5e5c5") | dict.fromkeys(["concat", "add"], "#f4c2c2")
_INK = "#555555"
_COLUMN, _ROW = 2.0, 0.72
"""Inches."""
_HALF_BOX = 0.24
"""Rows."""

Stop = tuple[Layer, int]
"""A layer at its own depth; or its output passing through a later row, where it keeps a place free."""


def draw(network: Network) -> "Figure":
    """A box for each layer with its output shape, a row for each depth, and branches side by side."""
    from matplotlib.figure import Figure

    places, edges = _layout(network)
    half_width = max(x for x, _ in places.values()) + 0.8
    figure = Figure(figsize=(2 * _COLUMN * half_width, _ROW * (network.depth + 2)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-half_width, half_width), ylim=(network.depth + 0.5, -1.5))
    axes.set_axis_off()
    title = f"{network.params:,} parameters, {network.flops:,} FLOPs\nlearning rate {network.learning_rate:g}"
    axes.text(0, -1, title, ha="center", va="center", fontsize=10)
    for (layer, depth), (x, y) in places.items():
        if depth > network.depths[layer]:
            axes.plot([x, x], [y - _HALF_BOX, y + _HALF_BOX], color=_INK, linewidth=1)
            continue
        style = {"boxstyle": "round,pad=0.35", "fc": _COLOURS.get(layer.kind, "#eeeeee"), "ec": _INK}
        caption = f"{_caption(layer)}\n{' x '.join(map(str, layer.shape))}"
        axes.text(x, y, caption, ha="center", va="center", fontsize=8, bbox=style)
    for source, target in edges:
        (x, y), (next_x, next_y) = places[source], places[target]
        head = "-|>" if network.depths[target[0]] == target[1] else "-"
        arrow = {"arrowstyle": head, "color": _INK, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", (next_x, next_y - _HALF_BOX), (x, y + _HALF_BOX), arrowprops=arrow)
    return figure


def _layout(network: Network) -> tuple[dict[Stop, tuple[float, int]], list[tuple[Stop, Stop]]]:
    """Each stop's place, under the mean of its sources; and the edges, each from one row to the next."""
    sources: dict[Stop, list[Stop]] = {}
    for layer, depth in network.depths.items():
        sources[layer, depth] = [(source, depth - 1) for source in layer.inputs]
        for source in layer.inputs:
            sources |= {(source, row): [(source, row - 1)] for row in range(network.depths[source] + 1, depth)}
    places: dict[Stop, tuple[float, int]] = {}
    for depth in range(network.depth + 1):
        row = [stop for stop in sources if stop[1] == depth]
        row.sort(key=lambda stop: sum(places[above][0] / len(sources[stop]) for above in sources[stop]))
        places |= {stop: (column - (len(row) - 1) / 2, depth) for column, stop in enumerate(row)}
    return places, [(above, stop) for stop in sources for above in sources[stop]]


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
