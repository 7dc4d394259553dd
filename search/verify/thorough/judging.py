"""Says whether two pictures show one thing, where stored features could not."""

from dataclasses import replace

import cv2
import numpy as np

from indexer.encoding.keypoints import Keypoints
from indexer.media.colour import to_grey
from indexer.media.parts import Picture
from indexer.store.segment import StoredPart
from search.verify.content import compare
from search.verify.evidence import Evidence, Finding, weigh
from search.verify.geometry import Fit, is_exact, jacobians
from search.verify.overlap import share_covered
from search.verify.second_look.drawing import SHADING_SIDE, shading
from search.verify.second_look.planes import hull_mask, reduced
from search.verify.thorough.fits import fit_depth, fit_plane
from search.verify.thorough.pairing import FramedPairs, supported, tentative_pairs
from search.verify.thorough.sights import Sight
from search.verify.thresholds import LOOK, THOROUGH, THRESHOLDS
from search.verify.view import View, featureless_view


def judge(query: Sight, image: Sight, cosine: float, is_region: bool) -> Evidence | None:
    """None unless it is a match."""
    pairs = tentative_pairs(query.features, image.features)
    view, plane = (
        featureless_view(query.picture),
        fit_plane(supported(pairs, THOROUGH.plane_support)),
    )
    if plane and len(plane.inliers) < THOROUGH.settled_inliers:
        more = _once_laid_over(query, image, plane) + pairs
        plane = fit_plane(supported(more, THOROUGH.plane_support)) or plane
    if plane and len(plane.inliers) >= THOROUGH.plane_inliers:
        evidence = weigh(
            view, StoredPart.of(image.picture, Keypoints.none()), plane, cosine, is_region
        )
        if (
            evidence.proven
            or _is_steep_view(evidence)
            or _is_narrow_overlap(evidence, query.picture, cosine)
        ):
            return replace(evidence, finding=Finding.PROVEN, confirmed=True)
        if is_exact(plane):  # One viewpoint shows no depth: this is a mark on two pictures.
            return None
    if cosine < THOROUGH.scene_cosine:
        return None
    depth = fit_depth(supported(pairs, THOROUGH.scene_support))
    return _as_scene(view, query.picture, image.picture, depth) if depth else None


def _once_laid_over(query: Sight, image: Sight, fit: Fit) -> FramedPairs:
    """A right fit undoes the tilt, and many more features then pair. A wrong one gains none."""
    centre = fit.inliers.source[:, :2].mean(axis=0, keepdims=True)
    if abs(np.linalg.det(jacobians(fit.transform, centre)[0])) < 1:  # onto the coarser of the two
        return tentative_pairs(query.as_seen_in(image, fit.transform), image.round)
    back = np.asarray(np.linalg.inv(fit.transform), np.float64)
    return tentative_pairs(query.round, image.as_seen_in(query, back))


def _is_steep_view(evidence: Evidence) -> bool:
    """Of a flat thing. No mark is stamped so askew, and what lies around it cannot agree."""
    fit, sizes = evidence.fit, (evidence.view.size, evidence.image.working_size)
    centre = fit.inliers.source[:, :2].mean(axis=0, keepdims=True)
    spread = max(map(share_covered, (fit.inliers.source, fit.inliers.target), sizes))
    is_steep = np.linalg.cond(jacobians(fit.transform, centre)[0]) >= THOROUGH.steep_stretch
    return bool(
        is_steep and len(fit.inliers) >= THOROUGH.steep_inliers and spread >= THOROUGH.steep_spread
    )


def _is_narrow_overlap(evidence: Evidence, query: Picture, cosine: float) -> bool:
    """Two views that share only a strip, all of which agrees. A chart at the edge is no scene."""
    if not THOROUGH.overlap <= max(evidence.shares) < THRESHOLDS.overlap:
        return False
    both = compare(evidence.view, evidence.image, evidence.fit).both
    agrees = both.pixels >= THRESHOLDS.detailed_pixels and both.agreeing >= THOROUGH.strip_agreeing
    is_alike = cosine >= THOROUGH.strip_cosine and not evidence.is_of_a_piece
    return agrees and is_alike and not _is_drawn(query, evidence.fit)


def _as_scene(view: View, query: Picture, image: Picture, fit: Fit) -> Evidence | None:
    """Print is left out, since lines that have shifted between two pages pass for depth."""
    inliers = fit.inliers
    shares = share_covered(inliers.source, query.grid), share_covered(inliers.target, image.grid)
    if len(inliers) < THOROUGH.scene_inliers or min(shares) < THOROUGH.scene_spread:
        return None
    if _is_drawn(query, fit) or not image.part.is_whole:
        return None
    hull = cv2.convexHull(np.ascontiguousarray(inliers.target[:, :2]))[:, 0].astype(np.float64)
    stored = StoredPart.of(image, Keypoints.none())
    return Evidence(Finding.PROVEN, view, stored, fit, hull, shares, confirmed=True)


def _is_drawn(query: Picture, fit: Fit) -> bool:
    shaded = shading(reduced(to_grey(query.pixels), SHADING_SIDE))
    blocks = shaded.blocks(hull_mask(fit.inliers.source[:, :2].astype(np.float64), query.grid))
    return shaded.over(blocks) <= LOOK.drawn_shading
