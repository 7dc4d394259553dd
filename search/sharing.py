"""Shares some cores between the searches of any number of threads."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from indexer.cores import Helpers, lending_cores, single_threaded


class SharedCores:
    def __init__(self, count: int) -> None:
        self.count, self.pool = count, ThreadPoolExecutor(count)
        self._entrance, self._counting = threading.Lock(), threading.Condition()
        self._free, self._searches = threading.Semaphore(count), 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Let the searches under way finish, and hold back all that `enter` later."""
        with self._entrance, self._counting:
            self._counting.wait_for(lambda: not self._searches)
            yield

    def enter(self) -> None:
        with self._entrance:
            pass

    @contextmanager
    def core(self, spread: bool) -> Iterator[Helpers | None]:
        """Wait for a free core, however many threads call. A lone call may `spread` over all."""
        with self._counting:
            self._searches += 1
        try:
            with self._free, single_threaded():
                if spread and self.count > 1 and self._searches == 1:
                    with (
                        closing(Helpers(self.pool, self.count)) as helpers,
                        lending_cores(self.count),
                    ):
                        yield helpers
                else:
                    yield None
        finally:
            with self._counting:
                self._searches -= 1
                self._counting.notify_all()

    def close(self) -> None:
        self.pool.shutdown(cancel_futures=True)
