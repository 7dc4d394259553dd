"""The index folder, and the immutable files in it."""

import hashlib
import mmap
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from indexer.aliases import StrPath
from indexer.errors import IndexDamagedError, IndexNotFoundError, InputError, StorageError

FORMAT_VERSION = 2

CATALOG = "lookalike.sqlite"
CATALOG_DRAFTS = [f"{CATALOG}.new{suffix}" for suffix in ("", "-journal", "-wal", "-shm")]
LOCK = "lookalike.lock"
DATA = "data"
STAGING = "staging"
PREVIEWS = ".previews"  # Hidden, so that no other index takes them for the user's images.
DECISIONS = "decisions.json"
DECISIONS_DRAFT, DECISIONS_LOCK = "decisions.new", "decisions.lock"

Write = Callable[[bytes | memoryview], object]

_DATA_NAME = re.compile(r"[0-9a-f]{16}\.(model|arrays|faiss|pack)")
_DESKTOP_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}
REPAIR = "Run 'lookalike index --repair' to read the affected images again."
REBUILD = "Restore it from a backup, or delete the index folder and run 'lookalike index' again."


@dataclass(frozen=True)
class StoredFile:
    name: str
    size: int
    sha256: str
    format: int = FORMAT_VERSION  # in which it was written


class IndexFolder:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(os.path.realpath(os.path.expanduser(path)))
        self.catalog = self.path / CATALOG
        self.data = self.path / DATA
        self.staging = self.path / STAGING

    def holds_index(self) -> bool:
        """False where nothing was ever committed."""
        if os.path.isfile(self.catalog):
            return True
        if self.data_names():
            raise IndexDamagedError(f"The index's catalog {self.catalog} is missing. {REBUILD}")
        return False

    def require_index(self) -> None:
        with self.explaining_failures("read"):
            if not self.holds_index():
                raise IndexNotFoundError(
                    f"There is no index at {self.path}. Create one with 'lookalike index FOLDER', "
                    "or name another with --index."
                )

    def require_ours(self) -> None:
        """Refuse to write among someone else's files."""
        with self.explaining_failures("read"):
            if not os.path.lexists(self.path) or self.holds_index():
                return
            ours = {LOCK, *CATALOG_DRAFTS, *_DESKTOP_LITTER}
            ours |= {DECISIONS, DECISIONS_DRAFT, DECISIONS_LOCK}  # saved from an earlier index
            if not self.path.is_dir() or not ours.issuperset(os.listdir(self.path)):
                raise InputError(
                    f"{self.path} is not a Lookalike index and is not an empty folder. "
                    "Give --index a new or empty folder."
                )

    def data_names(self) -> list[str]:
        """The files in the data folder that Lookalike could have written."""
        names = os.listdir(self.data) if os.path.isdir(self.data) else []
        return [name for name in names if _DATA_NAME.fullmatch(name)]

    def write(self, suffix: str, produce: Callable[[Write], object]) -> StoredFile:
        """Write a file under a fresh name, durably. It counts only once the catalog lists it."""
        with closing(Draft(self, suffix)) as draft:
            produce(draft.write)
            return draft.finish()

    def damage(self, stored: StoredFile, thorough: bool) -> str | None:
        """What is wrong with a file, if anything. Only `thorough` reads it."""
        if not _DATA_NAME.fullmatch(stored.name):
            return "is not a name that Lookalike gives its files"
        try:
            with open(self.data / stored.name, "rb") as file:
                if (size := os.fstat(file.fileno()).st_size) != stored.size:
                    return f"has {size} bytes instead of {stored.size}"
                if thorough and hashlib.file_digest(file, "sha256").hexdigest() != stored.sha256:
                    return "does not match its checksum"
        except FileNotFoundError:
            return "is missing"
        return None

    def require_intact(self, stored: StoredFile, thorough: bool = False) -> None:
        if damage := self.damage(stored, thorough):
            raise self.damaged(stored, damage)

    def map(self, stored: StoredFile, thorough: bool = False) -> mmap.mmap:
        """Map a file of the right size; reading past the end of a short one would crash."""
        self.require_intact(stored, thorough)
        with open(self.data / stored.name, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def damaged(self, stored: StoredFile, how: str = "is damaged") -> IndexDamagedError:
        return IndexDamagedError(f"The index file {self.data / stored.name} {how}. {REPAIR}")

    @contextmanager
    def explaining_failures(self, verb: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise self.failure(verb, error.strerror or str(error)) from error

    def failure(self, verb: str, cause: str) -> StorageError:
        return StorageError(
            f"Cannot {verb} the index at {self.path}: {cause}. Check its free space and "
            "permissions, then run the command again; nothing that was committed is lost."
        )


class Draft:
    """A data file that is being written. It is litter until the catalog lists it."""

    def __init__(self, folder: IndexFolder, suffix: str) -> None:
        if not folder.data.is_dir():
            folder.data.mkdir()
            sync_folder(folder.path)
        self.path, self.size = folder.data / f"{secrets.token_hex(8)}.{suffix}", 0
        self._file, self._checksum = self.path.open("xb"), hashlib.sha256()
        self.flush, self.close = self._file.flush, self._file.close

    def write(self, block: bytes | memoryview) -> int:
        self._checksum.update(block)
        self.size += (count := self._file.write(block))
        return count

    def finish(self) -> StoredFile:
        self.flush()
        os.fsync(self._file.fileno())
        self.close()
        sync_folder(self.path.parent)
        return StoredFile(self.path.name, self.size, self._checksum.hexdigest())


def sync_folder(path: Path) -> None:
    """Make a new name in a folder survive a power cut. Windows needs and allows no such step."""
    if os.name == "posix":
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
