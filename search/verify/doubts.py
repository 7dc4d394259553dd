"""Picks the candidates of a query that stored evidence cannot settle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexer.aliases import Box
from indexer.arrays import Bools
from indexer.features.thumbnail import THUMBNAIL_SIDE
from indexer.media.colour import to_grey
from indexer.media.parts import PartKind, Picture
from indexer.store.snapshot import Snapshot
from search.candidates.shortlist import Candidates
from search.query import Query
from search.results import COPIES
from search.verify.claims import claim_of, is_featureless, whole_frame_evidence
from search.verify.evidence import Evidence
from search.verify.geometry import project
from search.verify.rounds import Verified
from search.verify.second_look.cut_outs import are_cut_outs
from search.verify.second_look.drawing import SHADING_SIDE, Shading, seems_printed, shading
from search.verify.second_look.looks import Claim
from search.verify.second_look.planes import correlation, hull_mask, reduced, resized, scaled
from search.verify.second_look.sameness import glance_distance
from search.verify.thresholds import LOOK, THRESHOLDS

_NEAR_COSINE = 0.85
_SAME_COSINE = 0.995
_MOST_UNPROVEN = 8
_MASK_SCALE = 0.25  # still several pixels to a block


@dataclass(frozen=True)
class Case:
    position: int
    evidence: Evidence
    claim: Claim
    needs_look: bool = False  # Without one, it is no match.
    wants_look: bool = True


class Doubts:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._shadings: dict[Box, Shading] = {}

    def of_match(self, position: int, evidence: Evidence, taken: str | None) -> Case:
        query, picture = self._query, evidence.view.picture or self._query.picture
        claim = claim_of(evidence, picture, taken, query.is_region)
        shaded = self._shading(picture)
        blocks = _blocks(evidence, shaded)
        level = shaded.over(blocks)
        boxed_beyond_doubt = query.is_region and evidence.beyond_doubt
        needed = level <= LOOK.drawn_shading and not boxed_beyond_doubt
        # A thumbnail shows a bold drawing well enough, but not the print on a page.
        needed = needed and seems_printed(evidence.image.picture.pixels)
        in_print = bool(blocks.any() and shaded.printed[blocks].mean() >= LOOK.printed_share)
        wanted = level <= LOOK.doubtful_shading or _is_unsettled(evidence, claim, picture, in_print)
        return Case(position, evidence, claim, needed, wanted)

    def of_unproven(
        self, snapshot: Snapshot, candidates: Candidates, verified: Verified
    ) -> list[Case]:
        """Those that may be the query itself, though they have too little texture to prove it."""
        picture, found = self._query.picture, []
        if not picture.part.is_whole:
            return []
        featureless = is_featureless(picture.size, len(self._query.local))
        positions = candidates.positions
        facts = positions.tolist(), candidates.cosines.tolist(), snapshot.sizes(positions).tolist()
        for position, cosine, size in zip(*facts, strict=True):
            evidence = verified.get(position)
            if snapshot.tiles[position]:
                continue
            fits = evidence and len(evidence.fit.inliers) >= THRESHOLDS.sure_inliers
            if not (featureless or fits or cosine >= _NEAR_COSINE or is_featureless(size)):
                continue
            if (evidence and evidence.proven) or snapshot.kinds[position] == PartKind.FRAME:
                continue
            stored = evidence.image if evidence else snapshot.stored(position)
            distance = glance_distance(picture.glance, stored.picture.glance)
            if distance <= LOOK.glance_levels or cosine >= _SAME_COSINE:
                claim = claim_of(evidence, picture, None) if evidence else Claim()
                if evidence is None or claim.homography is None:
                    evidence = whole_frame_evidence(picture, stored)
                # Night skies all have one glance and one embedding, but not one thumbnail.
                likeness = cosine + correlation(self._thumbnail, to_grey(stored.picture.pixels))
                found.append((distance // 2, -likeness, Case(position, evidence, claim, True)))
        return [case for *_, case in sorted(found, key=lambda each: each[:2])[:_MOST_UNPROVEN]]

    @cached_property
    def _thumbnail(self) -> "np.ndarray":
        return resized(to_grey(self._query.picture.pixels), (THUMBNAIL_SIDE, THUMBNAIL_SIDE))

    def _shading(self, picture: Picture) -> Shading:
        """Of the query, or of a place on it."""
        if (box := picture.part.box) not in self._shadings:
            self._shadings[box] = shading(reduced(to_grey(picture.pixels), SHADING_SIDE))
        return self._shadings[box]


def _is_unsettled(evidence: Evidence, claim: Claim, query: Picture, in_print: bool) -> bool:
    """For a photograph: whether it may be the same picture, a burst's or another colour."""
    if claim.is_region or evidence.image.part.kind is PartKind.FRAME:
        return False
    if claim.alike or claim.dated_apart or claim.relation == "same-template":
        return True
    if are_cut_outs(evidence.image.picture.pixels, query.pixels):
        return True
    if not (claim.exact or claim.relation in COPIES) or evidence.content is None:
        return False
    return in_print or evidence.content.both.agreeing < THRESHOLDS.settled_agreeing


def _blocks(evidence: Evidence, shaded: Shading) -> Bools:
    """Those of the query that the image covers."""
    corners = project(np.linalg.inv(evidence.fit.transform), evidence.polygon)
    mask = hull_mask((corners + 0.5) * _MASK_SCALE - 0.5, scaled(evidence.view.size, _MASK_SCALE))
    return shaded.blocks(mask[:, ::-1] if evidence.view.mirrored else mask)
