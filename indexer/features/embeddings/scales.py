"""Puts each model's cosines on the one scale that all thresholds are stated on."""

import numpy as np

from indexer.arrays import Doubles
from indexer.choices import DINOV2_BASE

# A model's own cosines, and those that as many pairs of images reach with dinov2-small.
# scripts/bench_models.py measures them.
_SCALES = {
    DINOV2_BASE: ((-1, 0, 0.16, 0.25, 0.46, 0.57, 0.86, 1), (-1, 0, 0.2, 0.3, 0.5, 0.6, 0.85, 1))
}


def on_common_scale(cosines: Doubles, model: str) -> Doubles:
    return np.interp(cosines, *_SCALES[model]) if model in _SCALES else cosines


def on_own_scale(threshold: float, model: str) -> float:
    return float(np.interp(threshold, *_SCALES[model][::-1])) if model in _SCALES else threshold
