"""Chooses, trains and calibrates one field's predictor, by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax
from sklearn.model_selection import PredefinedSplit

from indexer.arrays import Bools, Floats, Ints, unit
from indexer.cores import Map
from indexer.labels.colour_histogram import colour_bins
from indexer.labels.prediction import attribute_vectors
from indexer.labels.representations import REPRESENTATIONS, Inputs
from indexer.labels.scorers import class_scores, softmax
from indexer.labels.train.attributes import fit_described
from indexer.labels.train.classifiers import CLASSIFIERS, Examples, spread_over_classes
from indexer.labels.train.methods import ATTRIBUTES, Learner
from indexer.store.predictors import Familiarity, Predictor, Scorer

_FOLDS = 5
_VALIDATED_ROWS = 2500
_EXEMPLARS = 2000
_FEWEST_HELD_OUT = 4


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


def train_predictor(
    data: TrainingSet, inputs: Inputs, vocabulary: Floats, each: Map
) -> tuple[Predictor, Learner, Trial | None]:
    """The trial is None where too few images share a label to hold any out."""
    sample = spread_over_classes(data.labels, _VALIDATED_ROWS, at_least=3)
    folds = _folds(data.labels[sample])
    trial = None
    if np.count_nonzero(folds >= 0) >= _FEWEST_HELD_OUT:
        trials = each(
            lambda learner: _try(_Fitter(data, learner, inputs, vocabulary), sample, folds),
            data.learners,
        )
        # Accuracy alone is too noisy to choose by on a few hundred images.
        trial = max(trials, key=lambda trial: trial.accuracy - 0.25 * trial.loss)
    fitter = _Fitter(data, trial.learner if trial else data.learners[0], inputs, vocabulary)
    scorer = fitter.fit(np.arange(len(data.rows)))
    sharpness = trial.sharpness if trial else _cautious_sharpness(fitter, scorer)
    offsets = np.where(data.allowed, 0, -np.inf).astype(np.float32)
    if not data.seen.all():
        gain, offset = _unseen_handicap(fitter, sample, folds, sharpness)
        gains = np.where(data.seen, 1, gain).astype(np.float32)
        scorer = replace(scorer, weights=scorer.weights * gains, bias=scorer.bias * gains)
        offsets[~data.seen] += offset
    familiar = fitter.learner.representation
    if inputs["embedding"].size and familiar != "motion":
        familiar = "embedding"
    predictor = Predictor(
        data.name,
        data.classes,
        fitter.learner.representation,
        scorer,
        sharpness,
        offsets,
        _familiarity(familiar, inputs, data),
        data.attributes,
        data.descriptions,
    )
    return predictor, fitter.learner, trial


def log_loss(logits: "np.ndarray", truth: Ints) -> float:
    """Against targets that leave room for one more mistake, so a clean sheet is not certainty."""
    logs = log_softmax(logits, axis=1)
    doubt = 1 / (len(truth) + 2)
    possible = np.where(np.isfinite(logs), logs, np.nan)
    right = logs[np.arange(len(truth)), truth]
    return -float((1 - doubt) * right.mean() + doubt * np.nanmean(possible))


class _Fitter:
    """Fits one learner to any part of a training set."""

    def __init__(
        self, data: TrainingSet, learner: Learner, inputs: Inputs, vocabulary: Floats
    ) -> None:
        self.data, self.learner = data, learner
        self.rows = _represent(learner.representation, inputs, data.rows)
        self._bins = colour_bins() if learner.representation == "colour" else vocabulary

    def fit(self, chosen: Ints) -> Scorer:
        seen, labels = np.unique(self.data.labels[chosen], return_inverse=True)
        examples = Examples(self.rows[chosen], labels, self._bins)
        if self.learner.classifier == ATTRIBUTES:
            return fit_described(examples, seen, attribute_vectors(self.data.descriptions))
        return CLASSIFIERS[self.learner.classifier](examples)


def _represent(name: str, inputs: Inputs, rows: Ints) -> Floats:
    representation = REPRESENTATIONS[name]
    return representation.make({need: inputs[need][rows] for need in representation.needs})


def in_turn(items: Ints) -> list[Ints]:
    """Deals the items round the folds, and gives each fold's share."""
    return [items[part] for _, part in PredefinedSplit(np.arange(len(items)) % _FOLDS).split()]


def _folds(labels: Ints) -> Ints:
    """Each class is dealt round the folds. A class's only image gets -1, and is never held out."""
    folds = np.argsort(np.lexsort((np.random.default_rng(0).random(len(labels)), labels))) % _FOLDS
    spare = np.flatnonzero(np.bincount(labels)[labels] > 1)
    held_out = np.random.default_rng(0).permutation(spare)[:_VALIDATED_ROWS]
    return np.where(np.isin(np.arange(len(labels)), held_out), folds, -1)


def _try(fitter: _Fitter, sample: Ints, folds: Ints) -> Trial:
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


def _cautious_sharpness(fitter: _Fitter, scorer: Scorer) -> float:
    """With nothing held out: be 95% sure of the taught images, and so less sure of others."""
    scores = class_scores(scorer, fitter.rows[:: len(fitter.rows) // 500 + 1])[:, fitter.data.seen]
    unit_scale = 1 / max(float(scores.std(axis=1).mean()), 1e-9)
    scales = unit_scale * np.geomspace(0.1, 30, 60)
    sure = (scale for scale in scales if softmax(scores * scale).max(axis=1).mean() >= 0.95)
    return float(next(sure, unit_scale))


def _unseen_handicap(
    fitter: _Fitter, sample: Ints, folds: Ints, sharpness: float
) -> tuple[float, float]:
    """The gain and offset that put classes without images on a par with the others.

    They come from rehearsals, in which some of the seen classes are hidden.
    """
    rehearsals = list(_rehearsals(fitter, sample, folds))
    if not rehearsals:
        return 1.0, 0.0

    def loss(parameters: "np.ndarray") -> float:
        gain, offset = np.exp(parameters[0]), parameters[1]
        total = 0.01 * float(parameters @ parameters) / len(rehearsals)
        for scores, hidden, truth in rehearsals:
            logits = sharpness * scores * np.where(hidden, gain, 1) + offset * hidden
            logits[:, ~fitter.data.seen] = -np.inf
            halves = (hidden[truth], ~hidden[truth])
            total += sum(log_loss(logits[half], truth[half]) for half in halves if half.any())
        return total

    best = minimize(loss, [0, 0], bounds=[(-1.5, 1.5), (-20, 20)], method="Powell").x
    # With no seen image to hold out, nothing balances the offset.
    return float(np.exp(best[0])), float(best[1]) if (folds >= 0).any() else 0.0


def _rehearsals(fitter: _Fitter, sample: Ints, folds: Ints) -> Iterator[tuple[Floats, Bools, Ints]]:
    data = fitter.data
    labels = data.labels[sample]
    hideable = np.flatnonzero(data.seen & ~np.isnan(data.descriptions).any(axis=1))
    hideable = np.random.default_rng(0).permutation(hideable)
    for fold, classes in enumerate(in_turn(hideable) if len(hideable) > 2 else []):
        hidden = np.isin(np.arange(len(data.classes)), classes)
        tested = hidden[labels] | (folds == fold)
        asked = sample[tested][:: np.count_nonzero(tested) // (_VALIDATED_ROWS // _FOLDS) + 1]
        scorer = fitter.fit(sample[~tested])
        yield class_scores(scorer, fitter.rows[asked]), hidden, data.labels[asked]


def _familiarity(representation: str, inputs: Inputs, data: TrainingSet) -> Familiarity:
    """An image is usual if it is as near to a taught one as those are to each other."""
    rows = data.rows[spread_over_classes(data.labels, max(_EXEMPLARS, len(data.classes)))]
    exemplars = unit(_represent(representation, inputs, rows))
    cosines = exemplars @ exemplars.T
    np.fill_diagonal(cosines, -1)
    usual = float(np.quantile(cosines.max(axis=1), 0.05))
    if representation == "embedding":  # Unrelated pictures have cosines of up to about 0.25.
        usual = float(np.clip(usual, 0.35, 0.55))
        strange = 0.55 * usual
    else:
        strange = usual - max(0.6 * (1 - usual), 0.05)
    return Familiarity(representation, strange, usual, exemplars.astype(np.float16))
