"""Tells the next frame of a burst from an edit: what differs is still there, somewhere else."""

import cv2
import numpy as np

from indexer.arrays import Bools
from search.verify.second_look.aligning import Overlay
from search.verify.second_look.planes import blur, grown, resized, size_of
from search.verify.thresholds import LOOK

_SIDE = 320
_PATCH = 24
_TRIED = 12
_LEAST_MOVE = 2  # pixels
_CHANGED_LEVELS = 40


def moved_patches(pair: Overlay, differing: Bools) -> int:
    """How many patches from where the pictures differ turn up at another such place."""
    sharp, pair = pair, pair.reduced(_SIDE)
    if min(pair.inside.shape) < 2 * _PATCH:
        return 0
    changed = resized(differing.astype(np.float32), size_of(pair.one))
    worth = cv2.blur(changed, (_PATCH, _PATCH))
    one, other = (blur(grey, 0.7) - blur(grey, 4) for grey in pair.greys)
    half, found = _PATCH // 2, 0
    corners = np.s_[half : 1 - half, half : 1 - half]
    worth, landing = worth[corners].copy(), grown(changed > 0.5, 2)[corners]
    for _ in range(_TRIED):
        y, x = map(int, np.unravel_index(worth.argmax(), worth.shape))
        if worth[y, x] < 0.5:
            break
        cv2.circle(worth, (x, y), half, [0], cv2.FILLED)
        if _is_painted(sharp, np.array([y, x]), len(sharp.inside) / len(pair.inside)):
            continue
        likeness = cv2.matchTemplate(
            other, one[y : y + _PATCH, x : x + _PATCH], cv2.TM_CCOEFF_NORMED
        )
        there = np.unravel_index(likeness.argmax(), likeness.shape)
        far = np.hypot(there[0] - y, there[1] - x) >= _LEAST_MOVE
        found += bool(far and landing[there] and likeness[there] >= LOOK.moved_likeness)
    return found


def _is_painted(pair: Overlay, corner: "np.ndarray", zoom: float) -> bool:
    """Whether what changed is much of one colour, like letters, which recur in any caption."""
    (top, left), side = (corner * zoom).astype(int), int(_PATCH * zoom)
    one, other = (each[top : top + side, left : left + side] for each in (pair.one, pair.other))
    changed = cv2.absdiff(one, other).max(axis=2) > _CHANGED_LEVELS
    colours = np.bincount(one[changed] // 32 @ [64, 8, 1], minlength=1)
    return bool(colours.max() >= LOOK.painted_share * changed.sum())
