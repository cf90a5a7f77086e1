import ctypes
import logging
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from operator import call

import psutil
import pytest

from moo_nas.core.errors import notices
from moo_nas.execution.cluster import Cluster
from moo_nas.execution.executor import InProcess, WorkerLost
from moo_nas.execution.processes import Processes
from moo_nas.execution.worker import Unsendable


@pytest.fixture(params=["local", "cluster"])
def executor(request):
    if request.param == "local":
        with Processes(1) as local:
            yield local
        return
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    local = LocalCluster(n_workers=1, threads_per_worker=1, protocol="tcp", processes=False, **options)
    with local, Cluster(local.scheduler_address) as cluster:
        yield cluster


def ended(process):
    for _ in range(300):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.1)
    return False


def test_a_crash_an_exit_or_a_hang_fails_one_task_with_its_reason(executor):
    tasks = {
        "exited with status 3": partial(os._exit, 3),
        "crashed (Segmentation fault)": lambda: ctypes.string_at(0),
        "sys.exit('enough')": partial(sys.exit, "enough"),
        "time limit of 2 s": partial(time.sleep, 60),
    }
    outcomes = dict(executor.map(call, [*tasks.values(), partial(bytearray, 2**62), partial(abs, -5)], timeout=2))
    for position, reason in enumerate(tasks):
        assert isinstance(outcomes[position], WorkerLost)
        assert reason in str(outcomes[position])
    assert (type(outcomes[4]), outcomes[5]) == (MemoryError, 5)


def test_closing_ends_tasks_without_blaming_them(executor):
    with ThreadPoolExecutor(3) as threads:
        worker = psutil.Process(executor.call(call, os.getpid))
        futures = [threads.submit(executor.call, time.sleep, 600) for _ in range(3)]
        time.sleep(0.3)
        executor.close()
        assert all(isinstance(future.exception(30), CancelledError) for future in futures)
    assert ended(worker)
    with pytest.raises(CancelledError):
        executor.call(abs, 1)


def test_a_cancelled_task_may_save_its_work(tmp_path):
    def task(_):
        try:
            (tmp_path / "started").touch()
            time.sleep(600)
        except KeyboardInterrupt:
            (tmp_path / "saved").touch()
            raise

    with ThreadPoolExecutor() as threads, Processes(1, grace=30) as workers:
        future = threads.submit(workers.call, task, None)
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
    assert (type(future.exception()), (tmp_path / "saved").exists()) == (CancelledError, True)


def test_what_cannot_travel_is_refused(executor):
    with pytest.raises(Unsendable, match="lock"):
        executor.call(partial(print, threading.Lock()), None)


def test_in_this_process_an_exception_fails_one_task():
    outcomes = dict(InProcess().map(lambda x: 1 / x, [0, 2]))
    assert (type(outcomes[0]), outcomes[1]) == (ZeroDivisionError, 0.5)


def test_a_function_travels_once_and_a_process_retires():
    counter = partial(next, iter(range(9)))
    with Processes(2, lifetime=3) as workers:
        assert [workers.call(counter, None) for _ in range(5)] == [0, 1, 2, 0, 1]


def test_a_quiet_worker_has_its_environment_and_sends_only_notices(capfd, caplog):
    with Processes(1, [{"CUDA_VISIBLE_DEVICES": "5"}], quiet=True) as workers:
        assert workers.call(os.getenv, "CUDA_VISIBLE_DEVICES") == "5"
        workers.call(print, "a banner")
        workers.call(notices.warning, "100% sure")
    assert (capfd.readouterr().out, caplog.record_tuples) == ("", [("moo_nas", logging.WARNING, "100% sure")])


def test_a_crash_is_seen_though_a_child_of_the_task_lives_on():
    def task(_):
        multiprocessing.get_context("fork").Process(target=time.sleep, args=[600]).start()
        os._exit(4)

    with Processes(1) as workers, pytest.raises(WorkerLost, match="status 4"):
        workers.call(task, None, 60)


def test_a_killed_parent_leaves_no_process_behind():
    script = (
        "import os; from moo_nas.execution.processes import Processes\n"
        "Processes(1).call(os.system, 'echo started; sleep 600')"
    )
    with psutil.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        family = parent.children(recursive=True)
        parent.kill()
    assert len(family) >= 2
    assert all(map(ended, family))


@pytest.mark.parametrize("executor", ["cluster"], indirect=True)
def test_a_killed_client_leaves_no_process_on_the_cluster(executor, tmp_path):
    script = (
        "import os, sys; from moo_nas.execution.cluster import Cluster\n"
        "Cluster(sys.argv[1]).call(os.system, f'echo $PPID $$ > {sys.argv[2]}; sleep 600')"
    )
    with psutil.Popen([sys.executable, "-c", script, executor._address, tmp_path / "pids"]) as client:
        while not (tmp_path / "pids").exists() or not (pids := (tmp_path / "pids").read_text().split()):
            assert client.poll() is None
            time.sleep(0.05)
        family = [psutil.Process(int(pid)) for pid in pids]
        client.kill()
    assert all(map(ended, family))


def test_a_worker_that_died_while_idle_costs_nothing():
    with Processes(1) as workers:
        child = psutil.Process(workers.call(call, os.getpid))
        child.kill()
        while child.status() != psutil.STATUS_ZOMBIE or child.num_threads() > 1:
            time.sleep(0.01)
        assert workers.call(abs, -1) == 1
