"""Takes a server's changes in turn, and retrains its index while there are none."""

import asyncio
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from indexer.aliases import StrPath
from indexer.choices import WAIT_SECONDS
from indexer.errors import IndexBusyError, LookalikeError
from indexer.ingest.keyed import CommitReport, KeyedWriter, retrain_if_due
from indexer.ingest.update import BuildOptions
from indexer.progress import Progress, silent
from indexer.store.files import IndexFolder
from indexer.store.status import RETRAINING_DUE

MOST_WAITING = 32  # Each holds its upload in memory.

_QUIET_SECONDS = 2.0
_RETRAINED_AT_ONCE = 16  # images. A request never waits for more than these to be read again.


class _GiveWayError(Exception):
    pass


class Writes:
    """It holds the index's lock only during a change, so other programs can write in between."""

    def __init__(
        self, index: StrPath, model: str | None, model_dir: StrPath | None, workers: int | None
    ) -> None:
        self._folder, self._thread = IndexFolder(index), ThreadPoolExecutor(1)
        self._options = BuildOptions(model, model_dir, workers, wait=WAIT_SECONDS)
        self._waiting, self._wanted = 0, threading.Event()
        self._is_closed = False
        with suppress(IndexBusyError):  # Then there is an index already.
            KeyedWriter(self._folder, replace(self._options, wait=0), silent).close(commit=False)

    async def commit(self, change: Callable[[KeyedWriter], object]) -> CommitReport:
        if self._waiting >= MOST_WAITING:
            raise IndexBusyError(f"{MOST_WAITING} changes are waiting already. Try again shortly.")
        self._waiting += 1
        self._wanted.set()
        try:
            report = await asyncio.wrap_future(self._thread.submit(self._commit, change))
        finally:
            self._waiting -= 1
        if RETRAINING_DUE in report.notes and not (self._waiting or self._is_closed):
            self._wanted.clear()
            self._thread.submit(self._retrain)
        return replace(report, notes=[note for note in report.notes if note != RETRAINING_DUE])

    def close(self) -> None:
        self._is_closed = True
        self._wanted.set()
        self._thread.shutdown(cancel_futures=True)

    def _commit(self, change: Callable[[KeyedWriter], object]) -> CommitReport:
        writer = KeyedWriter(self._folder, self._options, silent, _RETRAINED_AT_ONCE)
        try:
            change(writer)
            return writer.commit()
        finally:
            writer.close(commit=False)

    def _retrain(self) -> None:
        def give_way(_: Progress) -> None:
            if self._wanted.is_set():
                raise _GiveWayError

        try:
            if not self._wanted.wait(_QUIET_SECONDS):
                retrain_if_due(self._folder, replace(self._options, wait=0), give_way)
        except (_GiveWayError, IndexBusyError):
            pass  # The next change asks for it again.
        except LookalikeError as error:
            logging.getLogger("lookalike").warning("The index could not be retrained. %s", error)
