"""Lays the query over a stored thumbnail, and measures how far the two pictures agree."""

from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Bools, Doubles, Floats
from indexer.features.thumbnail import THUMBNAIL_SIDE
from indexer.media.colour import to_grey
from indexer.media.parts import scaling
from indexer.store.segment import StoredPart
from search.verify.geometry import Fit, jacobians, project
from search.verify.second_look.planes import distance_to
from search.verify.thresholds import THRESHOLDS
from search.verify.view import View

_SHAPE = (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
_WINDOW = 2.5  # thumbnail pixels over which correlation is taken
_NOISE = 0.3
# Subjects sit towards the middle; marks, captions and charts mostly do not.
_BELL = np.exp(-(((np.arange(THUMBNAIL_SIDE) - (THUMBNAIL_SIDE - 1) / 2) / 22) ** 2))
_CENTRE_WEIGHT = np.outer(_BELL, _BELL)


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
    warped, mask = _warp(view, to_thumbnail @ fit.transform, fit.inliers.source[:, :2])
    stored = to_grey(image.picture.pixels).astype(np.float32)

    def smooth(planes: Floats, sigma: float) -> Floats:
        """Blur within the overlap alone."""
        stack = np.dstack([planes * mask, mask])
        blurred = cv2.GaussianBlur(stack, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)
        return np.asarray(blurred[..., :-1] / (blurred[..., -1:] + 1e-6), np.float32)

    pair, limit = np.dstack([warped, stored]), THRESHOLDS
    detail = smooth(pair, 0.7) - smooth(pair, 2.0)
    moments = smooth(np.dstack([detail**2, detail[..., 0] * detail[..., 1]]), _WINDOW)
    query_variance, image_variance, covariance = moments.transpose(2, 0, 1)
    correlation = covariance / np.sqrt((query_variance + _NOISE) * (image_variance + _NOISE))
    far = distance_to(project(to_thumbnail, fit.inliers.target[:, :2]), _SHAPE) > limit.support

    def agreement(variance: Floats) -> Agreement:
        detailed = (variance > limit.detail) & (mask[..., 0] > 0)
        weights = _CENTRE_WEIGHT[detailed] / max(_CENTRE_WEIGHT[detailed].sum(), 1e-9)
        planes = correlation, correlation > limit.agrees, far
        means = (float(weights @ plane[detailed]) for plane in planes)
        return Agreement(len(weights), *means)

    either = np.maximum(query_variance, image_variance)
    both, query, image_ = map(agreement, (either, query_variance, image_variance))
    disagreeing = (either > limit.detail) & (correlation < limit.agrees)
    return Comparison(both, query, image_, pair, mask[..., 0] > 0, disagreeing)


def _warp(view: View, transform: Doubles, inliers: Floats) -> tuple[Floats, Floats]:
    """The query on the thumbnail's grid, from the pyramid level nearest in scale, and its mask."""
    area = np.linalg.det(jacobians(transform, inliers.mean(axis=0, keepdims=True))[0])
    level = int(np.clip(-np.log2(abs(area) + 1e-12) / 2, 0, len(view.pyramid) - 1))
    grey = view.pyramid[level].astype(np.float32)
    transform = transform @ np.diag([2.0**level, 2.0**level, 1])
    warped = cv2.warpPerspective(np.dstack([grey, np.ones_like(grey)]), transform, _SHAPE)
    return warped[..., 0].astype(np.float32), (warped[..., 1:] > 0.99).astype(np.float32)
