"""Threads for compiled work, which stop on Ctrl-C and never change a result."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import effective_n_jobs
from threadpoolctl import ThreadpoolController

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], list[Any]]

_worker = threading.local()


def stop_if_cancelled() -> None:
    """Call between batches of compiled work: only the main thread receives Ctrl-C."""
    if hasattr(_worker, "cancelled") and _worker.cancelled.is_set():
        raise CancelledError


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


class _SingleThreadedBlas:
    """BLAS rounds differently with more threads. The limit is global, so its users are counted."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._limit = _blas().limit(limits=1)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


_single_threaded_blas = _SingleThreadedBlas()


@contextmanager
def workers(n_jobs: int | None) -> Iterator[Mapper]:
    """Yield a `map` that keeps order and runs on `n_jobs` threads.

    joblib's own pool polls every 10 ms, which is longer than most of our tasks take.
    """
    count = effective_n_jobs(n_jobs)
    with _single_threaded_blas:
        if count == 1:
            yield lambda function, items: [function(item) for item in items]
            return
        cancelled = threading.Event()
        pool = ThreadPoolExecutor(
            count, initializer=lambda: setattr(_worker, "cancelled", cancelled)
        )
        try:
            yield lambda function, items: list(pool.map(function, items))
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)
