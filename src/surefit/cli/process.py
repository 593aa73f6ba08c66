"""The process's edges: output that cannot be written, and signals that end it."""

import atexit
import errno
import gc
import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from surefit.numerics.errors import InputError

_interrupted = threading.Event()


class Terminated(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, so that drafts are removed."""

    def __init__(self, number: int) -> None:
        self.status = 128 + number


class _Output(io.FileIO):
    """A reader that leaves, as `head` does, is no fault, and must not change the exit status."""

    reports = False
    _lost = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._lost else super().write(data)
        except OSError as error:
            self._lost = True
            # On Windows, a closed pipe can be an invalid argument.
            if (
                self.reports
                and not isinstance(error, BrokenPipeError)
                and error.errno != errno.EINVAL
            ):
                message = f"Cannot write the output: {error.strerror}. Send it somewhere else."
                raise InputError(message) from None
            return len(data)


def _guarded(stream: TextIO | None, original: TextIO | None, reports: bool) -> TextIO:
    if stream is None:  # closed by the shell
        return io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")
    if stream is not original or stream.isatty():
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        return stream
    stream.flush()
    raw = _Output(stream.fileno(), "w", closefd=False)
    raw.reports = reports
    return io.TextIOWrapper(
        io.BufferedWriter(raw), stream.encoding, "backslashreplace", line_buffering=not reports
    )


def _terminate(number: int, _: Any) -> None:
    raise Terminated(number)


def _interrupt(*_: Any) -> None:
    _interrupted.set()
    if not isinstance(sys.exc_info()[1], KeyboardInterrupt):  # or it would cut the clean-up short
        raise KeyboardInterrupt


def take_over() -> None:
    """For a process that runs one command, and ends."""
    # Importing and compiling make millions of objects that last. Searching them for cycles,
    # on the way and at the exit, would take a sixth of a first run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C comes out as itself, and not after the block, when only the exit is left."""
    try:
        yield
    except Exception:
        if _interrupted.is_set():  # a compiled module that is loading turns it into an ImportError
            raise KeyboardInterrupt from None
        raise
    finally:
        if signal.getsignal(signal.SIGINT) is _interrupt:
            signal.signal(signal.SIGINT, signal.SIG_IGN)


@contextmanager
def guarding() -> Iterator[None]:
    with ExitStack() as stack:
        stack.enter_context(redirect_stdout(_guarded(sys.stdout, sys.__stdout__, reports=True)))
        stack.enter_context(redirect_stderr(_guarded(sys.stderr, sys.__stderr__, reports=False)))
        if threading.current_thread() is threading.main_thread():
            for number in (s for s in signal.Signals if s.name in ("SIGTERM", "SIGHUP")):
                if signal.getsignal(number) == signal.SIG_DFL:
                    signal.signal(number, _terminate)
                    stack.callback(signal.signal, number, signal.SIG_DFL)
        yield


_PATIENCE = 10  # seconds


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install surefit with its extra, [cluster]."
        ) from None
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers. Start some.") from None
        with parallel_config(backend="dask"):
            yield
