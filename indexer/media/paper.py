"""Tells a page from a photograph by its pixels: it has print, or pictures, on an even ground."""

import cv2
import numpy as np

from indexer.arrays import Bytes
from indexer.media.colour import to_grey

# Tiles cost four times as much as a photo, so fewer than one photo in 200 may pass for a page.
_EVEN_LEVELS = 8  # that a ground spans over a few pixels
_GROUND_LEVELS = 24  # by which it strays from its commonest tone, over the whole page
_LEAST_GROUND = 0.2  # of each half of the picture
_PRINT_PIXELS = 7  # No stroke is so thick at the working size.
_INK_LEVELS = 30
_DARKEST_PAPER, _PAPER_TINT = 140, 70  # levels; yellowed paper, photographed indoors
_PAPER_AND_INK = ((0.5, 0.015), (0.3, 0.05))  # shares of the picture; less paper needs more print
_FEWEST_MARKS = 80
_ON_PAPER = 0.3  # of all thin marks; with fewer, they are the edges of a thing on a white ground
_LEAST_PICTURE, _LONE_PICTURE = 0.001, 0.25  # of the page. A larger lone one needs no tiles.
_LARGEST_PICTURE = 0.6  # A larger rectangle is a border.
_RECTANGULAR = 0.9  # of the rectangle around it, that a picture fills
_PICTURED = 0.15  # of all that is not ground, which may include the scanner's black border


def looks_like_a_page(pixels: Bytes) -> bool:
    """For RGB pixels at the working size."""
    grey = to_grey(pixels)
    return _has_print(pixels, grey) or _has_pictures(grey)


def _has_print(pixels: Bytes, grey: Bytes) -> bool:
    """Thin, dark marks on pale paper. Grass and gravel have such marks too, on a darker ground."""
    paper = _morphed(grey, cv2.MORPH_CLOSE, _PRINT_PIXELS)
    if (ground := _ground(paper)) is None:
        return False
    inside = _morphed(ground, cv2.MORPH_ERODE, _PRINT_PIXELS)
    marks = (cv2.subtract(paper, grey) >= _INK_LEVELS).view(np.uint8)
    ink = inside & marks
    return (
        any(_share(inside) >= least[0] and _share(ink) >= least[1] for least in _PAPER_AND_INK)
        and _share(ink) >= _ON_PAPER * _share(marks)
        and cv2.mean(paper, inside)[0] >= _DARKEST_PAPER
        and bool(np.ptp(cv2.mean(pixels, inside)[:3]) <= _PAPER_TINT)
        and cv2.connectedComponents(ink)[0] > _FEWEST_MARKS
    )


def _has_pictures(grey: Bytes) -> bool:
    """Rectangles that the ground surrounds, as in an album or on a sheet of stamps."""
    if (ground := _ground(grey)) is None:
        return False
    outlines, tree = cv2.findContours(ground, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    shares = []
    for outline, (*_, parent) in zip(outlines, tree[0], strict=True):
        if parent >= 0 and (area := cv2.contourArea(outline)) >= _LEAST_PICTURE * grey.size:
            width, height = cv2.minAreaRect(outline)[1]
            shares += [area / grey.size] * (area >= _RECTANGULAR * width * height)
    shares = [share for share in shares if share <= _LARGEST_PICTURE]
    is_wanted = len(shares) > 1 or 0 < sum(shares) <= _LONE_PICTURE
    return is_wanted and sum(shares) >= _PICTURED * (1 - _share(ground))


def _ground(grey: Bytes) -> Bytes | None:
    """A mask of ones, if it reaches all over the picture."""
    even = (_morphed(grey, cv2.MORPH_GRADIENT, 3) <= _EVEN_LEVELS).view(np.uint8)
    counts = cv2.calcHist([grey[::4]], [0], even[::4], [256], [0, 256]).ravel()
    tone = int(np.convolve(counts, np.bartlett(2 * _GROUND_LEVELS + 1), "same").argmax())
    ground: Bytes = (
        even & (grey >= max(tone - _GROUND_LEVELS, 0)) & (grey <= min(tone + _GROUND_LEVELS, 255))
    )
    halves = (half for axis in (0, 1) for half in np.array_split(ground, 2, axis))
    return ground if all(_share(half) >= _LEAST_GROUND for half in halves) else None


def _share(mask: Bytes) -> float:
    return cv2.countNonZero(mask) / mask.size if mask.size else 0.0


def _morphed(plane: Bytes, operation: int, side: int) -> Bytes:
    return np.asarray(cv2.morphologyEx(plane, operation, np.ones((side, side), np.uint8)), np.uint8)
