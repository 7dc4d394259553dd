"""Lists and reads object storage, through fsspec. Every failure becomes an OSError.

Credentials come from where each store's own library looks for them, and are never held here.
"""

import errno
import hashlib
import io
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import IO, Any, NamedTuple

from indexer.access.names import store_of
from indexer.errors import InputError

NO_ANSWER = "its store does not answer"

_FLAT_STORES = ("s3", "gs", "gcs", "az", "abfs", "abfss")  # One listing has all under a prefix.
_S3_OPTIONS = {"config_kwargs": {"retries": {"total_max_attempts": 3, "mode": "standard"}}}
_TIMES = ("LastModified", "mtime", "last_modified", "updated", "modify")
_TAGS = ("ETag", "etag", "md5Hash", "generation")
# A search may want twenty files from a store, and must not wait for each of them to fail.
_SILENT_SECONDS = 30.0
_USER_IN_URL = re.compile(r"(?<=://)[^/\s]*@|\?[^\s'\"]+")

_systems: dict[tuple[int, str], Any] = {}  # by process and store
_silent_until: dict[str, float] = {}


class ObjectFacts(NamedTuple):
    size: int
    modified: int  # nanoseconds, in whole seconds, since listings are more exact than headers
    tag: int  # changes with the content


def list_objects(url: str) -> dict[str, ObjectFacts]:
    """All that lie under a URL, or the one that it names. The listing is whole, or it fails."""
    store = store_of(url)
    _systems.pop((os.getpid(), store), None)  # The credentials may have been renewed.
    _silent_until.pop(store, None)
    with _connected(url) as (system, path):
        if url.partition(":")[0] in _FLAT_STORES:
            entries = list(system.find(path, detail=True).values())
        else:
            entries = list(_walk(system, system.info(path)))
    stem = path.rstrip("/")
    return {
        url + entry["name"].removeprefix(stem): _facts(entry)
        for entry in entries
        if entry["type"] == "file" and not entry["name"].endswith("/")
    }


def facts_of(url: str) -> ObjectFacts:
    with _connected(url) as (system, path):
        if (entry := system.info(path))["type"] != "file":
            raise FileNotFoundError(path)
        return _facts(entry)


def read_range(url: str, start: int, end: int | None = None) -> bytes:
    if start == end:
        return b""
    with _connected(url) as (system, path):
        return bytes(system.cat_file(path, start=start, end=end))


def open_object(url: str, size: int, read_ahead: int) -> IO[bytes]:
    """A file that fetches only what is read of it."""
    return io.BufferedReader(_Ranges(url, size), read_ahead)


class _Ranges(io.RawIOBase):
    def __init__(self, url: str, size: int) -> None:
        self._url, self._size, self._at = url, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (at := offset + (0, self._at, self._size)[whence]) < 0:
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        self._at = at
        return at

    def readall(self) -> bytes:
        return self.read(max(self._size - self._at, 0)) or b""

    def readinto(self, buffer: Any) -> int:
        end = max(min(self._at + len(buffer), self._size), self._at)
        data = read_range(self._url, self._at, end)
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def _walk(system: Any, entry: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """fsspec's own walk leaves out, in silence, the folders that it cannot list."""
    if entry["type"] != "directory":
        yield entry
        return
    for inner in system.ls(entry["name"], detail=True):
        if inner["name"].rstrip("/").startswith(entry["name"].rstrip("/") + "/"):
            yield from _walk(system, inner)


def _facts(entry: Mapping[str, Any]) -> ObjectFacts:
    when, tag = (next(filter(None, map(entry.get, names)), "") for names in (_TIMES, _TAGS))
    seconds = when.timestamp() if isinstance(when, datetime) else when
    digest = hashlib.sha256(str(tag or when).strip('"').encode()).digest()
    modified = int(seconds) * 10**9 if isinstance(seconds, int | float) else 0
    return ObjectFacts(int(entry["size"] or 0), modified % 2**63, int.from_bytes(digest[:7]))


@contextmanager
def _connected(url: str) -> Iterator[tuple[Any, str]]:
    """The store's file system, and its own spelling of the URL."""
    store = store_of(url)
    if time.monotonic() < _silent_until.get(store, 0):
        raise OSError(errno.EHOSTDOWN, NO_ANSWER)
    try:
        if (system := _systems.get(key := (os.getpid(), store))) is None:
            system = _systems[key] = _file_system(url)
        yield system, system._strip_protocol(url)
    except InputError:
        raise
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, "there is no such object") from None
    except Exception as error:  # Each store's library has errors of its own.
        said = _USER_IN_URL.sub("", str(getattr(error, "strerror", None) or error)).rstrip(".")
        is_refusal = isinstance(error, PermissionError) or "Credentials" in type(error).__name__
        if is_refusal or getattr(error, "errno", None) in (errno.EINVAL, errno.EIO):
            raise OSError(errno.EACCES, f"its store refuses it ({said})") from None
        _silent_until[store] = time.monotonic() + _SILENT_SECONDS
        raise OSError(errno.EHOSTDOWN, f"{NO_ANSWER} ({said or type(error).__name__})") from None


def _file_system(url: str) -> Any:
    scheme = url.partition(":")[0]
    try:
        import fsspec

        kind = fsspec.get_filesystem_class(scheme)
    except ImportError as error:
        fix = "Install Lookalike again with the extra [cloud]" if scheme == "s3" else error
        raise InputError(f"Cannot read {scheme}:// addresses. {str(fix).rstrip('.')}.") from None
    except ValueError:
        raise InputError(f"No store has {scheme}:// addresses. Check the spelling.") from None
    options = kind._get_kwargs_from_urls(url) | (_S3_OPTIONS if scheme == "s3" else {})
    # What the user has set for fsspec comes first.
    options |= fsspec.config.conf.get(scheme, {})
    return kind(**options, use_listings_cache=False, skip_instance_cache=True)
