"""Finds a picture's subject with no training: it is what the border does not show."""

import cv2
import numpy as np

from indexer.arrays import Floats
from indexer.features.embeddings.dinov2 import FINE_GRID, Embedder
from indexer.media.images import Box, Picture
from indexer.saliency.contrast import Regions, region_contrast, stretched

SALIENCY_SIDE = 400

_DOWN, _ACROSS = (np.indices((FINE_GRID, FINE_GRID)).reshape(2, -1) + 0.5) / FINE_GRID - 0.5
_BORDER = np.maximum(np.abs(_DOWN), np.abs(_ACROSS)) > 0.5 - 1 / FINE_GRID
_CENTRAL = np.exp(-(_DOWN**2 + _ACROSS**2) / 0.3)
_NEAREST_BORDER = 24  # A subject may touch the border, but seldom a quarter of it.
_SOFTNESS = 0.2
_BOX_MARGIN = 0.06


def unit_patches(embedder: Embedder, picture: Picture) -> Floats:
    tokens = embedder.tokens(picture.pixels)[1:]
    return np.asarray(tokens / np.linalg.norm(tokens, axis=1, keepdims=True))


def patch_saliency(patches: Floats) -> Floats:
    """(FINE_GRID, FINE_GRID), from 0 to 1. Patches that are alike share their scores."""
    cosines = patches @ patches.T
    unlike_border = -np.sort(cosines[:, _BORDER], axis=1)[:, -_NEAREST_BORDER:].mean(axis=1)
    sharing = np.exp((cosines - 1) / _SOFTNESS)
    sharing /= sharing.sum(axis=1, keepdims=True)
    scores = sharing @ (sharing @ (stretched(unlike_border) * _CENTRAL))
    return stretched(scores).reshape(FINE_GRID, FINE_GRID)


def subject_box(picture: Picture, embedder: Embedder | None) -> Box:
    """Around the most salient patch of the picture and any that rival it, in full-size pixels."""
    if embedder:
        salient = patch_saliency(unit_patches(embedder, picture))
    else:
        regions = Regions.of(picture.pixels)
        salient = region_contrast(regions)[regions.labels]
    count, labels = cv2.connectedComponents((salient > 0.45).astype(np.uint8))
    if count < 2 or not np.ptp(picture.pixels, axis=(0, 1)).any():
        return picture.region
    mass = np.bincount(labels.ravel(), salient.ravel() ** 2 * (labels.ravel() > 0))
    y, x = np.nonzero((mass >= 0.5 * mass.max())[labels])
    start, end = np.array([[x.min(), y.min()], [x.max() + 1, y.max() + 1]]) / salient.shape[::-1]
    margin = _BOX_MARGIN * (end - start) + 0.01
    origin, extent = np.reshape(picture.region, (2, 2))
    start, end = (start - margin).clip(0, 1) * extent, (end + margin).clip(0, 1) * extent
    left, top, width, height = np.r_[
        origin + np.floor(start), np.ceil(end) - np.floor(start)
    ].tolist()
    return left, top, max(width, 1), max(height, 1)
