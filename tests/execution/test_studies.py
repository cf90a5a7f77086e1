"""Real processes: a study that is killed, and a cluster that loses a worker."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from distributed import LocalCluster

from moo_nas.core.errors import UserError
from moo_nas.execution import cluster
from moo_nas.study import open_study, run_study
from moo_nas.study.api import Study

FRAGILE = """
import ctypes, os, sys, time
from moo_nas import FunctionProblem
library = ctypes.CDLL(None)  # which cannot be pickled
def simulate(x):
    if x[0] < 0.15:
        library.strlen(None)
    elif x[0] < 0.3:
        os._exit(3)
    elif x[0] < 0.45:
        sys.exit("diverged")
    elif x[0] < 0.55 and {hangs}:
        time.sleep(600)
    return x[0], 1 - x[0]
p = FunctionProblem(simulate, bounds=[(0, 1)])
"""
SLOW = """
import time
from moo_nas import FunctionProblem
def simulate(x):
    time.sleep(0.05)
    with open("calls", "a") as file:
        file.write(".")
    return x[0], 1 - x[0] + x[1]
p = FunctionProblem(simulate, bounds=[(0, 1)] * 2)
"""
FLAGS = {"algo": "nsga2,pesa2", "problem": "zdt1", "pop": 20, "evaluations": 40_000, "runs": 12}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("here")):
        return run_study(**FLAGS, workers=1)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("here"))


def assert_same(study, expected):
    pd.testing.assert_frame_equal(study.runs.drop(columns="seconds"), expected.runs.drop(columns="seconds"))
    pd.testing.assert_frame_equal(study.fronts, expected.fronts, check_exact=True)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_study_leaves_no_worker_and_resumes(expected, tmp_path, monkeypatch, number):
    flags = [f"--{name}={value}" for name, value in (FLAGS | {"out": tmp_path, "workers": 2, "runs": 5000}).items()]
    command = [sys.executable, "-m", "moo_nas", "benchmark", *flags]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            while not list(tmp_path.glob("runs/*/seed2-*.json")):
                assert process.poll() is None
                time.sleep(0.005)
            workers = process.children()
        finally:
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
        message = process.stderr.read()  # Ends only when every worker has closed its end too.
        status = process.wait()
    assert len(workers) >= 2
    assert "Traceback" not in message
    if number != signal.SIGKILL:
        assert (status, "the same command resumes" in message) == (128 + number, True)

    monkeypatch.setattr(Study, "report", lambda self, force: None)
    kept = open_study(tmp_path).runs
    resumed = run_study(**FLAGS, out=tmp_path, workers=1)
    assert len(kept.merge(resumed.runs)) == len(kept) > 0
    resumed.runs, resumed.fronts = (
        frame.query("seed <= 12").reset_index(drop=True) for frame in (resumed.runs, resumed.fronts)
    )
    assert_same(resumed, expected)


def test_a_cluster_that_loses_a_worker_gives_the_same_results(expected):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as local:
        doomed = [local.workers[0].pid]

        def kill_midway(progress):
            if progress.finished == 8 and doomed:
                os.kill(doomed.pop(), signal.SIGKILL)

        assert_same(run_study(**FLAGS, cluster=local.scheduler_address, progress=kill_midway), expected)
    assert not doomed


def test_a_cluster_that_does_not_answer_is_explained(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Dask scheduler answers"):
            run_study(**FLAGS, cluster=f"127.0.0.1:{silent.getsockname()[1]}")


def test_a_scheduler_that_dies_gives_a_message_and_no_traceback(tmp_path):
    script = (
        "import time; from distributed import LocalCluster\n"
        "cluster = LocalCluster(n_workers=1, threads_per_worker=1, processes=False, protocol='tcp', host='127.0.0.1',"
        " dashboard_address='127.0.0.1:0', worker_dashboard_address='127.0.0.1:0')\n"
        "print(cluster.scheduler_address, flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as scheduler:
        try:
            flags = FLAGS | {"out": tmp_path, "runs": 5000, "cluster": scheduler.stdout.readline().strip()}
            command = [sys.executable, "-m", "moo_nas", "benchmark", *(f"--{key}={flags[key]}" for key in flags)]
            process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
            while not list(tmp_path.glob("runs/*/seed2-*.json")):
                assert process.poll() is None
                time.sleep(0.01)
        finally:
            scheduler.kill()
    message = process.communicate(timeout=60)[1]
    assert (process.returncode, "stopped answering" in message, "same command resumes" in message) == (2, True, True)
    assert len(message.splitlines()) <= 3, message


@pytest.mark.parametrize("flags", [{"timeout": 1}, {"workers": 1}], ids=str)
def test_a_function_that_crashes_exits_or_hangs_fails_only_its_candidates(monkeypatch, flags):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("fragile.py").write_text(FRAGILE.format(hangs="timeout" in flags))
    (run,) = run_study(algo="nsga2", problem="fragile.py:p", pop=8, evaluations=8, seed=50, **flags).records()
    reasons = ["Segmentation fault", "status 3", "diverged"] + ["time limit"] * ("timeout" in flags)
    assert [reason for reason in reasons if reason in str(run.failures)] == reasons
    assert (run.evaluations, len(run.values) > 0) == (8, True)


def test_ctrl_c_keeps_what_a_slow_function_gave_in_every_worker():
    Path("slow.py").write_text(SLOW)
    flags = "benchmark --algo nsga2 --problem slow.py:p --pop 10 --evaluations 50 --runs 2 --workers 2 --noisy"
    command, calls = [sys.executable, "-m", "moo_nas", *flags.split()], Path("calls")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while not calls.exists() or calls.stat().st_size < 60:
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGINT)
        message = process.stderr.read()
    (kept,) = Path.cwd().glob("moo-nas-slow-*")
    assert f"Stopped. The work so far is safe in {kept}, and the same command resumes" in message
    assert "Traceback" not in message
    subprocess.run(command, check=True, capture_output=True)
    assert 100 <= calls.stat().st_size <= 110
