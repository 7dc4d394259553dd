"""Learns projection hashes."""

import numpy as np

from indexer.arrays import Doubles
from indexer.encoding.hashes import ProjectionHash

_ITQ_ITERATIONS = 20
_MOST_VECTORS = 8192
# Whole-number projections keep the hashing of whole-number vectors exact on every machine.
_PROJECTION_SCALE = 256


def random_rotation(size: int, seed: int = 0) -> Doubles:
    return np.linalg.qr(np.random.default_rng(seed).standard_normal((size, size))).Q


def learn_itq(vectors: "np.ndarray", bits: int) -> ProjectionHash:
    """PCA, then the rotation that loses least by taking signs (Gong and Lazebnik, 2011)."""
    sample = _bounded(vectors)
    mean = sample.mean(axis=0) if len(sample) else np.zeros(sample.shape[1])
    centred = sample - mean
    axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -bits:]
    rotation = random_rotation(bits)
    if len(sample) > bits:  # With fewer, the optimal rotation is not determined.
        reduced = centred @ axes
        for _ in range(_ITQ_ITERATIONS):
            left, _, right = np.linalg.svd(reduced.T @ np.sign(reduced @ rotation))
            rotation = left @ right
    projection = _whole(axes @ rotation)
    return ProjectionHash(projection.astype(np.float32), (mean @ projection).astype(np.float32))


def learn_balanced(vectors: "np.ndarray", bits: int, whitening: float) -> ProjectionHash:
    """Partly even out the leading principal axes, rotate at random, and cut at the medians.

    `whitening` is 0 for none and 1 for full.
    """
    sample = _bounded(vectors)
    size = sample.shape[1]
    projection = random_rotation(size)[:, :bits]
    if len(sample) > 10 * size:
        variances, axes = np.linalg.eigh(np.cov(sample.T))
        variances = variances + 0.05 * variances.mean() + 1e-6
        projection = (axes * variances ** (-whitening / 2))[:, -bits:] @ random_rotation(bits)
    projection = _whole(projection / np.linalg.norm(projection, axis=0))
    medians = np.median(sample @ projection, axis=0) if len(sample) else np.zeros(bits)
    return ProjectionHash(projection.astype(np.float32), medians.astype(np.float32))


def learn_mirrorable(
    vectors: "np.ndarray", mirror: "np.ndarray", bits: int, whitening: float
) -> ProjectionHash:
    """Like `learn_balanced`, but permuting a vector by `mirror` swaps the halves of its code.

    So the codes of a mirror image follow from the stored ones.
    """
    sample, half, size = _bounded(vectors), bits // 2, len(mirror)
    sample = np.concatenate([sample, sample[:, mirror]])
    covariance = np.cov(sample.T) if len(sample) > 20 * size else np.eye(size)
    floor = 0.05 * np.trace(covariance) / size + 1e-6
    first = np.zeros((size, half))
    for seed, sign in enumerate((1, -1)):  # the part that a mirror keeps, and the part it negates
        part = (np.eye(size) + sign * np.eye(size)[mirror]) / 2
        variances, axes = np.linalg.eigh(part @ (covariance + floor * np.eye(size)) @ part)
        scaled = axes[:, -half:] * variances[-half:] ** (-whitening / 2)
        first += scaled @ random_rotation(half, seed)
    first = _whole(first / np.linalg.norm(first, axis=0))
    medians = np.median(sample @ first, axis=0) if len(sample) else np.zeros(half)
    projection = np.hstack([first, first[mirror]])
    return ProjectionHash(projection.astype(np.float32), np.tile(medians, 2).astype(np.float32))


def _bounded(vectors: "np.ndarray") -> Doubles:
    return vectors[:: len(vectors) // _MOST_VECTORS + 1].astype(np.float64)


def _whole(projection: Doubles) -> Doubles:
    return np.rint(projection * _PROJECTION_SCALE)
