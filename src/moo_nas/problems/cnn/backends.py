"""What Keras leaves to its backend: compiling a function, differentiating one, and layers that train faster."""

from collections.abc import Callable
from typing import Any

import keras

from moo_nas.core.errors import unknown

Loss = Callable[[Any], tuple[Any, Any]]
"""From the weights to the loss, and to whatever else the forward pass gives."""


class FusedBatchNormalization(keras.layers.BatchNormalization):  # type: ignore[misc]
    """On TensorFlow, Keras spells batch norm out in a dozen passes over the map. This is one operation."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        import tensorflow as tf

        if len(inputs.shape) != 4:
            return super().call(inputs, training)
        moving = self.moving_mean, self.moving_variance
        offset, mean, variance = (keras.ops.cast(each, "float32") for each in (self.beta, *moving))
        scale = keras.ops.cast(self.gamma, "float32") if self.scale else tf.ones_like(offset)
        outputs, *measured = tf.raw_ops.FusedBatchNormV3(
            x=inputs,
            scale=scale,
            offset=offset,
            mean=mean,
            variance=variance,
            epsilon=self.epsilon,
            is_training=training,
        )[:3]
        if training:
            for variable, before, now in zip(moving, (mean, variance), measured, strict=True):
                variable.assign(self.momentum * before + (1 - self.momentum) * now)
        return outputs


class TensorFlow:
    def __init__(self) -> None:
        import tensorflow

        self._tf = tensorflow
        # On the small graphs of a search, rewriting a graph costs more time than it wins.
        tensorflow.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

    def compile(self, function: Callable[..., Any]) -> Any:
        """On the processor a call keeps to one core, so that only calls from several threads use more."""
        compiled = self._tf.function(function, autograph=False)

        def in_one_thread(*arguments: Any) -> Any:
            with self._tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
                return compiled(*arguments)

        return compiled if self._tf.config.list_physical_devices("GPU") else in_one_thread

    def gradient(self, loss: Loss, weights: Any) -> tuple[Any, Any]:
        with self._tf.GradientTape() as tape:
            tape.watch(weights)
            value, rest = loss(weights)
        return tape.gradient(value, weights), rest

    def layers(self) -> dict[str, Any]:
        return {"batchnorm": FusedBatchNormalization}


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

    def layers(self) -> dict[str, Any]:
        return {}


class Jax:
    def __init__(self) -> None:
        import jax

        self.compile, self._grad = jax.jit, jax.grad

    def gradient(self, loss: Loss, weights: Any) -> Any:
        return self._grad(loss, has_aux=True)(weights)

    def layers(self) -> dict[str, Any]:
        return {}


def current() -> Any:
    """The backend that Keras is set to use."""
    backends = {"tensorflow": TensorFlow, "torch": Torch, "jax": Jax}
    if (name := keras.backend.backend()) not in backends:
        raise unknown("KERAS_BACKEND for training", name, backends)
    return backends[name]()
