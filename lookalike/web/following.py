"""Keeps the server on the index's latest commit."""

import secrets
from contextlib import suppress

from indexer.errors import LookalikeError
from lookalike.index import Index


class Following:
    def __init__(self, index: Index) -> None:
        self._index, self.version = index, secrets.token_hex(8)

    def refresh(self) -> None:
        with suppress(LookalikeError):  # While an index is being replaced, the last one serves.
            if self._index.refresh():
                self.version = secrets.token_hex(8)
