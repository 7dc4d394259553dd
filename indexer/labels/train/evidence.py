"""Decides whether pictures tell a field. If not, its guesses would pass for facts in a filter."""

import numpy as np
from scipy.stats import binom

from indexer.labels.given import is_named_as_category, is_named_only_as_category
from indexer.labels.train.trials import TrainingSet, Trial
from indexer.store.labels import Field

# Of the uncertainty that the values' frequencies leave. For two even values, this is 76% right.
_LEAST_EXPLAINED = 0.2
# The chance of so many right guesses by luck. The best of several learners has several tries.
_MOST_LUCK, _MOST_LUCK_IF_EXPECTED = 0.0005, 0.01

_TOO_FEW = "too few labels to show that pictures tell it"
_UNTOLD = "pictures do not tell it"


def reason_not_to_predict(field: Field, data: TrainingSet, trial: Trial | None) -> str | None:
    """Less is asked of a field that the user wants learned, or that is named like a category."""
    wanted = bool(field.learned or field.descriptions or is_named_only_as_category(field.name))
    if wanted and (trial is None or trial.accuracy == 1):
        return None
    if trial is None:
        return _TOO_FEW
    expected = wanted or is_named_as_category(field.name)
    count, guesses = len(trial.truth), trial.logits.argmax(axis=1)
    shares = np.bincount(data.labels, minlength=len(data.classes)) / len(data.labels)
    blind_loss = -float(np.log(shares[trial.truth]).mean())
    by_luck = float((np.bincount(trial.truth, minlength=len(shares))[guesses] / count).mean())
    if trial.loss > (1 - _LEAST_EXPLAINED) * blind_loss:
        return _UNTOLD
    luck = binom.sf(np.count_nonzero(guesses == trial.truth) - 1, count, by_luck)
    return _TOO_FEW if luck > (_MOST_LUCK_IF_EXPECTED if expected else _MOST_LUCK) else None
