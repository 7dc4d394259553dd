"""The part of an image that the query covers, under a transform."""

import cv2
import numpy as np

from indexer.aliases import Size
from indexer.arrays import Doubles
from indexer.kernels import Doubles2, kernel

_MOST_CORNERS = 32  # Four cuts leave a convex outline 8, and rounding cannot make that 20.


def overlap_polygon(transform: Doubles, source_size: Size, target_size: Size) -> Doubles:
    """The source's outline in the target, cut to the target's: (n, 2), and empty if they miss.

    The cut comes before the division by depth, so a horizon through the source does no harm.
    `transform` must give positive depths to the points that it really maps.
    """
    return _clipped(np.ascontiguousarray(transform, np.float64), *source_size, *target_size)


@kernel
def _clipped(transform: Doubles2, width: int, height: int, across: int, down: int) -> Doubles:
    polygon, kept, count = np.empty((_MOST_CORNERS, 3)), np.empty((_MOST_CORNERS, 3)), 4
    for corner, (x, y) in enumerate(((0, 0), (width, 0), (width, height), (0, height))):
        for axis in range(3):
            row = transform[axis]
            polygon[corner, axis] = row[0] * (x - 0.5) + row[1] * (y - 0.5) + row[2]
    for axis, sign, edge in ((0, 1, 0.5), (0, -1, across - 0.5), (1, 1, 0.5), (1, -1, down - 0.5)):
        left = 0
        for corner in range(count):
            before, here = polygon[(corner - 1) % count], polygon[corner]
            was, now = sign * before[axis] + edge * before[2], sign * here[axis] + edge * here[2]
            for share, wanted in ((was / (was - now), was * now < 0), (1.0, now >= 0)):
                for n in range(3):
                    kept[left, n] = before[n] * (1 - share) + here[n] * share
                left += wanted
        polygon, kept, count = kept, polygon, left
    flat = np.empty((count, 2))
    for corner in range(count):
        for axis in range(2):
            flat[corner, axis] = polygon[corner, axis] / polygon[corner, 2]
    return flat


def share_covered(points: "np.ndarray", size: Size) -> float:
    """The share of an image that the points' convex hull takes up."""
    if len(points) < 3:
        return 0.0
    hull = cv2.convexHull(np.ascontiguousarray(points[:, :2], np.float32))
    return cv2.contourArea(hull) / (size[0] * size[1])
