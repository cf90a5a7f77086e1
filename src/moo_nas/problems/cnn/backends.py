"""The two things that Keras leaves to its backend: compiling a function, and differentiating one."""

from collections.abc import Callable
from typing import Any

import keras

from moo_nas.core.errors import unknown

Loss = Callable[[Any], tuple[Any, Any]]
"""From the weights to the loss, and to whatever else the forward pass gives."""


class TensorFlow:
    def __init__(self) -> None:
        import tensorflow

        self._tf = tensorflow
        # On the small graphs of a search, rewriting a graph costs more time than it wins.
        tensorflow.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

    def compile(self, function: Callable[..., Any]) -> Any:
        return self._tf.function(function, autograph=False)

    def gradient(self, loss: Loss, weights: Any) -> tuple[Any, Any]:
        with self._tf.GradientTape() as tape:
            tape.watch(weights)
            value, rest = loss(weights)
        return tape.gradient(value, weights), rest


class Torch:
    def __init__(self) -> None:
        import torch

        self._torch = torch

    def compile(self, function: Callable[..., Any]) -> Any:
        return self._torch.no_grad()(function)

    def gradient(self, loss: Loss, weights: Any) -> tuple[Any, Any]:
        with self._torch.enable_grad():
            weights = weights.detach().requires_grad_()
            value, rest = loss(weights)
            (slope,) = self._torch.autograd.grad(value, weights)
        return slope, keras.tree.map_structure(keras.ops.stop_gradient, rest)


class Jax:
    def __init__(self) -> None:
        import jax

        self.compile, self._grad = jax.jit, jax.grad

    def gradient(self, loss: Loss, weights: Any) -> Any:
        return self._grad(loss, has_aux=True)(weights)


def current() -> Any:
    """The backend that Keras is set to use."""
    backends = {"tensorflow": TensorFlow, "torch": Torch, "jax": Jax}
    if (name := keras.backend.backend()) not in backends:
        raise unknown("KERAS_BACKEND for training", name, backends)
    return backends[name]()
