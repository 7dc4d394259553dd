"""Compares what is in the folders with what is in the catalog."""

import os
import shlex
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from indexer.access.names import PathSet, is_url, store_of
from indexer.errors import SourceOfflineError
from indexer.media.images import digest_of
from indexer.progress import OnProgress, Progress
from indexer.sources.discover import reason_to_leave
from indexer.sources.moves import find_moves
from indexer.sources.presence import for_each, is_gone, looks_unplugged
from indexer.sources.scan import Scan
from indexer.store.catalog import Catalog
from indexer.store.records import KnownImage, Problem, SourceFile

_MOVED_SHARE = 0.8
_STRAY_SHARE = 0.1
_HASHED_AT_ONCE = 64


@dataclass
class Plan:
    new: list[SourceFile] = field(default_factory=list)
    changed: list[SourceFile] = field(default_factory=list)
    moved: dict[int, SourceFile] = field(default_factory=dict)
    touched: dict[int, SourceFile] = field(default_factory=dict)  # same content, new stamp
    removed: list[KnownImage] = field(default_factory=list)
    unchanged: int = 0
    present: set[str] = field(default_factory=set)  # the paths that were seen to be as indexed
    failed_before: set[str] = field(default_factory=set)  # the paths of `new` that did
    problems: list[Problem] = field(default_factory=list)
    abandoned_sources: list[str] = field(default_factory=list)  # Their images moved elsewhere.

    def read_again(self, images: Iterable[KnownImage]) -> None:
        """Count these as changed, though their bytes are not."""
        for image in images:
            self.changed.append(image.file)
            if self.moved.pop(image.id, None) is None:
                self.unchanged -= 1


class _Digests:
    """Hashes each file once."""

    def __init__(self, progress: OnProgress) -> None:
        self._progress, self._known = progress, dict[SourceFile, bytes | None]()

    def __call__(self, file: SourceFile) -> bytes | None:
        self.fetch([file])
        return self._known[file]

    def fetch(self, files: Iterable[SourceFile]) -> None:
        wanted = [file for file in files if file not in self._known]
        for start in range(0, len(wanted), _HASHED_AT_ONCE):
            self._progress(Progress("Comparing files", start, len(wanted)))
            some = wanted[start : start + _HASHED_AT_ONCE]
            self._known |= for_each(lambda file: digest_of(file.source), some)


def plan_sync(catalog: Catalog, scan: Scan, retry: bool, progress: OnProgress) -> Plan:
    """Decode nothing, and hash only the files whose size says that they might be known."""
    plan = Plan(problems=list(scan.problems))
    known = {image.file.path: image for root in scan.roots for image in catalog.images_under(root)}
    earlier = {p.path: p for root in scan.roots for p in catalog.problems(root)}
    found, digest = _without_second_names(catalog, scan, plan), _Digests(progress)
    others = [f for path, f in found.items() if path not in known or known[path].file != f]
    plan.unchanged = len(found) - len(others)
    digest.fetch(f for f in others if f.path in known and _has_size_of(f, known[f.path]))

    unread, departures = [], []
    for file in others:
        image, problem = known.get(file.path), earlier.get(file.path)
        if image and _has_size_of(file, image) and digest(file) == image.digest:
            plan.unchanged += 1
            plan.touched[image.id] = file
            continue
        if image:
            departures.append(image)
        if not retry and problem and problem.stamp == file.stamp:
            plan.problems.append(problem)
        else:
            unread.append(file)
    reasons = for_each(reason_to_leave, unread)
    plan.problems += filter(None, reasons.values())
    arrivals = [file for file in unread if not reasons[file]]
    departures += _unlisted(scan, [image for path, image in known.items() if path not in found])

    vanished = _vanished_elsewhere(catalog, scan, arrivals, digest)
    sizes = {image.file.stamp.size for image in departures}
    digest.fetch(file for file in arrivals if file.stamp.size in sizes)
    moves = find_moves([*departures, *vanished], arrivals, digest, found)
    plan.moved, explained = {image.id: file for image, file in moves.items()}, set(moves.values())

    moved_to = {file.path for file in explained}
    left = {image.file.path: image for image in departures if image.id not in plan.moved}
    for file in (file for file in arrivals if file not in explained):
        is_known = left.pop(file.path, None) or file.path in moved_to
        (plan.changed if is_known else plan.new).append(file)
    plan.removed = list(left.values())
    plan.present = found.keys() - {file.path for file in unread}
    plan.failed_before = {file.path for file in plan.new if file.path in earlier}
    _check_sources(catalog, scan, plan, [path for path in found if path in known], vanished)
    return plan


def _has_size_of(file: SourceFile, image: KnownImage) -> bool:
    return file.stamp.size == image.file.stamp.size


def _unlisted(scan: Scan, absent: list[KnownImage]) -> list[KnownImage]:
    """Those that have surely gone. A listing can stop short, so each object is asked for."""
    unreachable, opened = PathSet(scan.unreachable), {archive.path for archive in scan.archives}
    seen = opened | {problem.path for problem in scan.problems}
    absent = [image for image in absent if image.file.path not in unreachable]
    doubtful = {i.file.holder: i.file for i in absent if is_url(i.file.path)}
    asked = (file for holder, file in doubtful.items() if holder not in seen)
    answers = for_each(lambda file: is_gone(file.holder), asked)
    for file in (file for file, gone in answers.items() if not gone):
        raise SourceOfflineError(
            f"The listing of {store_of(file.path)} left out {file.holder}, which has not been "
            "deleted as far as its store can say. Nothing was changed. Run the command again."
        )
    return absent


def _vanished_elsewhere(
    catalog: Catalog, scan: Scan, arrivals: list[SourceFile], digest: _Digests
) -> list[KnownImage]:
    """Images of folders not named this time that are gone from there and have turned up here."""
    named, has_gone = PathSet(scan.roots), cache(is_gone)
    same_size = catalog.images_with("bytes", (file.stamp.size for file in arrivals))
    # Many objects share a size, and to ask for each would be slow. They count as copied.
    gone = [
        image
        for image in same_size
        if image.file.key is None and not is_url(image.file.path)
        if image.file.path not in named and has_gone(image.file.holder)
    ]
    sizes = {image.file.stamp.size for image in gone}
    digest.fetch(alike := [file for file in arrivals if file.stamp.size in sizes])
    arrived = set(map(digest, alike))
    gone = [image for image in gone if image.digest in arrived]
    sources = PathSet(catalog.sources())
    for source in filter(looks_unplugged, sources.around_any(i.file.path for i in gone)):
        # A few copies from an unplugged drive do not mean that it has moved.
        inside = PathSet([source])
        count = sum(image.file.path in inside for image in gone)
        if 0 < count < _MOVED_SHARE * sum(1 for _ in catalog.images_under(source)):
            gone = [image for image in gone if image.file.path not in inside]
    return gone


def _without_second_names(catalog: Catalog, scan: Scan, plan: Plan) -> dict[str, SourceFile]:
    """Leave out files that a link has already brought in through a folder not named this time."""
    named = PathSet(scan.roots)
    targets = (file.target for file in scan.files.values() if file.target)
    name_of = {
        image.file.real_path: image.file.path
        for image in (*catalog.linked_images(), *catalog.images_with("path", targets))
        if image.file.path not in named
        and os.path.realpath(image.file.path) == image.file.real_path
    }
    found = {}
    for path, file in scan.files.items():
        if other := name_of.get(file.real_path):
            plan.problems.append(Problem(path, f"the same file as {other}, through a link"))
        else:
            found[path] = file
    return found


def _check_sources(
    catalog: Catalog, scan: Scan, plan: Plan, surviving: list[str], vanished: Iterable[KnownImage]
) -> None:
    """Stop before an unplugged drive passes for a folder whose images were all deleted."""
    named, sources = PathSet(scan.roots), PathSet(listed := catalog.sources())
    left = sources.around_any(image.file.path for image in vanished if image.id in plan.moved)
    alive = sources.around_any(chain(surviving, (file.path for file in plan.moved.values())))
    losses = Counter(source for i in plan.removed for source in sources.around(i.file.path))
    gains = Counter(s for f in plan.new if losses and f.stamp.size for s in sources.around(f.path))
    for source in listed:
        if source not in named:
            is_left = source in left and not os.path.exists(source)
            if is_left and all(image.id in plan.moved for image in catalog.images_under(source)):
                plan.abandoned_sources.append(source)
            continue
        missing, lost = source in scan.missing, losses[source]
        # A stray picture on a bare mount point is not a new collection.
        is_bare = source not in alive and lost and gains[source] <= _STRAY_SHARE * lost
        if is_bare and not _is_one_file_in_view(catalog, source):
            name = shlex.quote(source)
            raise SourceOfflineError(
                f"{source} {'is missing' if missing else 'is suddenly empty'}, but the index "
                f"has {lost} from it, so nothing was changed. If its drive is unplugged, "
                f"connect it. If it has moved, run: lookalike relocate {name} NEW_FOLDER. "
                f"To forget its images, run: lookalike remove {name}"
            )
        if missing and source not in alive:
            plan.abandoned_sources.append(source)


def _is_one_file_in_view(catalog: Catalog, source: str) -> bool:
    """An image that was named by itself is deleted as any other is, if its folder is there."""
    if not any(catalog.images_with("path", [source])):
        return False
    return is_url(source) or not looks_unplugged(os.path.dirname(source))
