"""From a `Network` to a Keras model made of built-in layers alone."""

from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from moo_nas.problems.cnn.network import Layer, Network

_CLASSES = {
    "conv": keras.layers.Conv2D,
    "maxpool": keras.layers.MaxPooling2D,
    "avgpool": keras.layers.AveragePooling2D,
    "batchnorm": keras.layers.BatchNormalization,
    "dropout": keras.layers.Dropout,
    "flatten": keras.layers.Flatten,
    "gap": keras.layers.GlobalAveragePooling2D,
    "dense": keras.layers.Dense,
    "concat": keras.layers.Concatenate,
    "add": keras.layers.Add,
}


def lower(network: Network, mean: NDArray[Any], spread: NDArray[Any], seed: int = 0) -> Any:
    """A model from pixels (0 to 255) to logits. `mean` and `spread` scale each channel."""
    tensors: dict[Layer, Any] = {}
    seeds = np.random.default_rng(seed).integers(2**30, size=len(network.layers)).tolist()
    for layer, number in network.layers.items():
        if layer.kind == "input":
            pixels = keras.Input(layer.shape, name="pixels")
            scale = keras.layers.Rescaling((1 / spread).tolist(), (-mean / spread).tolist(), name="scale")
            tensors[layer] = scale(pixels)
        else:
            inputs = [tensors[source] for source in layer.inputs]
            lowered = _CLASSES[layer.kind](name=f"{layer.kind}_{number}", **_arguments(layer, seeds[number]))
            tensors[layer] = lowered(inputs if len(inputs) > 1 else inputs[0])
    return keras.Model(pixels, tensors[layer], name="network")


def _arguments(layer: Layer, seed: int) -> dict[str, Any]:
    arguments = dict(layer.options)
    if l2 := arguments.pop("l2", 0):
        arguments["kernel_regularizer"] = keras.regularizers.L2(l2)
    if layer.kind in ("conv", "dense"):
        arguments["kernel_initializer"] = keras.initializers.GlorotUniform(seed)
    if layer.kind == "dropout":
        arguments["seed"] = seed
    return arguments
