"""Gives a query's doubtful candidates a second look, within a budget."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from indexer.cores import Map
from indexer.sources.presence import is_as_indexed
from indexer.store.records import KnownImage
from indexer.store.snapshot import Snapshot
from search.candidates.shortlist import Candidates
from search.query import Query
from search.results import COPIES
from search.verify.closer import files_in_turns
from search.verify.doubts import Case, Doubts
from search.verify.evidence import Evidence, Finding
from search.verify.rivals import with_rivals_decided
from search.verify.rounds import Verified, proven
from search.verify.second_look.aligning import LOOK_PIXELS
from search.verify.second_look.looks import Look
from search.verify.second_look.relating import look
from search.verify.second_look.sameness import is_blank
from search.verify.second_look.stills import Still, Stills

_MATCHING = (*COPIES, "other-shot")
_BUDGET_PIXELS = 24 * LOOK_PIXELS  # for one query in one index
_MOST_BUDGETS = 6  # It is renewed for as long as most of its looks confirm a match.
_LEAST_COST = LOOK_PIXELS // 4
_DECODING_COST = 0.1  # of comparing a pixel
_LATER_PAGES = 48  # shared by all the files whose first page is that of the query


def confirm(
    snapshot: Snapshot,
    query: Query,
    candidates: Candidates | None,
    verified: Verified,
    top: int,
    stills: Stills,
    each: Map,
) -> Verified:
    """Gives each match its relation, and withdraws or adds matches as the files show.

    Matches are added only from among the `candidates`.
    """
    doubts, matches = Doubts(query), proven(verified)
    unproven = doubts.of_unproven(snapshot, candidates, verified) if candidates else []
    positions = [*matches, *(case.position for case in unproven)]
    images = dict(zip(positions, snapshot.images(positions), strict=True))
    ranked = sorted(matches, key=lambda at: (-len(matches[at].fit.inliers), images[at].digest))
    ranked = files_in_turns(snapshot, ranked)
    cases = [doubts.of_match(at, matches[at], images[at].taken) for at in ranked] + unproven

    looks = _looks(cases, stills.given(query), images, top, each)
    judged = dict(verified)
    for case in cases:
        if evidence := _judged(case, looks.get(case.position), query):
            judged[case.position] = evidence
    return with_rivals_decided(snapshot, query, judged, stills, each)


def _looks(
    cases: Sequence[Case], asked: Still, images: Mapping[int, KnownImage], top: int, each: Map
) -> dict[int, Look | None]:
    """Files with the same bytes cost one look between them."""
    twins: dict[object, list[Case]] = {}
    for case in cases:
        if case.wants_look:
            twins.setdefault((images[case.position].digest, case.evidence.image.part), []).append(
                case
            )

    def look_at(same: list[Case]) -> dict[int, Look | None]:
        found, looks = None, {}
        for case in same:
            image, stored = images[case.position], case.evidence.image
            if found is None:
                other = asked.stills.indexed(image, stored.part, stored.is_framed)
                looks[case.position] = found = look(asked, other, case.claim, most_pages=most_pages)
            else:
                looks[case.position] = replace(
                    found, complete=found.complete and is_as_indexed(image)
                )
        return looks

    waiting, seen = list(twins.values()), dict[int, Look | None]()
    for _ in range(_MOST_BUDGETS):
        afforded = _within_budget(waiting, top)
        first_pages = sum(same[0].evidence.image.part.page == 1 for same in afforded)
        most_pages = max(_LATER_PAGES // max(first_pages, 1), 2)
        new = {at: found for looks in each(look_at, afforded) for at, found in looks.items()}
        seen |= new
        if 2 * sum(map(_is_match, new.values())) <= len(new):
            break
        # Once there are enough hits, only their own other pages are still wanted.
        files = {images[at].id for at, found in seen.items() if _is_match(found)}
        waiting = [
            same
            for same in waiting
            if same[0].position not in seen
            and same[0].needs_look
            and (len(files) < top or images[same[0].position].id in files)
        ]
    return seen


def _is_match(found: Look | None) -> bool:
    return found is not None and found.relation in _MATCHING


def _within_budget(twins: list[list[Case]], top: int) -> list[list[Case]]:
    """The strongest candidates come first, and the first is always afforded."""
    chosen, spent, optional = [], 0.0, 0
    for same in twins:
        optional += not same[0].needs_look
        if spent < _BUDGET_PIXELS and (same[0].needs_look or optional <= top):
            pixels = np.prod(same[0].evidence.image.part.size, dtype=float)
            spent += np.clip(pixels, _LEAST_COST, LOOK_PIXELS) + _DECODING_COST * pixels
            chosen.append(same)
    return chosen


def _judged(case: Case, found: Look | None, query: Query) -> Evidence | None:
    """None for a candidate that was no match before, and is none now."""
    if not case.evidence.proven and not (found and found.relation):
        return None
    relation = found.relation if found else case.claim.unconfirmed
    if found and found.shares_a_page:  # It is the page that was asked for.
        relation = "edited"
    if not found and case.needs_look and relation != "same-template":
        relation = None
    if query.is_negative and relation in COPIES:
        relation = "edited"
    blank = found and found.residue and is_blank(query.picture.pixels)
    finding = Finding.PROVEN if relation in _MATCHING and not blank else Finding.DOUBTED
    confirmed = found.complete if found else case.evidence.confirmed and relation is not None
    return replace(case.evidence, finding=finding, relation=relation, confirmed=confirmed)
