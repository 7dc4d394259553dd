"""Applies a trained classifier, without scikit-learn."""

from collections.abc import Callable

import numpy as np

from indexer.arrays import Floats
from indexer.cores import faiss_on_one_thread
from indexer.store.predictors import Scorer

_SPARE_VOTE = 0.2  # keeps a class that no neighbour has from being impossible


def _squared_euclidean(rows: Floats, basis: Floats) -> Floats:
    lengths = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", basis, basis)
    distances: Floats = np.maximum(lengths - 2 * (rows @ basis.T), 0)
    return distances


def _l1(rows: Floats, basis: Floats) -> Floats:
    with faiss_on_one_thread() as faiss:
        distances: Floats = faiss.pairwise_distances(rows, basis, faiss.METRIC_L1)
    return distances


def _chi_squared(rows: Floats, basis: Floats) -> Floats:
    return np.stack([((row - basis) ** 2 / (row + 1e-9 + basis)).sum(axis=1) for row in rows])


def _outside_intersection(rows: Floats, basis: Floats) -> Floats:
    """One less the sum of minima, by min(a, b) = (a + b - |a - b|) / 2."""
    distances: Floats = 1 - (rows.sum(axis=1)[:, None] + basis.sum(axis=1) - _l1(rows, basis)) / 2
    return distances


DISTANCES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "euclidean": _squared_euclidean,
    "l1": _l1,
    "chi2": _chi_squared,
    "intersection": _outside_intersection,
}


def kernel(distances: Floats, gamma: float) -> Floats:
    """Exponential; or with no gamma, one less the distance, as the intersection kernel is."""
    return np.exp(-gamma * distances) if gamma else 1 - distances


def class_scores(scorer: Scorer, rows: Floats) -> Floats:
    """(n, classes); higher is likelier, on a scale of the classifier's own."""
    if scorer.projection.size:
        rows = rows @ scorer.projection
    if scorer.basis.size:
        apart, voters = DISTANCES[scorer.distance](rows, scorer.basis), scorer.neighbours
        rows = _votes(apart, voters) if voters else kernel(apart, scorer.gamma)
    scores: Floats = rows @ scorer.weights + scorer.bias
    return np.log(scores + _SPARE_VOTE) if scorer.neighbours else scores


def _votes(distances: Floats, neighbours: int) -> Floats:
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :neighbours]
    votes = np.zeros_like(distances)
    np.put_along_axis(votes, nearest, np.arange(1, nearest.shape[1] + 1) ** -1.0, axis=1)
    return votes


def softmax(logits: "np.ndarray") -> Floats:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities: Floats = (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)
    return probabilities
