"""Finds the edges of a picture on its page, so that the print around it is not held against it."""

import cv2
import numpy as np

from indexer.aliases import Box
from indexer.arrays import Bytes, Doubles
from indexer.media.parts import Picture
from search.verify.geometry import project

_SAMPLES = 128  # a side, of the page
_BIN_LEVELS = 16
_PAPER_LEVELS = 22  # in any colour, by which paper strays from its commonest
_LEAST_PAPER = 0.2  # of the page
_STROKE_PIXELS = 7  # Thinner marks are print.
_HELD_INLIERS = 0.8  # the share that must lie within the frame
_LARGEST = 0.9  # of the place. A larger frame would leave out nothing.


def frame_around(place: Picture, inliers: Doubles, page: Bytes) -> Box | None:
    """The box of the solid areas that hold these points. Both are in full-size pixels."""
    if (paper := _paper_colour(page)) is None:
        return None
    is_paper = cv2.inRange(place.pixels, paper - _PAPER_LEVELS, paper + _PAPER_LEVELS)
    stroke = np.ones((_STROKE_PIXELS,) * 2, np.uint8)
    solid = cv2.morphologyEx(cv2.bitwise_not(is_paper), cv2.MORPH_OPEN, stroke)
    _, areas, extents, _ = cv2.connectedComponentsWithStats(solid)
    points = np.rint(project(np.linalg.inv(place.to_full), inliers)).astype(int)
    points = points.clip(0, np.array(place.grid) - 1)
    if not len(holding := np.setdiff1d(areas[points[:, 1], points[:, 0]], 0)):
        return None
    corners, sizes = extents[holding, :2], extents[holding, 2:4]
    low, high = corners.min(axis=0), (corners + sizes).max(axis=0)
    held = ((points >= low) & (points < high)).all(axis=1).mean()
    if held < _HELD_INLIERS or np.prod(high - low) > _LARGEST * solid.size:
        return None
    (left, top), (right, bottom) = (
        project(place.to_full, np.array([low, high]) - 0.5) + 0.5
    ).tolist()
    return left, top, right - left, bottom - top


def _paper_colour(page: Bytes) -> Doubles | None:
    down, across = (max(1, length // _SAMPLES) for length in page.shape[:2])
    colours = page[::down, ::across].reshape(-1, 3).astype(np.int64)
    bins = (colours // _BIN_LEVELS) @ _BIN_LEVELS ** np.arange(3)
    paper: Doubles = colours[bins == np.bincount(bins).argmax()].mean(axis=0)
    is_common = (np.abs(colours - paper) <= _PAPER_LEVELS).all(axis=1).mean() >= _LEAST_PAPER
    return paper if is_common else None
