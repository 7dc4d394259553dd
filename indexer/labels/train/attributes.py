"""Recognises categories by their descriptions.

Each attribute gets a direction among the features, shared by all categories. A category's
description then predicts where its images lie, and its own images, if any, correct that.
"""

import numpy as np

from indexer.arrays import Floats, Ints, unit
from indexer.labels.train.classifiers import Examples, class_means, spread
from indexer.store.predictors import Scorer

_SHRINKAGE = 3.0
_RIDGE = 0.2
_DESCRIPTION_IMAGES = 0.7  # A description counts as much as this many images.


def fit_described(examples: Examples, seen: Ints, descriptions: Floats) -> Scorer:
    """Score every described class. `seen` says which of them the examples' labels stand for.

    `descriptions` has a unit vector for each class, or zeros where there is none.
    """
    means, counts = class_means(examples), np.bincount(examples.labels)
    whiten = _whitening(examples, means)
    centre = means.mean(axis=0)
    observed = (means - centre) @ whiten
    prototypes = np.zeros((len(descriptions), whiten.shape[1]))
    teachers = np.flatnonzero(descriptions[seen].any(axis=1))
    if len(teachers):
        likeness = np.exp(descriptions @ descriptions[seen[teachers]].T - 1)
        noise = _RIDGE * (1 + 1 / counts[teachers])
        inverse = np.linalg.inv(likeness[seen[teachers]] + np.diag(noise))
        coefficients = inverse @ observed[teachers]
        prototypes = likeness @ coefficients
        # What a class's relatives alone say of it: the leave-one-out prediction.
        relatives = observed[teachers] - coefficients / np.diag(inverse)[:, None]
        share = (_DESCRIPTION_IMAGES / (_DESCRIPTION_IMAGES + counts[teachers]))[:, None]
        observed[teachers] = share * relatives + (1 - share) * observed[teachers]
    prototypes[seen] = observed
    weights = (whiten @ unit(prototypes).T).astype(np.float32)
    return Scorer(weights, -centre @ weights)


def _whitening(examples: Examples, means: Floats) -> Floats:
    """Plays down the directions in which images of one class differ."""
    residuals = examples.rows - means[examples.labels]
    scatter = residuals.T @ residuals / max(len(residuals) - len(means), 1)
    values, vectors = np.linalg.eigh(scatter.astype(np.float64))
    floor = _SHRINKAGE * spread(examples.rows) / examples.rows.shape[1]
    return np.asarray(vectors / np.sqrt(values.clip(0) + floor), np.float32)
