"""From a described query to its hits: shortlist, verify, fuse."""

import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from indexer.arrays import Bools, Ints
from indexer.store.snapshot import Snapshot
from search import retrieve
from search.geometry import MIN_INLIERS
from search.query import Query
from search.results import Hit, identity_fields, proof_fields
from search.verify import Evidence, Finding, near, verify

Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_LOCAL_WEIGHT = 0.1
_INLIER_WEIGHT = 0.2
_PROOF_BONUS = 3.0  # more than all other terms can differ by, so matches come first
_IDENTICAL_SCORE = 7.0
_VERIFIED_BY_LOCAL = 16
_VERIFIED_BY_FUSED = 14
_NEXT_ROUND = 10
_UNMARKED_SHARE = 0.3
_SECOND_VIEW = 0.75  # of the better view's score


@dataclass
class _Candidate:
    position: int
    cosine: float
    local: float  # standard deviations above unrelated images
    view_scores: tuple[float, float]
    verified: bool = False
    evidence: Evidence | None = None

    @property
    def finding(self) -> Finding | None:
        return self.evidence.finding if self.evidence else None

    @property
    def score(self) -> float:
        # Below the background, local features only break ties.
        local = math.log1p(self.local) if self.local > 0 else self.local / (100 - self.local)
        score = self.cosine + _LOCAL_WEIGHT * local
        if self.evidence and self.finding is not Finding.OVERLAY:
            score += _INLIER_WEIGHT * math.log(len(self.evidence.fit.inliers) / MIN_INLIERS)
        return score + _PROOF_BONUS * (self.finding is Finding.PROVEN)


def rank(
    snapshot: Snapshot, query: Query, top: int, matches_only: bool, each: Map = map
) -> list[Hit]:
    """The best hits, matches first. `each` may spread the work over threads."""
    allowed = snapshot.live
    if not allowed.any():
        return []
    identical = snapshot.positions_with_digest(query.picture.digest or b"")
    hits = _identical_hits(snapshot, query, identical, top)
    if identical:
        allowed = allowed.copy()
        allowed[list(identical)] = False

    candidates = _shortlist(snapshot, query, allowed, top, each)
    _verify_shortlist(snapshot, query, candidates, top, each)
    if (clean := _without_overlays(query, candidates)) is not None:
        # A watermark fills the shortlist with its other bearers, so look again without it.
        earlier = {candidate.position: candidate for candidate in candidates if candidate.verified}
        proven = [c.position for c in candidates if c.finding is Finding.PROVEN]
        candidates = _shortlist(snapshot, clean, allowed, top, each, proven)
        for candidate in candidates:
            if seen := earlier.get(candidate.position):
                candidate.verified, candidate.evidence = True, seen.evidence
                _doubt(candidate, clean)
        _verify_shortlist(snapshot, clean, candidates, top, each)

    candidates.sort(key=lambda candidate: -candidate.score)
    chosen = candidates[:top]
    paths = snapshot.paths([candidate.position for candidate in chosen])
    others = [_hit(snapshot, c, path) for c, path in zip(chosen, paths, strict=True)]
    hits += sorted(others, key=lambda hit: (-hit.score, hit.path))
    return [hit for hit in hits if hit.verdict == "match" or not matches_only][:top]


def _shortlist(
    snapshot: Snapshot,
    query: Query,
    allowed: Bools,
    top: int,
    each: Map,
    also: Iterable[int] = (),
) -> list[_Candidate]:
    """The best by either channel, in the order of their fused scores."""
    positions = np.flatnonzero(allowed)
    if not len(positions):
        return []
    plain, mirrored = each(lambda view: retrieve.local_scores(snapshot, view.local), query.views)
    local = np.maximum(plain, mirrored)
    mean, deviation = retrieve.background(local[positions])
    count = max(2 * top, 100)
    by_local = positions[retrieve.best(local[positions], positions, snapshot.keys, count)]
    pool: Ints = np.union1d(by_local, np.fromiter(also, np.int64))
    if len(query.vector):
        nearby = retrieve.nearest_by_code(snapshot, query.vector, allowed, count)
        similarity = retrieve.cosines(snapshot, query.vector, nearby)
        pool = np.union1d(pool, nearby[retrieve.best(similarity, nearby, snapshot.keys, count)])
    pool = pool[np.argsort(snapshot.keys[pool], kind="stable")]
    columns = (
        pool,
        retrieve.cosines(snapshot, query.vector, pool),
        (local[pool] - mean) / deviation,
        plain[pool],
        mirrored[pool],
    )
    rows = zip(*(column.tolist() for column in columns), strict=True)
    candidates = [_Candidate(position, cosine, z, (a, b)) for position, cosine, z, a, b in rows]
    return sorted(candidates, key=lambda candidate: -candidate.score)


def _verify_shortlist(
    snapshot: Snapshot, query: Query, candidates: list[_Candidate], top: int, each: Map
) -> None:
    """Verify the head of each ranking, and go deeper for as long as matches keep coming."""
    by_local = sorted(candidates, key=lambda candidate: -candidate.local)
    depths = (_VERIFIED_BY_LOCAL, _VERIFIED_BY_FUSED)
    while True:
        heads = by_local[: depths[0]], candidates[: depths[1]]
        batch = {c.position: c for head in heads for c in head if not c.verified}
        list(each(lambda candidate: _verify(snapshot, query, candidate), batch.values()))
        if sum(candidate.finding is Finding.PROVEN for candidate in candidates) >= top:
            return
        deeper = tuple(
            depth + _NEXT_ROUND * any(c.finding is Finding.PROVEN for c in head[-_NEXT_ROUND:])
            for depth, head in zip(depths, heads, strict=True)
        )
        if deeper == depths or all(candidate.verified for candidate in candidates):
            return
        depths = (deeper[0], deeper[1])


def _verify(snapshot: Snapshot, query: Query, candidate: _Candidate) -> None:
    image = snapshot.image(candidate.position)
    found = [
        verify(view, image, candidate.cosine, query.is_region)
        for view, score in zip(query.views, candidate.view_scores, strict=True)
        if score >= _SECOND_VIEW * max(candidate.view_scores) or not view.mirrored
    ]
    candidate.verified = True
    candidate.evidence = max(filter(None, found), key=lambda e: e.strength, default=None)


def _without_overlays(query: Query, candidates: list[_Candidate]) -> Query | None:
    """The query less the features of a mark that several other pictures carry, if there is one."""
    overlays = [c.evidence for c in candidates if c.evidence and c.finding is Finding.OVERLAY]
    if len(overlays) < 2:
        return None
    marked = sum(near(e.view.local.frames, e.fit.inliers.source).astype(int) for e in overlays)
    kept = np.asarray(marked) < 2
    return None if kept.all() else query.only(kept)


def _doubt(candidate: _Candidate, clean: Query) -> None:
    """Withdraw a narrow proof that rested on the mark."""
    evidence = candidate.evidence
    if evidence and evidence.finding is Finding.PROVEN and not evidence.beyond_doubt:
        unmarked = clean.views[evidence.view.mirrored].local.frames
        if near(evidence.fit.inliers.source, unmarked, reach=0.01).mean() < _UNMARKED_SHARE:
            candidate.evidence = replace(evidence, finding=Finding.OVERLAY)


def _hit(snapshot: Snapshot, candidate: _Candidate, path: str) -> Hit:
    image = snapshot.image(candidate.position)
    hit = Hit(int(snapshot.ids[candidate.position]), path, round(candidate.score, 6), image.size)
    if candidate.evidence and candidate.finding is Finding.PROVEN:
        return replace(hit, **proof_fields(candidate.evidence, image))
    return hit


def _identical_hits(snapshot: Snapshot, query: Query, paths: dict[int, str], top: int) -> list[Hit]:
    """Files with the query's own bytes, the query itself first. A blank one proves nothing."""
    points = query.views[0].local.frames[:, :2]
    proof = identity_fields(query.picture, points) if paths and len(points) >= MIN_INLIERS else {}
    own = (query.path, query.path and os.path.realpath(query.path))
    ordered = sorted(paths.items(), key=lambda item: (item[1] not in own, item[1]))[:top]
    return [
        Hit(int(snapshot.ids[position]), path, _IDENTICAL_SCORE, query.picture.size, **proof)
        for position, path in ordered
    ]
