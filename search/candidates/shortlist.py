"""Narrows an index down to the candidates of one query."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from indexer.arrays import Bools, Doubles, Floats, Ints
from indexer.media.parts import PartKind
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_files
from search.candidates.embedding import common_cosines, cosines, nearest_by_code
from search.candidates.local import LocalScores
from search.query import Query

_NONE = np.zeros(0)


class Candidates(NamedTuple):
    """Only the candidates of a still have the channels' scores, and only they can be verified."""

    positions: Ints
    cosines: Doubles = _NONE  # on the scale that all models share
    local: Doubles = _NONE  # the score's term, not the raw similarity
    deviations: Doubles = (
        _NONE  # (n, 2): above unrelated images by local features, plain and mirrored
    )

    def joined(self, other: "Candidates") -> "Candidates":
        new = ~np.isin(other.positions, self.positions)
        if not len(other.deviations):
            return self._replace(positions=np.concatenate([self.positions, other.positions[new]]))
        columns: list[Any] = [np.concatenate([a, b[new]]) for a, b in zip(self, other, strict=True)]
        return Candidates(*columns)


def depth_for(top: int, thorough: bool = False) -> int:
    return max(2 * top, 300 if thorough else 100)


def worth_scoring(
    snapshot: Snapshot, query: Query | None, allowed: Bools, favoured: Ints, count: int
) -> Ints:
    """The positions near the query, and the `favoured`."""
    if query is None:
        return favoured
    if query.motion is not None:
        return np.flatnonzero(allowed & snapshot.leads & (snapshot.kinds == PartKind.FRAME))
    if not len(query.vector):
        return np.flatnonzero(allowed)
    wholes = allowed & ~snapshot.tiles if snapshot.has_tiles else allowed  # A tile has its page's.
    return np.union1d(nearest_by_code(snapshot, query.vector, wholes, count), favoured)


class Longlist(NamedTuple):
    """What a shortlist is chosen from."""

    snapshot: Snapshot
    allowed: Bools
    positions: Ints  # those that are worth scoring
    boost: Floats | None  # what labels, preferences and feedback add to each of them
    depth: int  # the files to take from each ranking


def shortlist(
    longlist: Longlist, query: Query | None, local: LocalScores | None, also: Iterable[int] = ()
) -> Candidates:
    """The best by local features, and the longlist's nearest, with and without their boost.

    They come in the order of the two channels alone, so a boost never changes what is verified.
    """
    snapshot, allowed, wide, boost, count = longlist
    if query is None and boost is not None:
        return Candidates(best_files(snapshot, boost, wide, count))
    if query is None or local is None or not len(wide):
        return Candidates(wide)
    chosen = [best_files(snapshot, local.best, allowed, count), np.fromiter(also, np.int64)]
    if len(query.vector):
        likeness = cosines(snapshot, query.vector, wide)
        chosen.append(best_files(snapshot, likeness, wide, count))
    if boost is not None:
        likeness = local.term(wide) + (likeness if len(query.vector) else 0)
        chosen.append(best_files(snapshot, likeness + boost, wide, count))
    positions = np.unique(np.concatenate(chosen))
    near, term = common_cosines(snapshot, query.vector, positions), local.term(positions)
    order = np.lexsort((snapshot.digests[positions], -near - term))
    return Candidates(
        positions[order], near[order], term[order], local.deviations(positions[order])
    )
