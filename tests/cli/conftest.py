import gc
import shlex
import signal
import sys

import pytest

from moo_nas import cli
from moo_nas.core.errors import notices


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs a `moo-nas` command line in this process, and gives its status, output and notices."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(signal, "signal", lambda number, handler: None)
    for name in ("freeze", "set_threshold"):
        monkeypatch.setattr(gc, name, lambda *thresholds: None)
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(notices, name, getattr(notices, name))

    def command(line):
        monkeypatch.setattr(sys, "argv", ["moo-nas", *shlex.split(line)])
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return ended.value.code, *capsys.readouterr()

    level = notices.level
    yield command
    notices.setLevel(level)
