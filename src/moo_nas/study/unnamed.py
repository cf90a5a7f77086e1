"""The folder of a study that was given none. It stays if its work was costly, or is unfinished."""

import contextlib
import itertools
import json
import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path

from moo_nas.core.errors import UserError
from moo_nas.data.fingerprint import digest
from moo_nas.study.folder import LOCK, Folder, claimed
from moo_nas.study.methods import MethodRecord

COSTLY_SECONDS = 10.0
"""Of search, in all runs together."""


@contextlib.contextmanager
def claimed_for(methods: Sequence[MethodRecord]) -> Iterator[Path]:
    """Its name follows from the plan and the user's code, so the same command finds it. Finished ones are left be."""
    plan = json.dumps([vars(method) | {"commands": None} for method in methods], sort_keys=True)
    words = re.sub("[^a-z0-9]+", "-", Path(methods[0].problem).stem.lower())[:30]
    name = f"moo-nas-{words}-{digest(plan, 8)}"
    parent = Path.cwd() if os.access(Path(), os.W_OK) else Path(tempfile.gettempdir())
    with contextlib.ExitStack() as stack:
        for number in itertools.count(1):
            path = parent / (name if number == 1 else f"{name}-{number}")
            with contextlib.suppress(UserError, FileNotFoundError), contextlib.ExitStack() as attempt:
                attempt.enter_context(claimed(path, patience=0))
                if not (folder := Folder(path)).methods or any(map(folder.pending, folder.methods)):
                    stack.callback(_remove_if_empty, path)
                    stack.push(attempt.pop_all())
                    break
        yield path


def discard(folder: Folder) -> None:
    """Move the study to a temporary place, which lasts as long as `folder`."""
    temporary = Path(tempfile.mkdtemp(prefix="moo-nas-"))
    weakref.finalize(folder, shutil.rmtree, temporary, ignore_errors=True)
    for path in folder.path.iterdir():
        if path.name != LOCK:
            shutil.move(path, temporary)
    folder.path = temporary


def _remove_if_empty(path: Path) -> None:
    with contextlib.suppress(OSError):
        if all(each.name == LOCK for each in path.iterdir()):
            shutil.rmtree(path)
