"""The catalog's rows, as the rest of Lookalike sees them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from indexer.store.files import StoredFile


class Stamp(NamedTuple):
    """Tells without reading a file that it has not changed.

    The inode's change time catches editors that keep both the size and the modification time.
    """

    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        # SQLite's integers end in the year 2262; some files claim to be younger.
        return cls(status.st_size, status.st_mtime_ns % 2**63, status.st_ctime_ns % 2**63)


class SourceFile(NamedTuple):
    path: str
    stamp: Stamp
    target: str | None = None  # the real path, where `path` leads through a symbolic link

    @property
    def real_path(self) -> str:
        return self.target or self.path


class KnownImage(NamedTuple):
    id: int
    file: SourceFile
    digest: bytes
    taken: str | None


@dataclass(frozen=True)
class Problem:
    """A file that is not in the index, and why."""

    path: str
    reason: str
    failed: bool = False  # False: skipped on purpose
    stamp: Stamp | None = None  # Set when another try is pointless until the file changes.


@dataclass(frozen=True)
class Generation:
    """An encoder, and with it the segments that it encoded."""

    id: int
    encoder: StoredFile
    words: int
    outgrown_at: int  # the number of images ever added at which to train anew


@dataclass(frozen=True)
class SegmentFiles:
    arrays: StoredFile
    postings: StoredFile

    def __iter__(self) -> Iterator[StoredFile]:
        return iter((self.arrays, self.postings))

    @property
    def size(self) -> int:
        return self.arrays.size + self.postings.size


@dataclass(frozen=True)
class ChunkRecord:
    column: str
    rows: int
    file: StoredFile


@dataclass(frozen=True)
class SegmentRecord:
    id: int
    rows: int
    dead: int
    files: SegmentFiles

    @property
    def live(self) -> int:
        return self.rows - self.dead

    @property
    def live_bytes(self) -> int:
        return self.files.size * self.live // self.rows
