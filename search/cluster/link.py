"""Calls functions on particular Dask workers, and notices when one has gone."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future, wait
from typing import Any

from indexer.clusters import CONNECT_SECONDS, connect

_CHECK_SECONDS = 0.25
# A worker's first call may compile kernels, and a query may wait behind others.
_ANSWER_SECONDS = 180.0


class WorkerLostError(Exception):
    """Its text says how."""


class Link:
    """Safe to share between threads. It goes around Dask's tasks, which cost 6 to 13 ms each."""

    def __init__(self, address: str) -> None:
        self.address, self._client = address, connect(address)

    def workers(self) -> dict[str, int]:
        """The threads of each."""
        try:
            return dict(self._start(self._client.nthreads).result(CONNECT_SECONDS))
        except (OSError, RuntimeError, CancelledError):
            raise WorkerLostError("its scheduler has gone") from None

    def call(self, worker: str, function: Callable[..., Any], *arguments: object) -> Any:
        # Dask itself would go on trying to reach a dead worker for half a minute.
        began = time.monotonic()
        try:
            answer = self._start(lambda: self._client.run(function, *arguments, workers=[worker]))
            while not wait([answer], _CHECK_SECONDS).done:
                if worker not in self.workers() or time.monotonic() - began > _ANSWER_SECONDS:
                    answer.cancel()
                    raise WorkerLostError(f"its worker {worker} does not answer")
            return answer.result()[worker]
        except (OSError, RuntimeError, CancelledError, KeyError):
            raise WorkerLostError(f"its worker {worker} has gone") from None

    def close(self) -> None:
        self._client.close(timeout=CONNECT_SECONDS)

    def _start(self, begin: Callable[[], Coroutine[Any, Any, Any]]) -> Future[Any]:
        async def run() -> Any:
            return await begin()

        if self._client.status != "running":
            raise OSError
        return asyncio.run_coroutine_threadsafe(run(), self._client.loop.asyncio_loop)
