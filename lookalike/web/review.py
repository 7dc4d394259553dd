"""Looks for duplicates in the background, since a large collection outlasts any request."""

import threading
from contextlib import suppress
from typing import Any

from indexer.errors import LookalikeError
from indexer.progress import Progress
from lookalike.index import Index
from search.duplicates.results import Duplicates


class _StoppedError(Exception):
    pass


class DuplicateReview:
    def __init__(self, index: Index) -> None:
        self._index, self._lock = index, threading.Lock()
        self._thread: threading.Thread | None = None
        self._stopping = False
        self._progress = Progress("")
        self._groups: list[Duplicates] | None = None
        self._error: str | None = None
        self.outdated = False  # The index has changed since the search began.

    def start(self) -> None:
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                self._groups, self._error, self._progress = None, None, Progress("")
                self.outdated = False
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        if self._thread:
            self._thread.join()

    def state(self, offset: int, limit: int) -> dict[str, Any]:
        if self._thread and self._thread.is_alive():
            return {"state": "running", "done": self._progress.done, "total": self._progress.total}
        if self._groups is None:
            failed = {"state": "failed", "error": self._error or "It failed; see the server's log."}
            return failed if self._thread else {"state": "idle"}
        found = {"total": len(self._groups), "groups": self._groups[offset : offset + limit]}
        return {"state": "done", "outdated": self.outdated, **found}

    def _run(self) -> None:
        try:
            with suppress(_StoppedError):
                self._groups = self._index.duplicates(self._note)
        except LookalikeError as error:
            self._error = str(error)

    def _note(self, progress: Progress) -> None:
        if self._stopping:
            raise _StoppedError
        self._progress = progress
