"""Histograms of oriented gradients, as one map for a whole image (Dalal and Triggs, 2005)."""

import numpy as np

from indexer.arrays import Bytes, Floats

CELL = 5  # pixels a side
_DIRECTIONS = 9
CHANNELS = 4 * _DIRECTIONS

_CLIP = 0.2
_FLAT = 40.0**2  # Blocks with less gradient than this are not scaled up to full strength.


def hog_map(grey: Bytes) -> Floats:
    """(rows - 2, columns - 2, 36), in cells: each inner cell, normalised by its four blocks."""
    rows, columns = (length // CELL for length in grey.shape)
    down, across = np.gradient(grey[: rows * CELL, : columns * CELL].astype(np.float32))
    strength = np.sqrt(down * down + across * across)
    direction = np.arctan2(down, across) * np.float32(_DIRECTIONS / np.pi) + np.float32(_DIRECTIONS)
    lower = direction.astype(np.intp)
    upper_share = strength * (direction - lower.astype(np.float32))
    # A full turn and one more bin, folded in half afterwards, so that no index wraps.
    bins = 2 * _DIRECTIONS + 2
    y, x = np.ogrid[: rows * CELL, : columns * CELL]
    index = (y // CELL * (columns * bins) + x // CELL * bins + lower).ravel()
    size = rows * columns * bins
    counts = np.bincount(index, (strength - upper_share).ravel(), size)
    counts[1:] += np.bincount(index, upper_share.ravel(), size)[:-1]
    turn = counts.reshape(rows, columns, bins).astype(np.float32)
    cells = turn[..., :_DIRECTIONS] + turn[..., _DIRECTIONS : 2 * _DIRECTIONS]
    cells[..., :2] += turn[..., 2 * _DIRECTIONS :]

    energy = (cells * cells).sum(axis=2)
    blocks = energy[:-1, :-1] + energy[1:, :-1] + energy[:-1, 1:] + energy[1:, 1:]
    gain = 1 / np.sqrt(blocks + np.float32(_FLAT))[..., None]
    around = (gain[:-1, :-1], gain[:-1, 1:], gain[1:, :-1], gain[1:, 1:])
    features: Floats = np.concatenate([cells[1:-1, 1:-1] * each for each in around], axis=2)
    return np.minimum(features, np.float32(_CLIP))
