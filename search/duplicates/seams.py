"""Tells a crop from a pasted-in picture. They have one geometry, but only pasting leaves a seam."""

from collections.abc import Iterator
from typing import Literal

import cv2
import numpy as np

from indexer.arrays import Bytes, Doubles
from indexer.media.parts import Picture, scaling
from search.verify.geometry import project
from search.verify.overlap import share_covered
from search.verify.second_look.aligning import shared_polygon
from search.verify.second_look.planes import reduced, size_of
from search.verify.thresholds import LOOK

_SIDE = 400
_STEP = 1.5
_WHOLE = 0.97


def seams(pixels: Bytes, corners: Doubles, step: float) -> Iterator[tuple[float, bool]]:
    """For each inner edge: its change of colour over that beside it; and any texture there."""
    centre, planes = (np.array(size_of(pixels)) - 1) / 2, pixels.astype(np.float32)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        middle, length = (start + end) / 2, np.hypot(*(end - start))
        if length < len(pixels) / 16 or (np.abs(middle - centre) > centre + 0.8 - step).any():
            continue
        normal = (end - start)[::-1] * [1, -1] / length
        points = start + (end - start) * np.linspace(0.1, 0.9, len(pixels) // 4 + 1)[:, None, None]
        across_edge = points + normal * step * np.array([[-3], [-1], [1], [3]])
        x, y = across_edge.astype(np.float32).transpose(2, 0, 1)
        colours = cv2.remap(planes, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        steps = np.abs(np.diff(np.asarray(colours, np.float64), axis=1)).mean(axis=2)
        across, beside = steps[:, 1], steps[:, ::2].mean(axis=1)
        yield float(np.exp(np.log((across + 2) / (beside + 2)).mean())), bool(beside.mean() > 2)


def derived(one: Picture, other: Picture, homography: Doubles) -> Literal[0, 1] | None:
    """Which is a crop of the other, or holds it in a frame or a collage; None for neither."""
    pictures, inverse = (one, other), np.asarray(np.linalg.inv(homography), np.float64)
    polygons = (
        shared_polygon(inverse, other.size, one.size),
        shared_polygon(homography, one.size, other.size),
    )
    shares = [share_covered(p, picture.size) for p, picture in zip(polygons, pictures, strict=True)]
    outer: Literal[0, 1] = 1 if shares[1] < shares[0] else 0
    if shares[outer] > _WHOLE:
        return None
    small = reduced(pictures[outer].pixels, _SIDE)
    to_small = scaling(pictures[outer].size, (0, 0, *size_of(small)))
    ratios = [ratio for ratio, _ in seams(small, project(to_small, polygons[outer]), _STEP)]
    if not ratios:
        return None
    if np.exp(np.log(ratios).mean()) > LOOK.seam:
        return outer
    return 0 if outer else 1
