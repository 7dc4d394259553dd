"""Lays the query over a stored thumbnail, and measures how far the two pictures agree."""

import math
from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools, Bytes, Doubles, Floats
from indexer.features.thumbnail import THUMBNAIL_SIDE
from indexer.media.colour import to_grey
from indexer.media.parts import scaling
from indexer.store.segment import StoredPart
from search.verify.agreement import agreements, lay_over
from search.verify.geometry import Fit, jacobians, project
from search.verify.thresholds import THRESHOLDS
from search.verify.view import View

_SHAPE = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)


@dataclass(frozen=True)
class Agreement:
    """Means over the detailed part of the overlap. Blank areas neither agree nor disagree."""

    pixels: int  # how many thumbnail pixels the means rest on
    correlation: float  # local, from -1 to 1
    agreeing: float  # the share that correlates well
    unsupported: float  # the share with no inlier nearby


@dataclass(frozen=True)
class Comparison:
    both: Agreement  # wherever either picture has detail
    query: Agreement  # wherever the query has
    image: Agreement  # wherever the stored image has
    # On the thumbnail's grid:
    greys: Floats  # (64, 64, 2): the query and the stored image
    overlap: Bools
    disagreeing: Bools


def compare(view: View, image: StoredPart, fit: Fit) -> Comparison:
    to_thumbnail = np.linalg.inv(scaling(_SHAPE, (0, 0, *image.working_size)))
    grey, back = _nearest_level(view, to_thumbnail @ fit.transform, fit.inliers.source[:, :2])
    planes, limit = lay_over(grey, back, to_grey(image.picture.pixels)), THRESHOLDS
    inliers = project(to_thumbnail, fit.inliers.target[:, :2]).astype(np.float32)
    means, disagreeing = agreements(planes, inliers, limit.detail, limit.agrees, limit.support)
    both, query, stored = (Agreement(int(pixels), *rest) for pixels, *rest in means.tolist())
    return Comparison(both, query, stored, np.dstack([*planes[:2]]), planes[2] > 0, disagreeing)


def _nearest_level(view: View, transform: Doubles, inliers: Floats) -> tuple[Bytes, Doubles]:
    """The level of the query's pyramid that is nearest in scale, and the map back to it."""
    (a, b), (c, d) = jacobians(transform, inliers.mean(axis=0, keepdims=True))[0].tolist()
    level = min(max(int(-math.log2(abs(a * d - b * c) + 1e-12) / 2), 0), len(view.pyramid) - 1)
    back = np.linalg.inv(transform * [2.0**level, 2.0**level, 1])
    return view.pyramid[level], np.asarray(back, np.float64)
