"""Takes a server's changes in turn, and retrains its index while there are none."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from indexer.aliases import StrPath
from indexer.choices import WAIT_SECONDS
from indexer.errors import IndexBusyError, LookalikeError
from indexer.ingest.keyed import CommitReport, KeyedWriter, get_ready, retrain_if_due
from indexer.ingest.update import BuildOptions
from indexer.progress import Progress, silent
from indexer.store.files import IndexFolder
from indexer.store.status import RETRAINING_DUE, read_status

MOST_WAITING = 32  # Each holds its upload in memory.
# images. So many give a fair vocabulary, however busy the server is, and take a request seconds.
RETRAINED_AT_ONCE = 256

_QUIET_SECONDS = 2.0
_LOG = logging.getLogger("lookalike")


class _GiveWayError(Exception):
    pass


class Writes:
    """It holds the index's lock only during a change, so other programs can write in between."""

    def __init__(
        self, index: StrPath, model: str | None, model_dir: StrPath | None, workers: int | None
    ) -> None:
        self._folder, self._thread = IndexFolder(index), ThreadPoolExecutor(1)
        self._options = BuildOptions(model, model_dir, workers)
        self._waiting, self._wanted = 0, threading.Event()
        self._is_closed = False
        self._is_due = False
        with suppress(IndexBusyError):  # Then there is an index already.
            get_ready(self._folder, self._options)
            self._is_due = RETRAINING_DUE in read_status(self._folder).notes
        self._thread.submit(self._retrain)

    async def commit(self, change: Callable[[KeyedWriter], object]) -> CommitReport:
        if self._waiting >= MOST_WAITING:
            raise IndexBusyError(f"{MOST_WAITING} changes are waiting already. Try again shortly.")
        self._waiting += 1
        self._wanted.set()
        deadline = time.monotonic() + WAIT_SECONDS
        try:
            return await asyncio.wrap_future(self._thread.submit(self._commit, change, deadline))
        finally:
            self._waiting -= 1
            if not (self._waiting or self._is_closed):
                self._wanted.clear()
                self._thread.submit(self._retrain)

    def close(self) -> None:
        self._is_closed = True
        self._wanted.set()
        self._thread.shutdown(cancel_futures=True)

    def _commit(self, change: Callable[[KeyedWriter], object], deadline: float) -> CommitReport:
        options = replace(self._options, wait=max(deadline - time.monotonic(), 0))
        writer = KeyedWriter(self._folder, options, silent, RETRAINED_AT_ONCE)
        try:
            change(writer)
            report = writer.commit()
        finally:
            writer.close(commit=False)
        self._is_due = RETRAINING_DUE in report.notes
        return replace(report, notes=[note for note in report.notes if note != RETRAINING_DUE])

    def _retrain(self) -> None:
        def give_way(_: Progress) -> None:
            if self._wanted.is_set():
                raise _GiveWayError

        try:
            if self._is_due and not self._wanted.wait(_QUIET_SECONDS):
                for note in retrain_if_due(self._folder, self._options, give_way):
                    _LOG.warning(note)
                self._is_due = False
        except (_GiveWayError, IndexBusyError):
            pass  # It goes on after the next change.
        except LookalikeError as error:
            _LOG.warning("The index could not be retrained. %s", error)
