"""Lets fields that go together inform each other's predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from indexer.arrays import Bools, Floats, Ints
from indexer.labels.prediction import Predictor
from indexer.labels.scorers import softmax
from indexer.labels.train.selection import Lesson, Trial

_WEIGHTS = (0.15, 0.3, 0.5, 1.0)
_PRIOR_IMAGES = 4.0  # Pairs that were seen less often than this say little.
_LEAST_GAIN = 0.005
_PARTS = 5
_MOST_PAIRS = 2_000_000


def with_context(
    predictor: Predictor, lesson: Lesson, trial: Trial, others: Sequence[tuple[Lesson, Trial]]
) -> tuple[Predictor, Trial]:
    """Both as they are, unless context improves the held-out accuracy and log loss."""
    others = [o for o in others if len(o[0].classes) * len(lesson.classes) <= _MOST_PAIRS]
    if not others:
        return predictor, trial
    hints = sum((_held_out_hints(lesson, trial, *other) for other in others), np.float32(0))
    tried = [(replace(trial, logits=trial.logits + w * hints), w) for w in _WEIGHTS]
    best, weight = min(tried, key=lambda pair: pair[0].loss)
    if best.loss >= trial.loss or best.accuracy < trial.accuracy + _LEAST_GAIN:
        return predictor, trial
    everything = np.ones(len(lesson.rows), bool)
    lifts = {other.name: _lift(lesson, everything, other) for other, _ in others}
    return replace(predictor, context=lifts, context_weight=weight), best


def _held_out_hints(lesson: Lesson, trial: Trial, other: Lesson, other_trial: Trial) -> Floats:
    """What the other field's held-out predictions say, by counts that leave each image out."""
    hints = np.zeros_like(trial.logits)
    ours, theirs = _shared(lesson.rows[trial.held_out], other.rows[other_trial.held_out])
    beliefs = softmax(other_trial.logits[theirs])
    for part in range(_PARTS):
        counted = np.ones(len(lesson.rows), bool)
        counted[trial.held_out[ours[part::_PARTS]]] = False
        hints[ours[part::_PARTS]] = np.log(beliefs[part::_PARTS] @ _lift(lesson, counted, other))
    return hints


def _lift(lesson: Lesson, counted: Bools, other: Lesson) -> Floats:
    """P(our class | their class) / P(our class), a row for each of theirs."""
    ours, theirs = _shared(lesson.rows[counted], other.rows)
    counts = np.zeros((len(other.classes), len(lesson.classes)))
    np.add.at(counts, (other.labels[theirs], lesson.labels[counted][ours]), 1)
    prior = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
    given = (counts + _PRIOR_IMAGES * prior) / (counts.sum(axis=1, keepdims=True) + _PRIOR_IMAGES)
    lift: Floats = (given / prior).astype(np.float32)
    return lift


def _shared(rows: Ints, other_rows: Ints) -> tuple[Ints, Ints]:
    _, ours, theirs = np.intersect1d(rows, other_rows, return_indices=True)
    return ours, theirs
