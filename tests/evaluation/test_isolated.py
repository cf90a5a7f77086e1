import ctypes
import os
import sys
import threading
import time

import numpy as np
import pytest

from moo_nas import FunctionProblem, UserError, optimize, start

CAUSES = ["Segmentation fault", "exited with status 3", "no licence", "time limit of 2 s"]


def treacherous(x):
    if x[1] > 0.95:
        ctypes.string_at(0)
    if x[1] > 0.9:
        os._exit(3)
    if x[1] > 0.85:
        sys.exit("no licence")
    if x[1] > 0.8:
        time.sleep(600)
    return x[0], 1 - x[0] + x[1]


@pytest.mark.parametrize("workers", [1, 2])
def test_a_crash_an_exit_or_a_hang_fails_one_candidate_with_its_reason(workers):
    problem = FunctionProblem(treacherous, bounds=[(0, 1)] * 2)
    log = optimize(problem, "nsga2", pop_size=24, evaluations=24, workers=workers, timeout=2, seed=1).log
    expected = np.select([log["x1"] > limit for limit in (0.95, 0.9, 0.85, 0.8)], CAUSES, "")
    assert set(expected) == {"", *CAUSES}
    assert all(
        cause in reason and bool(cause) == bool(reason) for cause, reason in zip(expected, log["reason"], strict=True)
    )


def test_a_crash_in_a_vectorized_function_fails_only_its_row():
    def rows(x):
        return os._exit(1) if (x[:, 1] == x_at_fault).any() else x

    x_at_fault = start(FunctionProblem(bounds=[(0, 1)] * 2), pop_size=6).ask()[1][1]
    result = optimize(
        FunctionProblem(rows, bounds=[(0, 1)] * 2, vectorized=True), "nsga2", pop_size=6, evaluations=6, workers=2
    )
    assert result.log["status"].tolist() == ["ok", "failed", "ok", "ok", "ok", "ok"]


def test_an_exit_fails_one_candidate_without_workers_too():
    result = optimize(
        FunctionProblem(lambda x: sys.exit(2) if x[0] > 0.9 else x, bounds=[(0, 1)] * 2), "nsga2", evaluations=100
    )
    assert list(result.failure_reasons) == ["SystemExit: 2"] and len(result.F) > 0


def test_a_steady_state_engine_says_which_batch_keeps_workers_busy_and_resumes_with_it(caplog, tmp_path):
    problem = FunctionProblem(lambda x: x, bounds=[(0, 1)] * 2)
    optimize(problem, "moead", pop_size=10, evaluations=30, workers=2, checkpoint=tmp_path / "run.npz")
    assert "moead takes batch=10" in caplog.text
    resumed = optimize(problem, "moead", pop_size=10, evaluations=60, checkpoint=tmp_path / "run.npz")
    assert resumed.texts == optimize(problem, "moead", pop_size=10, evaluations=60, batch=10).texts


def test_options_without_effect_say_so(caplog):
    start("zdt1", "paes", workers=3, batch=1)
    start("zdt1", "nsga2", pop_size=77, batch=4)
    assert "3 workers will stay idle" in caplog.text and "batch has no effect on nsga2" in caplog.text


def test_a_problem_that_cannot_travel_is_refused():
    lock = threading.Lock()
    with pytest.raises(UserError, match="cannot be sent to another process"):
        optimize(FunctionProblem(lambda x: lock and x, bounds=[(0, 1)] * 2), timeout=1)
