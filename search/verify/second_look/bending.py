"""Follows the bending of paper, by a flow that is too smooth to turn one word into another."""

from dataclasses import replace

import cv2
import numpy as np

from indexer.arrays import Floats
from search.verify.second_look.aligning import Overlay
from search.verify.second_look.planes import blur, quantile, resized, scaled, size_of

_SIDE = 640
_LEAST_SIDE = 32
_CELL = 8  # pixels for each point at which the smooth flow is worked out
_REACHES = 0.2, 0.08, 0.03  # of the longer side; each smoothing refines the one before
_STRAY = 3.0  # Flow that departs from the smoother one by so many pixels counts for half.


def unbent(pair: Overlay) -> Overlay:
    small = pair.reduced(_SIDE)
    if min(small.inside.shape) < _LEAST_SIDE:
        return pair
    details = [(blur(grey, 0.8) - blur(grey, 5)) * small.inside for grey in small.greys]
    one, other = (
        np.asarray(detail / (quantile(np.abs(detail), 0.99) + 1), np.float32) for detail in details
    )
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    finder.setFinestScale(1)
    finder.setVariationalRefinementIterations(0)
    first, second = ((128 + 100 * each).clip(0, 255).astype(np.uint8) for each in (one, other))
    flow = np.asarray(finder.calc(first, second, np.zeros(0)), np.float32)

    # Only detail that has found its like is believed, and it may have had it where it was.
    moved, still = _agreement(one, _displaced(other, flow)), _agreement(one, other)
    flow[still >= moved] = 0
    trust = (np.maximum(moved, still) - 0.7).clip(0) ** 2
    smooth = _smoothed(flow, one, trust) * (len(pair.inside) / len(small.inside))
    return replace(pair, other=_displaced(pair.other, cv2.resize(smooth, size_of(pair.one))))


def _agreement(one: Floats, other: Floats) -> Floats:
    return np.asarray(2 * blur(one * other, 4) / (blur(one * one + other * other, 4) + 0.002))


def _smoothed(flow: Floats, detail: Floats, trust: Floats) -> Floats:
    """A least-squares fit around each cell, in which a line tells only the flow across itself."""
    x, y = (cv2.Sobel(detail, cv2.CV_32F, *axis) for axis in ((1, 0), (0, 1)))
    size = scaled(size_of(detail), 1 / _CELL)
    xx, xy, yy = (trust * product for product in (x * x, x * y, y * y))
    u, v = cv2.split(flow)
    xx, xy, yy, across, down = (
        resized(plane, size) for plane in (xx, xy, yy, xx * u + xy * v, xy * u + yy * v)
    )
    u, v, weight = np.zeros_like(xx), np.zeros_like(xx), np.ones_like(xx)
    doubt = 0.02 * float((xx + yy).mean()) + 1e-9
    for number, reach in enumerate(_REACHES):
        left = across - xx * u - xy * v, down - xy * u - yy * v
        if number:
            weight = 1 / (1 + (np.hypot(*left) / (xx + yy + doubt) / _STRAY) ** 4)
        a, b, c, p, q = (blur(weight * plane, reach * max(size)) for plane in (xx, xy, yy, *left))
        a, c = a + doubt, c + doubt
        u, v = u + (c * p - b * q) / (a * c - b * b), v + (a * q - b * p) / (a * c - b * b)
    return np.dstack([u, v]).astype(np.float32)


def _displaced(pixels: "np.ndarray", flow: "np.ndarray") -> "np.ndarray":
    height, width = flow.shape[:2]
    x = flow[..., 0] + np.arange(width, dtype=np.float32)
    y = flow[..., 1] + np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
