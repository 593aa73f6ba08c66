"""Spreads work over threads or a cluster. It stops on Ctrl-C, and never changes a result."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from threadpoolctl import ThreadpoolController

from surefit.numerics.parameters import is_whole, require

Task = Callable[[Any, Any], Any]
Mapper = Callable[[Task, Any, Iterable[Any]], list[Any]]


class _Worker(threading.local):
    """What a pool's thread knows of its pool."""

    pool: ThreadPoolExecutor | None = None
    count = 1
    cancelled = threading.Event()


_worker = _Worker()


class _Cancelled(BaseException):
    """Like KeyboardInterrupt, it passes through code that handles errors."""


def stop_if_cancelled() -> None:
    """Call between batches of compiled work: only the main thread receives Ctrl-C."""
    if _worker.cancelled.is_set():
        raise _Cancelled


def for_both(work: Callable[[Any], None], first: Any, second: Any) -> None:
    """Work on two halves of a task. A thread that has run out of tasks takes the second."""
    _with_help(lambda _, half: work(half), None, (first, second))


def _with_help(task: Task, shared: Any, items: Iterable[Any]) -> list[Any]:
    """This thread works through the items, and any idle thread of its pool joins in."""
    waiting, results = deque(enumerate(items)), dict[int, Any]()

    def work() -> None:
        for place, item in _popped(waiting):
            stop_if_cancelled()
            results[place] = task(shared, item)

    offered, pool = [work], _worker.pool  # emptied, since the pool's queue keeps a cancelled offer
    helpers = min(len(waiting), _worker.count) - 1
    offers = [pool.submit(lambda: offered[0]()) for _ in range(helpers)] if pool else []
    try:
        work()
    finally:
        waiting.clear()
        wait(taken := [offer for offer in offers if not offer.cancel()])
        offered.clear()
    for offer in taken:
        offer.result()
    return [results[place] for place in range(len(results))]


def _popped(waiting: deque[Any]) -> Iterator[Any]:
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def side_by_side(run: Mapper, *chains: Callable[[], Any]) -> list[Any]:
    """Each may use `run` itself. Where one has work for a single thread, the others go on."""
    if isinstance(run, _Cluster):
        return [chain() for chain in chains]
    return run(lambda _, chain: chain(), None, [partial(copy_context().run, c) for c in chains])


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


single_threaded_blas = _SingleThreadedBlas()


def _on_a_cluster(task: Task, shared: Any, item: Any) -> Any:
    with single_threaded_blas:
        return task(shared, item)


@dataclass
class _Box:
    """Hides its content from Dask, which takes lists and tuples apart in search of tasks."""

    content: Any
    task: Any = None

    def open(self) -> Any:
        return self.content

    def run(self, shared: Any) -> Any:
        return _on_a_cluster(self.task, shared, self.content)


class _Cluster:
    """Runs tasks through joblib's active backend."""

    def __init__(self, backend: Any) -> None:
        self._client = getattr(backend, "client", None)
        self._sent: dict[int, tuple[Any, Any]] = {}

    def __call__(self, task: Task, shared: Any, items: Iterable[Any]) -> list[Any]:
        if self._client is None:
            from joblib import Parallel, delayed

            return Parallel(n_jobs=-1)(delayed(_on_a_cluster)(task, shared, item) for item in items)
        # joblib would send the data anew for each batch, so Dask's client is used directly. The
        # data goes once, as a task's result, which Dask restores if the workers that hold it die.
        if id(shared) not in self._sent:
            self._sent[id(shared)] = shared, self._client.submit(_Box(shared).open, pure=False)
        sent, submit = self._sent[id(shared)][1], self._client.submit
        return self._client.gather(
            [submit(_Box(item, task).run, sent, pure=False) for item in items]
        )


@contextmanager
def workers(n_jobs: int | None, most_threads: int = 2**31) -> Iterator[Mapper]:
    """Yield a function that returns [task(shared, item) for item in items].

    It uses the cluster that joblib's context names, or else `n_jobs` threads. joblib's own thread
    pool polls every 10 ms, which is longer than most of our tasks take.
    """
    from joblib.parallel import get_active_backend  # slow to import, and predicting needs none

    backend = get_active_backend()[0]
    with single_threaded_blas:
        if type(backend).__module__ != "joblib._parallel_backends" and n_jobs != 1:
            yield _Cluster(backend)
            return
        count = min(n_threads(n_jobs), most_threads)
        if count == 1:
            yield lambda task, shared, items: [task(shared, item) for item in items]
            return
        cancelled = threading.Event()

        def enrol() -> None:
            _worker.pool, _worker.count, _worker.cancelled = pool, count, cancelled

        pool = ThreadPoolExecutor(count, initializer=enrol)
        begun: list[Future[Any]] = []

        def run(task: Task, shared: Any, items: Iterable[Any]) -> list[Any]:
            if _worker.pool is pool:
                return _with_help(task, shared, items)
            begun.extend(pool.submit(task, shared, item) for item in items)
            results = [future.result() for future in begun]
            begun.clear()
            return results

        try:
            yield run
        finally:
            # A thread that is still in BLAS when Python exits would crash it, so this wait
            # outlasts a second Ctrl-C.
            while not cancelled.is_set() or not all(f.cancel() or f.done() for f in begun):
                with suppress(KeyboardInterrupt):
                    cancelled.set()
                    wait([future for future in begun if not future.cancel()])
            pool.shutdown()


def n_threads(n_jobs: int | None) -> int:
    from joblib.parallel import cpu_count, get_active_backend

    n_jobs = get_active_backend()[1] if n_jobs is None else n_jobs
    if n_jobs is None:
        return 1
    require(
        is_whole(n_jobs) and n_jobs != 0, "n_jobs", n_jobs, "a number of threads, or -1 for all"
    )
    return n_jobs if n_jobs > 0 else max(cpu_count() + 1 + n_jobs, 1)
