"""The decorator for all compiled code.

numba's cache misses a change in another file, so a call into one needs `compiled_with`.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_VECTOR_MATH = {"nsz", "contract", "reassoc"}


def _jit(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # nowhere to keep compiled code
        return numba.njit(function, **options)


def compiled(function: Function) -> Function:
    """Compile on first use, with arithmetic exactly as written. Calls release the GIL."""
    return _jit(function)


def vectorised(function: Function) -> Function:
    """Like `compiled`, but free to reorder floating-point arithmetic."""
    return _jit(function, fastmath=_VECTOR_MATH)


def fused(function: Function) -> Function:
    """Like `compiled`, but free to fuse a multiplication with an addition."""
    return _jit(function, fastmath={"contract"})


def compiled_with(*modules: ModuleType) -> Callable[[Function], Function]:
    """Like `compiled`, for a caller of these modules. Their text names its cache entry."""
    digest = zlib.crc32(b"".join(Path(module.__file__ or "").read_bytes() for module in modules))

    def decorate(function: Function) -> Function:
        function.__qualname__ += f"_{digest:x}"
        return _jit(function)

    return decorate


@contextmanager
def watching_compilation(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever code has to be compiled, not just loaded from the cache."""

    class Watcher(event.Listener):
        def on_start(self, _: Any) -> None:
            notify()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Watcher()):
        yield
