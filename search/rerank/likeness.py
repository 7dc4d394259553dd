"""The terms of a score that come from the query's own pixels."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from indexer.arrays import to_int8, unit
from indexer.store.snapshot import Snapshot
from search.candidates.embedding import cosines
from search.candidates.shortlist import Candidates
from search.query import Query
from search.verify.evidence import Evidence, Finding
from search.verify.rounds import Verified, proven
from search.verify.thresholds import THRESHOLDS
from search.weights import WEIGHTS

_EXPANDING_MATCHES = 10


def expanded(query: Query, shards: Iterable[tuple[Snapshot, Verified]]) -> Query:
    """With its embedding drawn towards its best proven matches, which show other sides of it.

    Only proven ones count, so a query with no match never drifts.
    """
    matches = [
        (-_geometry_term(evidence), snapshot.digests[position], snapshot, position)
        for snapshot, verified in shards
        for position, evidence in proven(verified).items()
        if not evidence.is_of_a_piece  # A page does not look like a picture on it.
    ]
    matches.sort(key=lambda match: (match[:2], match[3]))
    distinct = {digest: (snapshot, at) for _, digest, snapshot, at in matches}  # Twins count once.
    vector = unit(query.vector).astype(np.float64)
    for snapshot, position in list(distinct.values())[:_EXPANDING_MATCHES]:
        vector += WEIGHTS.expansion * unit(snapshot.vectors(np.array([position]))[0])
    # Whole numbers keep the cosines exact.
    return replace(query, embedding=lambda: to_int8(vector)) if matches and len(vector) else query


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
