"""Decides which candidates to verify, in rounds."""

from collections.abc import Mapping

import numpy as np

from indexer.cores import Map
from indexer.store.snapshot import Snapshot
from search.candidates.shortlist import Candidates
from search.query import Query
from search.verify.evidence import Evidence, verify
from search.verify.view import views_of_query

# By position: None for a candidate that was verified, and has no geometry in common.
Verified = Mapping[int, Evidence | None]

_FIRST_BY_LOCAL = 16
_FIRST_BY_BOTH = 14
_NEXT_ROUND = 10
# Local scores are in deviations above those of unrelated images.
_ALWAYS = 6  # of each ranking. Past them, a candidate needs some hope, unless matches keep coming:
_HOPEFUL_DEVIATIONS, _HOPEFUL_COSINE = 3.0, 0.3
_MIRRORED_SHARE = 0.75  # The mirror can win only with this share of the plain view's score,
_MIRRORED_LEAD = 2.0  # and this lead over the plain view or over unrelated images.


def verify_candidates(
    snapshot: Snapshot, query: Query, candidates: Candidates, known: Verified, top: int, each: Map
) -> Verified:
    """Verify the head of each ranking, and go deeper for as long as matches keep coming."""
    if not len(candidates.deviations):
        return {}
    positions, views = candidates.positions.tolist(), views_of_query(query, snapshot.encoder)

    def verify_one(number: int) -> Evidence | None:
        (plain, mirrored), cosine = candidates.deviations[number], float(candidates.cosines[number])
        can_win = mirrored >= _MIRRORED_SHARE * plain and mirrored >= min(plain, 0) + _MIRRORED_LEAD
        tried = views if can_win else views[:1]
        return verify(tried, snapshot.stored(positions[number]), cosine, query.is_region)

    found = {position: known[position] for position in positions if position in known}
    rankings = np.argsort(-candidates.local, kind="stable").tolist(), range(len(positions))
    depths = [_FIRST_BY_LOCAL, _FIRST_BY_BOTH]
    wanted = candidates.deviations.max(axis=1) >= _HOPEFUL_DEVIATIONS
    wanted |= candidates.cosines >= _HOPEFUL_COSINE
    wanted[:_ALWAYS] = wanted[rankings[0][:_ALWAYS]] = True
    while True:
        heads = [ranking[:depth] for ranking, depth in zip(rankings, depths, strict=True)]
        new = {positions[n]: n for h in heads for n in h if wanted[n] and positions[n] not in found}
        found.update(zip(new, each(verify_one, new.values()), strict=True))
        matches = proven(found)
        coming = [any(positions[n] in matches for n in head[-_NEXT_ROUND:]) for head in heads]
        enough = len(set(snapshot.ids[list(matches)].tolist())) >= top
        if enough or not any(coming) or len(found) == len(positions):
            return found
        wanted[:] = True
        depths = [depth + _NEXT_ROUND * more for depth, more in zip(depths, coming, strict=True)]


def proven(verified: Verified) -> dict[int, Evidence]:
    return {position: found for position, found in verified.items() if found and found.proven}
