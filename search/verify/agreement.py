"""The arithmetic of laying a picture over a thumbnail, and correlating their detail locally."""

import math

import numpy as np

from indexer.arrays import Bools, Doubles, Floats
from indexer.kernels import Bytes2, Doubles2, Floats2, Floats3, helper, kernel

_FINE, _COARSE = 0.7, 2.0  # Detail is what the first of these blurs keeps, and the second loses.
_WINDOW = 2.5  # thumbnail pixels over which correlation is taken
_NOISE = 0.3
_REACH = 4  # sigmas
_MARGIN = 10  # the reach of the widest blur
_CENTRE = (
    22  # Subjects sit about this near to the middle; marks, captions and charts mostly do not.
)
_STRAIGHT, _DIAGONAL = 0.955, 1.3693  # the lengths of steps that come nearest to true distances


@kernel
def lay_over(grey: Bytes2, back: Doubles2, stored: Bytes2) -> Floats:
    """Three planes on the grid of `stored`: the picture, `stored` itself, and 1 where they overlap.

    `back` maps that grid to the picture's.
    """
    planes = np.zeros((3, *stored.shape), np.float32)
    bottom, right = grey.shape[0] - 1, grey.shape[1] - 1
    for y in range(stored.shape[0]):
        for x in range(stored.shape[1]):
            planes[1, y, x] = stored[y, x]
            depth = back[2, 0] * x + back[2, 1] * y + back[2, 2]
            u = (back[0, 0] * x + back[0, 1] * y + back[0, 2]) / depth
            v = (back[1, 0] * x + back[1, 1] * y + back[1, 2]) / depth
            if -0.01 < u < right + 0.01 and -0.01 < v < bottom + 0.01:
                left, top = int(u), int(v)
                beside, below, across = min(left + 1, right), min(top + 1, bottom), u - left
                upper = grey[top, left] * (1 - across) + grey[top, beside] * across
                lower = grey[below, left] * (1 - across) + grey[below, beside] * across
                planes[0, y, x], planes[2, y, x] = upper + (v - top) * (lower - upper), 1
    return planes


@kernel
def agreements(
    planes: Floats3, inliers: Floats2, detail: float, agrees: float, support: float
) -> tuple[Doubles, Bools]:
    """For planes from `lay_over`, a row each for where either, the first and the second has detail.

    A row has the number of those pixels, their mean correlation, the share that agrees, and the
    share that no inlier supports. Also returns where the detail of either disagrees.
    """
    side = planes.shape[1]
    moments, supported = _moments(planes), _supported(inliers, side, support)
    means, totals = np.zeros((3, 4)), np.zeros(3)
    disagreeing, bell = np.zeros((side, side), np.bool_), np.empty(side)
    for x in range(side):
        bell[x] = math.exp(-(((x - (side - 1) / 2) / _CENTRE) ** 2))
    for y in range(side):
        for x in range(side):
            one, other = moments[0, y, x], moments[1, y, x]
            correlation = moments[2, y, x] / math.sqrt((one + _NOISE) * (other + _NOISE))
            disagreeing[y, x] = max(one, other) > detail and correlation < agrees
            for row, variance in enumerate((max(one, other), one, other)):
                if variance > detail and planes[2, y, x]:
                    weight = bell[y] * bell[x]
                    totals[row] += weight
                    means[row, 0] += 1
                    means[row, 1] += weight * correlation
                    means[row, 2] += weight * (correlation > agrees)
                    means[row, 3] += weight * (not supported[y, x])
    for row in range(3):
        for column in range(1, 4):
            means[row, column] /= max(totals[row], 1e-9)
    return means, disagreeing


@helper
def _moments(planes: Floats) -> Floats:
    """The local variance of each picture's detail, and their covariance."""
    mask = planes[2]
    fine, coarse = _smoothed(planes[:2], mask, _FINE), _smoothed(planes[:2], mask, _COARSE)
    products = np.empty(planes.shape, np.float32)
    for y in range(len(mask)):
        for x in range(len(mask)):
            one, other = fine[0, y, x] - coarse[0, y, x], fine[1, y, x] - coarse[1, y, x]
            products[0, y, x], products[1, y, x] = one * one, other * other
            products[2, y, x] = one * other
    return _smoothed(products, mask, _WINDOW)


@helper
def _smoothed(planes: Floats, mask: Floats, sigma: float) -> Floats:
    """Each plane, blurred within the mask alone."""
    side, smooth = len(mask), np.empty(planes.shape, np.float32)
    weights = _blurred(mask, mask, sigma)
    for number in range(len(planes)):
        blurred = _blurred(planes[number], mask, sigma)
        for y in range(side):
            for x in range(side):
                smooth[number, y, x] = blurred[y, x] / (weights[y, x] + np.float32(1e-6))
    return smooth


@helper
def _blurred(plane: Floats, mask: Floats, sigma: float) -> Floats:
    """The product of the two, with zeros all round. Its rows are longer than the plane's."""
    side, stride = len(mask), len(mask) + _MARGIN
    padded, start = np.zeros((side + 2 * _MARGIN + 1) * stride, np.float32), _MARGIN * stride
    for y in range(side):
        row = padded[start + y * stride :]
        for x in range(side):
            row[x] = plane[y, x] * mask[y, x]
    taps, total = np.empty(round(_REACH * sigma) + 1, np.float32), 0.0
    for tap in range(len(taps)):
        taps[tap] = math.exp(-(tap**2) / (2 * sigma**2)) / (
            1 if tap else 2
        )  # The middle is added twice.
        total += 2 * taps[tap]
    # As one long row, in which the pixel below is a stride further on.
    for step in (stride, 1):
        result = np.zeros(len(padded), np.float32)
        inner = result[start : start + side * stride]
        for tap in range(len(taps)):
            before, after = padded[start - tap * step :], padded[start + tap * step :]
            weight = np.float32(taps[tap] / total)
            for at in range(len(inner)):
                inner[at] += weight * (before[at] + after[at])
        padded = result
    return padded[start : start + side * stride].reshape(side, stride)


@helper
def _supported(points: Floats, side: int, support: float) -> Bools:
    near, done = np.zeros((side, side), np.bool_), np.zeros((side, side), np.bool_)
    reach = int(support / _STRAIGHT)
    widths = np.zeros(reach + 1, np.int64)  # of a disc, to either side, in each row from its middle
    for down in range(reach + 1):
        for across in range(reach + 1):
            if _STRAIGHT * abs(across - down) + _DIAGONAL * min(across, down) <= support:
                widths[down] = across
    for number in range(len(points)):
        x = min(max(round(points[number, 0]), 0), side - 1)
        y = min(max(round(points[number, 1]), 0), side - 1)
        for row in range(max(y - reach, 0), 0 if done[y, x] else min(y + reach + 1, side)):
            near[row, max(x - widths[abs(row - y)], 0) : x + widths[abs(row - y)] + 1] = True
        done[y, x] = True
    return near
