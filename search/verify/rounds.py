"""Decides which candidates to verify, in rounds."""

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from indexer.arrays import Ints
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
_PARTS_A_FILE = 6  # until one of them matches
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

    def verify_new(numbers: Iterable[int]) -> None:
        new = {positions[n]: n for n in numbers if positions[n] not in found}
        found.update(zip(new, each(verify_one, new.values()), strict=True))

    found = {position: known[position] for position in positions if position in known}
    ids, depths = snapshot.ids[candidates.positions], [_FIRST_BY_LOCAL, _FIRST_BY_BOTH]
    orders = np.argsort(-candidates.local, kind="stable"), np.arange(len(positions))
    rankings = [_by_file(order, ids) for order in orders]
    hopeful = candidates.deviations.max(axis=1) >= _HOPEFUL_DEVIATIONS
    hopeful |= (candidates.cosines >= _HOPEFUL_COSINE) & ~snapshot.tiles[candidates.positions]
    wanted = hopeful.copy()
    wanted[[parts[0] for ranking in rankings for parts in ranking[:_ALWAYS]]] = True
    while True:
        heads = [ranking[:depth] for ranking, depth in zip(rankings, depths, strict=True)]
        verify_new(n for head in heads for parts in head for n in parts if wanted[n])
        matched = set(snapshot.ids[list(proven(found))].tolist())
        coming = [any(ids[parts[0]] in matched for parts in head[-_NEXT_ROUND:]) for head in heads]
        is_all = wanted.all() and max(depths) >= len(rankings[0])
        if len(matched) >= top or not any(coming) or is_all:
            break
        wanted[:] = True
        depths = [depth + _NEXT_ROUND * more for depth, more in zip(depths, coming, strict=True)]
    if snapshot.has_parts:  # A file that matches once may do so at other times, or on other pages.
        verify_new(np.flatnonzero(hopeful & np.isin(ids, list(matched))).tolist())
    return found


def _by_file(order: Ints, ids: Ints) -> list[list[int]]:
    """The first few parts of each file, so that a file with many crowds out no other."""
    files: dict[int, list[int]] = {}
    for number, id_ in zip(order.tolist(), ids[order].tolist(), strict=True):
        files.setdefault(id_, []).append(number)
    return [parts[:_PARTS_A_FILE] for parts in files.values()]


def proven(verified: Verified) -> dict[int, Evidence]:
    return {position: found for position, found in verified.items() if found and found.proven}


def follower(
    snapshot: Snapshot, query: Query, known: Verified, each: Map
) -> Callable[[Iterable[int]], Verified]:
    """Verifies further parts of a file that has matched, but for those that are `known`."""
    views = views_of_query(query, snapshot.encoder)

    def verify_one(position: int) -> Evidence | None:
        return verify(views, snapshot.stored(position), 0, query.is_region)

    def verify_all(positions: Iterable[int]) -> Verified:
        new = [position for position in positions if position not in known]
        return dict(zip(new, each(verify_one, new), strict=True))

    return verify_all
