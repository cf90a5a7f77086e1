"""How code is compiled.

A compiled plugin is a `NamedTuple` of arrays and numbers whose methods are kernels. The call `engine.select(...)`
then means the same in Python and inside another kernel, so the loop is written once for compiled and plain plugins.

Three things to know. Compiled methods that share a name must take as many arguments. Numba cannot type `:=` inside
a condition. And the rows that `for row in matrix` yields do not vectorise, so hot loops use an index.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import overload, overload_method, register_jitable

from moo_nas.compiling.cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

ZERO = cast(int, np.int64(0))
"""Given a literal 0, Numba compiles the callee a second time, for that value."""


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing. It counts no references, so a call costs nanoseconds."""
    return cast(Function, _compile(function, allocates=False))


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes arrays. A `kernel` may call it only if it returns none of them."""
    return cast(Function, _compile(function, allocates=True))


def inner_kernel(function: Function) -> Function:
    """A `kernel` that only kernels call. It needs no entry from Python, which takes long to compile for a big tuple."""
    return cast(Function, register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function))


def portable(method: Function) -> Function:
    """A method that runs as a kernel when all the fields of its tuple are compiled, and as Python otherwise."""
    return cast(Function, _Portable(method))


def is_compiled(part: object) -> bool:
    """Whether our kernels may take `part`: not one from outside the package, whose edits the cache cannot see."""
    kind: Any = type(part)
    if not isinstance(part, tuple):
        return isinstance(part, np.ndarray | int | float)
    return kind.__module__.startswith("moo_nas.") and (not _portable_methods(kind) or all(map(is_compiled, part)))


def interpreted(part: Any) -> Any:
    """The same tuple, with its own portable methods in Python. What they call stays compiled."""
    return _interpreted(cast(Any, type(part)))(*part)


@functools.cache
def _interpreted(kind: type) -> Any:
    return type(kind.__name__, (kind,), _portable_methods(kind) | {"__module__": "interpreted"})


@functools.cache
def _portable_methods(kind: type) -> dict[str, Any]:
    return {name: member.py_func for name, member in vars(kind).items() if isinstance(member, _Portable)}


class _Portable:
    def __init__(self, method: Callable[..., Any]) -> None:
        self.py_func, self.compiled = method, kernel(method)

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        return functools.partial(self.compiled if is_compiled(instance) else self.py_func, instance)


def _compile(function: Callable[..., Any], allocates: bool) -> Any:
    # A call passes every field of a method's tuple, which costs more than most methods do.
    is_method = "." in function.__qualname__
    inlined = is_method and not allocates and function.__name__ not in ("select", "survive")
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": allocates, "forceinline": inlined}
    if is_method:

        @overload(_method_named(function), strict=False, jit_options=options)  # type: ignore[untyped-decorator]
        def implementation(owner: Any, *arguments: Any) -> Any:
            return function if getattr(owner.instance_class, function.__name__).py_func is function else None

    return keep_on_disk(numba.njit(function, nogil=True, **options))


_methods: dict[str, Any] = {}


def _method_named(method: Callable[..., Any]) -> Any:
    """What Numba calls for any tuple's method of this name. A field of that name still comes first."""
    name = method.__name__
    if name not in _methods:
        declaration = functools.wraps(method)(lambda *arguments: None)
        _methods[name] = overload_method(numba.types.BaseTuple, name, strict=False)(declaration)
    first = _methods[name].__wrapped__
    if first.__code__.co_argcount != method.__code__.co_argcount:
        raise TypeError(f"{method.__qualname__} needs as many arguments as {first.__qualname__}, or another name.")
    return _methods[name]


@kernel
def copy(source: Any, target: Any) -> int:
    """Copy a vector to the start of another and return its length; slice assignment would allocate."""
    for index in range(len(source)):
        target[index] = source[index]
    return len(source)


_address = numba.types.intp
_lock = numba.types.ExternalFunction("PyGILState_Ensure", numba.types.intc())
_unlock = numba.types.ExternalFunction("PyGILState_Release", numba.types.void(numba.types.intc))
_next = numba.types.ExternalFunction("PyIter_Next", _address(_address))
_release = numba.types.ExternalFunction("Py_DecRef", numba.types.void(_address))


@kernel
def resume(generator: int) -> bool:
    """Run the Python generator with this `id` to its next `yield`; False if it ends. It must not raise."""
    lock = _lock()
    yielded = _next(generator)
    _release(yielded)
    _unlock(lock)
    return bool(yielded != 0)
