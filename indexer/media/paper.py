"""Tells a page from a photograph by its pixels: it has print, or pictures, on an even ground."""

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes
from indexer.media.colour import to_grey

_EVEN_LEVELS = 8  # that a ground spans over a few pixels
_GROUND_LEVELS = 24  # by which it strays from its commonest tone, over the whole page
_LEAST_GROUND = 0.2  # of each half of the picture
_PRINT_PIXELS = 7  # No stroke is so thick at the working size.
_INK_LEVELS = 30
_DARKEST_PAPER, _PAPER_TINT = 140, 70  # levels; yellowed paper, photographed indoors
_LEAST_PAPER, _LEAST_INK = 0.3, 0.01  # of the picture; so much ink is a few lines
_LEAST_PICTURE, _LONE_PICTURE = 0.001, 0.25  # of it. A larger lone one needs no tiles.
_RECTANGULAR = 0.88  # of the rectangle around it, that a picture fills


def looks_like_a_page(pixels: Bytes) -> bool:
    """For RGB pixels at the working size."""
    grey = to_grey(pixels)
    return _has_print(pixels, grey) or _has_pictures(grey)


def _has_print(pixels: Bytes, grey: Bytes) -> bool:
    """Thin, dark marks on pale paper. Grass and gravel have such marks too, on a darker ground."""
    paper = _morphed(grey, cv2.MORPH_CLOSE, _PRINT_PIXELS)
    if (ground := _ground(paper)) is None:
        return False
    inside = _morphed(ground.view(np.uint8), cv2.MORPH_ERODE, _PRINT_PIXELS)
    colour, ink = cv2.mean(pixels, inside)[:3], cv2.subtract(paper, grey) >= _INK_LEVELS
    is_pale = cv2.mean(paper, inside)[0] >= _DARKEST_PAPER and np.ptp(colour) <= _PAPER_TINT
    return bool(is_pale and inside.mean() >= _LEAST_PAPER and (inside & ink).mean() >= _LEAST_INK)


def _has_pictures(grey: Bytes) -> bool:
    """Rectangles that the ground surrounds, as in an album or on a sheet of stamps."""
    if (ground := _ground(grey)) is None:
        return False
    outlines, tree = cv2.findContours(
        ground.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
    )
    shares = []
    for outline, (*_, parent) in zip(outlines, tree[0], strict=True):
        if parent >= 0 and (area := cv2.contourArea(outline)) >= _LEAST_PICTURE * grey.size:
            width, height = cv2.minAreaRect(outline)[1]
            shares += [area / grey.size] * (area >= _RECTANGULAR * width * height)
    return len(shares) > 1 or 0 < sum(shares) <= _LONE_PICTURE


def _ground(grey: Bytes) -> Bools | None:
    even = _morphed(grey, cv2.MORPH_GRADIENT, 3) <= _EVEN_LEVELS
    counts = cv2.calcHist([grey], [0], even.view(np.uint8), [256], [0, 256]).ravel()
    tone = np.convolve(counts, np.bartlett(2 * _GROUND_LEVELS + 1), "same").argmax()
    ground: Bools = even & (np.abs(grey.astype(np.int16) - np.int16(tone)) <= _GROUND_LEVELS)
    halves = (half for axis in (0, 1) for half in np.array_split(ground, 2, axis))
    return ground if all(half.size and half.mean() >= _LEAST_GROUND for half in halves) else None


def _morphed(plane: Bytes, operation: int, side: int) -> Bytes:
    return np.asarray(cv2.morphologyEx(plane, operation, np.ones((side, side), np.uint8)), np.uint8)
