"""The files that `open` cannot reach by their names. Each of them can be pickled."""

import errno
import io
import mmap
import os
import weakref
import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import IO, NamedTuple

from indexer.access import remote
from indexer.access.archives import Step, read_member
from indexer.aliases import Size

_MOST_FETCHED_WHOLE = 64_000_000
_READ_AHEAD = 8 << 20

_packs: weakref.WeakValueDictionary[str, mmap.mmap] = weakref.WeakValueDictionary()


class Original(NamedTuple):
    """The image that a copy stands for."""

    digest: bytes
    size: Size | None = None  # if the copy is smaller


class StandIn(io.BytesIO):
    def __init__(self, data: bytes, original: Original) -> None:
        super().__init__(data)
        self.original = original


@dataclass(frozen=True)
class FileSource(ABC):
    path: str  # as users see it

    @abstractmethod
    def open(self) -> IO[bytes]:
        """Raises OSError."""

    def head(self, count: int) -> bytes:
        with self.open() as file:
            return file.read(count)

    @property
    def typed_name(self) -> str:
        """A name whose suffix tells its kind."""
        return self.path


@dataclass(frozen=True)
class StoredObject(FileSource):
    size: int | None = None  # when it was listed
    version: int = 0

    def open(self) -> IO[bytes]:
        if self.size is None or self.size > _MOST_FETCHED_WHOLE:
            if (size := remote.facts_of(self.path).size) > _MOST_FETCHED_WHOLE:
                return remote.open_object(self.path, size, _READ_AHEAD)
            return io.BytesIO(remote.read_range(self.path, 0, size))
        return io.BytesIO(remote.read_range(self.path, 0) if self.size else b"")

    def head(self, count: int) -> bytes:
        return remote.read_range(self.path, 0, count if self.size != 0 else 0)


@dataclass(frozen=True)
class Member(FileSource):
    archive: str
    version: int
    steps: tuple[Step, ...]

    def open(self) -> IO[bytes]:
        return io.BytesIO(read_member(self.archive, self.version, self.steps))


class Packed(NamedTuple):
    """Where the index keeps its copy of an image that was put by key."""

    pack: str  # a file's path
    offset: int
    size: int
    checksum: int
    suffix: str
    original: Original

    def read(self) -> bytes:
        if (mapped := _packs.get(self.pack)) is not None:
            data = mapped[self.offset : self.offset + self.size]
        else:
            with open(self.pack, "rb") as file:
                file.seek(self.offset)
                data = file.read(self.size)
        if zlib.crc32(data) != self.checksum:
            raise OSError(errno.EIO, "the index's copy of it is damaged, so put it again")
        return data


@dataclass(frozen=True)
class KeptCopy(FileSource):
    packed: Packed | None  # None if it was lost to damage

    def __post_init__(self) -> None:
        """A hit can then be read for as long as it is held, though a merge deletes its pack."""
        object.__setattr__(self, "_mapped", self.packed and _packs.get(self.packed.pack))

    def __reduce__(self) -> tuple[object, ...]:
        return KeptCopy, (self.path, self.packed)

    def open(self) -> IO[bytes]:
        if self.packed is None:
            raise OSError(errno.EIO, "the index's copy of it was lost, so put it again")
        return StandIn(self.packed.read(), self.packed.original)

    @property
    def typed_name(self) -> str:
        return f"copy{self.packed.suffix if self.packed else ''}"


@dataclass(frozen=True)
class InMemory(FileSource):
    """An upload, what a file object held, or a file from another machine."""

    data: bytes = field(repr=False)
    suffix: str = ""
    original: Original | None = None

    @classmethod
    def of(cls, source: str | FileSource) -> "InMemory":
        name = source if isinstance(source, str) else source.typed_name
        with open(source, "rb") if isinstance(source, str) else source.open() as file:
            path = os.path.abspath(source) if isinstance(source, str) else source.path
            original = file.original if isinstance(file, StandIn) else None
            return cls(path, file.read(), os.path.splitext(name)[1], original)

    def open(self) -> IO[bytes]:
        return StandIn(self.data, self.original) if self.original else io.BytesIO(self.data)

    @property
    def typed_name(self) -> str:
        return f"held{self.suffix}"


def keep_readable(pack: str, mapped: mmap.mmap) -> mmap.mmap:
    """For as long as the result is held, the pack can be read though a merge deletes it."""
    return _packs.setdefault(pack, mapped)
