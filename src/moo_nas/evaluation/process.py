"""One replaceable child process. A crash, a hang or a leak in it never reaches the search.

It is a fresh interpreter rather than a `multiprocessing` child, so users' scripts need no `__main__`
guard and a Dask worker may start one.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from typing import IO, Any, cast

JOBS_PER_PROCESS = 200
"""Deep-learning frameworks keep a little of every network, so a process retires after so many."""


class JobError(Exception):
    """A job raised, crashed its process or ran out of time."""


class Process:
    """Calls functions in a child, which starts on first use and again after it is lost."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = dict(environment or {})
        self._child: subprocess.Popen[bytes] | None = None
        self._function: object = None
        self._jobs = 0

    def call(self, function: Callable[[Any], Any], argument: Any, limit: float) -> Any:
        """`function(argument)` within `limit` seconds. The child keeps the function between calls."""
        if self._child is None or self._child.poll() is not None or self._jobs >= JOBS_PER_PROCESS:
            self._start()
        child, late = cast("subprocess.Popen[bytes]", self._child), threading.Event()

        def expire() -> None:
            late.set()
            child.kill()

        timer = threading.Timer(limit, expire)
        timer.daemon = True
        timer.start()
        try:
            _send(child.stdin, (None if function is self._function else function, argument))
            self._function, self._jobs = function, self._jobs + 1
            error, result = _receive(child.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            cause = f"ran past the time limit of {limit:g} s" if late.is_set() else self._cause_of_death(child)
            self.close()
            raise JobError(cause) from None
        finally:
            timer.cancel()
        if error:
            self.close()  # After running out of memory, say, the framework cannot be trusted.
            raise JobError(error)
        return result

    def interrupt(self) -> None:
        """End the job in progress, from any thread."""
        if child := self._child:
            child.kill()

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            with contextlib.suppress(OSError), self._log, child:
                child.kill()

    def _start(self) -> None:
        self.close()
        self._function, self._jobs = None, 0
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **self._environment, "PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )

    def _cause_of_death(self, child: "subprocess.Popen[bytes]") -> str:
        status = child.wait()
        if status == -9:
            return "its worker was killed, perhaps for lack of memory"
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return f"its worker crashed with status {status}. {last_words}".strip()


def serve() -> None:
    """The child's loop. It ends as soon as the parent does, even in the middle of a job."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(_receive(sys.stdin.buffer))
        except Exception as error:
            print(repr(error), file=sys.stderr, flush=True)
            os._exit(1)

    threading.Thread(target=listen, daemon=True).start()
    function: Any = None
    while True:
        replacement, argument = requests.get()
        function = function if replacement is None else replacement
        try:
            _send(replies, ("", function(argument)))
        except Exception as error:
            _send(replies, (f"{type(error).__name__}: {error}"[:500], None))


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe is not None
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _receive(pipe: IO[bytes] | None) -> Any:
    assert pipe is not None
    return pickle.load(pipe)  # noqa: S301 - a private pipe between a process and its own child
