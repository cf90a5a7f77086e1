import os
import subprocess
import sys
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from operator import call

import psutil
import pytest

from moo_nas.evaluation import process
from moo_nas.evaluation.process import JobError
from moo_nas.evaluation.workers import ClusterWorkers, LocalWorkers


@pytest.fixture(params=["local", "cluster"])
def workers(request):
    if request.param == "local":
        with LocalWorkers(1) as local:
            yield local
        return
    from distributed import Client

    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with Client(protocol="tcp", processes=False, **options) as client, ClusterWorkers(client) as cluster:
        yield cluster


def test_a_bad_job_costs_only_itself(workers):
    assert workers.call(abs, -2, 60) == 2
    assert workers.call(print, "stray output must not garble the reply", 60) is None
    for function, argument, limit, cause in [
        (os._exit, 3, 60, "crashed with status 3"),
        (bytearray, 2**62, 60, "MemoryError"),
        (time.sleep, 60, 0.3, "time limit of 0.3 s"),
    ]:
        with pytest.raises(JobError, match=cause):
            workers.call(function, argument, limit)
        assert workers.call(abs, -5, 60) == 5


def test_a_function_travels_once_and_a_process_retires(monkeypatch):
    monkeypatch.setattr(process, "JOBS_PER_PROCESS", 3)
    counter = partial(next, iter(range(9)))
    with LocalWorkers(2) as workers:
        assert [workers.call(counter, None, 60) for _ in range(5)] == [0, 1, 2, 0, 1]


def test_closing_ends_jobs_without_blaming_them():
    with ThreadPoolExecutor(3) as threads:
        with LocalWorkers(1) as workers:
            workers.call(abs, 1, 60)
            futures = [threads.submit(workers.call, time.sleep, 600, 600) for _ in range(3)]
            time.sleep(0.2)
        assert all(isinstance(future.exception(30), CancelledError) for future in futures)


def test_each_gpu_gets_a_worker(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    with LocalWorkers() as workers:
        seen = [each.call(os.getenv, "CUDA_VISIBLE_DEVICES", 60) for each in workers._processes]
    assert seen == ["2", "5"]


def test_a_busy_worker_ends_with_a_killed_parent():
    script = (
        "import os, time, operator; from moo_nas.evaluation.workers import LocalWorkers; w = LocalWorkers(1);"
        "print(w.call(operator.call, os.getpid, 60), flush=True); w.call(time.sleep, 600, 600)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(300):
        try:
            if child.status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.1)
    pytest.fail("the worker outlived its parent")


def test_a_worker_that_died_while_idle_costs_nothing():
    with LocalWorkers(1) as workers:
        child = psutil.Process(workers.call(call, os.getpid, 60))
        child.kill()
        while child.status() != psutil.STATUS_ZOMBIE or child.num_threads() > 1:
            time.sleep(0.01)
        assert workers.call(abs, -1, 60) == 1
