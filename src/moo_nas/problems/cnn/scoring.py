"""From a network's outputs to its scores, and how sure those are."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moo_nas.core.arrays import Floats

MEASURES = ("accuracy", "f1_score", "balanced_accuracy", "recall")
"""The columns of a training's scores. `recall` has one for each class."""
_Z = 1.959964


def measures(outputs: NDArray[Any], labels: NDArray[np.int64], by_class: bool = False) -> Floats:
    """Accuracy, and macro F1 over the classes that occur among the labels or the predictions.

    `by_class` adds the mean recall of the classes among the labels, and then each class's recall.
    """
    predicted, classes = outputs.argmax(axis=1), outputs.shape[1]
    hits, counts = (np.bincount(each, minlength=classes) for each in (labels[predicted == labels], labels))
    totals, recalls = counts + np.bincount(predicted, minlength=classes), hits / np.maximum(counts, 1)
    overall = [hits.sum() / len(labels), np.mean(2 * hits[totals > 0] / totals[totals > 0])]
    return np.array([*overall, recalls[counts > 0].mean(), *recalls] if by_class else overall)


def counted_scores(scores: Floats, labels: NDArray[np.int64], classes: Sequence[str]) -> dict[str, Any]:
    """The accuracy, and each recall that `scores` has, as images with an interval."""
    counts, recalls = np.bincount(labels, minlength=len(classes)).tolist(), scores[MEASURES.index("recall") :]
    by_class = zip(classes, recalls, counts, strict=False)
    return {
        "accuracy": _share(scores[0], len(labels)),
        "recall": {name: _share(recall, count) for name, recall, count in by_class if count},
    }


def confusion(labels: NDArray[Any], predicted: NDArray[Any], classes: Sequence[str]) -> dict[str, Any]:
    """Each cell that is not empty, as its true class, its predicted class and its number of images."""
    cells, counts = np.unique(np.column_stack([labels, predicted]), axis=0, return_counts=True)
    return {"classes": list(classes), "cells": np.column_stack([cells, counts]).tolist()}


def _share(rate: float, count: int) -> dict[str, float]:
    """With Wilson's 95% interval."""
    centre, reach = rate + _Z**2 / (2 * count), _Z * math.sqrt(rate * (1 - rate) / count + (_Z / count) ** 2 / 4)
    low, high = (float(np.clip(end / (1 + _Z**2 / count), 0, 1)) for end in (centre - reach, centre + reach))
    return {"right": round(rate * count), "images": count, "low": low, "high": high}
