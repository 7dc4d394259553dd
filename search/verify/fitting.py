"""Fits a transform to the pairs that voted for one, and refits it on all that agree.

`source` and `target` are poses (n, 4). A set of pairs is an array of their numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from indexer.arrays import Doubles, Floats, Ints
from indexer.kernels import Floats2, Ints1, helper, kernel

# The pairs that fix each. Given plain numbers, Numba would compile a helper anew for each value.
_SIMILARITY, _AFFINE, _HOMOGRAPHY = np.int64(2), np.int64(3), np.int64(4)
_VOTERS_FOR_AFFINE = 8
_MOST_DRAWS = 100
_CONFIDENCE = 0.995  # that one of the draws was all inliers
_REFITS = 5
_TERMS = 9  # of an equation: up to eight unknowns, and their sum
_UNIT = 100.0  # Equations are solved in units of this many pixels, which keeps them well scaled.


class FitLimits(NamedTuple):
    """As the fields of Thresholds with these names say."""

    fit_inliers: int
    homography_inliers: int
    inlier_zoom: float
    inlier_degrees: float
    thickness_pixels: float
    most_stretch: float
    most_zoom: float


@kernel
def fit(
    source: Floats2, target: Floats2, voters: Ints1, tolerance: float, limits: FitLimits
) -> tuple[Doubles, Ints]:
    """An affine map or, where it explains more, a homography, with its inliers. None is no fit."""
    kind = _AFFINE if len(voters) >= _VOTERS_FOR_AFFINE else _SIMILARITY
    start, _ = _consensus(source, target, voters, tolerance, kind)
    affine, inliers = _refined(start, source, target, tolerance, _AFFINE, limits)
    if not len(inliers) or max(len(inliers), len(voters) - 4) < limits.homography_inliers:
        return affine, inliers
    kind = _HOMOGRAPHY
    start, agreeing = _consensus(source, target, voters, tolerance, kind)
    homography, more = _refined(
        start if agreeing else affine, source, target, tolerance, kind, limits
    )
    # Two more parameters must earn their place, since they extrapolate badly.
    error = _mean_error(homography, source, target, more)
    closer = error < 0.75 * _mean_error(affine, source, target, inliers) - 0.05
    better = len(more) > 1.1 * len(inliers) + 1 or (len(more) >= len(inliers) and closer)
    if better and len(more) >= limits.homography_inliers:
        return homography, more
    return affine, inliers


@helper
def _consensus(
    source: Floats, target: Floats, voters: Ints, tolerance: float, kind: np.int64
) -> tuple[Doubles, int]:
    """RANSAC, with draws that are the same every time. Also how many voters agree."""
    shuffled, state = voters.copy(), 1
    best, near = np.empty(len(voters), np.int64), np.empty(len(voters), np.int64)
    most = 0
    for draw in range(_MOST_DRAWS):
        if (1 - (most / len(voters)) ** kind) ** draw < 1 - _CONFIDENCE:
            break
        for slot in range(kind):  # the start of a shuffle
            state = state * 48271 % 2147483647
            other = slot + state % (len(voters) - slot)
            shuffled[slot], shuffled[other] = shuffled[other], shuffled[slot]
        transform, count = _least_squares(source, target, shuffled[:kind], kind), 0
        for voter in voters:
            near[count] = voter
            count += _error(transform, source, target, voter) < tolerance
        if count > most:
            most, best, near = count, near, best
    return _least_squares(source, target, best[:most], kind), most


@helper
def _refined(
    transform: Doubles,
    source: Floats,
    target: Floats,
    tolerance: float,
    kind: np.int64,
    limits: FitLimits,
) -> tuple[Doubles, Ints]:
    """Refit on all agreeing pairs for as long as more of them join."""
    agree = _agreeing(transform, source, target, tolerance, limits)
    for _ in range(_REFITS):
        count = len(agree)
        if count < limits.fit_inliers:
            break
        transform = _least_squares(source, target, agree, kind)
        agree = _agreeing(transform, source, target, tolerance, limits)
        if len(agree) <= count:
            break
    inliers = _distinct(target, _distinct(source, agree))
    if len(inliers) < limits.fit_inliers or _degenerate(transform, source, target, inliers, limits):
        return transform, inliers[:0]
    return transform, inliers


@helper
def _least_squares(source: Floats, target: Floats, pairs: Ints, kind: np.int64) -> Doubles:
    """All NaN if the pairs do not fix a transform of that kind."""
    (x0, y0), (u0, v0), size = _centre(source, pairs), _centre(target, pairs), 2 * kind
    equations, across, down = np.zeros((size, _TERMS)), np.zeros(_TERMS), np.zeros(_TERMS)
    across[0] = down[1] = 1
    for n in pairs:
        x, y = (source[n, 0] - x0) / _UNIT, (source[n, 1] - y0) / _UNIT
        u, v = (target[n, 0] - u0) / _UNIT, (target[n, 1] - v0) / _UNIT
        # The unknowns are a shift, a turn with a zoom, a stretch and a tilt. A kind has the first.
        across[2], across[3], across[4], across[5] = x, -y, x, y
        down[2], down[3], down[4], down[5] = y, x, -y, x
        across[6], across[7], across[8], down[6], down[7], down[8] = (
            -u * x,
            -u * y,
            u,
            -v * x,
            -v * y,
            v,
        )
        for row in range(size):
            one, other = across[row], down[row]
            for column in range(_TERMS):
                equations[row, column] += one * across[column] + other * down[column]
    shift_x, shift_y, a, b, c, d, tilt_x, tilt_y = _solved(equations)
    transform = np.empty((3, 3))
    transform[2, 0], transform[2, 1], transform[2, 2] = tilt_x / _UNIT, tilt_y / _UNIT, 1
    transform[0, 0], transform[0, 1], transform[0, 2] = a + c, d - b, shift_x * _UNIT
    transform[1, 0], transform[1, 1], transform[1, 2] = d + b, a - c, shift_y * _UNIT
    for column in range(3):  # Undo the centring, of the target and then of the source.
        transform[0, column] += u0 * transform[2, column]
        transform[1, column] += v0 * transform[2, column]
    for row in range(3):
        transform[row, 2] -= transform[row, 0] * x0 + transform[row, 1] * y0
    return transform


@helper
def _solved(equations: Doubles) -> Doubles:
    """Eight unknowns, of which those without an equation are 0. Normal equations need no pivots."""
    size, unknowns = len(equations), np.zeros(8)
    for pivot in range(size):
        if not equations[pivot, pivot] > 1e-9:
            unknowns[:] = np.nan
            return unknowns
        inverse = 1 / equations[pivot, pivot]
        for row in range(size):
            share = equations[row, pivot] * inverse if row != pivot else 0.0
            for column in range(_TERMS):
                equations[row, column] -= share * equations[pivot, column]
    for row in range(size):
        unknowns[row] = equations[row, _TERMS - 1] / equations[row, row]
    return unknowns


@helper
def _centre(poses: Floats, pairs: Ints) -> tuple[float, float]:
    x = y = 0.0
    for n in pairs:
        x, y = x + poses[n, 0], y + poses[n, 1]
    return x / max(len(pairs), 1), y / max(len(pairs), 1)


@helper
def _moved(t: Doubles, x: float, y: float) -> tuple[float, float, float]:
    """Where a point lands, and one over its depth."""
    nearness = 1 / (t[2, 0] * x + t[2, 1] * y + t[2, 2])
    across, down = t[0, 0] * x + t[0, 1] * y + t[0, 2], t[1, 0] * x + t[1, 1] * y + t[1, 2]
    return across * nearness, down * nearness, nearness


@helper
def _jacobian(t: Doubles, x: float, y: float) -> tuple[float, float, float, float]:
    u, v, nearness = _moved(t, x, y)
    a, b = (t[0, 0] - u * t[2, 0]) * nearness, (t[0, 1] - u * t[2, 1]) * nearness
    return a, b, (t[1, 0] - v * t[2, 0]) * nearness, (t[1, 1] - v * t[2, 1]) * nearness


@helper
def _error(transform: Doubles, source: Floats, target: Floats, n: int) -> float:
    u, v, _ = _moved(transform, source[n, 0], source[n, 1])
    across, down = u - target[n, 0], v - target[n, 1]
    return math.sqrt(across * across + down * down)


@helper
def _mean_error(transform: Doubles, source: Floats, target: Floats, pairs: Ints) -> float:
    total = 0.0
    for n in pairs:
        total += _error(transform, source, target, n) / len(pairs)
    return total


@helper
def _agreeing(
    transform: Doubles, source: Floats, target: Floats, tolerance: float, limits: FitLimits
) -> Ints:
    """Pairs whose position, size and direction all follow the transform."""
    agree, count = np.empty(len(source), np.int64), 0
    least_cosine = math.cos(math.radians(limits.inlier_degrees))
    for n in range(len(source)):
        if _error(transform, source, target, n) < tolerance:
            a, b, c, d = _jacobian(transform, source[n, 0], source[n, 1])
            zoom = target[n, 2] / source[n, 2] / math.sqrt(max(a * d - b * c, 1e-12))
            # A feature's angle is that of a gradient, which moves by the inverse transpose.
            cosine, sine = math.cos(source[n, 3]), math.sin(source[n, 3])
            across, down = d * cosine - c * sine, a * sine - b * cosine
            along = across * math.cos(target[n, 3]) + down * math.sin(target[n, 3])
            agree[count] = n
            count += 1 / limits.inlier_zoom < zoom < limits.inlier_zoom and (
                along > least_cosine * math.sqrt(across**2 + down**2)
            )
    return agree[:count]


@helper
def _distinct(poses: Floats, pairs: Ints) -> Ints:
    """Count a place once: SIFT repeats it for each direction, and many-to-one proves nothing."""
    kept, cells, count = np.empty(len(pairs), np.int64), np.empty(len(pairs), np.int32), 0
    for n in pairs:
        cell = np.int32(math.floor(poses[n, 0] / 2) * 65536 + math.floor(poses[n, 1] / 2))
        seen = False
        for earlier in range(count):
            seen |= cells[earlier] == cell
        kept[count], cells[count] = n, cell
        count += not seen
    return kept[:count]


@helper
def _degenerate(
    transform: Doubles, source: Floats, target: Floats, inliers: Ints, limits: FitLimits
) -> bool:
    """True for inliers along a line, and for a map that folds, squashes or explodes."""
    if min(_thickness(source, inliers), _thickness(target, inliers)) < limits.thickness_pixels:
        return True
    least, most = math.inf, 0.0
    for n in inliers:
        a, b, c, d = _jacobian(transform, source[n, 0], source[n, 1])
        rotating, reflecting = math.hypot(a + d, c - b) / 2, math.hypot(a - d, c + b) / 2
        longest, shortest = rotating + reflecting, rotating - reflecting
        if longest > limits.most_stretch * shortest or shortest < 1 / limits.most_zoom:
            return True
        least, most = min(least, longest), max(most, longest)
    return most > min(limits.most_zoom, limits.most_stretch * least)


@helper
def _thickness(poses: Floats, pairs: Ints) -> float:
    """How far the points reach from their best line, less two strays that could fake a plane."""
    pairs, reach = pairs.copy(), 0.0
    for _ in range(3):
        x0, y0 = _centre(poses, pairs)
        xx = xy = yy = 0.0
        for n in pairs:
            x, y = poses[n, 0] - x0, poses[n, 1] - y0
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
        angle = math.atan2(2 * xy, xx - yy) / 2
        cosine, sine, reach, stray = math.cos(angle), math.sin(angle), 0.0, 0
        for at in range(len(pairs)):
            off = abs((poses[pairs[at], 1] - y0) * cosine - (poses[pairs[at], 0] - x0) * sine)
            if off > reach:
                reach, stray = off, at
        pairs[stray] = pairs[-1]
        pairs = pairs[:-1]
    return reach
