"""From a described query to its hits: shortlist, verify, expand, re-rank, and merge the shards."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.cores import Map
from indexer.features.embeddings.dinov2 import to_int8
from indexer.labels.representations import unit
from indexer.store.snapshot import Snapshot
from search.candidates import best as retrieve
from search.candidates.shortlist import Candidate, depth_for, shortlist
from search.hits import Ranked, make_hits
from search.query import Query
from search.rerank.boosts import Steering
from search.rerank.labels import Beliefs, believe
from search.results import Explanation, Hit, identity_fields, proof_fields
from search.verify.evidence import Finding
from search.verify.geometry import MIN_INLIERS
from search.verify.rounds import verified_candidates

_IDENTICAL_SCORE = 30.0  # above any other match
_EXPANDING_MATCHES = 10
_EXPANSION_WEIGHT = 0.5
_MOTION_WEIGHT, _FRAME_WEIGHT = 2.0, 0.1


class Shard(NamedTuple):
    snapshot: Snapshot
    steering: Steering


@dataclass(frozen=True)
class _Pool:
    """One shard's candidates, verified."""

    snapshot: Snapshot
    identical: list[Ranked]
    candidates: list[Candidate]
    positions: Ints
    terms: dict[str, Floats]


def rank(shards: Sequence[Shard], queries: Sequence[Query], top: int, each: Map = map) -> list[Hit]:
    """The best hits, matches first. There is a query for each shard, in its model's terms."""
    pools = [
        _gather(*shard, query, top, each) for shard, query in zip(shards, queries, strict=True)
    ]
    vector = _expanded(queries[0], pools)
    hits = [make_hits(pool.snapshot, pool.identical + _finish(pool, vector, top)) for pool in pools]
    return _merged(hits, top, _own_names(queries[0]))


def rank_without_query(shards: Sequence[Shard], top: int) -> list[Hit]:
    """With filters alone, the images that most surely meet them come first."""
    hits = []
    for snapshot, steering in shards:
        if not steering.pulls and steering.certainty is not None:
            steering = replace(steering, everywhere={"preference": steering.certainty})
        positions = np.flatnonzero(
            steering.allowed if steering.feedback else steering.allowed & snapshot.leads
        )
        if steering.feedback and len(steering.feedback.vector):
            positions = steering.recruits(snapshot, None, steering.allowed, depth_for(top))
        best = _best(snapshot, positions, steering.terms(snapshot, positions), top)
        hits.append(make_hits(snapshot, [Ranked(int(positions[n]), why, {}) for n, why in best]))
    return _merged(hits, top, ())


def rank_by_motion(
    shards: Sequence[Shard], queries: Sequence[Query], motion: Bytes, top: int
) -> list[Hit]:
    """The videos that move most like a clip. The queries are of its middle frame."""
    hits = []
    for (snapshot, steering), query in zip(shards, queries, strict=True):
        twins = snapshot.positions_with_digest(query.picture.digest or b"")
        identical = {
            position: path for position, path in twins.items() if steering.allowed[position]
        }
        videos = steering.allowed & snapshot.leads & ~np.isnan(snapshot.times)
        positions = np.flatnonzero(snapshot.without_files(videos, list(twins)))
        beliefs = believe(snapshot, query, twins, motion) if steering.rerank else Beliefs({})
        terms: dict[str, np.ndarray] = {
            "motion": _MOTION_WEIGHT * (unit(snapshot.motions(positions)) @ unit(motion)),
            "embedding": _FRAME_WEIGHT * retrieve.cosines(snapshot, query.vector, positions),
            **beliefs.agreement(snapshot, positions),
            **steering.terms(snapshot, positions),
        }
        ranked = [
            Ranked(int(positions[n]), why, {}) for n, why in _best(snapshot, positions, terms, top)
        ]
        hits.append(make_hits(snapshot, _identical(query, identical, top) + ranked))
    return _merged(hits, top, _own_names(queries[0]))


def _gather(snapshot: Snapshot, steering: Steering, query: Query, top: int, each: Map) -> _Pool:
    twins = snapshot.positions_with_digest(query.picture.digest or b"")
    allowed = steering.allowed
    identical = {position: path for position, path in twins.items() if allowed[position]}
    if identical:
        allowed = snapshot.without_files(allowed, list(identical))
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
    return _Pool(
        snapshot, _identical(query, identical, top), candidates, positions, terms(positions)
    )


def _expanded(query: Query, pools: Sequence[_Pool]) -> "np.ndarray":
    """The query's embedding, drawn towards its best proven matches, which show other sides of it.

    Only proven ones, so a query with no match never drifts.
    """
    proven = [
        (-candidate.geometry, pool.snapshot.keys[candidate.position], number, candidate.position)
        for number, pool in enumerate(pools)
        for candidate in pool.candidates
        if candidate.finding is Finding.PROVEN
    ]
    vector = unit(query.vector).astype(np.float64)
    distinct = {key: place for _, key, *place in sorted(proven)}  # Identical files count once.
    for number, position in list(distinct.values())[:_EXPANDING_MATCHES]:
        vector += _EXPANSION_WEIGHT * unit(pools[number].snapshot.vectors(np.array([position]))[0])
    # Whole numbers keep the cosines exact.
    return to_int8(vector) if proven and len(vector) else query.vector


def _finish(pool: _Pool, vector: "np.ndarray", top: int) -> list[Ranked]:
    columns = pool.terms | {
        "embedding": retrieve.cosines(pool.snapshot, vector, pool.positions),
        "local": np.array([candidate.local for candidate in pool.candidates]),
        "geometry": np.array([candidate.geometry for candidate in pool.candidates]),
    }
    ranked = []
    for number, explanation in _best(pool.snapshot, pool.positions, columns, top):
        position, evidence = pool.candidates[number].position, pool.candidates[number].evidence
        proof = {}
        if evidence and evidence.finding is Finding.PROVEN:
            proof = proof_fields(evidence, pool.snapshot.image(position))
            proof["moments"] = _other_moments(pool, position)
        ranked.append(Ranked(position, explanation, proof))
    return ranked


def _other_moments(pool: _Pool, position: int) -> list[float]:
    ids, times = pool.snapshot.ids, pool.snapshot.times
    others = (c.position for c in pool.candidates if c.finding is Finding.PROVEN)
    return sorted(
        round(float(times[p]), 3) for p in others if p != position and ids[p] == ids[position]
    )


def _best(
    snapshot: Snapshot, positions: Ints, terms: Mapping[str, "np.ndarray"], top: int
) -> list[tuple[int, Explanation]]:
    """The best position of each of the best files, as an index into `positions`."""
    scores = np.array(list(terms.values()), np.float64).sum(axis=0)
    order = retrieve.best(
        scores, positions, snapshot.keys, len(scores) if snapshot.has_frames else top
    )
    order = order[np.sort(np.unique(snapshot.ids[positions[order]], return_index=True)[1])]
    return [
        (n, Explanation(**{name: round(float(term[n]), 6) for name, term in terms.items()}))
        for n in order[:top].tolist()
    ]


def _own_names(query: Query) -> tuple[str, ...]:
    return (query.path, os.path.realpath(query.path)) if query.path else ()


def _identical(query: Query, paths: dict[int, str], top: int) -> list[Ranked]:
    """Files with the query's own bytes, the query itself first. A blank one proves nothing."""
    points = query.local.frames[:, :2]
    proof = identity_fields(query.picture, points) if paths and len(points) >= MIN_INLIERS else {}
    proof["copy"] = True
    own = _own_names(query)
    ordered = sorted(paths, key=lambda position: (paths[position] not in own, paths[position]))
    return [Ranked(p, Explanation(geometry=_IDENTICAL_SCORE), proof) for p in ordered[:top]]


def _merged(shards: Sequence[list[Hit]], top: int, own: Sequence[str]) -> list[Hit]:
    """A file that several shards hold is listed once."""
    hits = [replace(hit, shard=number) for number, found in enumerate(shards) for hit in found]
    first: dict[str, Hit] = {}
    for hit in sorted(hits, key=lambda hit: (-hit.score, hit.path not in own, hit.path)):
        first.setdefault(hit.path, hit)
    return list(first.values())[:top]
