"""The catalog's rows, as the rest of Lookalike sees them."""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from indexer.access.archives import Step
from indexer.access.files import FileSource, KeptCopy, Member, Packed, StoredObject
from indexer.access.names import is_url, key_of, separator_in
from indexer.store.files import FORMAT_VERSION, StoredFile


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

    @property
    def version(self) -> int:
        """One number that changes with any of its own."""
        return int.from_bytes(hashlib.sha256(repr(tuple(self)).encode()).digest()[:7])


class InArchive(NamedTuple):
    depth: int  # how many names at the end of its path lie inside the archive
    steps: tuple[Step, ...]


class SourceFile(NamedTuple):
    """The stamp of an archive's member has the archive's version as its time of change."""

    path: str
    stamp: Stamp
    target: str | None = None  # the real path, where `path` leads through a symbolic link
    place: InArchive | Packed | None = None

    @property
    def real_path(self) -> str:
        return self.target or self.path

    @property
    def key(self) -> str | None:
        return key_of(self.path)

    @property
    def holder(self) -> str:
        """The archive that it is in, or else its own path."""
        if isinstance(self.place, InArchive):
            return self.path.rsplit(separator_in(self.path), self.place.depth)[0]
        return self.path

    @property
    def source(self) -> str | FileSource:
        """What it is read from. Only a plain file on a disk is read by its path."""
        if isinstance(self.place, InArchive):
            return Member(self.path, self.holder, self.stamp.changed, self.place.steps)
        if self.key is not None:
            return KeptCopy(self.path, self.place)
        if is_url(self.path):
            return StoredObject(self.path, self.stamp.size, self.stamp.changed)
        return self.path


class ArchiveRecord(NamedTuple):
    """While the catalog has so many entries of this version, the archive need not be opened."""

    path: str
    version: int
    entries: int  # -1 if it must be listed again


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

    @property
    def dead_share(self) -> float:
        return self.dead / self.rows

    @property
    def is_outdated(self) -> bool:
        return self.files.arrays.format < FORMAT_VERSION


@dataclass(frozen=True)
class PackRecord:
    """A file that holds the copies of images that were put by key."""

    file: StoredFile
    live: int  # copies
    live_bytes: int
    is_outdated = False

    @property
    def dead_share(self) -> float:
        return 1 - self.live_bytes / self.file.size
