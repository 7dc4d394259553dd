"""Finds the copies within an index: the index proposes them, and the files confirm them."""

from functools import partial
from itertools import chain

import numpy as np

from indexer.arrays import Bools
from indexer.cores import Map
from indexer.media.parts import PartKind
from indexer.progress import OnProgress, counting
from indexer.sources.presence import is_as_indexed
from indexer.store.snapshot import Snapshot
from search.duplicates.chains import Chains
from search.duplicates.glances import Glances
from search.duplicates.links import Link, link, whole_link
from search.duplicates.members import Comparer
from search.duplicates.options import DuplicateOptions
from search.duplicates.results import Duplicates
from search.duplicates.reviewing import Review, largest_first
from search.duplicates.suspects import Suspects
from search.results import COPIES
from search.verify.second_look.aligning import LOOK_PIXELS
from search.verify.second_look.drawing import seems_printed

_LARGE_GROUP = 16  # Its files are spread over the cores. Smaller groups take one core each.


def find_duplicates(
    snapshot: Snapshot, options: DuplicateOptions, each: Map, progress: OnProgress
) -> Review:
    """The largest groups come first. They are complete once the user's decisions are applied."""
    groups = _Finder(snapshot, options).run(each, progress)
    return Review(largest_first(groups), options)


class _Finder:
    """Files with the same bytes are twins, and one position stands for them all."""

    def __init__(self, snapshot: Snapshot, options: DuplicateOptions) -> None:
        self._snapshot, self._options, self._comparer = snapshot, options, Comparer()
        self._refuted: dict[int, set[int]] = {}  # by position: those that the files told apart
        leads = np.flatnonzero(snapshot.leads)
        same: dict[int, list[int]] = {}
        for digest, position in zip(snapshot.digests[leads].tolist(), leads.tolist(), strict=True):
            same.setdefault(digest, []).append(position)
        self._twins = {self._readable(positions): positions for positions in same.values()}

    def run(self, each: Map, progress: OnProgress) -> list[Duplicates]:
        snapshot = self._snapshot
        distinct = np.zeros(len(snapshot.live), bool)
        distinct[list(self._twins)] = True
        frames = snapshot.kinds == PartKind.FRAME
        glances = Glances(snapshot, np.flatnonzero(stills := distinct & ~frames), each)
        links = Suspects(snapshot, stills, glances, partial(self._checked, glances), each).links(
            progress
        )
        links += self._video_links(distinct & frames, each, progress)
        chains = Chains(snapshot, self._comparer, self._options, self._twins, links, self._refuted)

        small = [some for some in chains.all if len(some) < _LARGE_GROUP]
        large = (chains.groups(some, each) for some in chains.all if len(some) >= _LARGE_GROUP)
        settled = chain(each(lambda some: chains.groups(some, map), small), large)
        counted = counting(settled, progress, "Choosing what to keep", len(chains.all))
        return list(chain.from_iterable(counted))

    def _readable(self, twins: list[int]) -> int:
        images = self._snapshot.images(twins) if len(twins) > 1 else ()
        return next(
            (at for at, i in zip(twins, images, strict=False) if is_as_indexed(i)), twins[0]
        )

    def _checked(
        self, glances: Glances, one: int, other: int, cosine: float, views: Bools
    ) -> Link | None:
        found = link(self._snapshot, glances.at, one, other, cosine, views)
        if found is None:
            return None
        claim = found.claim
        printed = all(
            seems_printed(self._snapshot.stored(at).picture.pixels) for at in (one, other)
        )
        if claim.relation == "other-shot" and not (claim.exact or claim.alike or printed):
            return None
        return self._confirmed(found, needs_proof=printed)

    def _confirmed(self, found: Link, needs_proof: bool) -> Link | None:
        inner, outer = self._comparer.members(self._snapshot, [found.inner, found.outer])
        pair = self._comparer.compare(inner, outer, found.claim, LOOK_PIXELS)
        if pair.relation in self._options.relations and (pair.look or not needs_proof):
            return found
        if pair.look and pair.relation not in (None, *COPIES):
            self._refuted.setdefault(found.inner, set()).add(found.outer)
        return None

    def _video_links(self, videos: Bools, each: Map, progress: OnProgress) -> list[Link]:
        snapshot, ids = self._snapshot, self._snapshot.ids[videos].tolist()
        if len(ids) < 2:
            return []
        glances = Glances(snapshot, np.flatnonzero(snapshot.mask_of(ids)), each)
        pairs = {
            (min(id_, other), max(id_, other))
            for id_ in ids
            for other in glances.videos_showing(glances.of_file(id_), id_)
        }
        suspects = [whole_link(*snapshot.positions_of(pair).tolist()) for pair in sorted(pairs)]
        checked = each(lambda suspect: self._confirmed(suspect, needs_proof=True), suspects)
        return list(filter(None, counting(checked, progress, "Comparing videos", len(suspects))))
