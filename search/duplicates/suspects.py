"""Chooses which stills to compare, so that the work grows only as the collection does."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from indexer.arrays import Bools
from indexer.cores import Map
from indexer.progress import OnProgress, Progress
from indexer.store.snapshot import Snapshot
from search.candidates.stored import StoredQueries, StoredQuery
from search.duplicates.glances import Glances
from search.duplicates.links import Link
from search.verify.claims import is_featureless

_UNMIRRORED = np.array([True, False])
_BY_LOCAL, _BY_EMBEDDING = 3, 2
_LEAST_DEVIATIONS = 3.0
_LEAST_COSINE = 0.55
_SMALL_INDEX = 60  # Fewer images than this say too little of what is unrelated.
_SECOND_VIEW = 0.6
_LARGE_FAMILY = 16
_COVERED = 0.6

Suspect = tuple[int, int, float, Bools]  # the arguments of `link`
Check = Callable[[int, int, float, Bools], Link | None]


class Suspects:
    def __init__(
        self, snapshot: Snapshot, among: Bools, glances: Glances, check: Check, each: Map
    ) -> None:
        self._snapshot, self._check, self._each = snapshot, check, each
        self._glances = glances
        self._queries = StoredQueries(snapshot, among, _BY_LOCAL)
        self._count = int(np.count_nonzero(among))
        self._tried: dict[tuple[int, int], Link | None] = {}
        # Members of a large family, which need no search of their own. That keeps its cost linear.
        self._spoken_for: set[int] = set()

    def links(self, progress: OnProgress) -> list[Link]:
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
        found = {int(positions[n]): (float(cosines[n]), views[n]) for n in chosen}
        if is_featureless(self._snapshot.part(query.position).size, len(query.signatures.words)):
            for other in set(self._glances.near(query.position)) - self._spoken_for:
                found.setdefault(other, (0.0, _UNMIRRORED))
        return [(query.position, other, *how) for other, how in found.items()]

    def _try(self, suspects: Iterable[Suspect]) -> None:
        new = {_pair(s): s for s in suspects if _pair(s) not in self._tried}
        found = self._each(lambda suspect: self._check(*suspect), new.values())
        self._tried.update(zip(new, found, strict=True))

    def _links(self, suspects: Sequence[Suspect]) -> list[Link]:
        return list(filter(None, (self._tried[_pair(suspect)] for suspect in suspects)))


def _pair(suspect: Suspect) -> tuple[int, int]:
    return min(suspect[:2]), max(suspect[:2])
