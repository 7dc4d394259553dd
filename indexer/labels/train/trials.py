"""What a field is learned from, and how a learner is tried on it."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.model_selection import PredefinedSplit

from indexer.arrays import Bools, Floats, Ints
from indexer.choices import DINOV2_SMALL
from indexer.labels.colour_histogram import colour_bins
from indexer.labels.prediction import attribute_vectors
from indexer.labels.representations import REPRESENTATIONS, Inputs
from indexer.labels.scorers import class_scores
from indexer.labels.train.attributes import fit_described
from indexer.labels.train.classifiers import CLASSIFIERS, Examples
from indexer.labels.train.methods import ATTRIBUTES, Learner
from indexer.store.predictors import Scorer

FOLDS = 5
VALIDATED_ROWS = 2500

_LOSS_WEIGHT = 0.25  # Accuracy alone is too noisy to choose by on a few hundred images.


@dataclass(frozen=True)
class TrainingSet:
    """All that one field is learned from."""

    name: str
    classes: list[str]
    rows: Ints  # into the inputs
    labels: Ints  # numbers of classes; a class that is only described has none
    allowed: Bools  # the classes that may be predicted
    learners: list[Learner]
    attributes: list[str]
    descriptions: Floats  # (classes, attributes), NaN where a class is not described
    model: str = DINOV2_SMALL  # of the embedding

    @property
    def seen(self) -> Bools:
        return np.bincount(self.labels, minlength=len(self.classes)) > 0


@dataclass(frozen=True)
class Trial:
    """How a learner did on images that it was not taught with."""

    learner: Learner
    held_out: Ints  # into the training set's rows
    logits: Floats  # calibrated
    truth: Ints
    sharpness: float

    @property
    def accuracy(self) -> float:
        return float((self.logits.argmax(axis=1) == self.truth).mean())

    @property
    def loss(self) -> float:
        return log_loss(self.logits, self.truth)


def log_loss(logits: "np.ndarray", truth: Ints) -> float:
    """Against targets that leave room for one more mistake, so a clean sheet is not certainty."""
    logs = log_softmax(logits, axis=1)
    doubt = 1 / (len(truth) + 2)
    possible = np.where(np.isfinite(logs), logs, np.nan)
    right = logs[np.arange(len(truth)), truth]
    return -float((1 - doubt) * right.mean() + doubt * np.nanmean(possible))


def merit(logits: "np.ndarray", truth: Ints) -> float:
    """What learners are compared by."""
    return float((logits.argmax(axis=1) == truth).mean()) - _LOSS_WEIGHT * log_loss(logits, truth)


class Fitter:
    """Fits one learner to any part of a training set."""

    def __init__(
        self, data: TrainingSet, learner: Learner, inputs: Inputs, vocabulary: Floats
    ) -> None:
        self.data, self.learner = data, learner
        self.rows = represent(learner.representation, inputs, data.rows)
        self._bins = colour_bins() if learner.representation == "colour" else vocabulary

    def fit(self, chosen: Ints) -> Scorer:
        seen, labels = np.unique(self.data.labels[chosen], return_inverse=True)
        examples = Examples(self.rows[chosen], labels, self._bins)
        if self.learner.classifier == ATTRIBUTES:
            return fit_described(examples, seen, attribute_vectors(self.data.descriptions))
        return CLASSIFIERS[self.learner.classifier](examples)


def represent(name: str, inputs: Inputs, rows: Ints) -> Floats:
    representation = REPRESENTATIONS[name]
    return representation.make({need: inputs[need][rows] for need in representation.needs})


def in_turn(items: Ints) -> list[Ints]:
    """Deals the items round the folds, and gives each fold's share."""
    return [items[part] for _, part in PredefinedSplit(np.arange(len(items)) % FOLDS).split()]


def deal_folds(labels: Ints) -> Ints:
    """Each class is dealt round the folds. A class's only image gets -1, and is never held out."""
    folds = np.argsort(np.lexsort((np.random.default_rng(0).random(len(labels)), labels))) % FOLDS
    spare = np.flatnonzero(np.bincount(labels)[labels] > 1)
    held_out = np.random.default_rng(0).permutation(spare)[:VALIDATED_ROWS]
    return np.where(np.isin(np.arange(len(labels)), held_out), folds, -1)


def try_learner(fitter: Fitter, sample: Ints, folds: Ints) -> Trial:
    data, scores = fitter.data, np.zeros((len(sample), len(fitter.data.classes)), np.float32)
    for taught, tested in PredefinedSplit(folds).split():
        scores[tested] = class_scores(fitter.fit(sample[taught]), fitter.rows[sample[tested]])
    held_out, scores = sample[folds >= 0], scores[folds >= 0]
    truth = data.labels[held_out]
    unseen = np.where(data.seen, 0, -np.inf).astype(np.float32)
    unit_scale = 1 / max(float(scores.std(axis=1).mean()), 1e-9)
    best = minimize_scalar(
        lambda power: log_loss(scores * float(unit_scale * np.exp(power)) + unseen, truth),
        bounds=(-5, 4),
        options={"xatol": 0.01},
    )
    sharpness = float(unit_scale * np.exp(best.x))
    return Trial(fitter.learner, held_out, scores * sharpness + unseen, truth, sharpness)
