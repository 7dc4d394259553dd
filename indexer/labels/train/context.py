"""Lets fields that go together inform each other's predictions."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from indexer.arrays import Bools, Floats, Ints
from indexer.labels.scorers import softmax
from indexer.labels.train.trials import TrainingSet, Trial, in_turn
from indexer.store.predictors import Predictor

_WEIGHTS = (0.15, 0.3, 0.5, 1.0)
_PRIOR_IMAGES = 4.0  # Pairs that were seen less often than this say little.
_LEAST_GAIN = 0.005
_LEAST_EVIDENCE = 2.0  # The labels must be e² times as likely, which chance seldom makes them.
_MOST_PAIRS = 2_000_000


def with_context(
    predictor: Predictor,
    data: TrainingSet,
    trial: Trial,
    others: Sequence[tuple[TrainingSet, Trial]],
) -> tuple[Predictor, Trial]:
    """Both as they are, unless context improves the held-out accuracy and log loss."""
    others = [o for o in others if len(o[0].classes) * len(data.classes) <= _MOST_PAIRS]
    if not others:
        return predictor, trial
    hints = sum((_hints(data, trial, *other) for other in others), np.float32(0))
    tried = [(replace(trial, logits=trial.logits + w * hints), w) for w in _WEIGHTS]
    best, weight = min(tried, key=lambda pair: pair[0].loss)
    evidence = (trial.loss - best.loss) * len(trial.truth)
    if evidence < _LEAST_EVIDENCE or best.accuracy < trial.accuracy + _LEAST_GAIN:
        return predictor, trial
    everything = np.ones(len(data.rows), bool)
    lifts = {other.name: _lift(data, everything, other) for other, _ in others}
    return replace(predictor, context=lifts, context_weight=weight), best


def _hints(data: TrainingSet, trial: Trial, other: TrainingSet, its_trial: Trial) -> Floats:
    """What the other field's held-out predictions say, by counts that leave each image out."""
    hints = np.zeros_like(trial.logits)
    ours, theirs = _shared(data.rows[trial.held_out], other.rows[its_trial.held_out])
    chances = softmax(its_trial.logits[theirs])
    for part in in_turn(np.arange(len(ours))):
        counted = np.ones(len(data.rows), bool)
        counted[trial.held_out[ours[part]]] = False
        hints[ours[part]] = np.log(chances[part] @ _lift(data, counted, other))
    return hints


def _lift(data: TrainingSet, counted: Bools, other: TrainingSet) -> Floats:
    """P(our class | their class) / P(our class), a row for each of theirs."""
    ours, theirs = _shared(data.rows[counted], other.rows)
    counts = np.zeros((len(other.classes), len(data.classes)))
    np.add.at(counts, (other.labels[theirs], data.labels[counted][ours]), 1)
    prior = (counts.sum(axis=0) + 1) / (counts.sum() + counts.shape[1])
    given = (counts + _PRIOR_IMAGES * prior) / (counts.sum(axis=1, keepdims=True) + _PRIOR_IMAGES)
    lift: Floats = (given / prior).astype(np.float32)
    return lift


def _shared(rows: Ints, other_rows: Ints) -> tuple[Ints, Ints]:
    _, ours, theirs = np.intersect1d(rows, other_rows, return_indices=True)
    return ours, theirs
