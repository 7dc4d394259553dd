"""Measures how much ink has given way to other ink.

A stamp or a watermark only adds ink. Other words also leave paper where there was some.
"""

import cv2
import numpy as np

from indexer.arrays import Bools, Floats
from search.verify.second_look.planes import blur, grown, highest, lowest, quantile, size_of
from search.verify.thresholds import LOOK

_STROKE = 5  # pixels from the middle of the boldest stroke to its ground
_FAINTEST_INK = 12.0  # grey levels
_WITHIN_LETTERS = 0.7
_WORD_GAP = 12  # pixels
_LONE_WEIGHT = 0.2  # for a change with none of the opposite sign near it, as dust leaves


def replaced_ink(
    one: Floats, other: Floats, where: Bools, detailed: Bools, clean: bool, one_viewpoint: bool
) -> float:
    """As a share of all ink. A `clean` pair was never on paper, and so is in perfect register."""
    if not where.any():
        return 0.0
    one, other = blur(one, 0.7), blur(other, 0.7)
    other = other + _lighting(one - other)
    contrasts = [highest(grey, 2) - lowest(grey, 2) for grey in (one, other)]
    lesser = np.minimum(*contrasts)
    strong = quantile(lesser[detailed], 0.9)
    least = max(LOOK.ink_contrast * strong, _FAINTEST_INK)
    ink = np.count_nonzero(detailed & (contrasts[0] > strong / 2)) + 1

    # What each picture has of its own, in dark ink and then in light.
    inks = []
    for first, second in ((one, other), (-one, -other)):
        reach, counted = int(not clean), where
        if not one_viewpoint:  # The outlines of things shift with the viewpoint, but print stays.
            counted = where & _on_one_ground(first, second, least)
        changes = lowest(second, reach) - first, lowest(first, reach) - second
        inks.append(
            [counted & (a > least) & (b > least) for a, b in zip(changes, contrasts, strict=True)]
        )
    added = max(np.count_nonzero(own) for both in inks for own in both)
    pixels = max(_exchanged(first, second, added) for first, second in inks)

    changed = where & (np.abs(one - other) > least)
    if clean and LOOK.least_replaced_pixels <= changed.sum() <= LOOK.altered_share * ink:
        # A 3 becomes an 8 by ink that is only added, but added within a letter.
        within = (lesser[changed] > least).mean() >= _WITHIN_LETTERS
        pixels = max(pixels, float(changed.sum() * within))
    return float(pixels / ink)


def _exchanged(one: Bools, other: Bools, added: "int | np.integer") -> float:
    count = min(np.count_nonzero(one), np.count_nonzero(other))
    if count < max(LOOK.least_replaced_pixels, LOOK.hidden_ink * float(added)):
        return 0.0
    mixed = (a & grown(b, _WORD_GAP) for a, b in ((one, other), (other, one)))
    return float(min(map(np.count_nonzero, mixed)) + _LONE_WEIGHT * count)


def _on_one_ground(one: Floats, other: Floats, contrast: float) -> Bools:
    """Where both are of one even grey, once their dark strokes are wiped away."""
    grounds = [lowest(highest(grey, _STROKE), _STROKE) for grey in (one, other)]
    spread = highest(np.maximum(*grounds), _STROKE) - lowest(np.minimum(*grounds), _STROKE)
    return np.asarray(spread < contrast)


def _lighting(difference: Floats) -> Floats:
    """The part of a difference that is the same over a wide area."""
    small = difference[4::8, 4::8]
    offset = float(np.median(small)) - 128
    levelled = cv2.medianBlur((small - offset).clip(0, 255).astype(np.uint8), 21)
    return np.asarray(cv2.resize(levelled.astype(np.float32) + offset, size_of(difference)))
