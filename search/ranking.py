"""From a described query to its hits: shortlist, verify, re-rank."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from indexer.arrays import Floats, Ints
from indexer.store.snapshot import Snapshot
from search import retrieve
from search.geometry import MIN_INLIERS
from search.labelling import labels_at
from search.proving import verified_candidates
from search.query import Query
from search.results import Explanation, Hit, identity_fields, proof_fields
from search.semantics import Beliefs, believe
from search.shortlist import Candidate, Map, depth_for, shortlist
from search.steering import Steering
from search.verify import Finding

_IDENTICAL_SCORE = 30.0  # above any other match


class _Ranked(NamedTuple):
    position: int
    explanation: Explanation
    proof: Mapping[str, Any]


def rank(
    snapshot: Snapshot, query: Query, steering: Steering, top: int, each: Map = map
) -> list[Hit]:
    """The best hits, matches first. `each` may spread the work over threads."""
    twins = snapshot.positions_with_digest(query.picture.digest or b"")
    allowed = steering.allowed
    identical = {position: path for position, path in twins.items() if allowed[position]}
    if identical:
        allowed = allowed.copy()
        allowed[list(identical)] = False
    beliefs = believe(snapshot, query, twins) if steering.rerank else Beliefs({})

    def terms(positions: Ints) -> dict[str, Floats]:
        return beliefs.agreement(snapshot, positions) | steering.terms(snapshot, positions)

    depth = depth_for(top)
    recruits = steering.recruits(snapshot, query, allowed, depth)
    steered = terms if beliefs.roots or steering.pulls else None

    def candidates_of(query: Query, also: Iterable[int]) -> list[Candidate]:
        return shortlist(snapshot, query, allowed, depth, each, recruits, steered, also)

    candidates = verified_candidates(snapshot, query, candidates_of, top, each)
    positions = np.array([candidate.position for candidate in candidates], np.int64)
    columns = terms(positions) | {
        "embedding": np.array([candidate.cosine for candidate in candidates]),
        "local": np.array([candidate.local for candidate in candidates]),
        "geometry": np.array([candidate.geometry for candidate in candidates]),
    }
    ranked = []
    for number, explanation in _best(snapshot, positions, columns, top):
        position, evidence = candidates[number].position, candidates[number].evidence
        proof = {}
        if evidence and evidence.finding is Finding.PROVEN:
            proof = proof_fields(evidence, snapshot.image(position))
        ranked.append(_Ranked(position, explanation, proof))
    hits = _hits(snapshot, _identical(query, identical, top)) + _in_order(_hits(snapshot, ranked))
    return hits[:top]


def rank_without_query(snapshot: Snapshot, steering: Steering, top: int) -> list[Hit]:
    """With filters alone, the images that most surely meet them come first."""
    if not steering.pulls:
        certainty = steering.certainty
        certainty = np.zeros(len(steering.allowed), np.float32) if certainty is None else certainty
        steering = replace(steering, everywhere={"preference": certainty})
    positions = np.flatnonzero(steering.allowed)
    if steering.feedback and len(steering.feedback.vector):
        positions = steering.recruits(snapshot, None, steering.allowed, depth_for(top))
    best = _best(snapshot, positions, steering.terms(snapshot, positions), top)
    return _in_order(_hits(snapshot, [_Ranked(int(positions[n]), why, {}) for n, why in best]))


def _best(
    snapshot: Snapshot, positions: Ints, terms: Mapping[str, "np.ndarray"], top: int
) -> list[tuple[int, Explanation]]:
    scores = np.array(list(terms.values()), np.float64).sum(axis=0)
    return [
        (n, Explanation(**{name: round(float(term[n]), 6) for name, term in terms.items()}))
        for n in retrieve.best(scores, positions, snapshot.keys, top).tolist()
    ]


def _identical(query: Query, paths: dict[int, str], top: int) -> list[_Ranked]:
    """Files with the query's own bytes, the query itself first. A blank one proves nothing."""
    points = query.views[0].local.frames[:, :2]
    proof = identity_fields(query.picture, points) if paths and len(points) >= MIN_INLIERS else {}
    own = (query.path, query.path and os.path.realpath(query.path))
    ordered = sorted(paths, key=lambda position: (paths[position] not in own, paths[position]))
    return [_Ranked(p, Explanation(geometry=_IDENTICAL_SCORE), proof) for p in ordered[:top]]


def _hits(snapshot: Snapshot, ranked: Sequence[_Ranked]) -> list[Hit]:
    positions = np.array([item.position for item in ranked], np.int64)
    facts = zip(
        ranked, snapshot.paths(positions.tolist()), labels_at(snapshot, positions), strict=True
    )
    return [
        Hit(
            int(snapshot.ids[position]),
            path,
            explanation.total,
            snapshot.size(position),
            labels=labels,
            explanation=explanation,
            **proof,
        )
        for (position, explanation, proof), path, labels in facts
    ]


def _in_order(hits: list[Hit]) -> list[Hit]:
    return sorted(hits, key=lambda hit: (-hit.score, hit.path))
