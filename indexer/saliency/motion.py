"""Finds what moves against the camera's own motion."""

from collections.abc import Sequence

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats
from indexer.saliency.contrast import stretched

_SMALLEST_SIDE = 32  # on which optical flow can be found
_SAMPLE_STEP = 8  # pixels between the points that the camera's motion is fitted to
_SAME_SHOT = 0.8  # Two frames that correlate less, once the flow is undone, lie across a cut.
_NOISE = 0.1  # pixels of flow
_SLOWEST = 0.3  # pixels. Nothing slower is marked at full strength.
_FASTEST_SHARE = 0.02  # of the pixels, which all get full strength
_MOVING = 0.7  # If the map is nowhere as strong as this, nothing moves.
_PLAIN_SHARE = 0.05  # What moves keeps this much of a subject's appearance, however plain it is.
_COLOUR_BINS = 12


def motion_saliency(greys: Sequence[Bytes]) -> Floats:
    """From 0 to 1, for the first frame. The others are its neighbours."""
    own, *neighbours = greys
    if not neighbours or min(own.shape) < _SMALLEST_SIDE:
        return np.zeros(own.shape, np.float32)
    # Ground that the subject hides in one neighbour seems to move there, but not in the other.
    speed = np.nan_to_num(np.fmin.reduce([_own_speed(own, other) for other in neighbours]))
    speed = np.maximum(speed - np.median(speed) - _NOISE, 0)
    # A small subject is faster than the fastest few of all pixels.
    full = max(np.quantile(speed, 1 - _FASTEST_SHARE), cv2.blur(speed, (9, 9)).max() / 4, _SLOWEST)
    return np.asarray(np.sqrt(np.minimum(speed / full, 1)), np.float32)


def joined(motion: Floats, appearance: Floats, pixels: Bytes) -> Floats:
    """What both mark, with the edges that colour gives it. If nothing moves, the appearance."""
    if motion.max() < _MOVING:
        return appearance
    moves, stands_out = (cv2.resize(each, pixels.shape[1::-1]) for each in (motion, appearance))
    both = stretched(np.sqrt(moves * (_PLAIN_SHARE + stands_out)))
    return stretched(both * (0.5 + _colour_share(pixels, both)))


def _own_speed(own: Bytes, other: Bytes) -> Floats:
    """Each pixel's flow, less that of the camera's homography. NaN where it is not seen again."""
    flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM).calc(own, other, None)  # type: ignore[call-overload]
    places, size = np.dstack([*np.indices(own.shape, np.float32)[::-1]]), np.array(own.shape[::-1])
    x, y = cv2.split(places + flow)
    followed = cv2.remap(other, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if cv2.matchTemplate(own, followed, cv2.TM_CCOEFF_NORMED).item() < _SAME_SHOT:
        return np.full(own.shape, np.nan, np.float32)
    sample = np.s_[_SAMPLE_STEP // 2 :: _SAMPLE_STEP, _SAMPLE_STEP // 2 :: _SAMPLE_STEP]
    # A subject that the camera follows may fill the middle, and be taken for the ground.
    outer = (np.abs(places[sample] / size - 0.5) > 0.3).any(axis=2)
    start, end = places[sample][outer], (places + flow)[sample][outer]
    camera = cv2.findHomography(start, end, cv2.LMEDS)[0]
    expected = places if camera is None else cv2.perspectiveTransform(places, camera)
    in_view = ((expected > -0.5) & (expected < size - 0.5)).all(axis=2)
    speed = np.linalg.norm(places + flow - expected, axis=2)
    return np.where(in_view, speed, np.nan).astype(np.float32)


def _colour_share(pixels: Bytes, subject: Floats) -> Floats:
    """For each pixel, how much more its colour belongs to the subject than to the rest."""
    bins = (pixels.astype(int) * _COLOUR_BINS // 256) @ _COLOUR_BINS ** np.arange(3)
    inside, outside = (
        np.bincount(bins.ravel(), weights.ravel()) / (weights.sum() + 1e-6)
        for weights in (subject**2, (1 - subject) ** 2)
    )
    share = (inside / (inside + outside + 1e-6))[bins].astype(np.float32)
    return np.asarray(cv2.GaussianBlur(share, (0, 0), 1.5), np.float32)
