"""Looks at a place in a file, where a tile suggests a match that it is too coarse to settle."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from indexer.aliases import Box, Size
from indexer.arrays import Doubles, ranks_within
from indexer.cores import Map
from indexer.errors import ImageError
from indexer.features.extract import enlarged
from indexer.features.quotas import tile_quotas
from indexer.media.parts import Picture
from indexer.media.tiles import TILE_PIXELS, cut
from indexer.store.segment import StoredPart
from indexer.store.snapshot import Snapshot
from search.candidates.shortlist import Candidates
from search.query import Query
from search.verify.copies import is_copy
from search.verify.evidence import Evidence, verify
from search.verify.framing import frame_around
from search.verify.geometry import project
from search.verify.proof import matched_region
from search.verify.rounds import Verified, proven
from search.verify.second_look.stills import Still, Stills
from search.verify.thresholds import THRESHOLDS
from search.verify.view import view_of_picture, views_of_query

_PAGES_READ = (8, 32)  # for one query in one index: as many as the hits asked for, within these
_MOST_QUERY_PLACES = 48  # These cost less, since the query is decoded once.
_PROMISING = 16.0  # deviations above unrelated images; the best of many tiles reaches 15 by chance
_MARGIN = 0.08  # of each side, since a fit on part of a picture misplaces the rest


def with_best_tile_enlarged(
    snapshot: Snapshot, query: Query, candidates: Candidates, verified: Verified, stills: Stills
) -> Verified:
    """If the best candidate is a tile that has no fit, its picture may be too small for one."""
    number = int(candidates.local.argmax())
    position = int(candidates.positions[number])
    if not snapshot.tiles[position] or verified.get(position) or proven(verified):
        return verified
    if candidates.deviations[number].max() < _PROMISING:
        return verified
    [image], part = snapshot.images([position]), snapshot.part(position)
    with suppress(ImageError):
        place = stills.indexed(image, part).place(part.box, 2 * TILE_PIXELS)
        [quotas] = tile_quotas([place], snapshot.settings.queried)
        local = query.extractor.local_of_tile(place, quotas)
        stored = StoredPart.of(place, snapshot.encoder.keypoints(local))
        return {**verified, position: verify(views_of_query(query, snapshot.encoder), stored, 0)}
    return verified


def with_tiles_settled(
    snapshot: Snapshot, query: Query, verified: Verified, top: int, stills: Stills, each: Map
) -> Verified:
    """Keeps the best evidence for each page, and looks closer where that is a doubtful tile's."""
    tiles = [
        at for at, evidence in verified.items() if evidence and _is_coarse(snapshot, at, evidence)
    ]
    if not tiles:
        return verified
    settled = {**verified, **dict.fromkeys(tiles)}
    best: dict[int, int] = {}
    for position in _strongest_first(snapshot, verified, tiles):
        best.setdefault(int(snapshot.wholes[position]), position)
    for page, position in list(best.items()):
        whole, tile = verified.get(page), verified[position]
        if whole and whole.proven and not (tile and tile.proven and is_small(whole.shares[1])):
            del best[page]
        else:
            settled |= {page: None, position: tile} if whole and whole.proven else {position: tile}
    views = views_of_query(query, snapshot.encoder)

    def look(position: int, evidence: Evidence) -> Evidence | None:
        [image], part = snapshot.images([position]), evidence.image.part
        view, side = views[evidence.view.mirrored], snapshot.settings.side

        def judge(place: Picture, is_framed: bool) -> Evidence | None:
            local = query.extractor.local(place.pixels, snapshot.settings.queried)
            stored = StoredPart.of(place, snapshot.encoder.keypoints(local), is_framed)
            return verify([view], stored, 0, query.is_region)

        region = matched_region(evidence, query.picture)
        return _at_place(stills.indexed(image, part), region, side, judge, lambda e: e.pairs[:, 2:])

    in_turns = files_in_turns(snapshot, best.values())
    return _looked_at(settled, in_turns, look, int(np.clip(top, *_PAGES_READ)), each)


def with_places_settled(
    snapshot: Snapshot, query: Query, found: Verified, stills: Stills, each: Map
) -> Verified:
    """The same for the pictures that the tiles of a large query have found."""
    asked = stills.given(query)

    def look(position: int, evidence: Evidence) -> Evidence | None:
        width, height = evidence.image.part.size
        corners = np.array([[0, 0], [width, 0], [width, height], [0, height]])

        def judge(place: Picture, _: bool) -> Evidence | None:
            local = query.extractor.local(place.pixels, snapshot.settings.queried)
            view = view_of_picture(place, snapshot.encoder.keypoints(local), is_tile=True)
            return verify([view.in_mirror() if evidence.view.mirrored else view], evidence.image, 0)

        region = project(np.linalg.inv(evidence.homography), corners)
        return _at_place(asked, region, snapshot.settings.side, judge, lambda e: e.pairs[:, :2])

    ranked = _strongest_first(snapshot, found, [at for at in found if found[at]])
    return _looked_at(found, ranked, look, _MOST_QUERY_PLACES, each)


def _is_coarse(snapshot: Snapshot, position: int, evidence: Evidence) -> bool:
    """A tile's, or a tiled page's own, if that shows the place too small to prove anything."""
    is_tiled = snapshot.tiles[position + 1 : position + 2].any()
    is_unclear = is_tiled and not evidence.proven and is_small(evidence.shares[1])
    return bool(snapshot.tiles[position] or is_unclear)


def is_small(share: float) -> bool:
    """Of a page. A tile then shows the picture better than the whole page does."""
    return share < THRESHOLDS.overlap


def files_in_turns(snapshot: Snapshot, positions: Iterable[int]) -> list[int]:
    """Every file's first position before any file's second, so that none takes a whole budget."""
    ranked = np.fromiter(positions, np.int64)
    ordered: list[int] = ranked[
        np.argsort(ranks_within(snapshot.ids[ranked]), kind="stable")
    ].tolist()
    return ordered


def _strongest_first(snapshot: Snapshot, verified: Verified, positions: list[int]) -> list[int]:
    def rank(position: int) -> tuple[Any, ...]:
        evidence = verified[position]
        return evidence and evidence.strength, snapshot.digests[position], position

    return sorted(positions, key=rank, reverse=True)


def _looked_at(
    verified: Verified,
    positions: list[int],
    look: Callable[[int, Evidence], Evidence | None],
    most: int,
    each: Map,
) -> Verified:
    """What the file shows replaces the evidence, which stands if the file cannot be read."""
    doubtful = [(at, e) for at in positions if (e := verified[at]) and not _is_settled(e)][:most]

    def attempt(case: tuple[int, Evidence]) -> tuple[int, Evidence | None]:
        with suppress(ImageError):
            closer = look(*case)
            if closer and closer.proven:
                return case[0], replace(closer, confirmed=True)
            if not case[1].beyond_doubt:
                return case[0], closer
        return case

    return {**verified, **dict(each(attempt, doubtful))}


def _is_settled(evidence: Evidence) -> bool:
    """A tile is too coarse to say that a picture is another shot, and no copy."""
    content = evidence.content
    return evidence.beyond_doubt and content is not None and is_copy(evidence.fit, content)


def _at_place(
    page: Still,
    region: Doubles,
    side: int,
    judge: Callable[[Picture, bool], Evidence | None],
    inliers_of: Callable[[Evidence], Doubles],
) -> Evidence | None:
    """Judge the region, and failing that only the picture in it, which a snap shows in clutter."""
    box = _around(region, page.size)
    pixels = page.picture_for(box, side)
    found = judge(place := enlarged(cut(pixels, box, side)), False)
    if found is None or found.proven or len(found.fit.inliers) < THRESHOLDS.forgiving_inliers:
        return found
    frame = frame_around(place, inliers_of(found), pixels.pixels)
    framed = frame and judge(enlarged(page.place(frame, side)), True)
    return framed if framed and framed.proven else found


def _around(corners: Doubles, size: Size) -> Box:
    low, high = corners.min(axis=0), corners.max(axis=0)
    margin = _MARGIN * (high - low)
    (left, top), (right, bottom) = np.clip([low - margin, high + margin], 0, size).tolist()
    return left, top, max(right - left, 1), max(bottom - top, 1)
