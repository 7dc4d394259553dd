"""Finds a picture's subject with no training: it is what the border does not show."""

import numpy as np

from indexer.arrays import Floats
from indexer.features.embeddings.dinov2 import FINE_GRID
from indexer.saliency.contrast import stretched

_DOWN, _ACROSS = (np.indices((FINE_GRID, FINE_GRID)).reshape(2, -1) + 0.5) / FINE_GRID - 0.5
_BORDER = np.maximum(np.abs(_DOWN), np.abs(_ACROSS)) > 0.5 - 1 / FINE_GRID
_CENTRAL = np.exp(-(_DOWN**2 + _ACROSS**2) / 0.3)
_NEAREST_BORDER = 24  # A subject may touch the border, but seldom a quarter of it.
_SOFTNESS = 0.2


def patch_saliency(patches: Floats) -> Floats:
    """(FINE_GRID, FINE_GRID), from 0 to 1. Patches that are alike share their scores."""
    cosines = patches @ patches.T
    unlike_border = -np.sort(cosines[:, _BORDER], axis=1)[:, -_NEAREST_BORDER:].mean(axis=1)
    sharing = np.exp((cosines - 1) / _SOFTNESS)
    sharing /= sharing.sum(axis=1, keepdims=True)
    scores = sharing @ (sharing @ (stretched(unlike_border) * _CENTRAL))
    return stretched(scores).reshape(FINE_GRID, FINE_GRID)
