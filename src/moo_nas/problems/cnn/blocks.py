"""The parts of modern small networks, each made of several layers."""

from moo_nas.problems.cnn import network as layers
from moo_nas.problems.cnn.network import Layer

BLOCKS = ("residual", "double", "bottleneck", "separable")
REDUCTIONS = ("maxpool", "avgpool", "stride", "none")

_MOMENTUM = 0.6
"""Batch norm's statistics must keep up with weights that move far in a hundred steps."""
_SMALL_SIDE = 16


def whiten(source: Layer) -> Layer:
    """Fixed 2x2 filters that decorrelate the training images' patches. Only small images are padded."""
    height, width, channels = layers.feature_map(source, "whiten")
    if min(height, width) < 2:
        return source
    padded, filters = min(height, width) <= _SMALL_SIDE, 8 * channels
    shape = (height, width, filters) if padded else (height - 1, width - 1, filters)
    options = {"filters": filters, "kernel_size": 2, "activation": "relu", "padding": "same" if padded else "valid"}
    weights = 4 * channels * filters
    options |= {"use_bias": False, "trainable": False}
    return Layer("whiten", (source,), shape, options, weights, weights * shape[0] * shape[1])


def stage(source: Layer, width: int, block: str, count: int, reduction: str) -> Layer:
    """A convolution to `width` channels that halves a map of 4x4 or more, then `count` residual blocks.

    Before separable blocks, that convolution is separable too.
    """
    if min(layers.feature_map(source, "stage")[:2]) < 4:
        reduction = "none"
    stride = 2 if reduction == "stride" else 1
    output = _conv(_depthwise(source), width, 1, stride) if block == "separable" else _conv(source, width, 3, stride)
    if reduction in ("maxpool", "avgpool"):
        output = layers.pool(output, reduction, (2, 2), (2, 2))
    output = _activated(output)
    for _ in range(count):
        output = layers.add(output, _branch(output, block))
    return output


def gmp(source: Layer) -> Layer:
    """Global max pooling. Maxima are large, so they are quartered to keep the first logits small."""
    if len(source.shape) == 1:
        return source
    return Layer("rescale", (Layer("gmp", (source,), source.shape[2:]),), source.shape[2:], {"scale": 0.25})


def _branch(source: Layer, block: str) -> Layer:
    width = source.shape[2]
    match block:
        case "double":  # He et al. 2016
            convolutions = [(width, 3), (width, 3)]
        case "bottleneck":  # The same paper
            convolutions = [(max(width // 2, 1), 1), (max(width // 2, 1), 3), (width, 1)]
        case "separable":  # Chollet 2017
            source, convolutions = _depthwise(source), [(width, 1)]
        case _:
            convolutions = [(width, 3)]
    for filters, kernel in convolutions:
        source = _activated(_conv(source, filters, kernel))
    return source


def _conv(source: Layer, filters: int, kernel: int, stride: int = 1) -> Layer:
    height, width = (-(-side // stride) for side in source.shape[:2])
    weights = kernel * kernel * source.shape[2] * filters
    options = {"filters": filters, "kernel_size": kernel, "activation": "linear", "padding": "same"}
    options |= {"strides": stride, "use_bias": False}
    return Layer("conv", (source,), (height, width, filters), options, weights, weights * height * width)


def _depthwise(source: Layer) -> Layer:
    height, width, channels = source.shape
    options = {"kernel_size": 3, "padding": "same", "use_bias": False}
    return Layer("depthwise", (source,), source.shape, options, 9 * channels, 9 * channels * height * width)


def _activated(source: Layer) -> Layer:
    options = {"momentum": _MOMENTUM, "scale": False}
    return Layer("relu", (Layer("batchnorm", (source,), source.shape, options, 3 * source.shape[2]),), source.shape)
