"""One network in training. Its whole state is a few arrays, so it can stop and go on exactly.

A search builds hundreds of small networks, and `Model.fit` spends longer preparing one than training it.
Here a step is one pure function of Keras operations, over a single vector of all weights.
"""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from keras import ops
from numpy.typing import NDArray

from moo_nas.problems.cnn import backends
from moo_nas.problems.cnn.optimizers import OPTIMIZERS, packed, unpacked

_PREDICTION_BATCH = 128

Images = NDArray[np.uint8]


class Learner:
    """Each batch is gathered in the host's memory and sent on its own, since TensorFlow cannot gather bytes on a GPU.

    `targets` has a row for each class: what its images should be taken for, times its weight. None is plain labels.
    """

    def __init__(self, model: Any, optimizer: str, targets: NDArray[np.float32] | None) -> None:
        self.model, self._targets = model, targets
        self.shards = 1
        """A batch is cut into so many parts, each with its own batch statistics, and their gradients are averaged."""
        self.map: Callable[..., Any] = map
        """A pool's, to work on those parts in several threads."""
        self._backend = backends.current()
        self._shapes = [tuple(variable.shape) for variable in model.trainable_variables]
        self._weights = ops.stop_gradient(packed(model.trainable_variables))
        self._optimizer = OPTIMIZERS[optimizer](self._shapes)
        self._moments = self._optimizer.moments()
        # Batch-norm statistics, whitening filters, and the counters behind dropout's random numbers.
        self._buffers = [ops.copy(variable) for variable in model.non_trainable_variables]
        self._step = self._backend.compile(self._pure_step)
        self._slope = self._backend.compile(self._pure_slope)
        self._update = self._backend.compile(self._pure_update)
        self._forward = self._backend.compile(self._pure_forward)

    def compile(self, images: Images, labels: NDArray[np.int32], warps: NDArray[np.float32] | None) -> None:
        """Pay for compilation now, by a step that is then undone."""
        before = self._weights, self._moments, self._buffers
        self.learn(images, labels, warps, 0.0, 1)
        self.predict(images[:1])
        self._weights, self._moments, self._buffers = before

    def learn(
        self, images: Images, labels: NDArray[np.int32], warps: NDArray[np.float32] | None, rate: float, step: int
    ) -> Any:
        """Take step number `step` (from 1) on one batch, and return its loss as a tensor."""
        sizes = np.array(self._optimizer.sizes(rate, step), np.float32)
        wanted = labels if self._targets is None else self._targets[labels]
        if self.shards == 1:
            after = self._step(self._weights, self._moments, self._buffers, images, wanted, warps, sizes)
        else:

            def slope(rows: NDArray[np.int64]) -> Any:
                shard = images[rows], wanted[rows], None if warps is None else warps[rows]
                return self._slope(self._weights, self._buffers, *shard)

            slopes = list(self.map(slope, np.arange(len(images)).reshape(self.shards, -1)))
            after = self._update(self._weights, self._moments, slopes, sizes)
        self._weights, self._moments, self._buffers, loss = after
        return loss

    def predict(self, images: Images) -> NDArray[np.float32]:
        """Class probabilities. Batches are filled to one size, so that one compiled function serves."""
        batches = np.resize(np.arange(len(images)), (math.ceil(len(images) / _PREDICTION_BATCH), _PREDICTION_BATCH))
        outputs = list(self.map(lambda batch: self._forward(self._weights, self._buffers, images[batch]), batches))
        return np.concatenate([ops.convert_to_numpy(output) for output in outputs])[: len(images)]

    def save(self, with_optimizer: bool) -> bytes:
        tensors = [self._weights, *self._buffers, *(self._moments if with_optimizer else [])]
        state = io.BytesIO()
        np.savez(state, *map(ops.convert_to_numpy, tensors))
        return state.getvalue()

    def load(self, state: bytes) -> None:
        """Take up a saved state, and give the model its weights."""
        with np.load(io.BytesIO(state)) as saved:
            self._weights, *rest = (ops.convert_to_tensor(array) for array in saved.values())
        self._buffers, self._moments = rest[: len(self._buffers)], rest[len(self._buffers) :]
        variables = self.model.trainable_variables + self.model.non_trainable_variables
        for variable, value in zip(variables, unpacked(self._weights, self._shapes) + self._buffers, strict=True):
            variable.assign(value)

    def _pure_forward(self, weights: Any, buffers: Any, images: Any) -> Any:
        tensors, batch = unpacked(weights, self._shapes), ops.cast(images, "float32")
        return ops.softmax(self.model.stateless_call(tensors, buffers, batch, training=False)[0])

    def _pure_step(
        self, weights: Any, moments: Any, buffers: Any, images: Any, wanted: Any, warps: Any, sizes: Any
    ) -> tuple[Any, Any, Any, Any]:
        return self._pure_update(weights, moments, [self._pure_slope(weights, buffers, images, wanted, warps)], sizes)

    def _pure_slope(self, weights: Any, buffers: Any, images: Any, wanted: Any, warps: Any) -> list[Any]:
        """The gradient, the loss, and the buffers afterwards."""
        batch, wanted = ops.cast(images, "float32"), ops.convert_to_tensor(wanted)
        if warps is not None:
            batch = ops.image.affine_transform(batch, warps, fill_mode="nearest")

        def loss(weights: Any) -> tuple[Any, Any]:
            logits, updated, penalties = self.model.stateless_call(
                unpacked(weights, self._shapes), buffers, batch, training=True, return_losses=True
            )
            if self._targets is None:
                error = ops.mean(ops.sparse_categorical_crossentropy(wanted, logits, from_logits=True))
            else:
                error = -ops.mean(ops.sum(wanted * ops.log_softmax(logits), axis=1))
            return sum((ops.cast(penalty, "float32") for penalty in penalties), error), (updated, error)

        slope, (buffers, error) = self._backend.gradient(loss, weights)
        return [slope, error, *keras.tree.flatten(buffers)]

    def _pure_update(self, weights: Any, moments: Any, slopes: Any, sizes: Any) -> tuple[Any, Any, Any, Any]:
        slope, error, *buffers = map(_mean, zip(*slopes, strict=True))
        weights, moments = self._optimizer.update(weights, slope, moments, ops.convert_to_tensor(sizes))
        return weights, moments, buffers, error


def _mean(tensors: Sequence[Any]) -> Any:
    """Of a power of two of them, summed in pairs so that equal ones stay as they are. Counters are all equal."""
    if len(tensors) == 1 or not keras.backend.is_float_dtype(tensors[0].dtype):
        return tensors[0]
    return (_mean(tensors[::2]) + _mean(tensors[1::2])) / 2
