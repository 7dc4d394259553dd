"""Chooses, trains and calibrates one field's predictor, by cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import log_softmax

from indexer.arrays import Bools, Floats, Ints
from indexer.cores import Map
from indexer.labels.colour_histogram import colour_bins
from indexer.labels.prediction import Familiarity, Predictor, attribute_vectors
from indexer.labels.representations import REPRESENTATIONS, Materials, unit
from indexer.labels.scorers import Scorer, softmax
from indexer.labels.train.attributes import fit_described
from indexer.labels.train.classifiers import CLASSIFIERS, Examples, spread_over_classes
from indexer.labels.train.methods import ATTRIBUTES, Learner

_FOLDS = 5
_VALIDATED_ROWS = 2500
_EXEMPLARS = 2000
_FEWEST_HELD_OUT = 4


@dataclass(frozen=True)
class Lesson:
    """All that one field is learned from."""

    name: str
    classes: list[str]
    rows: Ints  # into the materials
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
    held_out: Ints  # into the lesson's rows
    logits: Floats  # calibrated
    truth: Ints
    sharpness: float

    @property
    def accuracy(self) -> float:
        return float((self.logits.argmax(axis=1) == self.truth).mean())

    @property
    def loss(self) -> float:
        return log_loss(self.logits, self.truth)


def teach(
    lesson: Lesson, materials: Materials, vocabulary: Floats, each: Map
) -> tuple[Predictor, Learner, Trial | None]:
    """The trial is None where too few images share a label to hold any out."""
    sample = spread_over_classes(lesson.labels, _VALIDATED_ROWS, at_least=3)
    folds = _folds(lesson.labels[sample])
    trial = None
    if np.count_nonzero(folds >= 0) >= _FEWEST_HELD_OUT:
        trials = each(
            lambda learner: _try(_Student(lesson, learner, materials, vocabulary), sample, folds),
            lesson.learners,
        )
        # Accuracy alone is too noisy to choose by on a few hundred images.
        trial = max(trials, key=lambda trial: trial.accuracy - 0.25 * trial.loss)
    student = _Student(
        lesson, trial.learner if trial else lesson.learners[0], materials, vocabulary
    )
    scorer = student.fit(np.arange(len(lesson.rows)))
    sharpness = trial.sharpness if trial else _cautious_sharpness(student, scorer)
    offsets = np.where(lesson.allowed, 0, -np.inf).astype(np.float32)
    if not lesson.seen.all():
        gain, offset = _handicap_of_unseen(student, sample, folds, sharpness)
        gains = np.where(lesson.seen, 1, gain).astype(np.float32)
        scorer = replace(scorer, weights=scorer.weights * gains, bias=scorer.bias * gains)
        offsets[~lesson.seen] += offset
    familiar = student.learner.representation
    if materials["embedding"].size and familiar != "motion":
        familiar = "embedding"
    predictor = Predictor(
        lesson.name,
        lesson.classes,
        student.learner.representation,
        scorer,
        sharpness,
        offsets,
        _familiarity(familiar, materials, lesson),
        attributes=lesson.attributes,
        descriptions=lesson.descriptions,
    )
    return predictor, student.learner, trial


def log_loss(logits: "np.ndarray", truth: Ints) -> float:
    """Against targets that leave room for one more mistake, so a clean sheet is not certainty."""
    logs = log_softmax(logits, axis=1)
    doubt = 1 / (len(truth) + 2)
    possible = np.where(np.isfinite(logs), logs, np.nan)
    right = logs[np.arange(len(truth)), truth]
    return -float((1 - doubt) * right.mean() + doubt * np.nanmean(possible))


class _Student:
    """A learner with a lesson before it."""

    def __init__(
        self, lesson: Lesson, learner: Learner, materials: Materials, vocabulary: Floats
    ) -> None:
        self.lesson, self.learner = lesson, learner
        self.rows = _represent(learner.representation, materials, lesson.rows)
        self._bins = colour_bins() if learner.representation == "colour" else vocabulary

    def fit(self, chosen: Ints) -> Scorer:
        seen, labels = np.unique(self.lesson.labels[chosen], return_inverse=True)
        examples = Examples(self.rows[chosen], labels, self._bins)
        if self.learner.classifier == ATTRIBUTES:
            return fit_described(examples, seen, attribute_vectors(self.lesson.descriptions))
        return CLASSIFIERS[self.learner.classifier](examples)


def _represent(name: str, materials: Materials, rows: Ints) -> Floats:
    representation = REPRESENTATIONS[name]
    return representation.make({need: materials[need][rows] for need in representation.needs})


def _folds(labels: Ints) -> Ints:
    """Deal each class round the folds. The only image of a class gets -1, and is never held out."""
    order = np.lexsort((np.random.default_rng(0).random(len(labels)), labels))
    folds = np.empty(len(labels), np.int64)
    folds[order] = np.arange(len(labels)) % _FOLDS
    spare = np.flatnonzero(np.bincount(labels)[labels] > 1)
    held_out = np.random.default_rng(0).permutation(spare)[:_VALIDATED_ROWS]
    return np.where(np.isin(np.arange(len(labels)), held_out), folds, -1)


def _try(student: _Student, sample: Ints, folds: Ints) -> Trial:
    lesson = student.lesson
    held_out, own_folds = sample[folds >= 0], folds[folds >= 0]
    scores = np.zeros((len(held_out), len(lesson.classes)), np.float32)
    for fold in np.unique(own_folds):
        scorer = student.fit(sample[folds != fold])
        scores[own_folds == fold] = scorer.scores(student.rows[sample[folds == fold]])
    truth = lesson.labels[held_out]
    unseen = np.where(lesson.seen, 0, -np.inf).astype(np.float32)
    unit_scale = 1 / max(float(scores.std(axis=1).mean()), 1e-9)
    best = minimize_scalar(
        lambda power: log_loss(scores * float(unit_scale * np.exp(power)) + unseen, truth),
        bounds=(-5, 4),
        options={"xatol": 0.01},
    )
    sharpness = float(unit_scale * np.exp(best.x))
    return Trial(student.learner, held_out, scores * sharpness + unseen, truth, sharpness)


def _cautious_sharpness(student: _Student, scorer: Scorer) -> float:
    """With nothing held out: be 95% sure of the taught images, and so less sure of others."""
    scores = scorer.scores(student.rows[:: len(student.rows) // 500 + 1])[:, student.lesson.seen]
    unit_scale = 1 / max(float(scores.std(axis=1).mean()), 1e-9)
    scales = unit_scale * np.geomspace(0.1, 30, 60)
    sure = (scale for scale in scales if softmax(scores * scale).max(axis=1).mean() >= 0.95)
    return float(next(sure, unit_scale))


def _handicap_of_unseen(
    student: _Student, sample: Ints, folds: Ints, sharpness: float
) -> tuple[float, float]:
    """The gain and offset that put classes without images on a par with the others.

    They come from rehearsals, in which some of the seen classes are hidden.
    """
    rehearsals = list(_rehearsals(student, sample, folds))
    if not rehearsals:
        return 1.0, 0.0

    def loss(parameters: "np.ndarray") -> float:
        gain, offset = np.exp(parameters[0]), parameters[1]
        total = 0.01 * float(parameters @ parameters) / len(rehearsals)
        for scores, hidden, truth in rehearsals:
            logits = sharpness * scores * np.where(hidden, gain, 1) + offset * hidden
            logits[:, ~student.lesson.seen] = -np.inf
            halves = (hidden[truth], ~hidden[truth])
            total += sum(log_loss(logits[half], truth[half]) for half in halves if half.any())
        return total

    best = minimize(loss, [0, 0], bounds=[(-1.5, 1.5), (-20, 20)], method="Powell").x
    # With no seen image to hold out, nothing balances the offset.
    return float(np.exp(best[0])), float(best[1]) if (folds >= 0).any() else 0.0


def _rehearsals(
    student: _Student, sample: Ints, folds: Ints
) -> Iterator[tuple[Floats, Bools, Ints]]:
    lesson = student.lesson
    labels = lesson.labels[sample]
    hideable = np.flatnonzero(lesson.seen & ~np.isnan(lesson.descriptions).any(axis=1))
    hideable = np.random.default_rng(0).permutation(hideable)
    for fold in range(min(_FOLDS, len(hideable)) if len(hideable) > 2 else 0):
        hidden = np.isin(np.arange(len(lesson.classes)), hideable[fold::_FOLDS])
        tested = hidden[labels] | (folds == fold)
        asked = sample[tested][:: np.count_nonzero(tested) // (_VALIDATED_ROWS // _FOLDS) + 1]
        yield student.fit(sample[~tested]).scores(student.rows[asked]), hidden, lesson.labels[asked]


def _familiarity(representation: str, materials: Materials, lesson: Lesson) -> Familiarity:
    """An image is usual if it is as near to a taught one as those are to each other."""
    rows = lesson.rows[spread_over_classes(lesson.labels, max(_EXEMPLARS, len(lesson.classes)))]
    exemplars = unit(_represent(representation, materials, rows))
    cosines = exemplars @ exemplars.T
    np.fill_diagonal(cosines, -1)
    usual = float(np.quantile(cosines.max(axis=1), 0.05))
    if representation == "embedding":  # Unrelated pictures have cosines of up to about 0.25.
        usual = float(np.clip(usual, 0.35, 0.55))
        strange = 0.55 * usual
    else:
        strange = usual - max(0.6 * (1 - usual), 0.05)
    return Familiarity(representation, exemplars.astype(np.float16), strange, usual)
