"""Finds blobs: the extrema of differences of Gaussians, over place and scale (Lowe, 2004)."""

from collections.abc import Iterator

import cv2
import numpy as np

from indexer.arrays import Floats
from indexer.kernels import Floats2, Floats3, helper, kernel

LAYERS = 3  # of an octave, in which extrema are sought
# The blur of an octave's first level, in its own pixels. Lowe has 1.6, and doubles the image to
# find fine features. This finds as many good ones in a quarter of the pixels.
SIGMA = 1.05

_BORDER = 5
_CONTRAST = 0.85  # grey levels; so low, since walls, skies and faded prints need features too
_MOST_ELONGATED = 10.0  # A blob with a greater ratio of curvatures is an edge.
_MOST_STEPS = 5
_BLUR_REACH = 3  # sigmas


def octaves(grey: Floats, own_blur: float) -> Iterator[Floats]:
    """Stacks of ever more blurred levels, each stack half the size of the one before."""
    sigmas = SIGMA * 2 ** (np.arange(LAYERS + 3) / LAYERS)
    first, steps = (SIGMA**2 - own_blur**2) ** 0.5, np.diff(sigmas**2) ** 0.5
    while min(grey.shape) > 2 * _BORDER:
        levels = np.empty((len(sigmas), *grey.shape), np.float32)
        for level, sigma in zip(levels, (first, *steps), strict=True):
            taps = 2 * round(_BLUR_REACH * sigma) + 1
            grey = np.asarray(cv2.GaussianBlur(grey, (taps, taps), sigma, level))
        yield levels
        grey, first = levels[LAYERS, ::2, ::2], 0.0


@kernel
def find_extrema(levels: Floats3) -> Floats2:
    """Rows of x, y, layer and contrast, all to a fraction of a step."""
    _, height, width = levels.shape
    found = np.empty((height * width // 8, 4), np.float32)
    count = 0
    rows = np.empty((3, LAYERS + 2, width), np.float32)  # the latest three of each difference
    highest, lowest = np.empty(width, np.float32), np.empty(width, np.float32)
    marks = np.zeros(width + 8 - width % 8, np.uint8)
    eights = marks.view(np.uint64)
    for y in range(_BORDER - 2, height - _BORDER):
        for layer in range(LAYERS + 2):
            row, upper, lower = (
                rows[(y + 1) % 3, layer],
                levels[layer + 1, y + 1],
                levels[layer, y + 1],
            )
            for x in range(width):
                row[x] = upper[x] - lower[x]
        for layer in range(1, LAYERS + 1 if y >= _BORDER else 0):
            _range_of_columns(rows, layer, highest, lowest)
            _mark(rows[y % 3, layer], highest, lowest, marks)
            for eight in range(len(eights)):
                for x in range(8 * eight, 8 * eight + 8 if eights[eight] else 0):
                    if marks[x] and count < len(found):
                        count += _settle(levels, layer, y, x + _BORDER, found[count])
    return found[:count]


@helper
def _range_of_columns(rows: Floats, layer: int, highest: Floats, lowest: Floats) -> None:
    """Over three rows of three layers."""
    for x in range(len(highest)):
        high = low = rows[0, layer, x]
        for row in range(3):
            for step in range(3):
                value = rows[row, np.uint64(layer - 1 + step), x]
                high = value if value > high else high
                low = value if value < low else low
        highest[x], lowest[x] = high, low


@helper
def _mark(row: Floats, highest: Floats, lowest: Floats, marks: "np.ndarray") -> None:
    """Which pixels are at least as far from zero as all 26 neighbours. Nothing here branches."""
    least = np.float32(_CONTRAST / 2)
    for number in range(len(row) - 2 * _BORDER):
        x = number + _BORDER
        value = row[x]
        peak = (value >= highest[x - 1]) & (value >= highest[x]) & (value >= highest[x + 1])
        pit = (value <= lowest[x - 1]) & (value <= lowest[x]) & (value <= lowest[x + 1])
        marks[number] = (peak & (value > least)) | (pit & (value < -least))


@helper
def _difference(levels: Floats, layer: int, y: int, x: int) -> float:
    return float(levels[layer + 1, y, x] - levels[layer, y, x])


@helper
def _settle(levels: Floats, s: int, y: int, x: int, out: Floats) -> bool:
    """Move to the top of a fitted quadratic. False for a weak, wandering or edge-like extremum."""
    _, height, width = levels.shape
    for _ in range(_MOST_STEPS):
        value = _difference(levels, s, y, x)
        gx, xx = _along(levels, s, y, x, 0, 0, 1)
        gy, yy = _along(levels, s, y, x, 0, 1, 0)
        gs, ss = _along(levels, s, y, x, 1, 0, 0)
        xy = (_along(levels, s, y + 1, x, 0, 0, 1)[0] - _along(levels, s, y - 1, x, 0, 0, 1)[0]) / 2
        xs = (_along(levels, s + 1, y, x, 0, 0, 1)[0] - _along(levels, s - 1, y, x, 0, 0, 1)[0]) / 2
        ys = (_along(levels, s + 1, y, x, 0, 1, 0)[0] - _along(levels, s - 1, y, x, 0, 1, 0)[0]) / 2
        # The cofactors of the symmetrical matrix of second derivatives.
        a, b, c = yy * ss - ys * ys, xs * ys - xy * ss, xy * ys - xs * yy
        d, e, flat = xx * ss - xs * xs, xy * xs - xx * ys, xx * yy - xy * xy
        scale = -1 / (xx * a + xy * b + xs * c)
        dx, dy = (a * gx + b * gy + c * gs) * scale, (b * gx + d * gy + e * gs) * scale
        ds = (c * gx + e * gy + flat * gs) * scale
        if abs(dx) <= 0.6 and abs(dy) <= 0.6 and abs(ds) <= 0.6:  # over a half, so as not to swing
            contrast = abs(value + (gx * dx + gy * dy + gs * ds) / 2)
            out[0], out[1], out[2], out[3] = x + dx, y + dy, s + ds, contrast
            is_round = (xx + yy) ** 2 * _MOST_ELONGATED < (_MOST_ELONGATED + 1) ** 2 * flat
            return contrast >= _CONTRAST and is_round
        if not abs(dx) + abs(dy) + abs(ds) < width + height:
            return False
        x, y, s = x + round(dx), y + round(dy), s + round(ds)
        if not (
            1 <= s <= LAYERS and _BORDER <= x < width - _BORDER and _BORDER <= y < height - _BORDER
        ):
            return False
    return False


@helper
def _along(
    levels: Floats, s: int, y: int, x: int, ds: int, dy: int, dx: int
) -> tuple[float, float]:
    """The slope and the curvature in one direction."""
    ahead = _difference(levels, s + ds, y + dy, x + dx)
    behind = _difference(levels, s - ds, y - dy, x - dx)
    return (ahead - behind) / 2, ahead + behind - 2 * _difference(levels, s, y, x)
