"""How many cores there are, and keeping libraries from using more than their share."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import cv2
from threadpoolctl import OpenBLASController, ThreadpoolController

from indexer.aliases import T
from indexer.errors import InputError

# `map`, or a pool's, which spreads the calls over its threads.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

# Elsewhere, each thread has its own number of OpenMP threads.
_OPENMP_IS_SHARED = sys.platform == "win32"

_lock = threading.Lock()
_users = 0
_lent = ContextVar("lent", default=1)
_restore = ExitStack()
_faiss_settings: dict[int | None, tuple[int, int]] = {}  # by thread: its own, and how many hold it


def worker_count(requested: int | None) -> int:
    """The cores to keep busy: as asked, or all that affinity and container limits allow."""
    if requested is None:
        return _usable_cores()
    if requested < 1:
        raise InputError(f"The number of workers is {requested}; it must be at least 1.")
    return requested


@contextmanager
def lending_cores(count: int) -> Iterator[None]:
    """Let a model or a decoder that this thread calls use so many cores. No result changes."""
    token = _lent.set(count)
    try:
        yield
    finally:
        _lent.reset(token)


def lent_cores() -> int:
    return _lent.get()


class Helpers:
    """Idle threads, lent to one caller. Closing waits for what is running on them."""

    def __init__(self, pool: ThreadPoolExecutor, count: int) -> None:
        self.count, self._pool = count, pool
        self._started: list[Future[Any]] = []

    @property
    def room(self) -> int:
        """The cores for work beside the caller's: all, only if the machine has no more anyway."""
        return self.count if self.count >= _usable_cores() else self.count - 1

    def start(self, work: Callable[[], T]) -> Callable[[], T]:
        """Returns a function that waits for the result."""
        self._started.append(future := self._pool.submit(work))
        return future.result

    def map(self, function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
        """The caller works too, and each thread takes the next item without being woken."""
        waiting, results = deque(enumerate(items)), {}

        def drain() -> None:
            while True:
                try:
                    number, item = waiting.popleft()
                except IndexError:
                    return
                results[number] = function(item)

        others = [self.start(drain) for _ in range(min(self.count, len(waiting)) - 1)]
        try:
            with lending_cores(1):
                drain()
        finally:
            waiting.clear()
        for result in others:
            result()
        return [results[number] for number in range(len(results))]

    def close(self) -> None:
        wait([future for future in self._started if not future.cancel()])


@cache
def _usable_cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _blas(with_scipy: bool) -> ThreadpoolController:
    """The libraries loaded so far. SciPy brings one of its own, so its import renews the list."""
    # FAISS's own BLAS follows OpenMP, which `faiss_on_one_thread` sets.
    return ThreadpoolController().select(user_api="blas").select(threading_layer="pthreads")


@contextmanager
def single_threaded() -> Iterator[None]:
    """Hold BLAS and OpenCV to one thread each, and give the caller's settings back.

    Lookalike spreads whole images over the cores, which is faster and gives repeatable results.
    """
    global _users
    with _lock:
        if not _users:
            limit = _blas("scipy.linalg" in sys.modules).limit(limits=1)
            # Only the thread that set a limit may change it, and the last one out may be another.
            OpenBLASController.clear_controlling_thread()
            _restore.callback(OpenBLASController.clear_controlling_thread)
            _restore.callback(limit.restore_original_limits)
            _restore.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(1)
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


@contextmanager
def faiss_on_one_thread() -> Iterator[Any]:
    """The FAISS module, held to the calling thread. A search never needs to import it."""
    import faiss

    user = None if _OPENMP_IS_SHARED else threading.get_ident()
    with _lock:
        threads, holders = _faiss_settings.get(user, (faiss.omp_get_max_threads(), 0))
        _faiss_settings[user] = threads, holders + 1
        faiss.omp_set_num_threads(1)
    try:
        yield faiss
    finally:
        with _lock:
            if holders := _faiss_settings.pop(user)[1] - 1:
                _faiss_settings[user] = threads, holders
            else:
                faiss.omp_set_num_threads(threads)
