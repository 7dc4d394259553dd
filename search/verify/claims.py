"""What stored evidence says of how two images are related, before any file is read."""

import numpy as np

from indexer.aliases import Size
from indexer.arrays import Doubles
from indexer.media.parts import PartKind, Picture, scaling
from indexer.store.segment import StoredPart
from search.results import COPIES, Relation
from search.verify.copies import is_copy
from search.verify.correspondences import Correspondences
from search.verify.evidence import Evidence, Finding
from search.verify.geometry import Fit, is_exact, project
from search.verify.overlap import overlap_polygon
from search.verify.second_look.aligning import overlay
from search.verify.second_look.colours import recoloured_share
from search.verify.second_look.cut_outs import are_cut_outs
from search.verify.second_look.looks import Claim
from search.verify.second_look.sameness import glance_distance
from search.verify.thresholds import LOOK, THRESHOLDS
from search.verify.view import featureless_view

_FEW_FEATURES = 150
_TINY_SIDE = 128


def claim_of(evidence: Evidence, one: Picture, taken: str | None, is_region: bool = False) -> Claim:
    """For evidence from laying `one` over an image that was `taken` then."""
    fit, content, other = evidence.fit, evidence.content, evidence.image.picture
    whole, exact = _fills_the_frame(evidence.homography, one, other), is_exact(fit)
    most = LOOK.glance_levels if whole else LOOK.near_glance_levels
    alike = not evidence.is_of_a_piece and glance_distance(one.glance, other.glance) <= most
    if not evidence.proven:
        # A large mark on a plain picture can outweigh all else that the thumbnails show.
        marked = whole and exact and len(fit.inliers) >= THRESHOLDS.sure_inliers
        return Claim(evidence.homography if marked else None, None, exact, is_region, whole)
    relation: Relation = "other-shot"
    if not is_region and _has_other_colours(one, other, evidence.homography, exact):
        relation = "same-template"
    elif content is not None and is_copy(fit, content):
        worst = glance_distance(one.glance, other.glance, share=1)
        relation = "same-picture" if whole and worst <= THRESHOLDS.same_glance_levels else "edited"
    dates = set() if evidence.is_of_a_piece else {one.taken, taken} - {None}
    dated_apart = relation in COPIES and len(dates) == 2
    return Claim(evidence.homography, relation, exact, is_region, whole, alike, dated_apart)


def is_featureless(size: Size, features: int | None = None) -> bool:
    """Whether features may fail to prove even a plain copy of such a picture."""
    return max(size) <= _TINY_SIDE or (features is not None and features < _FEW_FEATURES)


def whole_frame_evidence(one: Picture, other: StoredPart) -> Evidence:
    """That one is simply the other at another size. No feature supports it."""
    view = featureless_view(one)
    transform = scaling(view.size, (0, 0, *other.working_size))
    none = Correspondences(view.keypoints.poses, view.keypoints.poses, np.zeros(0, bool))
    polygon = overlap_polygon(transform, view.size, other.working_size)
    return Evidence(Finding.UNPROVEN, view, other, Fit(transform, none), polygon, (1, 1))


def _has_other_colours(one: Picture, other: Picture, homography: Doubles, exact: bool) -> bool:
    plain = are_cut_outs(other.pixels, one.pixels)
    if not (plain or exact) or not (pair := overlay(one, other, homography)):
        return False
    return recoloured_share(pair, hues_may_turn=not plain) >= LOOK.recoloured_share


def _fills_the_frame(homography: Doubles, one: Picture, other: Picture) -> bool:
    if not (one.part.is_whole and other.part.is_whole) or other.part.kind is PartKind.FRAME:
        return False
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    landed = (project(homography, corners * one.size - 0.5) + 0.5) / other.size
    return bool(np.abs(landed - corners).max() <= THRESHOLDS.same_frame)
