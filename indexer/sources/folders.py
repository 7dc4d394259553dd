"""Walks folders, and lists each file once however many links and roots lead to it."""

import os
import stat
from collections import deque

from indexer.access.names import PathSet, is_url
from indexer.media import formats
from indexer.progress import OnProgress, Progress
from indexer.sources.presence import looks_unplugged
from indexer.sources.scan import Scan, unreadable
from indexer.sources.system import is_link, mount_points, reason_to_hide, stamp_of
from indexer.store.records import Problem, SourceFile


def walk_folders(scan: Scan, index_path: str, progress: OnProgress) -> None:
    """Add the files at and under those of its roots that are on a disk."""
    walker = _Walker(scan, index_path, progress)
    roots = [root for root in scan.roots if not is_url(root)]
    scan.missing.update(root for root in roots if not os.path.exists(root))
    for root in filter(os.path.isdir, roots):
        walker.walk(root, root)
    lone = [root for root in roots if os.path.lexists(root) and not os.path.isdir(root)]
    for root in sorted(lone, key=os.path.islink):
        if root not in scan.files and root not in walker.links:
            walker.follow(root)
    # Links come last, so that a file goes by its own name wherever that is in reach.
    while walker.links:
        walker.follow(walker.links.popleft())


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
                self.scan.cannot_reach(unreadable(folder, error))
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
                    self.scan.skip(entry.path, reason)
            elif is_link(entry):
                self.links.append(entry.path)
            elif entry.is_dir():
                return True
            else:
                self._add(entry.path, real, entry.stat())
        except FileNotFoundError:
            pass  # Deleted while we were listing.
        except OSError as error:
            self.scan.cannot_reach(unreadable(entry.path, error))
        return False

    def follow(self, link: str) -> None:
        try:
            real, status = os.path.realpath(link, strict=True), os.stat(link)
        except OSError as error:
            self.scan.skip(link, f"a link that leads nowhere ({error.strerror})")
            # A file that is gone from a folder in plain view was deleted; else it may be offline.
            target = os.path.realpath(link)
            was_file = formats.suffix_of(link) in formats.MEDIA_SUFFIXES
            if not was_file or looks_unplugged(os.path.dirname(target)):
                self.scan.unreachable.append(link)
            return
        if not stat.S_ISDIR(status.st_mode) or real in self._name_of:
            self._add(link, real, status)
        elif os.path.realpath(os.path.dirname(link)) in PathSet([real]):
            self.scan.skip(link, "a link to a folder that contains it")
        elif looks_unplugged(link):
            self.scan.cannot_reach(Problem(link, "a link to an empty folder"))
        else:
            self.walk(link, real)

    def _add(self, path: str, real: str, status: os.stat_result) -> None:
        if real in self._name_of:
            self.scan.skip(path, f"a link to {self._name_of[real]}")
        elif not stat.S_ISREG(status.st_mode):
            self.scan.skip(path, "not a regular file")
        elif real not in self._index:
            self._name_of[real] = path
            target = None if real == path else real
            self.scan.files[path] = SourceFile(path, stamp_of(path, status), target)
