"""Finds the transform that a set of correspondences agrees on. Pure functions over arrays."""

from dataclasses import dataclass
from math import radians
from statistics import median

import numpy as np

from indexer.arrays import Bools, Doubles, Floats
from indexer.kernels import Floats2, kernel
from search.verify.correspondences import Correspondences
from search.verify.fitting import FitLimits, fit
from search.verify.thresholds import THRESHOLDS
from search.verify.voting import vote

_MIN_VOTES = 4
_VOTING = 2 * THRESHOLDS.inlier_pixels, THRESHOLDS.inlier_zoom, radians(THRESHOLDS.inlier_degrees)
_LIMITS = FitLimits(*(getattr(THRESHOLDS, name) for name in FitLimits._fields))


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
    voters = vote(pairs.source, pairs.target, pairs.distinctive, *_VOTING)
    if len(voters) < _MIN_VOTES:
        return None
    zoom = median((pairs.target[voters, 2] / pairs.source[voters, 2]).tolist())
    # Errors are measured in the target; the geometric mean shares them between both images.
    tolerance = THRESHOLDS.inlier_pixels * zoom**0.5
    transform, inliers = fit(pairs.source, pairs.target, voters, tolerance, _LIMITS)
    return Fit(transform, pairs[inliers]) if len(inliers) else None


def is_exact(found: Fit) -> bool:
    """True when a turn or a resize explains the inliers, so the viewpoint is the same."""
    misses, zoom = _misses(found.inliers.source, found.inliers.target)
    least = min(map(median, misses.tolist()))
    return bool(least < THRESHOLDS.exact_pixels * zoom**0.5)


def near(poses: Floats, others: Floats, reach: float = THRESHOLDS.mark_pixels) -> Bools:
    """Which poses lie within `reach` pixels, across and down, of one of the others."""
    return _near(poses, others, reach)


@kernel
def _near(poses: Floats2, others: Floats2, reach: float) -> Bools:
    found = np.zeros(len(poses), np.bool_)
    for n in range(len(poses)):
        x, y, any_near = poses[n, 0], poses[n, 1], False
        for other in range(len(others)):
            any_near |= (abs(others[other, 0] - x) < reach) & (abs(others[other, 1] - y) < reach)
        found[n] = any_near
    return found


@kernel
def _misses(source: Floats2, target: Floats2) -> tuple[Doubles, float]:
    """How far each pair is from the best similarity and from the best resize, and the zoom."""
    count, centre = len(source), np.zeros(4)
    for n in range(count):
        for axis in range(2):
            centre[axis] += source[n, axis] / count
            centre[2 + axis] += target[n, axis] / count
    xx = yy = xu = yv = cross = 0.0
    misses = np.empty((2, count))
    for is_fitted in (False, True):
        a, b = (xu + yv) / (xx + yy), cross / (xx + yy)
        for n in range(count):
            x, y = source[n, 0] - centre[0], source[n, 1] - centre[1]
            u, v = target[n, 0] - centre[2], target[n, 1] - centre[3]
            if is_fitted:
                misses[0, n] = np.sqrt((u - a * x + b * y) ** 2 + (v - b * x - a * y) ** 2)
                misses[1, n] = np.sqrt((u - x * xu / xx) ** 2 + (v - y * yv / yy) ** 2)
            else:
                xx, yy, xu, yv = xx + x * x, yy + y * y, xu + x * u, yv + y * v
                cross += x * v - y * u
    return misses, np.sqrt(a * a + b * b)
