"""Export networks of `digits` in every form, and score the files in a process that cannot import moo-nas.

python benchmarks/exports.py        about two minutes
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from tables import write_table

from moo_nas import get_problem

NETWORKS = [
    "conv(auto) conv(auto) conv(auto) maxpool flatten lr(0.001)",
    "conv(32) batchnorm maxpool dropout(0.25) flatten dense(512) dense(512) lr(0.001)",
    "conv(16, 3, gelu) batchnorm add(conv(16, 3, silu), skip) concat(maxpool, avgpool) conv(32, 3, tanh) gap lr(0.01)",
    "whiten stage(16, residual, 1, maxpool) stage(32, residual, 1, maxpool) gmp",
    "whiten stage(24, separable, 1, stride) stage(48, bottleneck, 1, avgpool) gap",
]
FORMS = [".keras", ".onnx", ".tflite", ".int8.tflite"]

SCORE = """
import sys
sys.modules["moo_nas"] = None
import keras, numpy as np, onnxruntime
from ai_edge_litert.interpreter import Interpreter

data = np.load("test.npz")
images = data["x"].astype("float32")
for name in sys.argv[1:]:
    if name.endswith(".keras"):
        outputs = keras.saving.load_model(name).predict(images, verbose=0)
    elif name.endswith(".onnx"):
        (outputs,) = onnxruntime.InferenceSession(name).run(None, {"images": images})
    else:
        outputs = Interpreter(name).get_signature_runner()(images=images)["output_0"]
    print(np.mean(outputs.argmax(axis=1) == data["y"]))
"""


def scored(problem, texts):
    """A row for each network: its reported held-out accuracy, each form's, and the sizes for LiteRT."""
    parts, reported = problem.parts, problem.test(texts)[:, 0]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "test.npz", x=parts.images[parts.test], y=parts.labels[parts.test])
        files = [problem.export(text, folder / f"{n}{form}")[0] for n, text in enumerate(texts) for form in FORMS]
        printed = subprocess.run([sys.executable, "-c", SCORE, *files], cwd=folder, capture_output=True, check=True)
        sizes = np.reshape([file.stat().st_size / 1000 for file in files], (-1, len(FORMS)))
    accuracies = np.array(printed.stdout.split(), float).reshape(sizes.shape)
    return [
        {"Network": f"`{text}`", "Reported": f"{expected:.4f}"}
        | {f"`{form}`": f"{accuracy:.4f}" for form, accuracy in zip(FORMS, found, strict=True)}
        | {"`.tflite`, kB": f"{size[-2]:,.0f}", "int8, kB": f"{size[-1]:,.0f}"}
        for text, expected, found, size in zip(texts, reported, accuracies, sizes, strict=True)
    ]


if __name__ == "__main__":
    digits = get_problem("digits", final_epochs=10, transforms="shift,light")
    digits.evaluator(1, None)
    write_table("images", "layers", scored(digits, NETWORKS))
