"""Looks for duplicates in the background, since a large collection outlasts any request."""

import threading
from contextlib import suppress
from typing import Any

from indexer.errors import LookalikeError
from indexer.progress import Progress
from indexer.store.decisions import decisions_version, read_decisions
from lookalike.index import Index
from lookalike.web.following import Following
from search.duplicates.finding import find_duplicates
from search.duplicates.options import DuplicateOptions
from search.duplicates.reviewing import Review, Reviewed


class _StoppedError(Exception):
    pass


class DuplicateReview:
    """It holds no snapshot once the search is over, so it keeps no merged file on the disk."""

    def __init__(self, index: Index, following: Following) -> None:
        self._index, self._following, self._lock = index, following, threading.Lock()
        self._thread: threading.Thread | None = None
        self._stopping = False
        self._progress, self._version = Progress(""), ""  # of the index, when the search began
        self._review: Review | None = None
        self._rows: tuple[object, list[Reviewed]] | None = None  # with the decisions' version
        self._error: str | None = None

    def start(self) -> None:
        with self._lock:
            if not (self._thread and self._thread.is_alive()):
                self._review, self._rows, self._error = None, None, None
                self._progress, self._version = Progress(""), self._following.version
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        if self._thread:
            self._thread.join()

    def state(self) -> tuple[dict[str, Any], list[Reviewed] | None]:
        """With the groups, as the latest decisions leave them, once it is done."""
        if self._thread and self._thread.is_alive():
            return {"state": "running", **vars(self._progress)}, None
        if (rows := self._latest_rows()) is None:
            failed = {"state": "failed", "error": self._error or "It failed; see the server's log."}
            return failed if self._thread else {"state": "idle"}, None
        return {"state": "done", "outdated": self._version != self._following.version}, rows

    def _latest_rows(self) -> list[Reviewed] | None:
        with self._lock:
            if self._review is None:
                return None
            with self._index._comparing() as (snapshot, each):
                version = decisions_version(snapshot.folder)
                if self._rows is None or self._rows[0] != version:
                    stored = read_decisions(snapshot.folder)
                    self._rows = version, self._review.with_decisions(snapshot, stored, each)
            return self._rows[1]

    def forget_rows(self) -> None:
        """A file system's clock can be too coarse to tell two quick decisions apart."""
        with self._lock:
            self._rows = None

    def _run(self) -> None:
        try:
            with suppress(_StoppedError), self._index._comparing() as (snapshot, each):
                review = find_duplicates(snapshot, DuplicateOptions(), each, self._note)
                review.with_decisions(snapshot, read_decisions(snapshot.folder), each)
                self._review = review
        except LookalikeError as error:
            self._error = str(error)

    def _note(self, progress: Progress) -> None:
        if self._stopping:
            raise _StoppedError
        self._progress = progress
