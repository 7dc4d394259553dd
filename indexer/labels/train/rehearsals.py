"""Puts classes that have one image, or none, on a par with the others.

Cross-validation cannot try such a class. So other classes stand in for it, with images withheld.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar

from indexer.arrays import Bools, Floats, Ints
from indexer.labels.scorers import class_scores
from indexer.labels.train.classifiers import rank_in_class
from indexer.labels.train.trials import FOLDS, VALIDATED_ROWS, Fitter, in_turn, log_loss, merit

_ASKED_OF_A_CLASS = 10  # images, so that one large stand-in does not decide for all
_LARGEST_OFFSET = 8


class Rehearsal(NamedTuple):
    scores: Floats
    stand_ins: Bools  # for each class
    truth: Ints


class Allowance(NamedTuple):
    offset: float  # for the logits of the classes that have one image
    merit: float  # of the learner, with that offset


def share_of_singles(labels: Ints) -> float:
    """The share of new images to expect in one-image classes, if each is a typical class."""
    counts = np.unique(labels, return_counts=True)[1]
    expected = np.count_nonzero(counts == 1) * float(np.median(counts))
    return float(expected / (expected + counts[counts > 1].sum()))


def allowance_for_singles(fitter: Fitter, sample: Ints, folds: Ints, sharpness: float) -> Allowance:
    counts, share = np.bincount(fitter.data.labels), share_of_singles(fitter.data.labels)
    rehearsals = list(_rehearsals(fitter, sample, folds, np.flatnonzero(counts > 1), kept=1))
    logits = sharpness * np.concatenate([each.scores for each in rehearsals])
    truth = np.concatenate([each.truth for each in rehearsals])
    single = np.concatenate([np.tile(r.stand_ins, (len(r.truth), 1)) for r in rehearsals])
    single |= counts == 1
    scarce = single[np.arange(len(truth)), truth]
    halves = [(half, w) for half, w in ((scarce, share), (~scarce, 1 - share)) if half.any()]

    def loss(offset: float) -> float:
        return sum(w * log_loss((logits + offset * single)[h], truth[h]) for h, w in halves)

    offset = 0.0
    if len(halves) == 2:  # With one half missing, nothing balances it.
        offset = float(
            minimize_scalar(loss, bounds=(0, _LARGEST_OFFSET), options={"xatol": 0.05}).x
        )
    logits = logits + offset * single
    return Allowance(offset, sum(w * merit(logits[half], truth[half]) for half, w in halves))


def handicap_for_unseen(
    fitter: Fitter, sample: Ints, folds: Ints, sharpness: float
) -> tuple[float, float]:
    """The gain and the offset for the classes that are only described."""
    data = fitter.data
    described = np.flatnonzero(data.seen & ~np.isnan(data.descriptions).any(axis=1))
    if len(described) <= 2:
        return 1.0, 0.0
    rehearsals = list(_rehearsals(fitter, sample, folds, described, kept=0))

    def loss(parameters: "np.ndarray") -> float:
        gain, offset = np.exp(parameters[0]), parameters[1]
        total = 0.01 * float(parameters @ parameters) / len(rehearsals)
        for scores, hidden, truth in rehearsals:
            logits = sharpness * scores * np.where(hidden, gain, 1) + offset * hidden
            logits[:, ~data.seen] = -np.inf
            halves = (hidden[truth], ~hidden[truth])
            total += sum(log_loss(logits[half], truth[half]) for half in halves if half.any())
        return total

    best = minimize(loss, [0, 0], bounds=[(-1.5, 1.5), (-20, 20)], method="Powell").x
    # With no seen image to hold out, nothing balances the offset.
    return float(np.exp(best[0])), float(best[1]) if (folds >= 0).any() else 0.0


def _rehearsals(
    fitter: Fitter, sample: Ints, folds: Ints, candidates: Ints, kept: int
) -> Iterator[Rehearsal]:
    """Each candidate class stands in once, with only `kept` of its images to learn from."""
    labels = fitter.data.labels[sample]
    rank = rank_in_class(labels)
    for fold, classes in enumerate(in_turn(np.random.default_rng(0).permutation(candidates))):
        stand_ins = np.isin(np.arange(len(fitter.data.classes)), classes)
        withheld = np.where(stand_ins[labels], rank >= kept, folds == fold)
        asked = sample[withheld & ~(stand_ins[labels] & (rank >= kept + _ASKED_OF_A_CLASS))]
        asked = asked[:: len(asked) // (VALIDATED_ROWS // FOLDS) + 1]
        scores = class_scores(fitter.fit(sample[~withheld]), fitter.rows[asked])
        yield Rehearsal(scores, stand_ins, fitter.data.labels[asked])
