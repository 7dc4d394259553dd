"""The terms of a score that come from the query's own pixels."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from indexer.arrays import SignedBytes, to_int8, unit
from indexer.store.snapshot import Snapshot
from search.candidates.embedding import cosines
from search.candidates.shortlist import Candidates
from search.query import Query
from search.verify.evidence import Evidence, Finding
from search.verify.rounds import Verified, proven
from search.verify.thresholds import THRESHOLDS
from search.weights import WEIGHTS

_EXPANDING_MATCHES = 10


class Match(NamedTuple):
    rank: tuple[float, int, int]  # the best first; the second is its file's digest
    vector: SignedBytes


def best_matches(snapshot: Snapshot, verified: Verified) -> list[Match]:
    """Those that may expand the query. A page does not look like a picture on it."""
    ranks = sorted(
        (-_geometry_term(evidence), int(snapshot.digests[position]), position)
        for position, evidence in proven(verified).items()
        if not evidence.is_of_a_piece
    )
    return list(map(Match, ranks, snapshot.vectors(np.array([at for *_, at in ranks], np.int64))))


def expanded(own: SignedBytes, matches: Iterable[Match]) -> SignedBytes:
    """An embedding drawn towards the best proven matches, which show other sides of the thing.

    Only proven ones count, so a query with no match never drifts.
    """
    ranked = sorted(matches, key=lambda match: match.rank)
    distinct = {match.rank[1]: match.vector for match in ranked}  # Twins count once.
    vector = unit(own).astype(np.float64)
    for other in list(distinct.values())[:_EXPANDING_MATCHES]:
        vector += WEIGHTS.expansion * unit(other)
    # Whole numbers keep the cosines exact.
    return to_int8(vector) if distinct and len(vector) else own


def likeness_terms(
    snapshot: Snapshot, query: Query, candidates: Candidates, verified: Verified
) -> dict[str, "np.ndarray"]:
    positions = candidates.positions
    embedding = cosines(snapshot, query.vector, positions)
    if query.motion is not None:
        motion = unit(snapshot.motions(positions)) @ unit(query.motion)
        return {"motion": WEIGHTS.motion * motion, "embedding": WEIGHTS.middle_frame * embedding}
    geometry = [_geometry_term(verified.get(position)) for position in positions.tolist()]
    return {"embedding": embedding, "local": candidates.local, "geometry": np.array(geometry)}


def _geometry_term(evidence: Evidence | None) -> float:
    if evidence is None or evidence.finding is Finding.OVERLAY:
        return 0.0
    support = math.log(max(len(evidence.fit.inliers) / THRESHOLDS.fit_inliers, 1))
    return (
        WEIGHTS.inliers * support
        + WEIGHTS.match * evidence.proven
        + WEIGHTS.best_of_rivals * evidence.beats_rivals
    )
