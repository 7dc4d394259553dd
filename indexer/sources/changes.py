"""Compares what is in the folders with what is in the catalog."""

import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from indexer.errors import SourceOfflineError
from indexer.media.images import digest_of
from indexer.progress import OnProgress, Progress, counting
from indexer.sources.discover import PathSet, Scan, looks_unplugged, reason_to_leave
from indexer.sources.moves import find_moves
from indexer.sources.system import stamp_of
from indexer.store.catalog import Catalog
from indexer.store.records import KnownImage, Problem, SourceFile

_MOVED_SHARE = 0.8
_STRAY_SHARE = 0.1


@dataclass
class Plan:
    new: list[SourceFile] = field(default_factory=list)
    changed: list[SourceFile] = field(default_factory=list)
    moved: dict[int, SourceFile] = field(default_factory=dict)
    touched: dict[int, SourceFile] = field(default_factory=dict)  # same content, new stamp
    removed: list[KnownImage] = field(default_factory=list)
    unchanged: int = 0
    failed_before: set[str] = field(default_factory=set)  # the paths of `new` that did
    problems: list[Problem] = field(default_factory=list)
    abandoned_sources: list[str] = field(default_factory=list)  # Their images moved elsewhere.

    def read_again(self, images: Iterable[KnownImage]) -> None:
        """Count these as changed, though their bytes are not."""
        for image in images:
            self.changed.append(image.file)
            if self.moved.pop(image.id, None) is None:
                self.unchanged -= 1


def is_as_indexed(image: KnownImage) -> bool:
    try:
        stamp = stamp_of(image.file.path, os.stat(image.file.path))
    except OSError:
        return False
    return stamp == image.file.stamp or digest_of(image.file.path) == image.digest


def plan_sync(catalog: Catalog, scan: Scan, retry: bool, progress: OnProgress) -> Plan:
    """Decode nothing, and hash only the files whose size says that they might be known."""
    plan = Plan(problems=list(scan.problems))
    known = {image.file.path: image for root in scan.roots for image in catalog.images_under(root)}
    earlier = {p.path: p for root in scan.roots for p in catalog.problems(root)}
    digest = cache(digest_of)
    found = _without_second_names(catalog, scan, plan)

    arrivals, departures = [], []
    for done, (path, file) in enumerate(found.items()):
        image = known.get(path)
        if image and image.file == file:
            plan.unchanged += 1
            continue
        progress(Progress("Comparing files", done, len(found)))
        if image and image.file.stamp.size == file.stamp.size and digest(path) == image.digest:
            plan.unchanged += 1
            plan.touched[image.id] = file
            continue
        if image:
            departures.append(image)
        if not retry and path in earlier and earlier[path].stamp == file.stamp:
            plan.problems.append(earlier[path])
        elif problem := reason_to_leave(file):
            plan.problems.append(problem)
        else:
            arrivals.append(file)
    unreachable = PathSet(scan.unreachable)
    departures += [i for path, i in known.items() if path not in found and path not in unreachable]

    vanished = _vanished_elsewhere(catalog, scan, arrivals, digest)
    counted = counting(arrivals, progress, "Looking for moved files", len(arrivals))
    moves = find_moves([*departures, *vanished], counted, digest, found)
    plan.moved, explained = {image.id: file for image, file in moves.items()}, set(moves.values())

    moved_to = {file.path for file in explained}
    left = {image.file.path: image for image in departures if image.id not in plan.moved}
    for file in (file for file in arrivals if file not in explained):
        is_known = left.pop(file.path, None) or file.path in moved_to
        (plan.changed if is_known else plan.new).append(file)
    plan.removed = list(left.values())
    plan.failed_before = {file.path for file in plan.new if file.path in earlier}
    _check_sources(catalog, scan, plan, [path for path in found if path in known], vanished)
    return plan


def _vanished_elsewhere(
    catalog: Catalog, scan: Scan, arrivals: list[SourceFile], digest: Callable[[str], bytes | None]
) -> list[KnownImage]:
    """Images of folders not named this time that are gone from there and have turned up here."""
    named = PathSet(scan.roots)
    same_size = catalog.images_with("bytes", (file.stamp.size for file in arrivals))
    gone = [i for i in same_size if i.file.path not in named and not os.path.lexists(i.file.path)]
    sizes = {image.file.stamp.size for image in gone}
    arrived = {digest(file.path) for file in arrivals if file.stamp.size in sizes}
    gone = [image for image in gone if image.digest in arrived]
    for source in filter(looks_unplugged, catalog.sources() if gone else ()):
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
    named = PathSet(scan.roots)
    moved_from = [image.file.path for image in vanished if image.id in plan.moved]
    moved_to = [file.path for file in plan.moved.values()]
    for source in catalog.sources():
        inside = PathSet([source])
        missing = not os.path.isdir(source)
        if source not in named:
            left = missing and any(path in inside for path in moved_from)
            if left and all(image.id in plan.moved for image in catalog.images_under(source)):
                plan.abandoned_sources.append(source)
        elif not any(path in inside for path in chain(surviving, moved_to)):
            lost = sum(image.file.path in inside for image in plan.removed)
            # A stray picture on a bare mount point is not a new collection.
            fresh = (f for f in plan.new if f.path in inside and f.stamp.size)
            if lost and sum(1 for _ in fresh) <= _STRAY_SHARE * lost:
                name = shlex.quote(source)
                raise SourceOfflineError(
                    f"{source} {'is missing' if missing else 'is suddenly empty'}, but the index "
                    f"has {lost} from it, so nothing was changed. If its drive is unplugged, "
                    f"connect it. If it has moved, run: lookalike relocate {name} NEW_FOLDER. "
                    f"To forget its images, run: lookalike remove {name}"
                )
            if missing:
                plan.abandoned_sources.append(source)
