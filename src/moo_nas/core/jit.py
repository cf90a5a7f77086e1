"""How code is compiled.

A compiled plugin is a `NamedTuple` of arrays and numbers whose methods are kernels. The call
`engine.select(...)` then means the same in Python and inside another kernel, so the run loop is written once
and serves compiled and plain plugins alike.

Two things that Numba does badly: it cannot type `:=` inside a condition, and the rows that `for row in matrix`
yields do not vectorise, so hot loops index instead.
"""

import functools
import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.extending import infer_getattr, intrinsic, lower_builtin

from moo_nas.core.errors import notices

types: Any = numba.types
Function = TypeVar("Function", bound=Callable[..., Any])

ZERO = cast(int, np.int64(0))
"""Given a literal 0, Numba compiles the callee a second time, for that value."""


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing. It counts no references, so a call costs nanoseconds."""
    return cast(Function, _compile(function, allocates=False))


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes arrays. A `kernel` may call it only if it returns none of them."""
    return cast(Function, _compile(function, allocates=True))


def portable(method: Function) -> Function:
    """A method that runs as a kernel when all the fields of its tuple are compiled, and as Python otherwise."""
    return cast(Function, _Portable(method))


def is_compiled(part: object) -> bool:
    """Whether our kernels may take `part`: not one from outside the package, whose edits the cache cannot see."""
    kind: Any = type(part)
    if not isinstance(part, tuple):
        return isinstance(part, np.ndarray | int | float)
    return kind.__module__.startswith("moo_nas.") and (not _is_mixed(kind) or all(map(is_compiled, part)))


@functools.cache
def _is_mixed(kind: type) -> bool:
    """Only a tuple with portable methods may hold plain objects."""
    return any(isinstance(member, _Portable) for member in vars(kind).values())


class _Portable:
    def __init__(self, method: Callable[..., Any]) -> None:
        self.plain = method
        self.compiled = kernel(method)

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        return functools.partial(self.compiled if is_compiled(instance) else self.plain, instance)


@functools.cache
def _cache_folder() -> str:
    """A folder for this very source: Numba alone would not notice a change in a kernel's callee."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        source = path.read_bytes()
        if b"moo_nas.core.jit" in source or path.stem in ("program", "operations"):  # kernels freeze their constants
            digest.update(source)
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("moo-nas") / "kernels"
    return str(Path(root) / digest.hexdigest()[:16])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without readying the whole compiler, which is a quarter of a short run's time.

    Our kernels need only the runtime. Others might need the symbols that the compiler's modules register.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _compile(function: Callable[..., Any], allocates: bool) -> Any:
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _cache_folder()
    try:
        compiled: Any = numba.njit(function, nogil=True, error_model="numpy", _nrt=allocates, no_cfunc_wrapper=True)
        compiled._cache = (_QuickCache if function.__module__.startswith("moo_nas.") else FunctionCache)(function)
        return compiled
    finally:
        numba.config.CACHE_DIR = usual


@functools.cache
def _call_template(method: Any) -> Any:
    """Teach Numba that calling `method` on a tuple is calling the kernel with the tuple first."""
    callee = types.Dispatcher(method)

    def generic(template: Any, arguments: Any, keywords: Any) -> Any:
        arguments = (template.this, *map(types.unliteral, arguments))
        return callee.get_call_type(template.context, arguments, keywords).as_method()

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_function(callee, signature)(builder, arguments)

    lower_builtin(method.py_func, types.VarArg(types.Any))(lower)
    return type("Call", (AbstractTemplate,), {"key": staticmethod(method.py_func), "generic": generic})


def _resolve_method(template: Any, owner: Any, name: str) -> Any:
    method = getattr(owner.instance_class, name, None)
    method = method.compiled if isinstance(method, _Portable) else method
    return types.BoundFunction(_call_template(method), owner) if isinstance(method, Dispatcher) else None


infer_getattr(type("Methods", (AttributeTemplate,), {"key": types.BaseNamedTuple, "generic_resolve": _resolve_method}))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once why a first run is slow."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("moo_nas."):
            self.announced = True
            notices.info("Compiling for this machine. This takes some seconds, once.")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


@kernel
def copy(source: Any, target: Any) -> int:
    """Copy a vector to the start of another and return its length; slice assignment would allocate."""
    for index in range(len(source)):
        target[index] = source[index]
    return len(source)


@kernel
def call_python(address: int, argument: int) -> None:
    """Call the function with this `id`, which the caller keeps alive. What it raises comes out of the kernel."""
    _call_python(address, argument)


def _typed_call(typing: Any, address: Any, argument: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        boxed = python.long_from_longlong(arguments[1])
        returned = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), [boxed])
        python.decref(boxed)
        python.decref(returned)
        python.gil_release(lock)
        with builder.if_then(builder.icmp_unsigned("==", returned, python.get_null_object()), likely=False):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), lower


_call_python: Any = intrinsic(_typed_call)
