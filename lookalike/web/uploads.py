"""Holds the latest uploads in memory, so that the page sends each only once."""

import secrets
import threading

from cachetools import TTLCache
from fastapi import HTTPException

from indexer.access.files import InMemory

_MOST_BYTES = 200_000_000
_LEAST_BYTES = 100_000  # that one counts for, which bounds their number
_IDLE_SECONDS = 900


class Uploads:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: TTLCache[str, InMemory] = TTLCache(
            _MOST_BYTES, _IDLE_SECONDS, getsizeof=lambda file: max(len(file.data), _LEAST_BYTES)
        )

    def add(self, file: InMemory) -> str:
        """Returns a name that nobody else can guess."""
        with self._lock:
            self._held[name := secrets.token_urlsafe(16)] = file
        return name

    def __getitem__(self, name: str) -> InMemory:
        with self._lock:
            if (file := self._held.get(name)) is None:
                raise HTTPException(410, "The server no longer holds that upload. Send it again.")
            self._held[name] = file  # Its time begins again.
        return file

    def tidy(self) -> None:
        with self._lock:
            self._held.expire()
