"""Leaves out a video's black bars, which would pass for its ground, and for a camera at rest."""

from collections.abc import Callable

import cv2
import numpy as np

from indexer.arrays import Doubles, Floats
from indexer.media.moments import Moment
from indexer.media.tiles import cut

_BLACK = 20  # grey levels
_STRAY_SHARE = 0.02  # of a bar's row or column, that may be lighter
_BLURRED = 2  # pixels, over which a bar's edge spreads


def within_bars(method: Callable[[Moment], Floats], moment: Moment) -> Floats:
    """The map that `method` makes of what lies between the bars, with zeros on them."""
    if not moment.greys:
        return method(moment)
    lit = moment.greys[0] > _BLACK
    left, top = (_bar_width(lit.mean(axis=axis)) for axis in (0, 1))
    if not (left or top):
        return method(moment)
    width, height = lit.shape[1] - 2 * left, lit.shape[0] - 2 * top
    across, down = np.divide(moment.picture.size, lit.shape[::-1])
    picture = cut(moment.picture, (left * across, top * down, width * across, height * down))
    greys = [grey[top : top + height, left : left + width].copy() for grey in moment.greys]
    inner = cv2.resize(method(Moment(picture, greys)), (width, height))
    return np.asarray(np.pad(inner, [(top, top), (left, left)]), np.float32)


def _bar_width(lit_shares: Doubles) -> int:
    """Bars are an equal pair with straight edges, unlike the dark around a thing at night."""
    lit = np.flatnonzero(lit_shares > _STRAY_SHARE)
    if len(lit) <= 4 * _BLURRED:
        return 0
    before, after = lit[0], len(lit_shares) - 1 - lit[-1]
    is_straight = max(lit_shares[lit[[_BLURRED, -1 - _BLURRED]]]) > 0.5
    return int(max(before, after)) if is_straight and abs(before - after) <= _BLURRED else 0
