"""The part of an image that the query covers, under a transform."""

import cv2
import numpy as np

from indexer.arrays import Doubles, Size


def overlap_polygon(transform: Doubles, source_size: Size, target_size: Size) -> Doubles:
    """The source's outline in the target, cut to the target's: (n, 2), and empty if they miss.

    The cut comes before the division by depth, so a horizon through the source does no harm.
    `transform` must give positive depths to the points that it really maps.
    """
    right, bottom = (length - 0.5 for length in source_size)
    corners = np.array([[-0.5, -0.5, 1], [right, -0.5, 1], [right, bottom, 1], [-0.5, bottom, 1]])
    polygon = corners @ transform.T
    right, bottom = (length - 0.5 for length in target_size)
    for edge in ([1, 0, 0.5], [-1, 0, right], [0, 1, 0.5], [0, -1, bottom]):
        inside = polygon @ edge
        kept = []
        for here in range(len(polygon)):
            before = here - 1
            if inside[before] * inside[here] < 0:
                share = inside[before] / (inside[before] - inside[here])
                kept.append(polygon[before] + share * (polygon[here] - polygon[before]))
            if inside[here] >= 0:
                kept.append(polygon[here])
        polygon = np.reshape(kept, (-1, 3))
    flat: Doubles = polygon[:, :2] / polygon[:, 2:]
    return flat


def share_covered(points: "np.ndarray", size: Size) -> float:
    """The share of an image that the points' convex hull takes up."""
    if len(points) < 3:
        return 0.0
    hull = cv2.convexHull(np.ascontiguousarray(points[:, :2], np.float32))
    return cv2.contourArea(hull) / (size[0] * size[1])
