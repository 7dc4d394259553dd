"""scikit-learn's classifiers, each fitted and then turned into plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import SVC, LinearSVC

from indexer.arrays import Floats, Ints, unit
from indexer.labels.scorers import DISTANCES, kernel
from indexer.store.predictors import Scorer

EXACT_KERNEL_ROWS = 2500
_NEIGHBOUR_ROWS = 10_000
_SOLVER_SPREAD = 16  # at which the solver needs about 30 steps


@dataclass(frozen=True)
class Examples:
    rows: Floats
    labels: Ints  # Every class from 0 up occurs.
    bins: Floats  # for a histogram, where in their own space its bins lie

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


def rank_in_class(labels: Ints) -> Ints:
    """For each row, how many rows of its class come before it."""
    by_class = np.argsort(labels, kind="stable")
    rank = np.empty_like(by_class)
    rank[by_class] = np.arange(len(labels)) - np.searchsorted(labels[by_class], labels[by_class])
    return rank


def spread_over_classes(labels: Ints, count: int, at_least: int = 1) -> Ints:
    """`at_least` rows of each class, and others at random until there are `count`."""
    order = np.random.default_rng(0).permutation(len(labels))
    first = rank_in_class(labels[order]) < at_least
    return np.sort(np.concatenate([order[first], order[~first]])[: max(count, first.sum())])


def _from_linear(classifier: Any) -> Scorer:
    weights, bias = np.atleast_2d(classifier.coef_).T, np.atleast_1d(classifier.intercept_)
    if weights.shape[1] == 1:  # Two classes come as one column.
        weights, bias = weights * [-0.5, 0.5], bias * [-0.5, 0.5]
    return Scorer(weights.astype(np.float32), bias.astype(np.float32))


def spread(rows: Floats) -> float:
    """The mean squared distance from the centre, by which regularisation is scaled."""
    return max(float(rows.var(axis=0).sum()), 1e-6)


def _logistic(examples: Examples) -> Scorer:
    """Centring and scaling the rows leaves the optimum where it is, and finds it in fewer steps."""
    centre, scale = examples.rows.mean(axis=0), (_SOLVER_SPREAD / spread(examples.rows)) ** 0.5
    classifier = LogisticRegression(C=30 / _SOLVER_SPREAD, max_iter=200)
    fitted = _from_linear(classifier.fit((examples.rows - centre) * scale, examples.labels))
    weights = fitted.weights * scale
    return Scorer(weights, (fitted.bias - centre @ weights).astype(np.float32))


def _linear_svm(examples: Examples) -> Scorer:
    classifier = LinearSVC(C=0.7 / spread(examples.rows), dual=True, random_state=0)
    return _from_linear(classifier.fit(examples.rows, examples.labels))


def _kernel_svm(distance: str, examples: Examples) -> Scorer:
    """One class against the rest. Past a size, a least-squares SVM on a sample of the kernel."""
    rows, labels = examples.rows, examples.labels
    basis = rows[spread_over_classes(labels, EXACT_KERNEL_ROWS)]
    distances = DISTANCES[distance](rows, basis)
    gamma = 0 if distance == "intersection" else 1 / max(float(distances.mean()), 1e-6)
    gram = kernel(distances, gamma)
    if len(basis) < len(rows):
        values, vectors = np.linalg.eigh(kernel(DISTANCES[distance](basis, basis), gamma))
        whiten = vectors / np.sqrt(np.maximum(values, 1e-3))
        fitted = _from_linear(RidgeClassifier(alpha=0.3).fit(gram @ whiten, labels))
        weights = whiten @ fitted.weights
        return Scorer(weights, fitted.bias, basis=basis, distance=distance, gamma=gamma)
    weights = np.zeros((len(rows), examples.classes), np.float32)
    bias = np.zeros(examples.classes, np.float32)
    exact = gram.astype(np.float64)
    for label in range(examples.classes):
        machine = SVC(C=5, kernel="precomputed").fit(exact, labels == label)
        weights[machine.support_, label], bias[label] = machine.dual_coef_[0], machine.intercept_[0]
    used = weights.any(axis=1)
    return Scorer(weights[used], bias, basis=rows[used], distance=distance, gamma=gamma)


def _neighbours(distance: str, examples: Examples, count: int = 7) -> Scorer:
    kept = spread_over_classes(examples.labels, _NEIGHBOUR_ROWS)
    votes = (examples.labels[kept, None] == np.arange(examples.classes)).astype(np.float32)
    basis = examples.rows[kept]
    return Scorer(votes, np.zeros_like(votes[0]), basis=basis, distance=distance, neighbours=count)


def _neighbours_after(projection: "np.ndarray", examples: Examples, count: int) -> Scorer:
    projection = projection.astype(np.float32)
    projected = replace(examples, rows=examples.rows @ projection)
    return replace(_neighbours("euclidean", projected, count), projection=projection)


def _quadratic_neighbours(examples: Examples) -> Scorer:
    """(x - y)' A (x - y), where A says how alike two bins are, is Euclidean after A's root."""
    apart = np.sqrt(DISTANCES["euclidean"](examples.bins, examples.bins))
    values, vectors = np.linalg.eigh(np.exp(-4 * apart / max(float(apart.mean()), 1e-6)))
    histograms = np.eye(examples.rows.shape[1] // len(apart))
    return _neighbours_after(np.kron(histograms, vectors * np.sqrt(values.clip(0))), examples, 7)


def _principal_axes(rows: Floats, most: int) -> Floats:
    analysis = PCA(min(most, len(rows) - 1, rows.shape[1]), random_state=0)
    axes: Floats = analysis.fit(rows).components_.T
    return axes


def _pca_neighbours(examples: Examples) -> Scorer:
    return _neighbours_after(_principal_axes(examples.rows, 80), examples, 3)


def class_means(examples: Examples) -> Floats:
    sums = np.zeros((examples.classes, examples.rows.shape[1]), np.float32)
    np.add.at(sums, examples.labels, examples.rows)
    return np.asarray(sums / np.bincount(examples.labels)[:, None], np.float32)


def _fisher(examples: Examples) -> Scorer:
    """PCA, then Fisher's directions, then the angle to each class's mean."""
    projection = _principal_axes(examples.rows, 200)
    centre = examples.rows.mean(axis=0)
    reduced = (examples.rows - centre) @ projection
    if (reduced - class_means(replace(examples, rows=reduced))[examples.labels]).any():
        analysis = LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.3)
        directions = analysis.fit(reduced, examples.labels).scalings_[:, : examples.classes - 1]
        projection = np.asarray(projection @ directions, np.float32)
    weights = projection @ unit((class_means(examples) - centre) @ projection).T
    return Scorer(weights, -centre @ weights)


CLASSIFIERS: dict[str, Callable[[Examples], Scorer]] = {
    "logistic": _logistic,
    "linear-svm": _linear_svm,
    "rbf-svm": partial(_kernel_svm, "euclidean"),
    "chi2-svm": partial(_kernel_svm, "chi2"),
    "intersection-svm": partial(_kernel_svm, "intersection"),
    "knn": partial(_neighbours, "euclidean"),
    "knn-l1": partial(_neighbours, "l1"),
    "knn-chi2": partial(_neighbours, "chi2"),
    "knn-intersection": partial(_neighbours, "intersection"),
    "knn-quadratic": _quadratic_neighbours,
    "pca": _pca_neighbours,
    "fisher": _fisher,
}
