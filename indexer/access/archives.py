"""Lists zip and tar files, and reads their members where they lie. Nothing is written to disk."""

import errno
import io
import os
import tarfile
import threading
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import IO, Any, NamedTuple

from indexer.access import remote
from indexer.access.names import is_archive, is_url

MOST_MEMBER_BYTES = 500_000_000  # A member is read into memory.
MOST_NESTING = 2  # an archive in an archive, as ImageNet comes
MOST_GZIP_BYTES = 2_000_000_000  # Every process that reads from one must first go through it.
# Pictures barely compress, so an archive that unpacks to more than this is broken or a trap.
_MOST_GROWTH, _FREE_GROWTH_BYTES = 100, 1_000_000_000
_LISTING_BYTES, _READING_BYTES = 4 << 20, 64 << 10  # fetched ahead, from object storage
_GZIP_SPACING = 2 << 20  # between the points from which it can be read
_ENCRYPTED = 1
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError)

ZIP, TAR, TAR_GZ = "zip", "tar", "tar.gz"  # These are stored.


class Step(NamedTuple):
    """From an archive of some kind to one of its members."""

    kind: str
    offset: int
    size: int
    check: int  # from its header, which tells it from another that has since taken its place


class Entry(NamedTuple):
    names: tuple[str, ...]  # its folders, and then its own
    steps: tuple[Step, ...]
    modified: int  # nanoseconds
    refusal: str | None = None  # why it is not read


class BadArchiveError(OSError):
    """The archive's content is at fault, and not its disk or store."""

    def __init__(self, reason: str) -> None:
        super().__init__(errno.EBADMSG, reason)


def list_archive(path: str, size: int) -> Iterator[Entry]:
    """Raises OSError where it cannot go on, after the entries up to there."""
    room = _FREE_GROWTH_BYTES + _MOST_GROWTH * size

    def spend(count: int) -> None:
        nonlocal room
        if (room := room - count) < 0:
            raise BadArchiveError(
                f"it would unpack to over {_MOST_GROWTH} times its size; unpack it, if you trust it"
            )

    with _explaining_damage(), _open(path, _LISTING_BYTES, size) as file:
        yield from _entries(file, 1, spend)


def read_member(path: str, version: int, steps: tuple[Step, ...]) -> bytes:
    """The `version` of an archive in object storage tells it from an earlier one of its name."""
    if not is_url(path):
        status = os.stat(path)
        version = hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    *outer, step = steps
    with _explaining_damage():
        if outer or step.kind != TAR:
            return _reader(os.getpid(), path, version, tuple(outer), step.kind).read(step)
        if is_url(path):
            start, end = step.offset - tarfile.BLOCKSIZE, step.offset + step.size
            file = io.BytesIO(remote.read_range(path, start, end))
            return _from_tar(file, step._replace(offset=tarfile.BLOCKSIZE))
        with open(path, "rb") as opened:
            return _from_tar(opened, step)


def _from_tar(file: IO[bytes], step: Step) -> bytes:
    file.seek(step.offset - tarfile.BLOCKSIZE)
    if zlib.crc32(file.read(tarfile.BLOCKSIZE)) != step.check:
        raise _changed()
    return file.read(step.size)


def _changed() -> OSError:
    return FileNotFoundError(errno.ENOENT, "its archive has changed since it was indexed")


def _entries(file: IO[bytes], depth: int, spend: Callable[[int], None]) -> Iterator[Entry]:
    kind = _kind_of(file)
    listed = _zip_entries(file, spend) if kind == ZIP else _tar_entries(file, kind, spend)
    for entry, open_it in listed:
        [step] = entry.steps
        is_nested = not entry.refusal and is_archive(entry.names[-1])
        is_in_place = is_nested and kind == TAR and entry.names[-1].lower().endswith(".tar")
        if step.size > MOST_MEMBER_BYTES and not is_in_place:
            limit = f"{MOST_MEMBER_BYTES // 10**6} MB"
            yield entry._replace(refusal=f"over the limit of {limit} in an archive; unpack it")
        elif not is_nested:
            yield entry
        elif depth >= MOST_NESTING:
            yield entry._replace(refusal="an archive that is nested too deep; unpack it")
        else:
            try:
                with _explaining_damage(), open_it() as member:
                    inner = member if is_in_place else io.BytesIO(member.read(step.size))
                    yield from map(partial(_within, entry), _entries(inner, depth + 1, spend))
            except BadArchiveError as error:
                spend(0)
                yield entry._replace(refusal=error.strerror, steps=())


def _within(outer: Entry, inner: Entry) -> Entry:
    [first], [second] = outer.steps, inner.steps
    steps: tuple[Step, ...] = first, second
    if first.kind == second.kind == TAR:
        steps = (second._replace(offset=first.offset + second.offset),)
    return inner._replace(names=outer.names + inner.names, steps=steps)


def _kind_of(file: IO[bytes]) -> str:
    head = file.read(tarfile.BLOCKSIZE)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if not head.startswith(b"\x1f\x8b"):
        return ZIP if head.startswith((b"PK\3\4", b"PK\5\6", b"PK\7\b")) else TAR
    if size > MOST_GZIP_BYTES:
        raise BadArchiveError(
            f"it is over the limit of {MOST_GZIP_BYTES // 10**9} GB for a compressed tar; "
            "gunzip it, and name the .tar"
        )
    return TAR_GZ


_Listed = Iterator[tuple[Entry, Callable[[], Any]]]


def _zip_entries(file: IO[bytes], spend: Callable[[int], None]) -> _Listed:
    archive = _zip(file)
    members = [member for member in archive.infolist() if not member.is_dir()]
    spend(sum(m.file_size for m in members if m.file_size <= MOST_MEMBER_BYTES))
    for member in members:
        refusal = None
        if member.flag_bits & _ENCRYPTED:
            refusal = "it is encrypted; unpack it"
        elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            refusal = "it is compressed by a method other than deflate; unpack it"
        try:
            seconds = datetime(*member.date_time, tzinfo=UTC).timestamp()
        except ValueError:
            seconds = 0
        step = Step(ZIP, member.header_offset, member.file_size, member.CRC)
        name = member.filename.replace("\\", "/")
        yield _entry(name, step, seconds, refusal), partial(archive.open, member)


def _tar_entries(file: IO[bytes], kind: str, spend: Callable[[int], None]) -> _Listed:
    file = _gunzipped(file) if kind == TAR_GZ else file
    with tarfile.TarFile(fileobj=file) as archive:
        for member in archive:
            spend((archive.offset - member.offset) * (kind == TAR_GZ))
            file.seek(member.offset_data - tarfile.BLOCKSIZE)
            check = zlib.crc32(file.read(tarfile.BLOCKSIZE))
            file.seek(archive.offset - 1)
            if not file.read(1):  # Half a member would pass for an image that has gone bad.
                raise EOFError("it stops short")
            if not member.isdir():
                is_plain = member.isreg() and not member.issparse()
                step = Step(kind, member.offset_data, member.size, check)
                refusal = None if is_plain else "not a regular file"
                entry = _entry(member.name, step, member.mtime, refusal)
                yield entry, partial(archive.extractfile, member)
        # tarfile takes a cut or a bad header for the end, where there should be zeros.
        file.seek(archive.offset)
        if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it stops short")


def _entry(name: str, step: Step, seconds: float, refusal: str | None) -> Entry:
    names = tuple(part for part in name.split("/") if part not in ("", "."))
    if not names or ".." in names:
        names, refusal = ("_".join(names).strip(".") or "_",), "its name leads out of the archive"
    return Entry(names, (step,), int(seconds) * 10**9 % 2**63, refusal)


class _Reader:
    """An open archive. Safe to share between threads."""

    def __init__(self, file: IO[bytes], kind: str) -> None:
        weakref.finalize(self, file.close)
        self._lock = threading.Lock()
        self._file = _gunzipped(file) if kind == TAR_GZ else file
        self._zip = _zip(file) if kind == ZIP else None
        self._members = {m.header_offset: m for m in self._zip.infolist()} if self._zip else {}

    def read(self, step: Step) -> bytes:
        with self._lock:
            if self._zip is None:
                return _from_tar(self._file, step)
            if (listed := self._members.get(step.offset)) is None or step.check != listed.CRC:
                raise _changed()
            with self._zip.open(listed) as member:
                return member.read(step.size)


@lru_cache(maxsize=4)
def _reader(process: int, path: str, version: int, outer: tuple[Step, ...], kind: str) -> _Reader:
    """A forked child would share its parent's place in the file, so each `process` has its own."""
    if outer:
        return _Reader(io.BytesIO(read_member(path, version, outer)), kind)
    return _Reader(_open(path, _READING_BYTES if kind == ZIP else _LISTING_BYTES), kind)


def _open(path: str, read_ahead: int, size: int | None = None) -> IO[bytes]:
    if is_url(path):
        return remote.open_object(path, size or remote.facts_of(path).size, read_ahead)
    return open(path, "rb")


def _zip(file: IO[bytes]) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(file, metadata_encoding="utf-8")  # macOS does not say that it is.
    except UnicodeError:
        return zipfile.ZipFile(file)


def _gunzipped(file: IO[bytes]) -> IO[bytes]:
    from indexed_gzip import IndexedGzipFile

    opened: IO[bytes] = IndexedGzipFile(
        fileobj=file, spacing=_GZIP_SPACING, buffer_size=_READING_BYTES, drop_handles=False
    )
    return opened


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except (OSError, *_DAMAGE) as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise BadArchiveError(
            f"the archive is truncated or damaged ({error}); fetch it again"
        ) from None
