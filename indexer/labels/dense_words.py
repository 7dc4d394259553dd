"""Dense SIFT-like descriptors on a grid, and their spatial pyramid (Lazebnik et al., 2006)."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from indexer.arrays import Bytes, Floats
from indexer.media.colour import to_grey

DENSE_SIDE = 288
PYRAMID_CELLS = 1 + 4 + 16

_CELL = 4  # pixels a side; a descriptor is 4x4 cells, and one starts at every second cell
_DIRECTIONS = 8
_FLAT = 12.0  # Weaker gradients than this stay short, so that blank patches share a word.
_LEVEL_WEIGHTS = (0.25, 0.25, 0.5)


def dense_descriptors(pixels: Bytes) -> Floats:
    """Descriptors (rows, columns, 128) of an RGB image."""
    zoom = DENSE_SIDE / max(pixels.shape[:2])
    down, across = (max(8, round(length * zoom / _CELL)) for length in pixels.shape[:2])
    grey = cv2.resize(to_grey(pixels), (across * _CELL, down * _CELL), interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)
    vertical, horizontal = np.gradient(smooth)
    strength = np.hypot(horizontal, vertical)
    direction = np.arctan2(vertical, horizontal) * (_DIRECTIONS / (2 * np.pi))
    cells = np.empty((down, across, _DIRECTIONS), np.float32)
    for bin_ in range(_DIRECTIONS):
        away = np.abs(direction - (bin_ - _DIRECTIONS // 2))
        share = np.maximum(1 - np.minimum(away, _DIRECTIONS - away), 0) * strength
        pooled = cv2.blur(share, (3, 3))
        cells[..., bin_] = cv2.resize(pooled, (across, down), interpolation=cv2.INTER_AREA)
    windows = sliding_window_view(cells, (4, 4), axis=(0, 1))[::2, ::2]
    raw = windows.reshape(*windows.shape[:2], -1).clip(0)  # A running sum can end just below 0.
    rooted: Floats = np.sqrt(raw / np.maximum(raw.sum(axis=2, keepdims=True), _FLAT))
    return rooted


def some_descriptors(pixels: Bytes, count: int) -> Floats:
    grid = dense_descriptors(pixels)
    return np.random.default_rng(0).permutation(grid.reshape(-1, grid.shape[2]))[:count]


def spatial_pyramid(pixels: Bytes, vocabulary: Floats) -> Floats:
    """Word histograms of the whole, the quarters and the sixteenths, summing to 1.

    They are weighted so that the intersection of two pyramids is the pyramid match kernel.
    """
    descriptors = dense_descriptors(pixels)
    words = (descriptors @ vocabulary.T - (vocabulary**2).sum(axis=1) / 2).argmax(axis=2)
    rows, columns = np.indices(words.shape)
    levels = []
    for level, weight in enumerate(_LEVEL_WEIGHTS):
        side = 1 << level
        cell = rows * side // words.shape[0] * side + columns * side // words.shape[1]
        bins = (cell * len(vocabulary) + words).ravel()
        counts = np.bincount(bins, None, side**2 * len(vocabulary))
        levels.append(counts * (weight / words.size))
    return np.concatenate(levels).astype(np.float32)
