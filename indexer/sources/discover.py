"""Walks folders, and lists each file once however many links and roots lead to it."""

import os
import stat
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from indexer.errors import InputError
from indexer.media import formats
from indexer.media.images import CHECK_THE_PATH
from indexer.progress import OnProgress, Progress, silent
from indexer.sources.system import is_link, mount_points, reason_to_hide, stamp_of
from indexer.store.files import CATALOG
from indexer.store.records import Problem, SourceFile


@dataclass
class Scan:
    roots: list[str]
    files: dict[str, SourceFile] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    unreachable: list[str] = field(default_factory=list)  # Their images may well still exist.
    mounts: list[str] = field(default_factory=list)  # other drives met on the way

    def lacks(self, path: str) -> bool:
        """Whether a file would have been listed if it were there."""
        in_view = path in PathSet(self.roots) and path not in PathSet(self.unreachable)
        return in_view and path not in self.files


class PathSet:
    """Tells quickly whether a path is, or lies inside, one of some folders."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._prefixes = tuple(path.rstrip(os.sep) + os.sep for path in paths)

    def __contains__(self, path: str) -> bool:
        return (path + os.sep).startswith(self._prefixes)


def discover(roots: Iterable[str], index_path: str, progress: OnProgress) -> Scan:
    """List the files under `roots`, which are real paths. A missing root yields nothing."""
    walker = _Walker(Scan(sorted(set(roots))), index_path, progress)
    for root in walker.scan.roots:
        if os.path.lexists(root):
            walker.walk(root, root)
    # Links come last, so that a file goes by its own name wherever that is in reach.
    while walker.links:
        walker.follow(walker.links.popleft())
    return walker.scan


def list_images(folder: str, progress: OnProgress = silent) -> tuple[list[str], list[Problem]]:
    """The files under a folder that an index would read, in order; and what could not be listed."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder} is not a folder. Name one that holds images.")
    scan = discover([os.path.realpath(folder)], os.devnull, progress)
    paths = [path for path in sorted(scan.files) if not reason_to_leave(scan.files[path])]
    return paths, [problem for problem in scan.problems if problem.failed]


def reason_to_leave(file: SourceFile) -> Problem | None:
    """Why a file is not worth decoding, or None."""
    if reason := formats.unsupported_reason(file.path):
        return Problem(file.path, reason)
    if formats.suffix_of(file.path) in formats.MEDIA_SUFFIXES:
        return None
    try:
        # To close a catalog's file would drop every lock that this process has on it.
        is_catalog = os.path.basename(file.real_path).startswith(CATALOG)
        if not is_catalog and formats.starts_like_an_image(file.path):
            return None
    except OSError as error:
        return _unreadable(file.path, error)
    return Problem(file.path, "not an image", stamp=file.stamp)


def looks_unplugged(folder: str) -> bool:
    """True if a folder is missing or shows nothing, as the mount point of an absent drive does."""
    try:
        with os.scandir(folder) as entries:
            return all(map(reason_to_hide, entries))
    except OSError:
        return True


def _unreadable(path: str, error: OSError) -> Problem:
    return Problem(path, f"{error.strerror}; {CHECK_THE_PATH}", failed=True)


class _Walker:
    def __init__(self, scan: Scan, index_path: str, progress: OnProgress) -> None:
        self.scan = scan
        self.links: deque[str] = deque()
        self._index = PathSet([index_path])
        self._progress = progress
        self._mount_points = mount_points()
        self._name_of: dict[str, str] = {}  # real path: the path by which it was first reached

    def walk(self, top: str, real_top: str) -> None:
        waiting: list[tuple[str, str, int | None]] = [(top, real_top, None)]
        while waiting:
            folder, real, parent_device = waiting.pop()
            if real in self._name_of or real in self._index:
                continue
            self._name_of[real] = folder
            try:
                device = os.stat(folder).st_dev
                with os.scandir(folder) as listing:
                    entries = sorted(listing, key=lambda entry: entry.name)
            except OSError as error:
                self._unreachable(_unreadable(folder, error))
                continue
            mounted = parent_device != device or real in self._mount_points
            if mounted and parent_device is not None and folder == real:
                self.scan.mounts.append(folder)
            for entry in entries:
                real_path = entry.path if folder == real else os.path.join(real, entry.name)
                if self._enter(entry, real_path):
                    waiting.append((entry.path, real_path, device))
            self._progress(Progress("Scanning folders", len(self.scan.files)))

    def _enter(self, entry: os.DirEntry[str], real: str) -> bool:
        """Note an entry; True if it is a folder to go into."""
        try:
            if reason := reason_to_hide(entry):
                if real not in self._index and real not in self.scan.roots:
                    self._skip(entry.path, reason)
            elif is_link(entry):
                self.links.append(entry.path)
            elif entry.is_dir():
                return True
            else:
                self._add(entry.path, real, entry.stat())
        except FileNotFoundError:
            pass  # Deleted while we were listing.
        except OSError as error:
            self._unreachable(_unreadable(entry.path, error))
        return False

    def follow(self, link: str) -> None:
        try:
            real, status = os.path.realpath(link, strict=True), os.stat(link)
        except OSError as error:
            self._skip(link, f"a link that leads nowhere ({error.strerror})")
            # A file that is gone from a folder in plain view was deleted; else it may be offline.
            target = os.path.realpath(link)
            was_file = formats.suffix_of(link) in formats.MEDIA_SUFFIXES
            if not was_file or looks_unplugged(os.path.dirname(target)):
                self.scan.unreachable.append(link)
            return
        if not stat.S_ISDIR(status.st_mode) or real in self._name_of:
            self._add(link, real, status)
        elif os.path.realpath(os.path.dirname(link)) in PathSet([real]):
            self._skip(link, "a link to a folder that contains it")
        elif looks_unplugged(link):
            self._unreachable(Problem(link, "a link to an empty folder"))
        else:
            self.walk(link, real)

    def _add(self, path: str, real: str, status: os.stat_result) -> None:
        if real in self._name_of:
            self._skip(path, f"a link to {self._name_of[real]}")
        elif not stat.S_ISREG(status.st_mode):
            self._skip(path, "not a regular file")
        elif real not in self._index:
            self._name_of[real] = path
            target = None if real == path else real
            self.scan.files[path] = SourceFile(path, stamp_of(path, status), target)

    def _skip(self, path: str, reason: str) -> None:
        self.scan.problems.append(Problem(path, reason))

    def _unreachable(self, problem: Problem) -> None:
        self.scan.problems.append(problem)
        self.scan.unreachable.append(problem.path)
