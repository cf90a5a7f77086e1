"""A network as plain data: every layer with its shape and cost, known without Keras."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

Shape = tuple[int, ...]
"""(height, width, channels), or (units,) once flattened."""

_COUNTED = ("conv", "depthwise", "batchnorm", "dropout", "dense", "maxpool", "avgpool", "add", "concat")
_SCALES = 4
"""A map's scale is how often the image was halved to give it."""


class ShapeError(ValueError):
    """A layer cannot take the input that it is given."""


@dataclass(frozen=True, eq=False)
class Layer:
    """A layer and, through its inputs, all that leads to it. `options` are its Keras arguments."""

    kind: str
    inputs: tuple["Layer", ...] = field(repr=False)
    shape: Shape
    options: dict[str, Any] = field(default_factory=dict)
    params: int = 0
    flops: int = 0
    """Multiply-adds for one image. As is usual, only convolutions and dense layers count."""


def work(layer: Layer) -> int:
    """A guide to its training time. On a processor, an output takes about as long as 40 multiply-adds."""
    return layer.flops + 40 * math.prod(layer.shape)


def image(shape: Shape) -> Layer:
    return Layer("input", (), shape)


def conv(source: Layer, filters: int, kernel: int, activation: str, l2: float, padding: str) -> Layer:
    height, width, channels = feature_map(source, "conv")
    if padding == "valid":
        height, width = _slide(source, "conv", (kernel, kernel), (1, 1))
    weights = kernel * kernel * channels * filters
    options = {
        "filters": filters,
        "kernel_size": kernel,
        "activation": activation,
        "padding": padding,
        "l2": l2,
    }
    shape = (height, width, filters)
    return Layer("conv", (source,), shape, options, weights + filters, weights * height * width)


def pool(source: Layer, kind: str, size: Shape, strides: Shape) -> Layer:
    shape = (*_slide(source, kind, size, strides), source.shape[2])
    return Layer(kind, (source,), shape, {"pool_size": size, "strides": strides})


def fitted_pool(source: Layer, kind: str, size: int, stride: int) -> Layer:
    """Pooling whose window shrinks to the map, so that it stops at 1x1."""
    window = tuple(min(size, side) for side in feature_map(source, kind)[:2])
    return source if source.shape[:2] == (1, 1) else pool(source, kind, window, (stride, stride))


def batchnorm(source: Layer, momentum: float) -> Layer:
    return Layer("batchnorm", (source,), source.shape, {"momentum": momentum}, 4 * source.shape[-1])


def dropout(source: Layer, rate: float) -> Layer:
    return Layer("dropout", (source,), source.shape, {"rate": rate})


def flatten(source: Layer) -> Layer:
    return source if len(source.shape) == 1 else Layer("flatten", (source,), (math.prod(source.shape),))


def gap(source: Layer) -> Layer:
    """Global average pooling."""
    return source if len(source.shape) == 1 else Layer("gap", (source,), source.shape[2:])


def dense(source: Layer, units: int, activation: str = "relu") -> Layer:
    source = flatten(source)
    weights = source.shape[0] * units
    options = {"units": units, "activation": activation}
    return Layer("dense", (source,), (units,), options, weights + units, weights)


def concat(left: Layer, right: Layer) -> Layer:
    left, right = _aligned(left, right, "concat")
    return Layer("concat", (left, right), (*left.shape[:2], left.shape[2] + right.shape[2]))


def add(left: Layer, right: Layer) -> Layer:
    """A residual sum. A 1x1 convolution widens the input with fewer channels."""
    branches = _aligned(left, right, "add")
    channels = max(branch.shape[2] for branch in branches)
    inputs = [b if b.shape[2] == channels else conv(b, channels, 1, "linear", 0.0, "same") for b in branches]
    return Layer("add", tuple(inputs), inputs[0].shape)


def _aligned(left: Layer, right: Layer, kind: str) -> list[Layer]:
    """Both maps at the smaller size, the larger one max-pooled with windows that cover all of it."""
    target = tuple(map(min, feature_map(left, kind)[:2], feature_map(right, kind)[:2]))

    def shrunk(source: Layer) -> Layer:
        strides = tuple(side // goal for side, goal in zip(source.shape, target, strict=False))
        size = tuple(source.shape[axis] - (target[axis] - 1) * strides[axis] for axis in range(2))
        return source if source.shape[:2] == target else pool(source, "maxpool", size, strides)

    return [shrunk(left), shrunk(right)]


def feature_map(source: Layer, kind: str) -> Shape:
    if len(source.shape) != 3:
        raise ShapeError(f"{kind} cannot come after flatten, gap or dense")
    return source.shape


def _slide(source: Layer, kind: str, size: Shape, strides: Shape) -> Shape:
    height, width, _ = feature_map(source, kind)
    if size[0] > height or size[1] > width:
        raise ShapeError(f"a {size[0]}x{size[1]} {kind} does not fit a {height}x{width} map")
    return (height - size[0]) // strides[0] + 1, (width - size[1]) // strides[1] + 1


def ancestry(output: Layer) -> dict[Layer, int]:
    """The layers that lead to `output`, numbered depth first, so that the order follows the graph alone."""
    numbers: dict[Layer, int] = {}
    pending = [output]
    while pending:
        waiting = [source for source in pending[-1].inputs if source not in numbers]
        if waiting:
            pending.append(waiting[0])
        else:
            numbers.setdefault(pending.pop(), len(numbers))
    return numbers


class Network:
    """A complete classifier, from the image to one score a class. Layers are in topological order."""

    def __init__(self, output: Layer, learning_rate: float) -> None:
        self.layers = ancestry(output)
        self.learning_rate = learning_rate
        self.params = sum(layer.params for layer in self.layers)
        self.flops = sum(layer.flops for layer in self.layers)
        self.activations = sum(math.prod(layer.shape) for layer in self.layers)
        self.work = sum(map(work, self.layers))

    @functools.cached_property
    def text(self) -> str:
        """The same for all programs that build this network. It keys the store and seeds the training."""
        lines = [
            f"{layer.kind}{[self.layers[source] for source in layer.inputs]}{list(layer.options.values())}"
            for layer in self.layers
        ]
        return ";".join([*lines, f"lr {self.learning_rate!r}"]).replace(" ", "")

    @functools.cached_property
    def features(self) -> dict[str, float]:
        """What a model of the scores reads, mostly as logarithms. All networks have the same names, in one order."""
        sizes = {"params": self.params, "flops": self.flops, "activations": self.activations, "depth": self.depth}
        sizes |= dict.fromkeys([*_COUNTED, "strided"], 0)
        sizes |= {f"{what} at scale {scale}": 0 for scale in range(_SCALES) for what in ("flops", "width")}
        side = max(next(iter(self.layers)).shape[:2])
        for layer in self.layers:
            if layer.kind in _COUNTED:
                sizes[layer.kind] += 1
            if len(layer.shape) == 3:
                sizes["last side"], sizes["last width"] = max(layer.shape[:2]), layer.shape[2]
            if layer.kind == "conv":
                scale = min(round(math.log2(side / sizes["last side"])), _SCALES - 1)
                sizes["strided"] += layer.options.get("strides", 1) > 1
                sizes[f"flops at scale {scale}"] += layer.flops
                sizes[f"width at scale {scale}"] = max(sizes[f"width at scale {scale}"], layer.shape[2])
        # A scale that is absent should lie near a cheap one, and not as far off as log(0).
        sizes |= {name: size // 10_000 for name, size in sizes.items() if name.startswith("flops at")}
        return {name: math.log1p(size) for name, size in sizes.items()} | {"rate": math.log(self.learning_rate)}

    @functools.cached_property
    def depths(self) -> dict[Layer, int]:
        """The length of the longest path from the image to each layer."""
        depths: dict[Layer, int] = {}
        for layer in self.layers:
            depths[layer] = max((depths[source] + 1 for source in layer.inputs), default=0)
        return depths

    @property
    def depth(self) -> int:
        return max(self.depths.values())

    @property
    def kinds(self) -> list[str]:
        """Of the layers between the image and the output layer."""
        return [layer.kind for layer in self.layers if layer.kind != "flatten"][1:-1]
