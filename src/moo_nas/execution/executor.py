"""The one way to have work done elsewhere. Candidates, trainings and a study's runs all go through it."""

import itertools
from collections.abc import Callable, Generator, Iterable
from concurrent import futures
from typing import Any, Self

Function = Callable[[Any], Any]


class WorkerLost(Exception):
    """A task crashed its process, or ran out of time. The message says which."""


class Executor:
    """Any number of threads may call it, each waiting for its own task. This base does it in that thread."""

    size = 1
    """How many tasks it does at once."""

    def call(self, function: Function, argument: Any, timeout: float | None = None) -> Any:
        """`function(argument)`, or what that raises, or `WorkerLost`.

        A function travels to each worker once, so large data belongs in it and not in the argument.
        """
        return function(argument)

    def cancel(self) -> None:
        """End the tasks asked for so far, whose callers get `CancelledError`, and stop the workers until needed."""

    def map(
        self, function: Function, arguments: Iterable[Any], timeout: float | None = None
    ) -> Generator[tuple[int, Any], None, None]:
        """Each argument's position with its result or its exception, as they finish. Leaving early cancels the rest."""
        waiting, running = enumerate(arguments), dict[futures.Future[Any], int]()
        with futures.ThreadPoolExecutor(max_workers=1024) as threads:
            try:
                while True:
                    for position, argument in itertools.islice(waiting, max(0, self.size - len(running))):
                        running[threads.submit(self.call, function, argument, timeout)] = position
                    if not running:
                        return
                    for future in futures.wait(running, timeout=1, return_when=futures.FIRST_COMPLETED).done:
                        if isinstance(error := future.exception(), KeyboardInterrupt):
                            raise error
                        yield running.pop(future), error or future.result()
            finally:
                while futures.wait(running, timeout=0.01).not_done:  # A thread may be about to start its task.
                    self.cancel()

    def close(self) -> None:
        """Stop for good."""
        self.cancel()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Threads(Executor):
    """Threads of this process, for tasks that mostly wait for `workers`. They end when those are closed."""

    def __init__(self, size: int, workers: Executor) -> None:
        self.size, self._workers = size, workers

    def cancel(self) -> None:
        self._workers.close()


class InProcess(Executor):
    """One task after another, here. Nothing has to travel, but nothing can stop a crash or a hang."""

    def map(
        self, function: Function, arguments: Iterable[Any], timeout: float | None = None
    ) -> Generator[tuple[int, Any], None, None]:
        for position, argument in enumerate(arguments):
            try:
                result = function(argument)
            except Exception as error:
                result = error
            yield position, result
