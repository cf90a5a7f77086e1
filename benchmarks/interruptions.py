"""Check that a study's results depend neither on its workers nor on what interrupts it.

python benchmarks/interruptions.py [KILLS]
"""

import contextlib
import csv
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FLAGS = ["--algo", "nsga2,smsemoa", "--problem", "wine", "--preset", "paper", "--runs", "20"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextlib.contextmanager
def running(*arguments):
    with subprocess.Popen(
        [sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def study(out, *flags):
    return running("moo_nas", "benchmark", *FLAGS, "--out", out, *flags)


def finished(out, *flags):
    with study(out, *flags) as process:
        assert process.wait() == 0
    return tables(out)


def tables(out):
    with (out / "runs.csv").open() as file:
        return [row | {"seconds": None} for row in csv.DictReader(file)], (out / "fronts.csv").read_bytes()


def records(out):
    return {path: path.stat().st_mtime_ns for path in out.glob("runs/*/*.json")}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def on_a_cluster_that_loses_a_worker(folder):
    out, file = folder / "cluster", folder / "scheduler.json"
    with running("dask", "scheduler", "--port", 0, "--scheduler-file", file, *LOOPBACK):
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        worker = "dask", "worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK
        with running(*worker) as doomed, running(*worker), study(out, "--cluster", address) as process:
            wait_for(lambda: len(records(out)) >= 15)
            doomed.kill()
            print(f"  a Dask worker was killed after {len(records(out))} runs")
            assert process.wait() == 0
    return tables(out)


def killed_and_resumed(out, runs, moment, number):
    with study(out, "--workers", 2) as process:
        wait_for(lambda: len(records(out)) >= runs)
        time.sleep(moment)
        process.send_signal(number)
        process.wait()
    before = records(out)
    print(f"  {number.name} with {len(before)} runs finished")
    result = finished(out, "--workers", 2)
    assert before.items() <= records(out).items(), "a finished run was made again"
    return result


def main(kills):
    with tempfile.TemporaryDirectory() as name:
        folder, chance = Path(name), random.Random(1)
        expected = finished(folder / "one", "--workers", 1)
        same = {"two workers": finished(folder / "two", "--workers", 2) == expected}
        same["a Dask cluster that loses a worker"] = on_a_cluster_that_loses_a_worker(folder) == expected
        signals, resumed = [signal.SIGKILL] * 4 + [signal.SIGTERM, signal.SIGINT], []
        for kill in range(kills):
            # Most kills fall among the 40 runs; the others during start-up or the report.
            runs = min(max(chance.randint(-8, 48), 0), 40)
            moment = chance.uniform(0, 0.05 if 0 < runs < 40 else 3)
            resumed.append(killed_and_resumed(folder / str(kill), runs, moment, signals[kill % 6]) == expected)
        same[f"each of {kills} kills and a resume"] = all(resumed)
    for case, identical in same.items():
        print(f"{case}: {'identical to one worker' if identical else 'DIFFERENT'}")
    return not all(same.values())


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 20))
