"""The learners, as a table: each method names the representations and classifiers it may use."""

from dataclasses import dataclass
from typing import NamedTuple

from indexer.values import Kind

AUTO = "auto"
ATTRIBUTES = "attributes"
MANY_CLASSES = 300  # Past this, one classifier a class takes too long to try for nothing.


class Learner(NamedTuple):
    representation: str
    classifier: str

    def __str__(self) -> str:
        return f"{self.classifier} on {self.representation}"


@dataclass(frozen=True)
class FieldReport:
    kind: Kind
    labelled: int
    classes: int | None = None
    method: str | None = None  # None for a field that is stored but not learned
    accuracy: float | None = None  # cross-validated, in percent
    context: bool = False  # whether the other fields inform its predictions
    note: str | None = None


def _grid(representations: str, classifiers: str) -> list[Learner]:
    return [Learner(r, c) for r in representations.split() for c in classifiers.split()]


_FEATURES = "embedding embedding+colour colour+embedding"
_FOR_MOTION = ("logistic", "linear-svm", "rbf-svm", "knn", "knn-l1")
_HISTOGRAMS = "colour words"

# The first list serves an index that has an embedding, and the last one that has none.
METHODS: dict[str, list[list[Learner]]] = {
    AUTO: [
        _grid(_FEATURES, "logistic rbf-svm") + _grid("embedding pixels", "fisher"),
        _grid("pyramid colour", "intersection-svm") + _grid("pixels", "fisher"),
    ],
    "logistic": [_grid(_FEATURES, "logistic"), _grid("words colour pixels", "logistic")],
    "linear-svm": [_grid(_FEATURES, "linear-svm"), _grid("words colour pixels", "linear-svm")],
    "kernel-svm": [_grid(_FEATURES, "rbf-svm"), _grid("pyramid colour pixels", "rbf-svm")],
    "knn": [_grid(_FEATURES, "knn"), _grid("words colour pixels", "knn")],
    "knn-l1": [_grid("embedding colour", "knn-l1"), _grid(_HISTOGRAMS, "knn-l1")],
    "knn-chi2": [_grid(_HISTOGRAMS, "knn-chi2")],
    "knn-intersection": [_grid(_HISTOGRAMS, "knn-intersection")],
    "knn-quadratic": [_grid(_HISTOGRAMS, "knn-quadratic")],
    "bow": [_grid("words", "intersection-svm chi2-svm")],
    "spatial-pyramid": [_grid("pyramid", "intersection-svm chi2-svm")],
    "pyramid-match": [_grid("pyramid", "intersection-svm")],
    "pca": [_grid("embedding", "pca"), _grid("pyramid pixels", "pca")],
    "lda": [_grid("embedding", "fisher"), _grid("pyramid pixels", "fisher")],
    "eigenfaces": [_grid("pixels", "pca")],
    "fisherfaces": [_grid("pixels", "fisher")],
    ATTRIBUTES: [_grid("embedding", ATTRIBUTES), _grid("words", ATTRIBUTES)],
}


def learners(method: str, has_embedding: bool, classes: int, all_move: bool) -> list[Learner]:
    """What cross-validation chooses from. The first is the one to use when it cannot."""
    if method == AUTO and classes > MANY_CLASSES:
        method = "lda"
    listed = METHODS[method][0 if has_embedding else -1]
    usable = {"logistic"} if method == AUTO else {learner.classifier for learner in listed}
    return [Learner("motion", name) for name in _FOR_MOTION if all_move and name in usable] + listed
