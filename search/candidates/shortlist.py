"""Gathers the candidates of a query from both channels, and scores them."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from indexer.arrays import Bools, Floats, Ints
from indexer.cores import Map
from indexer.store.snapshot import Snapshot
from search.candidates import best as retrieve
from search.query import Query
from search.verify.evidence import Evidence, Finding
from search.verify.geometry import MIN_INLIERS

Terms = Callable[[Ints], dict[str, Floats]]

PROOF_BONUS = 20.0  # more than all other terms can differ by, so matches come first
_INLIER_WEIGHT = 0.2


@dataclass
class Candidate:
    position: int
    cosine: float
    local: float  # the score's term, not the raw similarity
    view_scores: tuple[float, float]
    verified: bool = False
    evidence: Evidence | None = None

    @property
    def finding(self) -> Finding | None:
        return self.evidence.finding if self.evidence else None

    @property
    def geometry(self) -> float:
        if not self.evidence or self.finding is Finding.OVERLAY:
            return 0.0
        support = _INLIER_WEIGHT * math.log(len(self.evidence.fit.inliers) / MIN_INLIERS)
        return support + PROOF_BONUS * (self.finding is Finding.PROVEN)


def depth_for(top: int) -> int:
    return max(2 * top, 100)


def shortlist(
    snapshot: Snapshot,
    query: Query,
    allowed: Bools,
    count: int,
    each: Map,
    recruits: Ints,
    terms: Terms | None,
    also: Iterable[int] = (),
) -> list[Candidate]:
    """The best by either channel, and by the embedding with the other `terms` added.

    They come in the order of the two channels alone, so steering never changes what is verified.
    """
    if not allowed.any():
        return []

    def best(scores: "np.ndarray", among: Ints) -> Ints:
        return retrieve.best_files(
            snapshot,
            lambda wanted: among[retrieve.best(scores, among, snapshot.keys, wanted)],
            count,
        )

    plain, mirrored = each(partial(retrieve.local_scores, snapshot), query.both_ways)
    local = np.maximum(plain, mirrored)
    mean, deviation = retrieve.background(snapshot, local)
    by_local = partial(retrieve.best_allowed, local, allowed, snapshot.keys)
    pools = [retrieve.best_files(snapshot, by_local, count), np.fromiter(also, np.int64)]
    if len(query.vector):
        nearby = retrieve.nearest_by_code(snapshot, query.vector, allowed, count)
        wide = np.union1d(nearby, recruits)
        similarity = retrieve.cosines(snapshot, query.vector, wide)
        pools.append(best(similarity, wide))
    elif terms:
        wide = np.flatnonzero(allowed)
        similarity = retrieve.local_term((local[wide] - mean) / deviation)
    if terms:
        pools.append(best(similarity + np.sum(list(terms(wide).values()), axis=0), wide))
    pool = np.unique(np.concatenate(pools))
    pool = pool[np.argsort(snapshot.keys[pool], kind="stable")]
    columns = (
        pool,
        retrieve.cosines(snapshot, query.vector, pool),
        retrieve.local_term((local[pool] - mean) / deviation),
        plain[pool],
        mirrored[pool],
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    candidates = [Candidate(position, cosine, z, (a, b)) for position, cosine, z, a, b in rows]
    return sorted(candidates, key=lambda candidate: -candidate.cosine - candidate.local)
