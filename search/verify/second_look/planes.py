"""Filters over planes of pixels, typed for the rest of this folder."""

import cv2
import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bools, Floats

_WIDEST_DIRECT_BLUR = 4.0


def blur(plane: "np.ndarray", sigma: float) -> Floats:
    """A wide blur runs on a reduced plane, which is several times as fast."""
    plane = np.asarray(plane, np.float32)
    if sigma <= _WIDEST_DIRECT_BLUR:
        return np.asarray(cv2.GaussianBlur(plane, (0, 0), sigma), np.float32) if sigma else plane
    step, size = int(sigma / 2), size_of(plane)
    small = resized(plane, (max(1, size[0] // step), max(1, size[1] // step)))
    return np.asarray(cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / step), size), np.float32)


def resized(pixels: "np.ndarray", size: Size) -> "np.ndarray":
    if size == size_of(pixels):
        return pixels
    shrinks = size[0] <= pixels.shape[1] and size[1] <= pixels.shape[0]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


def reduced(pixels: "np.ndarray", side: int) -> "np.ndarray":
    """With a longer side of at most `side`."""
    return resized(pixels, scaled(size_of(pixels), min(1, side / max(size_of(pixels)))))


def scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def size_of(pixels: "np.ndarray") -> Size:
    return pixels.shape[1], pixels.shape[0]


def highest(plane: "np.ndarray", reach: int) -> "np.ndarray":
    """The highest value within `reach` pixels of each."""
    return cv2.dilate(plane, np.ones((2 * reach + 1,) * 2, np.uint8))


def lowest(plane: "np.ndarray", reach: int) -> "np.ndarray":
    return cv2.erode(plane, np.ones((2 * reach + 1,) * 2, np.uint8))


def grown(mask: Bools, reach: int) -> Bools:
    return highest(mask.view(np.uint8), reach).view(bool)


def shrunk(mask: Bools, reach: int) -> Bools:
    return lowest(mask.view(np.uint8), reach).view(bool)


def quantile(values: "np.ndarray", share: float) -> float:
    """From an even sample of a large array; 0 for an empty one."""
    sample = values.ravel()[:: values.size // 20_000 | 1]
    return float(np.quantile(sample, share)) if sample.size else 0.0


def correlation(one: "np.ndarray", other: "np.ndarray") -> float:
    one, other = ((each - each.mean()).ravel() for each in (one, other))
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-6))


def hull_mask(points: "np.ndarray", size: Size) -> Bools:
    mask = np.zeros(size[::-1], np.uint8)
    if len(points):
        cv2.fillConvexPoly(mask, cv2.convexHull(np.rint(points).astype(np.int32)), [1])
    return mask.view(bool)


def distance_to(points: "np.ndarray", size: Size) -> Floats:
    """From each pixel to the nearest of the points."""
    x, y = np.rint(points).clip(0, np.subtract(size, 1)).astype(int).T
    elsewhere = np.ones(size[::-1], np.uint8)
    elsewhere[y, x] = 0
    return np.asarray(cv2.distanceTransform(elsewhere, cv2.DIST_L2, 3), np.float32)
