"""The errors and notices that users see."""

import contextlib
import difflib
import functools
import importlib
import logging
from collections.abc import Iterable, Iterator
from types import ModuleType

notices = logging.getLogger("moo_nas")
"""Warnings always show; the command line also shows the info level. Both go to standard error."""


@functools.cache
def warn_once(message: str) -> None:
    """For what every run of a study would repeat."""
    notices.warning(message)


@contextlib.contextmanager
def silenced() -> Iterator[None]:
    """No notices, for work on a table whose choices have been announced."""
    before, notices.disabled = notices.disabled, True
    try:
        yield
    finally:
        notices.disabled = before


class UserError(ValueError):
    """A mistake that the user can mend. The message names the cause and the fix, in one or two lines."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name that does not exist, with the nearest one that does."""
    names = list(known)
    preferred = sorted(names, key=lambda each: each[:1] != name[:1].lower())  # a tie goes to the same initial
    likeness = {each: difflib.SequenceMatcher(None, each, name.lower()).ratio() for each in preferred}
    nearest = max(likeness, key=likeness.__getitem__, default="")
    hint = f" Did you mean {nearest!r}?" if likeness.get(nearest, 0) >= 0.6 else ""
    shown = ", ".join(names[:50]) + (", ..." if len(names) > 50 else "")
    return UserError(f"Unknown {kind} {name!r}.{hint}\nChoose from: {shown or 'there are none'}.")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise missing_extra(module, extra) from error


def missing_extra(module: str, extra: str) -> UserError:
    """The error for an optional dependency that is not installed."""
    return UserError(
        f'This needs {module}, which is not installed.\nInstall the {extra} extra: pip install "moo-nas[{extra}]"'
    )
