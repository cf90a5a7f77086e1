"""Compiled kernels are kept on disk, so that only a first run waits for the compiler."""

import contextlib
import functools
import hashlib
import logging
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.runtime import rtsys


def keep_on_disk(kernel: Any) -> Any:
    """Where no folder can be written, as in some containers, each process compiles for itself."""
    if _folder() is not None and hasattr(kernel, "py_func"):
        kernel._cache = _in_folder(_Cache, kernel.py_func)
    return kernel


def external(function: Any, signature: Any) -> Any:
    """What kernels call in place of a C function. Numba would otherwise compile it again inside each of them."""
    return numba.types.ExternalFunction(f"{function.__module__}.{function.__qualname__}", signature)


def link(function: Any, signature: Any) -> None:
    """Compile a C function. This must be done before a kernel that calls it is compiled or loaded."""
    compiled: Any = CFunc(function, (signature.args, signature.return_type), {}, {"error_model": "numpy"})
    if _folder() is not None:
        compiled._cache = _in_folder(_CacheByName, function)
    compiled.compile()
    llvmlite.binding.add_symbol(external(function, signature).symbol, compiled.address)


def _in_folder(kind: type, function: Any) -> Any:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _folder()
    cache, numba.config.CACHE_DIR = kind(function), usual
    return cache


@functools.cache
def _folder() -> str | None:
    """One for this very source: Numba alone would not notice a change in a kernel's callee, or in a constant."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"moo_nas.compiling.jit" in source or path.stem in ("jit", "program", "operations"):
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("moo-nas") / "kernels"
    folder = Path(root) / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return str(folder)


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's own, but a damaged file only costs compiling again, and loading skips readying the compiler (0.3 s)."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:
            with contextlib.suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk
            super().save_overload(signature, compiled)


class _CacheByName(_Cache):
    """For a function whose name tells it from any other. Numba's digest of a closure differs in each process."""

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return signature, codegen.magic_tuple()


class _Compiling(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow, and adds up the time, which no run's `seconds` should count."""

    seconds, depth = 0.0, 0

    def on_start(self, compilation: Any) -> None:
        if not (self.seconds or self.depth) and compilation.data["dispatcher"].py_func.__module__.startswith(
            "moo_nas."
        ):
            logging.getLogger("moo_nas").info("Compiling for this machine. This takes some seconds, once.")
        if self.depth == 0:
            self.started = time.perf_counter()
        self.depth += 1

    def on_end(self, compilation: Any) -> None:
        self.depth -= 1
        if self.depth == 0:
            self.seconds += time.perf_counter() - self.started


compiling = _Compiling()
event.register("numba:compile", compiling)
