"""Finds the transform that a set of correspondences agrees on. Pure functions over arrays."""

from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Bools, Doubles, Floats, Ints
from search.verify.correspondences import Correspondences
from search.verify.thresholds import THRESHOLDS

_HYPOTHESES = 96
_MIN_VOTES = 4
_SCALE_TOLERANCE = np.log(THRESHOLDS.inlier_zoom)
_ANGLE_TOLERANCE = np.deg2rad(THRESHOLDS.inlier_degrees)


@dataclass(frozen=True)
class Fit:
    transform: Doubles  # (3, 3), source to target
    inliers: Correspondences  # no two at the same place


def project(transform: "np.ndarray", points: "np.ndarray") -> Doubles:
    """Apply a 3x3 transform to points (n, 2)."""
    moved = points @ transform[:, :2].T + transform[:, 2]
    depth = moved[:, 2:]
    projected: Doubles = moved[:, :2] / np.where(np.abs(depth) < 1e-9, 1e-9, depth)
    return projected


def jacobians(transform: Doubles, points: "np.ndarray") -> Doubles:
    """The linear map (n, 2, 2) that the transform amounts to near each point."""
    depth = points @ transform[2, :2] + transform[2, 2]
    linear = transform[:2, :2] - project(transform, points)[:, :, None] * transform[2, :2]
    local: Doubles = linear / np.where(np.abs(depth) < 1e-9, 1e-9, depth)[:, None, None]
    return local


def fit_transform(pairs: Correspondences) -> Fit | None:
    """Vote on a similarity, then fit an affine map or, where it explains more, a homography."""
    voters = _vote(pairs)
    if len(voters) < _MIN_VOTES:
        return None
    source, target = _points(pairs[voters])
    zoom = float(np.median(pairs.target[voters, 2] / pairs.source[voters, 2]))
    # Errors are measured in the target; the geometric mean shares them between both images.
    tolerance = THRESHOLDS.inlier_pixels * zoom**0.5
    estimate = cv2.estimateAffine2D if len(voters) >= 8 else cv2.estimateAffinePartial2D
    affine = estimate(source, target, ransacReprojThreshold=tolerance, maxIters=200)[0]
    if affine is None:
        return None
    best = _refine(np.vstack([affine, [0.0, 0, 1]]), pairs, tolerance, perspective=False)
    enough = THRESHOLDS.homography_inliers
    if best is None or max(len(best.inliers), len(voters) - 4) < enough:
        return best
    start = cv2.findHomography(source, target, cv2.RANSAC, tolerance, maxIters=100)[0]
    fit = _refine(best.transform if start is None else np.asarray(start), pairs, tolerance, True)
    better = fit and len(fit.inliers) >= enough and _explains_more(fit, best)
    return fit if better else best


def is_exact(fit: Fit) -> bool:
    """True when a turn or a resize explains the inliers, so the viewpoint is the same."""
    source, target = (points[:, 0] + 1j * points[:, 1] for points in _points(fit.inliers))
    source, target = source - source.mean(), target - target.mean()
    factor = np.vdot(source, target) / np.vdot(source, source)
    across, down = (
        part(source) * (part(source) @ part(target)) / (part(source) @ part(source))
        for part in (np.real, np.imag)
    )
    misses = np.median(np.abs(target - [factor * source, across + 1j * down]), axis=1)
    return bool(misses.min() < THRESHOLDS.exact_pixels * abs(factor) ** 0.5)


def _points(pairs: Correspondences) -> tuple[Floats, Floats]:
    return np.ascontiguousarray(pairs.source[:, :2]), np.ascontiguousarray(pairs.target[:, :2])


def _vote(pairs: Correspondences) -> Ints:
    """Each distinctive pair proposes a similarity; return the supporters of the most popular."""
    proposers = np.flatnonzero(pairs.distinctive)[:_HYPOTHESES]
    if len(proposers) < 2:
        return proposers[:0]
    # As complex numbers, a similarity is one product, and angles have no seam.
    source, target = (points.view(np.complex64)[:, 0] for points in _points(pairs))
    zoom = pairs.target[:, 2] / pairs.source[:, 2]
    turn = np.exp(1j * (pairs.target[:, 3] - pairs.source[:, 3]))
    log_zoom = np.log(zoom)
    alike = np.abs(log_zoom - log_zoom[proposers, None]) < _SCALE_TOLERANCE
    alike &= (turn * turn[proposers, None].conj()).real > np.cos(_ANGLE_TOLERANCE)
    row, voter = np.nonzero(alike)
    proposer = proposers[row]
    expected = (source[voter] - source[proposer]) * (zoom * turn)[proposer]
    error = np.abs(target[voter] - target[proposer] - expected)
    agree = error < 2 * THRESHOLDS.inlier_pixels + 0.25 * np.abs(expected)
    weights = np.where(pairs.distinctive, 1.0, 0.4)[voter] * agree
    winner = np.bincount(row, weights).argmax()
    supporters: Ints = voter[agree & (row == winner)]
    return supporters


def _refine(
    transform: Doubles, pairs: Correspondences, tolerance: float, perspective: bool
) -> Fit | None:
    """Refit on all agreeing pairs for as long as more of them join."""
    agree = _agreeing(transform, pairs, tolerance)
    for _ in range(5):
        count = np.count_nonzero(agree)
        if count < THRESHOLDS.fit_inliers:
            return None
        refitted = _least_squares(pairs[agree], perspective)
        if refitted is None:
            return None
        transform, agree = refitted, _agreeing(refitted, pairs, tolerance)
        if np.count_nonzero(agree) <= count:
            break
    inliers = _distinct(pairs[agree])
    if len(inliers) < THRESHOLDS.fit_inliers or _degenerate(transform, inliers):
        return None
    return Fit(transform, inliers)


def _least_squares(pairs: Correspondences, perspective: bool) -> Doubles | None:
    source, target = _points(pairs)
    if perspective:
        homography = cv2.findHomography(source, target)[0]
        return None if homography is None else np.asarray(homography, np.float64)
    design = np.column_stack([source, np.ones(len(source))])
    return np.vstack([np.linalg.lstsq(design, target, rcond=None)[0].T, [0, 0, 1]])


def _agreeing(transform: Doubles, pairs: Correspondences, tolerance: float) -> Bools:
    """Pairs whose position, size and direction all follow the transform."""
    agree: Bools = errors(transform, pairs) < tolerance
    source, target = pairs.source[agree], pairs.target[agree]
    (a, b), (c, d) = jacobians(transform, source[:, :2]).transpose(1, 2, 0)
    area = a * d - b * c
    zoom = np.sqrt(np.maximum(area, 1e-12))
    # A feature's angle is that of a gradient, which moves by the inverse transpose.
    across, down = np.cos(source[:, 3]), np.sin(source[:, 3])
    angle = np.arctan2(a * down - b * across, d * across - c * down)
    agree[agree] = (np.abs(np.log(target[:, 2] / source[:, 2] / zoom)) < _SCALE_TOLERANCE) & (
        np.cos(target[:, 3] - angle) > np.cos(_ANGLE_TOLERANCE)
    )
    return agree


def errors(transform: Doubles, pairs: Correspondences) -> Doubles:
    apart: Doubles = np.hypot(*(project(transform, pairs.source[:, :2]) - pairs.target[:, :2]).T)
    return apart


def _distinct(pairs: Correspondences) -> Correspondences:
    """Count a place once: SIFT repeats it for each direction, and many-to-one proves nothing."""
    for side in ("source", "target"):
        cells = (getattr(pairs, side)[:, :2] // 2).astype(np.int64)
        first = np.unique(cells[:, 0] << 20 | cells[:, 1], return_index=True)[1]
        pairs = pairs[np.sort(first)]
    return pairs


def _degenerate(transform: Doubles, inliers: Correspondences) -> bool:
    """True for inliers along a line, and for a map that folds, squashes or explodes."""
    for points in _points(inliers):
        if _thickness(points) < THRESHOLDS.thickness_pixels:
            return True
    (a, b), (c, d) = jacobians(transform, inliers.source[:, :2]).transpose(1, 2, 0)
    rotating, reflecting = np.hypot(a + d, c - b) / 2, np.hypot(a - d, c + b) / 2
    longest, shortest = rotating + reflecting, rotating - reflecting
    return bool(
        (longest > THRESHOLDS.most_stretch * shortest).any()
        or longest.max() > min(THRESHOLDS.most_zoom, THRESHOLDS.most_stretch * longest.min())
        or shortest.min() < 1 / THRESHOLDS.most_zoom
    )


def _thickness(points: Floats) -> float:
    """How far the points reach from their best line, less two strays that could fake a plane."""
    for _ in range(3):
        centred = points - points.mean(axis=0)
        distances = np.abs(centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, 0])
        points = np.delete(points, distances.argmax(), axis=0)
    return float(distances.max())


def _explains_more(homography: Fit, affine: Fit) -> bool:
    """Two more parameters must earn their place, since they extrapolate badly."""
    if len(homography.inliers) > 1.1 * len(affine.inliers) + 1:
        return True
    error, plain_error = (errors(f.transform, f.inliers).mean() for f in (homography, affine))
    return len(homography.inliers) >= len(affine.inliers) and error < 0.75 * plain_error - 0.05
