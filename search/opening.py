"""Follows the commits of the indexes that are open in this process."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from typing import Protocol

from indexer.store.files import IndexFolder
from indexer.store.snapshot import Snapshot
from indexer.store.watch import CommitWatch
from search.shards import LocalShard, Shards


class Indexes(Protocol):
    def latest(self) -> Shards | None:
        """None if there has surely been no commit since the last call."""

    def close(self) -> None: ...


class LocalIndexes:
    def __init__(self, folders: Sequence[IndexFolder]) -> None:
        self._folders, self._watches = folders, list(map(CommitWatch, folders))
        self._states: list[object] = [None] * len(folders)
        self._shards: list[LocalShard] = []

    def latest(self) -> Shards | None:
        """An index that has not changed is not opened again."""
        # Most readers never ask again, and so need no second connection to watch with.
        states = [watch.state() if self._shards else object() for watch in self._watches]
        if states == self._states:
            return None
        with ExitStack() as on_failure:
            shards = [
                self._shards[number]
                if states[number] == self._states[number]
                else LocalShard(on_failure.enter_context(closing(Snapshot.open(folder))))
                for number, folder in enumerate(self._folders)
            ]
            latest = Shards(shards)
            on_failure.pop_all()
        self._shards, self._states = shards, states
        return latest

    def close(self) -> None:
        for shard in self._shards:
            shard.snapshot.close()
        for watch in self._watches:
            watch.close()
