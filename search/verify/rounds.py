"""Decides which candidates to verify, and sees through marks that many pictures share."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from indexer.cores import Map
from indexer.store.snapshot import Snapshot
from search.candidates.shortlist import Candidate
from search.query import Query
from search.verify.evidence import Finding, near, verify

_VERIFIED_BY_LOCAL = 16
_VERIFIED_BY_FUSED = 14
_NEXT_ROUND = 10
_UNMARKED_SHARE = 0.3
_SECOND_VIEW = 0.75  # of the better view's score


def verified_candidates(
    snapshot: Snapshot,
    query: Query,
    shortlist: Callable[[Query, Iterable[int]], list[Candidate]],
    top: int,
    each: Map,
) -> list[Candidate]:
    """`shortlist` gives a query's candidates, with any positions that must be among them."""
    candidates = shortlist(query, ())
    _verify_heads(snapshot, query, candidates, top, each)
    if (clean := _without_overlays(query, candidates)) is not None:
        # A watermark fills the shortlist with its other bearers, so look again without it.
        earlier = {candidate.position: candidate for candidate in candidates if candidate.verified}
        proven = [c.position for c in candidates if c.finding is Finding.PROVEN]
        candidates = shortlist(clean, proven)
        for candidate in candidates:
            if seen := earlier.get(candidate.position):
                candidate.verified, candidate.evidence = True, seen.evidence
                _doubt(candidate, clean)
        _verify_heads(snapshot, clean, candidates, top, each)
    return candidates


def _verify_heads(
    snapshot: Snapshot, query: Query, candidates: list[Candidate], top: int, each: Map
) -> None:
    """Verify the head of each ranking, and go deeper for as long as matches keep coming."""
    by_local = sorted(candidates, key=lambda candidate: -candidate.local)
    depths = (_VERIFIED_BY_LOCAL, _VERIFIED_BY_FUSED)
    while True:
        heads = by_local[: depths[0]], candidates[: depths[1]]
        batch = {c.position: c for head in heads for c in head if not c.verified}
        list(each(lambda candidate: _verify(snapshot, query, candidate), batch.values()))
        if (
            len({snapshot.ids[c.position] for c in candidates if c.finding is Finding.PROVEN})
            >= top
        ):
            return
        deeper = tuple(
            depth + _NEXT_ROUND * any(c.finding is Finding.PROVEN for c in head[-_NEXT_ROUND:])
            for depth, head in zip(depths, heads, strict=True)
        )
        if deeper == depths or all(candidate.verified for candidate in candidates):
            return
        depths = (deeper[0], deeper[1])


def _verify(snapshot: Snapshot, query: Query, candidate: Candidate) -> None:
    image = snapshot.image(candidate.position)
    found = [
        verify(view, image, candidate.cosine, query.is_region)
        for view, score in zip(query.views, candidate.view_scores, strict=True)
        if score >= _SECOND_VIEW * max(candidate.view_scores) or not view.mirrored
    ]
    candidate.verified = True
    candidate.evidence = max(filter(None, found), key=lambda e: e.strength, default=None)


def _without_overlays(query: Query, candidates: list[Candidate]) -> Query | None:
    """The query less the features of a mark that several other pictures carry, if there is one."""
    overlays = [c.evidence for c in candidates if c.evidence and c.finding is Finding.OVERLAY]
    if len(overlays) < 2:
        return None
    marked = sum(near(e.view.keypoints.frames, e.fit.inliers.source).astype(int) for e in overlays)
    kept = np.asarray(marked) < 2
    return None if kept.all() else query.only(kept)


def _doubt(candidate: Candidate, clean: Query) -> None:
    """Withdraw a narrow proof that rested on the mark."""
    evidence = candidate.evidence
    if evidence and evidence.finding is Finding.PROVEN and not evidence.beyond_doubt:
        unmarked = clean.views[evidence.view.mirrored].keypoints.frames
        if near(evidence.fit.inliers.source, unmarked, reach=0.01).mean() < _UNMARKED_SHARE:
            candidate.evidence = replace(evidence, finding=Finding.OVERLAY)
