"""Fits a plane, or the two cameras of a scene with depth, to framed pairs."""

from contextlib import suppress

import cv2
import numpy as np

from indexer.arrays import Bools, Doubles
from search.verify.correspondences import Correspondences
from search.verify.geometry import Fit, jacobians, project
from search.verify.thorough.pairing import FramedPairs
from search.verify.thresholds import THOROUGH

_DRAWS = 2000
_CONFIDENCE = 0.995
_FEWEST_PAIRS = 8


def fit_plane(pairs: FramedPairs) -> Fit | None:
    """A steep view blurs places along one axis, so errors are measured in either picture."""
    if len(pairs) < _FEWEST_PAIRS:
        return None
    points, fits = (pairs.source[:, :2], pairs.target[:, :2]), []
    for is_reversed in (False, True):
        source, target = points[::-1] if is_reversed else points
        found, _ = cv2.findHomography(
            source, target, cv2.USAC_MAGSAC, THOROUGH.plane_pixels, maxIters=_DRAWS
        )
        if found is None or not np.linalg.cond(found) < 1 / np.finfo(float).eps:
            continue
        near = np.hypot(*(project(found, source) - target).T) < THOROUGH.plane_pixels
        transform = np.asarray(np.linalg.inv(found) if is_reversed else found, np.float64)
        fits.append(_fit(transform, pairs[near & _frames_agree(transform, pairs)]))
    best = max(fits, key=lambda fit: len(fit.inliers), default=None)
    return best if best and len(best.inliers) >= _FEWEST_PAIRS else None


def fit_depth(pairs: FramedPairs) -> Fit | None:
    """The pairs that lie on each other's epipolar lines, and the affine map that is nearest."""
    if len(pairs) < _FEWEST_PAIRS:
        return None
    with suppress(cv2.error):  # as it says that the pairs fix no cameras
        source, target, reach = pairs.source[:, :2], pairs.target[:, :2], THOROUGH.epipolar_pixels
        found, agreeing = cv2.findFundamentalMat(
            source, target, cv2.USAC_MAGSAC, reach, _CONFIDENCE, _DRAWS
        )
        if found is not None and len(inliers := pairs[agreeing.ravel() > 0]) >= _FEWEST_PAIRS:
            known = np.column_stack([inliers.source[:, :2], np.ones(len(inliers))])
            rows = np.linalg.lstsq(known, inliers.target[:, :2], rcond=None)[0].T
            if np.linalg.det(rows[:, :2]) > 0:
                return _fit(np.vstack([rows, [0, 0, 1]]), inliers)
    return None


def _frames_agree(transform: Doubles, pairs: FramedPairs) -> Bools:
    """This also rejects a fit that folds or squashes the picture, since no two frames do."""
    local = jacobians(transform, pairs.source[:, :2])
    (a, b), (c, d) = (local @ np.linalg.inv(pairs.maps)).transpose(1, 2, 0)
    # Frames tell a turn and a zoom well, and a stretch only roughly.
    is_straight = np.abs(np.arctan2(c - b, a + d)) < THOROUGH.frame_radians
    areas, zoom = a * d - b * c, THOROUGH.frame_zoom
    is_even = a * a + b * b + c * c + d * d < THOROUGH.frame_stretch * areas
    return np.asarray(is_straight & is_even & (areas > zoom**-2) & (areas < zoom**2))


def _fit(transform: Doubles, pairs: FramedPairs) -> Fit:
    return Fit(transform, Correspondences(pairs.source, pairs.target, np.ones(len(pairs), bool)))
