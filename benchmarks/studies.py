"""What a study costs as a whole process: Chagas's study, a second core, and ten times the runs.

python benchmarks/studies.py DATA [PART ...]

DATA holds uci/ and nas/. The parts are chagas and scale; by default both.
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PLAIN_LOOP = """
import sys
from moo_nas import get_problem, optimize
for name in sys.argv[2].split(","):
    problem = get_problem(name, preset="paper", data=sys.argv[1])
    for algorithm in ("nsga2", "spea2"):
        for seed in range(1, 101):
            optimize(problem, algorithm, "tree", seed=seed)
"""
TABLES = "ion,spect,yeast2,abal1,climate"


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    search: float = 0.0


def python(*arguments):
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    errors = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(errors.decode())
    return Cost(time.perf_counter() - started, usage.ru_maxrss / 1024)


def study(*flags):
    with tempfile.TemporaryDirectory() as out:
        cost = python("-m", "moo_nas", "benchmark", *flags, "--out", out)
        with Path(out, "runs.csv").open() as file:
            return cost._replace(search=sum(float(row["seconds"]) for row in csv.DictReader(file)))


def chagas(data):
    flags = ROOT / "studies/chagas.toml", "--data", data / "nas", "--on", "accuracy,f1_score"
    study(*flags, "--runs", 1, "--workers", 1)
    print(f"Chagas's study, to the report: {study(*flags).seconds:.1f} s")


def scale(data):
    flags = ["--algo", "nsga2,spea2", "--repr", "tree", "--problem", TABLES]
    flags += ["--preset", "paper", "--data", data / "uci"]
    study(*flags, "--runs", 1, "--workers", 1)
    tenth, one, two = (
        study(*flags, "--runs", runs, "--workers", count) for runs, count in ((10, 1), (100, 1), (100, 2))
    )
    print(f"1,000 GP runs: {one.seconds:.1f} s with one worker, of which {one.search:.1f} s is search")
    print(f"Two workers: {two.seconds:.1f} s, {one.seconds / two.seconds:.2f}x as fast")
    plain = python("-c", PLAIN_LOOP, data / "uci", TABLES).seconds
    print(f"Storage and report add {one.seconds / plain - 1:.1%} to a plain loop of the same runs ({plain:.1f} s)")
    print(f"From 100 runs to 1,000: {one.seconds / tenth.seconds:.1f}x the time")
    print(f"Peak memory: {tenth.megabytes:.0f} MB, then {one.megabytes:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (chagas, scale)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
