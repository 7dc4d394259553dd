"""Compares two indexed images: whether one is a copy of the other, and of which part."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes
from indexer.features.thumbnail import THUMBNAIL_SIDE
from indexer.media.parts import scaling
from indexer.store.segment import StoredPart
from indexer.store.snapshot import Snapshot
from search.duplicates.seams import seams
from search.verify.claims import claim_of
from search.verify.content import Comparison
from search.verify.evidence import Evidence, verify
from search.verify.second_look.looks import Claim
from search.verify.second_look.sameness import glance_distance
from search.verify.thresholds import LOOK
from search.verify.view import view_of_stored

Fitting = Literal["whole", "crop", "pasted", "unclear"]

_GRID = 16
_EVERYWHERE = np.ones((_GRID, _GRID), bool)
_WHOLE = 0.8
_SEAM, _NO_SEAM = 1.9, 1.45
_STEP = 1.1  # thumbnail pixels to either side of an edge


@dataclass(frozen=True)
class Link:
    """The `inner` image lies within the `outer`, or mostly does."""

    inner: int
    outer: int
    fitting: Fitting
    claim: Claim  # from the inner to the outer
    lesser: int | None  # the one that seems to be made from the other
    shared: dict[int, Bools]  # for each of the two, the cells of a 16x16 grid that they agree on


def link(
    snapshot: Snapshot,
    glance_at: Callable[[int], Bytes],
    one: int,
    other: int,
    cosine: float,
    views: Bools,
) -> Link | None:
    """From the index alone. `views` says whether to try them as they are, and in a mirror."""
    inner, outer = snapshot.stored(one), snapshot.stored(other)
    evidence = _evidence(inner, outer, cosine, views)
    if evidence and evidence.shares[1] > 1.1 * evidence.shares[0]:
        # Thumbnails are compared on the coarser grid, or the finer one has detail to disagree with.
        one, other, inner, outer = other, one, outer, inner
        evidence = _evidence(inner, outer, cosine, np.arange(2) == evidence.view.mirrored)
    if evidence is None or not evidence.proven or (content := evidence.content) is None:
        alike = glance_distance(glance_at(one), glance_at(other)) <= LOOK.glance_levels
        if not alike:
            return None
        return whole_link(one, other, claim_of(evidence, inner.picture, None) if evidence else None)
    taken = [image.taken for image in snapshot.images([one, other])]
    claim = claim_of(evidence, replace(inner.picture, taken=taken[0]), taken[1])
    fitting, outer_is_lesser = _fitting(evidence, inner)
    lesser = None if outer_is_lesser is None else other if outer_is_lesser else one
    shared = dict(zip((one, other), _shared(evidence, outer, content), strict=True))
    return Link(one, other, fitting, claim, lesser, shared)


def whole_link(one: int, other: int, claim: Claim | None = None) -> Link:
    """For two that may be the same throughout, which only their files can tell."""
    return Link(one, other, "whole", claim or Claim(), None, {one: _EVERYWHERE, other: _EVERYWHERE})


def _evidence(inner: StoredPart, outer: StoredPart, cosine: float, views: Bools) -> Evidence | None:
    view = view_of_stored(inner)
    tried = [view.in_mirror() if mirrored else view for mirrored in np.flatnonzero(views)]
    return verify(tried, outer, cosine)


def _shared(evidence: Evidence, outer: StoredPart, content: Comparison) -> tuple[Bools, Bools]:
    shape = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    from_inner = np.linalg.inv(scaling(shape, (0, 0, *outer.working_size))) @ evidence.fit.transform
    from_inner = from_inner @ scaling(shape, (0, 0, *evidence.view.size))
    agreed = (content.overlap & ~content.disagreeing).astype(np.float32)
    back = cv2.warpPerspective(agreed, np.linalg.inv(from_inner), shape)
    planes = (back[:, ::-1] if evidence.view.mirrored else back), agreed
    small = [cv2.resize(plane, (_GRID, _GRID), interpolation=cv2.INTER_AREA) for plane in planes]
    return small[0] >= 0.6 * small[0].max(), small[1] >= 0.6 * small[1].max()


def _fitting(evidence: Evidence, inner: StoredPart) -> tuple[Fitting, bool | None]:
    """How the inner lies in the outer, and whether the outer is the lesser; None for neither.

    Geometry cannot tell a crop from a pasted-in picture, but only the second leaves a seam.
    """
    outer, (inside, share) = evidence.image, evidence.shares
    corners = (evidence.polygon + 0.5) * THUMBNAIL_SIDE / outer.working_size - 0.5
    edges = list(seams(outer.picture.pixels, corners, _STEP))
    ratios = [ratio for ratio, _ in edges]
    if ratios and np.exp(np.log(ratios).mean()) > _SEAM:
        return "whole" if share >= _WHOLE else "pasted", True
    if share >= _WHOLE:
        return "whole", None
    # One edge is too little to go by, since two pictures may meet in like tones.
    two_textured = sum(textured for _, textured in edges) >= 2
    if two_textured and np.median(ratios) < _NO_SEAM and max(ratios) < _SEAM:
        return "crop", False
    # In doubt, the lesser is the one whose loss would lose no detail.
    inner_pixels, outer_pixels = np.prod(inner.part.size), np.prod(outer.part.size)
    return "unclear", bool(inside * inner_pixels > 1.2 * share * outer_pixels)
