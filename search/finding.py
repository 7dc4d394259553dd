"""The steps of a search that take place within one index: filter, shortlist, verify, re-rank."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from indexer.arrays import Bools, SignedBytes
from indexer.cores import Map
from indexer.store.snapshot import Snapshot
from search.candidates.local import query_scores
from search.candidates.shortlist import Candidates, Longlist, depth_for, shortlist, worth_scoring
from search.filters.groups import Groups
from search.filters.selection import Selection
from search.filters.where import select
from search.hits import Ranked, best_parts, identical_files, make_hits, with_identical
from search.query import Query
from search.requests import HardQuery, Request
from search.rerank.boosts import Boosts, preference_term
from search.rerank.feedback import gather_feedback
from search.rerank.labels import label_profile
from search.rerank.likeness import Match, best_matches, likeness_terms
from search.rerank.neighbours import neighbours_term
from search.rerank.words import text_term
from search.results import Hit
from search.verify.appearances import in_other_frames
from search.verify.closer import with_best_tile_enlarged, with_tiles_settled
from search.verify.confirming import confirm
from search.verify.marks import without_proofs_by_marks, without_shared_marks
from search.verify.on_page import pictures_on_page
from search.verify.other_pages import on_other_pages
from search.verify.rivals import with_rivals_decided
from search.verify.rounds import Verified, proven, verify_candidates
from search.verify.second_look.stills import Stills
from search.verify.thorough.searching import proposed_by_tilts, verify_thoroughly

_MOST_TWINS = 1000  # of the query, that are sorted into groups


@dataclass(frozen=True)
class Scope:
    """A request as it applies to one index. It serves all the queries of a call."""

    snapshot: Snapshot
    request: Request
    allowed: Bools  # the positions that pass the filters
    boosts: Boosts
    groups: Groups | None

    @classmethod
    def of(cls, snapshot: Snapshot, request: Request) -> "Scope":
        least, lists = request.min_confidence, (request.where, request.prefer, request.avoid)
        where, prefer, avoid = (select(snapshot, conditions, least) for conditions in lists)
        met = reduce(Selection.__and__, where) if where else None
        allowed, terms, feedback = snapshot.live & met.passes if met else snapshot.live, {}, None
        if request.like or request.unlike:
            feedback = gather_feedback(snapshot, request.like, request.unlike, request.fields)
            allowed = snapshot.without_files(allowed, feedback.unwanted)
        if prefer or avoid:
            terms["preference"] = preference_term(prefer, avoid)
        if request.words is not None:
            terms["text"] = text_term(snapshot, request.words, allowed)
        if met and not (request.has_query or terms or feedback):
            terms["preference"] = met.degree  # Those that most surely meet the filters come first.
        groups = Groups.by(snapshot, request.group_by, least) if request.group_by else None
        return cls(snapshot, request, allowed, Boosts(snapshot, terms, feedback), groups)

    def find(
        self, query: Query | None, hard: HardQuery | None, stills: Stills, each: Map
    ) -> "Findings":
        found = _find(self, query, hard, stills, each)
        return _with_more_groups(found, self.groups, stills, each) if self.groups else found


@dataclass(frozen=True)
class Findings:
    """What one index has for the query."""

    scope: Scope
    query: Query | None
    identical: list[Ranked]
    boosts: Boosts
    candidates: Candidates
    verified: Verified
    is_thorough: bool = False

    @property
    def matches(self) -> list[Match]:
        return best_matches(self.scope.snapshot, self.verified)

    def hits(self, vector: SignedBytes | None) -> list[Hit]:
        """Re-rank, with the query's expanded `vector`, and fold parts into files."""
        (snapshot, groups), positions = (
            (self.scope.snapshot, self.scope.groups),
            self.candidates.positions,
        )
        query, terms, top = self.query, self.boosts.terms(positions), self.scope.request.top
        if query and vector is not None:
            query = query.with_vector(vector)
            terms |= likeness_terms(snapshot, query, self.candidates, self.verified)
        if self.is_thorough:
            terms["neighbours"] = neighbours_term(snapshot, positions, terms)
        owners = groups.of(positions) if groups else None
        ranked = best_parts(snapshot, query, positions, terms, self.verified, top, owners)
        sought = *self.scope.request.where, *self.scope.request.prefer
        return make_hits(snapshot, with_identical(snapshot, self.identical, ranked), sought)


def _find(
    scope: Scope, query: Query | None, hard: HardQuery | None, stills: Stills, each: Map
) -> Findings:
    snapshot, allowed, boosts, top = scope.snapshot, scope.allowed, scope.boosts, scope.request.top
    identical = []

    # Filter. Files with the query's very bytes need no searching for.
    if query:
        twins = snapshot.positions_with_digest(query.picture.digest)
        identical = identical_files(
            snapshot,
            query,
            {p: twins[p] for p in twins if allowed[p]},
            _MOST_TWINS if scope.groups else top,
        )
        allowed = snapshot.without_files(allowed, list(twins), query.picture.part.page)

    # Shortlist. Local features come first, since the embedding may still be on its way.
    local = query_scores(snapshot, query) if query and query.motion is None else None
    if query:
        boosts = replace(boosts, labels=label_profile(snapshot, scope.request.fields, query, twins))
    depth = depth_for(top, thorough=hard is not None)
    wide = worth_scoring(snapshot, query, allowed, boosts.favoured(query, allowed, depth), depth)
    longlist = Longlist(snapshot, allowed, wide, boosts.total(wide), depth)
    candidates = shortlist(longlist, query, local)
    if query is None or local is None or not len(candidates.deviations):
        return Findings(scope, query, identical, boosts, candidates, {})

    # Verify. A watermark fills the shortlist with its other bearers, so look again without it.
    verified, unmarked = verify_candidates(snapshot, query, candidates, {}, top, each), query
    if clean := without_shared_marks(query, verified):
        unmarked, local = clean, query_scores(snapshot, clean, each)
        candidates = shortlist(longlist, clean, local, also=proven(verified))
        known = without_proofs_by_marks(verified, clean)
        verified = verify_candidates(snapshot, clean, candidates, known, top, each)

    # Small pictures: the query on an indexed page, and indexed ones on a large query.
    verified = with_best_tile_enlarged(snapshot, unmarked, candidates, verified, stills)
    following = snapshot, unmarked, local, allowed, verified, each
    later = {**on_other_pages(*following), **in_other_frames(*following)}
    verified = with_tiles_settled(snapshot, unmarked, {**verified, **later}, top, stills, each)
    on_page = pictures_on_page(snapshot, query, allowed, verified, stills, each)
    if later or on_page:
        verified = {**verified, **on_page}
        candidates = shortlist(longlist, unmarked, local, also=proven(verified))
    verified = confirm(snapshot, query, candidates, verified, top, stills, each)
    if hard is None:
        return Findings(scope, query, identical, boosts, candidates, verified)

    # Hard matches: the query's negative, and then steep views and scenes with depth.
    negative, sight = hard
    rest = replace(scope, allowed=snapshot.without_files(allowed, list(proven(verified))))
    verified = {**verified, **proven(_find(rest, negative, None, stills, each).verified)}
    proposed = proposed_by_tilts(snapshot, sight, rest.allowed, each)
    candidates = shortlist(longlist, unmarked, local, also=[*proven(verified), *proposed])
    scores = np.sum(list(likeness_terms(snapshot, query, candidates, verified).values()), axis=0)
    more = verify_thoroughly(
        snapshot, query, sight, candidates, scores, proposed, verified, stills, each
    )
    verified = {**verified, **confirm(snapshot, query, None, more, top, stills, each)}
    return Findings(scope, query, identical, boosts, candidates, verified, is_thorough=True)


def _with_more_groups(found: Findings, groups: Groups, stills: Stills, each: Map) -> Findings:
    """The many images of a few groups may have crowded out the rest, so search on without them."""
    scope, query, latest = found.scope, found.query, found
    snapshot, top = scope.snapshot, scope.request.top
    for _ in range(top):
        matched = set(groups.of(np.fromiter(proven(found.verified), np.int64)))
        stopped_early = len(set(snapshot.ids[list(proven(latest.verified))].tolist())) >= top
        is_crowded = stopped_early and len(matched) < top
        settled = matched if is_crowded else set(groups.of(found.candidates.positions))
        if len(settled) >= top or not (rest := groups.without(scope.allowed, settled)).any():
            break
        latest = _find(replace(scope, allowed=rest), query, None, stills, each)
        verified = {**latest.verified, **found.verified}
        if query and proven(latest.verified):
            verified = {
                **with_rivals_decided(snapshot, query, verified, stills, each),
                **found.verified,
            }
        found = replace(
            found, candidates=found.candidates.joined(latest.candidates), verified=verified
        )
    return found
