"""Loading compiled code takes most of a second, and compiling it longer. Few rows need neither."""

import _thread
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_NANOSECONDS = 5e8  # that loading takes
_spent = 0.0
watchers: list[Callable[[], None]] = []


def is_small_job(nanoseconds: float) -> bool:
    """Whether to do this in plain NumPy, where it takes about so long. The jobs add up."""
    global _spent
    _spent += nanoseconds
    return _spent < _NANOSECONDS and "numba" not in sys.modules


@contextmanager
def watching_compilation(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever code has to be compiled, not just loaded from the cache.

    A Ctrl-C that lands in one of LLVM's callbacks, where Python would drop it, is sent again.
    """

    def resend(lost: Any) -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(0.01, _thread.interrupt_main).start()
        else:
            usual(lost)

    usual, sys.unraisablehook = sys.unraisablehook, resend
    watchers.append(notify)
    try:
        yield
    finally:
        watchers.pop()
        sys.unraisablehook = usual
