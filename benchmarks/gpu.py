"""Check training on a GPU, with the backend that KERAS_BACKEND names. It takes under ten minutes.

    python benchmarks/gpu.py [--data CIFAR-10]     without --data it downloads the images
    python benchmarks/gpu.py --tiny                digits and a few steps: only shows that this script works

It checks that the device gives the processor's accuracy, compares its speed with a plain Keras `fit`, tries several
trainings to a device, and ends with a short search and its export. The status is 1 if a check fails.
"""

import argparse
import functools
import json
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np

from moo_nas import get_problem, optimize
from moo_nas.evaluation.training.devices import backend, count_gpus
from moo_nas.evaluation.training.workers import TRAINING_WORKER, local_workers
from moo_nas.execution.processes import Processes
from moo_nas.problems.cnn.trainer import start_keras

TOLERANCE = 0.03
"""On a mean of three accuracies, each of which varies by about 0.01 with the rounding."""


def gpus(_):
    return count_gpus()


def plain_fit(trainer, network):
    """The wall seconds of Keras's own loop, with Adam and no transforms, for the same network, images and epochs."""
    start_keras(1)
    import keras

    parts, recipe, started = trainer.parts, trainer.recipe, time.perf_counter()
    model, images = trainer.learner(network, None).model, parts.images.astype(np.float32)
    model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    train, validation = ((images[rows], parts.labels[rows]) for rows in (parts.train, parts.validation))
    model.fit(*train, recipe.batch_size, recipe.epochs, validation_data=validation, verbose=0)
    return time.perf_counter() - started


def trained(load, workers, texts):
    """The mean held-out accuracy and the wall seconds, from an empty store and with the workers warm."""
    problem = load()
    problem.connect(workers=workers)
    problem.test([f"conv({filters + 1}) gap" for filters in range(workers.size)])
    started = time.perf_counter()
    return problem.test(texts)[:, 0].mean(), time.perf_counter() - started


def checks(images, first_width, epochs, counts, seconds):
    """Each is a sentence, and whether it is as it should be."""
    recipe = {"transforms": "shift", "precision": "float32", "final_epochs": 0, "epochs": epochs}
    load = functools.partial(get_problem, **images, **recipe)
    texts = [f"stage({first_width + more}) stage({2 * first_width}) stage({4 * first_width})" for more in range(8)]
    with Processes(1, [{"CUDA_VISIBLE_DEVICES": "-1"}], **TRAINING_WORKER) as processor:
        expected, slow = trained(load, processor, texts[:3])
    with local_workers(1) as device:
        found = device.call(gpus, None) > 0
        yield f"{backend()} trains on {'a GPU' if found else 'the processor, so nothing here tests a GPU'}", True
        accuracy, fast = trained(load, device, texts[:3])
        yield f"Accuracy {accuracy:.3f}, and {expected:.3f} on the processor", abs(accuracy - expected) <= TOLERANCE
        problem = load()
        plain = device.call(functools.partial(plain_fit, problem.trainer), problem.candidate(texts[0]).network)
        yield (
            f"A training takes {fast / 3:.1f} s; on one core {slow / 3:.1f} s, and in a plain loop {plain:.1f} s",
            True,
        )
    for count in counts:
        with local_workers(count) as workers:
            accuracy, wall = trained(load, workers, some := texts[: 2 * counts[-1]])
        sentence = f"{count} at a time: {60 * len(some) / wall:.1f} networks a minute, at accuracy {accuracy:.3f}"
        yield sentence, accuracy >= expected - 2 * TOLERANCE

    choice = (result := optimize(get_problem(**images), "pesa2", seconds=seconds, workers=counts[-1])).select()
    with tempfile.TemporaryDirectory() as folder:
        (model,) = result.problem.export(choice.solution, Path(folder) / "model.keras")
        exported = json.loads(zipfile.ZipFile(model).read("moo-nas.json"))["test_accuracy"]
    reported = choice.test_values["accuracy"]
    sentence = f"A search of {seconds} s reports {reported:.3f}, and its export scores {exported:.3f}"
    yield sentence, abs(exported - reported) <= 0.005


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--tiny", action="store_true")
    arguments, failed = parser.parse_args(), False
    if arguments.tiny:
        plan = {"name": "digits", "train_images": 256}, 4, 4, (2,), 5
    else:
        plan = {"name": "cifar10", "data": arguments.data}, 24, 10, (1, 2, 4), 60
    for sentence, is_right in checks(*plan):
        print(f"{'ok    ' if is_right else 'FAILED'} {sentence}", flush=True)
        failed |= not is_right
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
