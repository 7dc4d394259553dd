"""Lets objects prepare for a fork of the process, as gunicorn and multiprocessing make."""

import os
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Generic

from indexer.aliases import T


class ForkGuard(Generic[T]):
    """Enters a context for each guarded object before a fork, and leaves it in both processes."""

    def __init__(self, context: Callable[[T], AbstractContextManager[None]]) -> None:
        self._context = context
        self._guarded: weakref.WeakSet[T] = weakref.WeakSet()
        self._lock, self._entered = threading.Lock(), ExitStack()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._enter, after_in_parent=self._leave, after_in_child=self._leave
            )

    def guard(self, item: T) -> None:
        with self._lock:
            self._guarded.add(item)

    def _enter(self) -> None:
        self._lock.acquire()
        for item in self._guarded:
            self._entered.enter_context(self._context(item))

    def _leave(self) -> None:
        try:
            self._entered.close()
        finally:
            self._lock.release()
