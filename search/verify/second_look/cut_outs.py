"""Finds a thing that stands on a blank ground, as in a catalogue."""

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes
from search.verify.second_look.aligning import Overlay
from search.verify.second_look.planes import hull_mask, reduced, size_of
from search.verify.thresholds import LOOK

_GROUND_LEVELS = 5
_BLANK_EDGE = 0.8
_SIDE = 256


def subject_on_ground(pixels: Bytes) -> Bools | None:
    """Its outline, filled. The ground must show along two opposite edges."""
    for edges in (pixels[:, [0, -1]].swapaxes(0, 1), pixels[[0, -1]]):
        ranked = np.sort(edges.reshape(-1, 3), axis=0, kind="stable")
        ground = ranked[len(ranked) // 2 - 1] / 2 + ranked[len(ranked) // 2] / 2  # the median
        on_ground = (np.abs(edges - ground) <= _GROUND_LEVELS).all(axis=2)
        if min(map(np.count_nonzero, on_ground)) >= _BLANK_EDGE * edges.shape[1]:
            reach = 2 * _GROUND_LEVELS
            other = cv2.bitwise_not(cv2.inRange(pixels, ground - reach, ground + reach))
            points = cv2.findNonZero(cv2.morphologyEx(other, cv2.MORPH_OPEN, np.ones((2, 2))))
            return None if points is None else hull_mask(points, size_of(pixels))
    return None


def are_cut_outs(*pictures: Bytes) -> bool:
    return all(subject_on_ground(reduced(pixels, _SIDE)) is not None for pixels in pictures)


def have_one_outline(pair: Overlay) -> bool:
    """Whether both are cut-outs of one shape, seen from one side."""
    one, other = (subject_on_ground(reduced(pixels, _SIDE)) for pixels in (pair.one, pair.other))
    if one is None or other is None:
        return False
    return bool(np.count_nonzero(one & other) >= LOOK.one_outline * np.count_nonzero(one | other))
