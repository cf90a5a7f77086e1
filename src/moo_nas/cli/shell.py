"""What every command shares: notices on standard error, short messages for mistakes, and a clean stop."""

import gc
import logging
import os
import signal
import sys
import threading
from typing import Any, NoReturn

import typer

from moo_nas.core.errors import UserError, notices

MISTAKE = 2
_GRACE_SECONDS = 10
_COLLECTING = 100_000, 3, 3
"""The garbage collector's thresholds. At Python's own, it takes a tenth of the time of importing."""


class Stopped(BaseException):
    """Ctrl-C or SIGTERM, with the signal's number."""


def application() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def invoke(app: typer.Typer, name: str) -> NoReturn:
    gc.set_threshold(*_COLLECTING)
    notices.setLevel(logging.INFO)
    notices.propagate = False
    notices.handlers = [_Notices()]
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    try:
        status = app(sys.argv[1:] or ["--help"], prog_name=name, standalone_mode=False)
    except Stopped as stop:
        print("Stopped.", *getattr(stop, "__notes__", ()), file=sys.stderr)
        status = 128 + stop.args[0]
    except typer.TyperException as error:
        status = _refuse(f"{getattr(error, 'format_message', error.__str__)()}\nSee: {name} --help")
    except UserError as error:
        status = _refuse(str(error))
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        status = _refuse(" ".join([f"{error.strerror or error}{where}.", *getattr(error, "__notes__", ())]))
    gc.freeze()  # Otherwise the interpreter spends its last moments collecting Numba's objects.
    sys.exit(status or 0)


def pairs(flag: str, items: list[str]) -> dict[str, str]:
    """Repeated KEY=VALUE options as a mapping."""
    for item in items:
        if not item.partition("=")[0].strip() or "=" not in item:
            raise UserError(f"{flag} takes KEY=VALUE, not {item!r}.")
    return {key.strip(): value for key, _, value in (item.partition("=") for item in items)}


class _Notices(logging.Handler):
    """Says each thing once, however many runs say it."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(message, file=sys.stderr)


def _stop(number: int, frame: Any) -> NoReturn:
    """Compiled code or a finaliser can swallow the exception. A study survives any end, so then just exit."""
    deadline = threading.Timer(_GRACE_SECONDS, os._exit, [128 + number])
    deadline.daemon = True
    deadline.start()
    raise Stopped(number)


def _refuse(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return MISTAKE
