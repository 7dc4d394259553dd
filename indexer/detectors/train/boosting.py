"""Gentle AdaBoost over Haar features (Viola and Jones, 2001; Friedman and others, 2000)."""

import numpy as np

from indexer.arrays import Bools, Bytes, Floats, Ints
from indexer.detectors.windows import STAGE_STUMPS, HaarClassifier, contrast_of

_STAGES = 12
_FEATURES, _FEATURES_A_ROUND = 4000, 500
_BINS = 32
_SLACK = 1.5  # below the weakest example, for the floor of a stage
_CAUTION = 0.35
_SCALE = 8.0  # brings the sum of votes to about the range of an SVM's margin
# The rectangles' weights: edges, lines and a chequer.
_PATTERNS = ([[1, -1]], [[1], [-1]], [[1, -2, 1]], [[1], [-2], [1]], [[1, -1], [-1, 1]])


def fit_haar(patches: Bytes, positive: Bools) -> HaarClassifier:
    random = np.random.default_rng(0)
    height, width = patches.shape[1:]
    corners, signs = _random_features(width, height, random)
    values = _values(patches, corners, signs)
    some = values[:, :: len(patches) // 500 + 1]
    edges = np.quantile(some, np.arange(1, _BINS) / _BINS, axis=1).T
    binned = np.stack(list(map(np.searchsorted, edges, values))).astype(np.uint8)

    targets = np.where(positive, 1.0, -1.0)
    balance = np.where(positive, 1 / positive.sum(), 1 / (~positive).sum())
    total, stumps, floors = np.zeros(len(patches)), [], []
    for done in range(1, _STAGES * STAGE_STUMPS + 1):
        tried = random.choice(_FEATURES, _FEATURES_A_ROUND, replace=False)
        weights = balance * np.exp(-targets * total)
        number, edge, votes = _best_stump(binned[tried], positive, weights / weights.sum())
        stumps.append((tried[number], edges[tried[number], edge], votes))
        total += votes[(binned[tried[number]] > edge).astype(int)]
        if not done % STAGE_STUMPS:
            floors.append(min(total[positive].min(), 0) - _SLACK * (done / STAGE_STUMPS) ** 0.75)
    chosen, thresholds, all_votes = map(np.array, zip(*stumps, strict=True))
    # A scan meets far more negatives than training did, so zero moves towards the examples.
    all_votes[-1] -= (shift := _CAUTION * np.median(total[positive]))
    floors[-1] -= shift
    return HaarClassifier(
        np.array([width, height]),
        corners[chosen],
        signs[chosen],
        thresholds.astype(np.float32),
        (all_votes / _SCALE).astype(np.float32),
        np.array(floors, np.float32) / np.float32(_SCALE),
    )


def _random_features(width: int, height: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Each as up to nine weighted corners of the integral image."""
    corners, signs = np.zeros((_FEATURES, 9, 2), np.int64), np.zeros((_FEATURES, 9), np.float32)
    for number in range(_FEATURES):
        pattern = np.array(_PATTERNS[number % len(_PATTERNS)])
        largest = np.array([height, width]) // pattern.shape
        step = np.rint(largest ** random.uniform(0.15, 1, 2)).astype(int)
        origin = random.integers(np.array([height, width]) - step * pattern.shape + 1)
        weights = np.diff(np.diff(np.pad(pattern, 1), axis=0), axis=1)
        corners[number, : weights.size] = origin + np.indices(weights.shape).reshape(2, -1).T * step
        signs[number, : weights.size] = weights.ravel()
    return corners, signs


def _values(patches: Bytes, corners: Ints, signs: Floats) -> Floats:
    """(features, patches)"""
    pixels = patches.astype(np.float64)
    contrast = contrast_of(pixels.mean(axis=(1, 2)), (pixels**2).mean(axis=(1, 2)))
    integrals = np.pad(pixels.cumsum(axis=1).cumsum(axis=2), [(0, 0), (1, 0), (1, 0)])
    by_corner = np.ascontiguousarray(integrals.transpose(1, 2, 0))
    rows = (
        sign @ by_corner[y, x] / contrast
        for (y, x), sign in zip(corners.transpose(0, 2, 1), signs, strict=True)
    )
    return np.array(list(rows), np.float32)


def _best_stump(binned: Bytes, positive: Bools, weights: "np.ndarray") -> tuple[int, int, Floats]:
    """The feature and edge whose two weighted means fit the labels best, and those means."""
    heavy = weights > 0.01 / len(weights)  # The rest cannot change the choice.
    cells = 2 * (np.arange(len(binned))[:, None] * _BINS + binned[:, heavy]) + positive[heavy]
    mass = np.bincount(cells.ravel(), np.tile(weights[heavy], len(binned)), len(binned) * _BINS * 2)
    below = mass.reshape(len(binned), _BINS, 2).cumsum(axis=1)
    sides = np.stack([below, below[:, -1:] - below], axis=2)[:, :-1]
    signed, total = sides[..., 1] - sides[..., 0], sides.sum(axis=3) + 1e-4
    number, edge = np.unravel_index((signed**2 / total).sum(axis=2).argmax(), signed.shape[:2])
    return int(number), int(edge), signed[number, edge] / total[number, edge]
