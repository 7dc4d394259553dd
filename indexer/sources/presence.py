"""Whether files and sources are still there, wherever they lie."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from indexer.access import remote
from indexer.access.names import is_url
from indexer.aliases import T
from indexer.media.images import digest_of
from indexer.sources.system import reason_to_hide, stamp_of
from indexer.store.records import KnownImage, SourceFile, Stamp

_REQUESTS_AT_ONCE = 16


def current_stamp(path: str) -> Stamp:
    """Of a file or an object. Raises OSError."""
    return Stamp(*remote.facts_of(path)) if is_url(path) else stamp_of(path, os.stat(path))


def is_as_indexed(image: KnownImage) -> bool:
    file = image.file
    if file.key is not None:
        return file.place is not None
    if is_untouched(file):
        return True
    return is_there(file.holder) and digest_of(file.source) == image.digest


def is_untouched(file: SourceFile) -> bool:
    """By its size and times, so without reading it."""
    try:
        stamp = current_stamp(file.holder)
    except OSError:
        return False
    return stamp.version == file.stamp.changed if file.place else stamp == file.stamp


def identity_of(path: str) -> object:
    """The same for all the hard and symbolic links to a file."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def is_there(path: str) -> bool:
    with suppress(OSError):
        return bool(current_stamp(path))
    return False


def is_gone(path: str) -> bool:
    """Of a file or an object. One whose store does not answer is not known to be."""
    if not is_url(path):
        return not os.path.lexists(path)
    try:
        remote.facts_of(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def looks_unplugged(source: str) -> bool:
    """True if it is missing or shows nothing, as the mount point of an absent drive does."""
    try:
        if is_url(source):
            return not remote.list_objects(source)
        if os.path.isfile(source):
            return False
        with os.scandir(source) as entries:
            return all(map(reason_to_hide, entries))
    except OSError:
        return True


def for_each(
    function: Callable[[SourceFile], T], files: Iterable[SourceFile]
) -> dict[SourceFile, T]:
    """Asks about many objects at once, since each answer is mostly a wait."""
    files = list(files)
    if not any(is_url(file.path) for file in files):
        return {file: function(file) for file in files}
    threads = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        return dict(zip(files, threads.map(function, files), strict=True))
    finally:
        threads.shutdown(cancel_futures=True)
