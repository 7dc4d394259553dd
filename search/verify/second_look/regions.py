"""Outlines the places where two aligned pictures differ, for a person to look at."""

import cv2
import numpy as np

from indexer.arrays import Bools, Doubles, Floats
from indexer.media.parts import Picture, scaling
from search.verify.geometry import project
from search.verify.second_look.aligning import Overlay, common_grid, overlay, snapped
from search.verify.second_look.pictures import closest
from search.verify.second_look.planes import blur, grown, highest, lowest, quantile, shrunk, size_of
from search.verify.second_look.sameness import unexplained

_MOST_REGIONS = 100  # the largest
_GAP = 0.012  # of the longer side. Changes that are nearer than twice this are one region.
_KNEES = (0, 48, 96, 144, 192, 224)  # the levels at which a tone curve may bend
_FITTED_PIXELS = 20_000
# Levels that are left once the tones are matched: where detail differs, and anywhere else.
_FAINT, _PLAIN = 7.0, 14.0
_OVER_USUAL = 5.0  # times what is left on most of the picture
_EDGE_SHARE = 0.25  # of the contrast nearby, which a slight misfit explains


def differing_regions(one: Picture, other: Picture, homography: Doubles) -> list[Doubles]:
    """As corners in the other's full-size pixels. A change of tone all over is no region."""
    homography = snapped(homography, one, other)
    found, pair = common_grid(one, other, homography), overlay(one, other, homography)
    if found is None or pair is None:
        return []
    pair, detail = closest(pair, True, False)
    inside = shrunk(np.pad(pair.inside, 1), 3)[1:-1, 1:-1]
    left = _left_by_toning(pair, inside)
    usual = _OVER_USUAL * quantile(left[inside], 0.75)
    contrast = np.minimum(*(highest(grey, 3) - lowest(grey, 3) for grey in pair.greys))
    where = blur(left - _EDGE_SHARE * contrast, 2) > max(_PLAIN, usual)
    where |= detail.where & (left > max(_FAINT, usual)) if detail else False
    where = inside & shrunk(where, 1)  # Specks are noise.
    to_full = other.to_full @ np.linalg.inv(found[0])
    is_resized = np.array_equal(homography, scaling(one.size, (0, 0, *other.size)))
    if is_resized and not where.any():
        where = unexplained(one.pixels, other.pixels)  # One digit, too small for the overlay.
        to_full = scaling(size_of(where), (0, 0, *other.size))
    return [project(to_full, corners - 0.5) + 0.5 for corners in _boxes(where)]


def _left_by_toning(pair: Overlay, inside: Bools) -> Floats:
    """Toning loses colour and clips, so only one of the two can be made from the other."""
    one, other = blur(pair.one, 1), blur(pair.other, 1)
    ways = _unpredicted(one, other, inside), _unpredicted(other, one, inside)
    return min(ways, key=lambda left: np.square(left[inside]).sum())


def _unpredicted(source: Floats, target: Floats, inside: Bools) -> Floats:
    """In levels, by a curve for each channel and a mix of those, fitted to most of the picture."""
    step = np.count_nonzero(inside) // _FITTED_PIXELS + 1
    given, wanted = source[inside][::step], target[inside][::step]
    terms = np.hstack([*((given - knee).clip(0) for knee in _KNEES), np.ones((len(given), 1))])
    used = np.ones(len(given), bool)
    for _ in range(3):
        weights = np.linalg.lstsq(terms[used], wanted[used], rcond=1e-4)[0].astype(np.float32)
        misses = np.abs(terms @ weights - wanted).max(axis=1)
        used = misses <= max(3 * quantile(misses, 0.5), _FAINT)
    mixes = weights[:-1].reshape(-1, 3, 3)
    parts = ((source - knee).clip(0) @ mix for knee, mix in zip(_KNEES, mixes, strict=True))
    return np.asarray(np.abs(sum(parts, weights[-1]).clip(0, 255) - target).max(axis=2), np.float32)


def _boxes(where: Bools) -> list[Doubles]:
    """Boxes that overlap become one."""
    plane, count = grown(where, max(2, round(_GAP * max(where.shape)))).view(np.uint8), -1
    boxes: list[cv2.typing.Rect] = []
    while len(boxes) != count:
        outlines = cv2.findContours(plane, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
        count, boxes = len(boxes), list(map(cv2.boundingRect, outlines))
        for x, y, width, height in boxes:
            plane[y : y + height, x : x + width] = 1
    return [
        np.array([[x, y], [x + width, y], [x + width, y + height], [x, y + height]], float)
        for x, y, width, height in sorted(boxes, key=lambda b: -b[2] * b[3])[:_MOST_REGIONS]
    ]
