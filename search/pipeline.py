"""One search, from top to bottom: describe, filter, shortlist, verify, expand, re-rank, merge.

A still, a clip and no query at all take the same steps. A step that does not apply does nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from indexer.choices import DETAILS
from indexer.cores import Helpers, Map
from indexer.media.parts import ImageSource
from search.candidates.local import query_scores
from search.candidates.shortlist import Candidates, Longlist, depth_for, shortlist, worth_scoring
from search.hits import Ranked, best_parts, identical_files, make_hits, merged, with_identical
from search.options import SearchOptions
from search.query import Describer, Query
from search.rerank.boosts import Boosts
from search.rerank.labels import label_profile
from search.rerank.likeness import expanded, likeness_terms
from search.rerank.neighbours import neighbours_term
from search.results import Hit
from search.shards import Shard
from search.verify.closer import with_best_tile_enlarged, with_tiles_settled
from search.verify.confirming import confirm
from search.verify.marks import without_proofs_by_marks, without_shared_marks
from search.verify.on_page import pictures_on_page
from search.verify.other_pages import on_other_pages
from search.verify.rounds import Verified, proven, verify_candidates
from search.verify.second_look.stills import Stills
from search.verify.thorough.searching import proposed_by_tilts, verify_thoroughly
from search.verify.thorough.sights import Sight


@dataclass(frozen=True)
class _Findings:
    """What one shard has for the query."""

    identical: list[Ranked]
    boosts: Boosts
    candidates: Candidates
    verified: Verified


class _HardQuery(NamedTuple):
    """What a thorough search takes from the query besides."""

    negative: Query
    sight: Sight


def search(
    shards: Sequence[Shard],
    source: ImageSource | None,
    options: SearchOptions,
    describer: Describer,
    helpers: Helpers | None = None,
) -> list[Hit]:
    """`helpers` are idle cores, over which the steps spread their work."""
    # Describe.
    query, snapshots = None, [shard.snapshot for shard in shards]
    if source is not None:
        detail = max((snapshot.detail for snapshot in snapshots), key=DETAILS.index)
        where = options.page or 1, detail
        query = describer.describe(source, options.box, options.focus, helpers, snapshots, *where)

    # Filter, shortlist and verify, in each shard.
    each, stills, hard = helpers.map if helpers else map, Stills(), None
    if query and options.thorough and query.motion is None:
        hard = _HardQuery(describer.negative(query), Sight.of(stills.given(query), True, each))
    found = [_find(shard, query, hard, options.top, stills, each) for shard in shards]

    # Expand the query by the matches of all shards.
    if query:
        query = expanded(query, zip(snapshots, (own.verified for own in found), strict=True))

    # Re-rank, and fold parts into files.
    hits = []
    for snapshot, own in zip(snapshots, found, strict=True):
        positions = own.candidates.positions
        terms = own.boosts.terms(positions)
        if query:
            terms |= likeness_terms(snapshot, query, own.candidates, own.verified)
        if hard:
            terms["neighbours"] = neighbours_term(snapshot, positions, terms)
        ranked = best_parts(snapshot, query, positions, terms, own.verified, options.top)
        hits.append(make_hits(snapshot, with_identical(snapshot, own.identical, ranked)))

    # Merge.
    best = merged(hits, query.own_paths if query else (), options.top)
    return [hit for hit in best if hit.verdict == "match" or not options.matches]


def _find(
    shard: Shard, query: Query | None, hard: _HardQuery | None, top: int, stills: Stills, each: Map
) -> _Findings:
    (snapshot, allowed, boosts, fields), identical = shard, []

    # Filter. Files with the query's very bytes need no searching for.
    if query:
        twins = snapshot.positions_with_digest(query.picture.digest)
        identical = identical_files(
            snapshot, query, {p: twins[p] for p in twins if allowed[p]}, top
        )
        allowed = snapshot.without_files(allowed, list(twins), query.picture.part.page)

    # Shortlist. Local features come first, since the embedding may still be on its way.
    local = query_scores(snapshot, query) if query and query.motion is None else None
    if query:
        boosts = replace(boosts, labels=label_profile(snapshot, fields, query, twins))
    depth = depth_for(top, thorough=hard is not None)
    wide = worth_scoring(snapshot, query, allowed, boosts.favoured(query, allowed, depth), depth)
    longlist = Longlist(snapshot, allowed, wide, boosts.total(wide), depth)
    candidates = shortlist(longlist, query, local)
    if query is None or local is None or not len(candidates.deviations):
        return _Findings(identical, boosts, candidates, {})

    # Verify. A watermark fills the shortlist with its other bearers, so look again without it.
    verified, unmarked = verify_candidates(snapshot, query, candidates, {}, top, each), query
    if clean := without_shared_marks(query, verified):
        unmarked, local = clean, query_scores(snapshot, clean, each)
        candidates = shortlist(longlist, clean, local, also=proven(verified))
        known = without_proofs_by_marks(verified, clean)
        verified = verify_candidates(snapshot, clean, candidates, known, top, each)

    # Small pictures: the query on an indexed page, and indexed ones on a large query.
    verified = with_best_tile_enlarged(snapshot, unmarked, candidates, verified, stills)
    later = on_other_pages(snapshot, unmarked, local, allowed, verified, each)
    verified = with_tiles_settled(snapshot, unmarked, {**verified, **later}, top, stills, each)
    on_page = pictures_on_page(snapshot, query, allowed, verified, stills, each)
    if later or on_page:
        verified = {**verified, **on_page}
        candidates = shortlist(longlist, unmarked, local, also=proven(verified))
    verified = confirm(snapshot, query, candidates, verified, top, stills, each)
    if hard is None:
        return _Findings(identical, boosts, candidates, verified)

    # Hard matches: the query's negative, and then steep views and scenes with depth.
    negative, sight = hard
    rest = shard._replace(allowed=snapshot.without_files(allowed, list(proven(verified))))
    verified = {**verified, **proven(_find(rest, negative, None, top, stills, each).verified)}
    proposed = proposed_by_tilts(snapshot, sight, rest.allowed, each)
    candidates = shortlist(longlist, unmarked, local, also=[*proven(verified), *proposed])
    scores = np.sum(list(likeness_terms(snapshot, query, candidates, verified).values()), axis=0)
    more = verify_thoroughly(
        snapshot, query, sight, candidates, scores, proposed, verified, stills, each
    )
    verified = {**verified, **confirm(snapshot, query, None, more, top, stills, each)}
    return _Findings(identical, boosts, candidates, verified)
