"""Finds the copies within an index."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools
from indexer.cores import Map
from indexer.media.parts import PartKind
from indexer.progress import OnProgress, Progress
from indexer.store.records import KnownImage
from indexer.store.snapshot import Snapshot
from search.candidates.stored import StoredQueries, StoredQuery
from search.duplicates.grouping import derived, group
from search.duplicates.links import Link, link

_BY_LOCAL, _BY_EMBEDDING = 3, 2
_LEAST_DEVIATIONS = 3.0
_LEAST_COSINE = 0.55
_SMALL_INDEX = 60  # Fewer images than this say too little of what is unrelated.
_SECOND_VIEW = 0.6
_LARGE_FAMILY = 16
_COVERED = 0.6

Suspect = tuple[int, int, float, Bools]  # the arguments of `link`


@dataclass(frozen=True)
class Duplicates:
    """Copies of one picture."""

    paths: list[str]
    keep: str  # the suggested one
    ids: list[int | None]  # of the paths; None for a file outside the index


def find_duplicates(snapshot: Snapshot, each: Map, progress: OnProgress) -> list[Duplicates]:
    """The largest groups first. Videos count as copies only where their bytes are the same."""
    leads = np.flatnonzero(snapshot.leads)
    twins: dict[int, list[int]] = {}
    for digest, position in zip(snapshot.digests[leads].tolist(), leads.tolist(), strict=True):
        twins.setdefault(digest, []).append(position)
    distinct = np.zeros(len(snapshot.live), bool)
    distinct[[positions[0] for positions in twins.values()]] = True
    links = _Finder(snapshot, distinct & (snapshot.kinds != PartKind.FRAME), each).run(progress)
    groups = group(links)
    grouped = set().union(*groups)
    groups += [{same[0]} for same in twins.values() if len(same) > 1 and same[0] not in grouped]

    lesser = derived(links)
    found = []
    for members in groups:
        rank = {
            twin: bool(lesser.get(member, set()) & members)
            for member in members
            for twin in twins[int(snapshot.digests[member])]
        }
        found.append(_described(snapshot, rank))
    return sorted((d for d in found if len(d.paths) > 1), key=lambda d: (-len(d.paths), d.paths))


class _Finder:
    def __init__(self, snapshot: Snapshot, among: Bools, each: Map) -> None:
        self._snapshot, self._each = snapshot, each
        self._queries = StoredQueries(snapshot, among, _BY_LOCAL)
        self._count = int(np.count_nonzero(among))
        self._tried: dict[tuple[int, int], Link | None] = {}
        # Members of a large family, which need no search of their own. That keeps its cost linear.
        self._spoken_for: set[int] = set()

    def run(self, progress: OnProgress) -> list[Link]:
        done = 0
        for block in self._queries.blocks():
            open_ = [query for query in block if query.position not in self._spoken_for]
            suspects = list(self._each(self._suspects, open_))
            self._try(suspect for some in suspects for suspect in some)
            for query, some in zip(open_, suspects, strict=True):
                promising = len(self._links(some)) >= _BY_LOCAL - 1
                if promising and query.position not in self._spoken_for:
                    self._go_deeper(query)
            done += len(block)
            progress(Progress("Comparing images", done, self._count))
        return list(filter(None, self._tried.values()))

    def _go_deeper(self, query: StoredQuery) -> None:
        """Look four times as far, for as long as copies keep coming."""
        depth = _BY_LOCAL
        links: list[Link] = []
        while depth == _BY_LOCAL or (len(links) >= depth / 2 and depth < self._count):
            depth *= 4
            suspects = [s for s in self._suspects(query, depth) if s[1] not in self._spoken_for]
            self._try(suspects)
            links = self._links(suspects)
        for found in links if len(links) >= _LARGE_FAMILY else ():
            other = found.inner + found.outer - query.position
            if found.shared[other].mean() >= _COVERED:
                self._spoken_for.add(other)

    def _suspects(self, query: StoredQuery, depth: int = _BY_LOCAL) -> list[Suspect]:
        positions, cosines, _, deviations = self._queries.around(query, mirrored=True, count=depth)
        local, digests = deviations.max(axis=1), self._snapshot.digests[positions]
        least = _LEAST_DEVIATIONS if self._count > _SMALL_INDEX and depth == _BY_LOCAL else -np.inf
        if (cosines > 0.9).sum() > _LARGE_FAMILY:  # The background itself is made of copies.
            least = -np.inf
        by_local = [n for n in np.lexsort((digests, -local))[:depth] if local[n] > least]
        nearest = np.lexsort((digests, -cosines))[: max(_BY_EMBEDDING, depth // 2)]
        chosen = dict.fromkeys([*by_local, *(n for n in nearest if cosines[n] > _LEAST_COSINE)])
        better = local[:, None]
        views = (deviations >= _SECOND_VIEW * better) | (better < 2 * _LEAST_DEVIATIONS)
        return [(query.position, int(positions[n]), float(cosines[n]), views[n]) for n in chosen]

    def _try(self, suspects: Iterable[Suspect]) -> None:
        new = {_pair(s): s for s in suspects if _pair(s) not in self._tried}
        found = self._each(lambda suspect: link(self._snapshot, *suspect), new.values())
        self._tried.update(zip(new, found, strict=True))

    def _links(self, suspects: Sequence[Suspect]) -> list[Link]:
        return list(filter(None, (self._tried[_pair(suspect)] for suspect in suspects)))


def _pair(suspect: Suspect) -> tuple[int, int]:
    return min(suspect[:2]), max(suspect[:2])


def _described(snapshot: Snapshot, is_derived: dict[int, bool]) -> Duplicates:
    """The one to keep comes first: no crop or collage, then most pixels, largest file, oldest."""
    position_of = {int(snapshot.ids[position]): position for position in is_derived}
    with snapshot.catalog() as catalog:
        images = list(catalog.images_with("id", position_of))
    images.sort(
        key=lambda image: (
            is_derived[position_of[image.id]],
            -int(np.prod(snapshot.part(position_of[image.id]).size)),
            -image.file.stamp.size,
            image.file.stamp.modified,
            image.file.path,
        )
    )
    files: dict[object, KnownImage] = {}
    for image in images:
        files.setdefault(_identity(image.file.path), image)
    paths = [image.file.path for image in files.values()]
    return Duplicates(paths, paths[0], [image.id for image in files.values()])


def _identity(path: str) -> object:
    """The same for all the hard and symbolic links to a file."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
