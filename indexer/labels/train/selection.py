"""Chooses, trains and calibrates one field's predictor, by cross-validation."""

from dataclasses import replace

import numpy as np

from indexer.arrays import Floats, unit
from indexer.cores import Map
from indexer.features.embeddings.scales import on_own_scale
from indexer.labels.representations import Inputs
from indexer.labels.scorers import class_scores, softmax
from indexer.labels.train.classifiers import spread_over_classes
from indexer.labels.train.methods import ATTRIBUTES, Learner
from indexer.labels.train.rehearsals import (
    Allowance,
    allowance_for_singles,
    handicap_for_unseen,
    share_of_singles,
)
from indexer.labels.train.trials import (
    VALIDATED_ROWS,
    Fitter,
    TrainingSet,
    Trial,
    deal_folds,
    merit,
    represent,
    try_learner,
)
from indexer.store.predictors import Familiarity, Predictor, Scorer

_EXEMPLARS = 2000
_FEWEST_HELD_OUT = 4
# From this share on, one-image classes also have a say in the choice of learner.
_MANY_SINGLES = 0.1


def train_predictor(
    data: TrainingSet, inputs: Inputs, vocabulary: Floats, each: Map
) -> tuple[Predictor, Learner, Trial | None]:
    """The trial is None where too few images share a label to hold any out."""
    sample = spread_over_classes(data.labels, VALIDATED_ROWS, at_least=3)
    folds = deal_folds(data.labels[sample])

    def fitter_of(learner: Learner) -> Fitter:
        return Fitter(data, learner, inputs, vocabulary)

    def rehearse(trial: Trial) -> tuple[Trial, Allowance]:
        return trial, allowance_for_singles(
            fitter_of(trial.learner), sample, folds, trial.sharpness
        )

    trial, offsets = None, np.where(data.allowed, 0, -np.inf).astype(np.float32)
    if np.count_nonzero(folds >= 0) >= _FEWEST_HELD_OUT:
        trials = each(lambda learner: try_learner(fitter_of(learner), sample, folds), data.learners)
        ranked = sorted(trials, key=lambda trial: -merit(trial.logits, trial.truth))
        trial, share = ranked[0], share_of_singles(data.labels)
        if share and trial.learner.classifier != ATTRIBUTES:  # Descriptions make up for images.
            best_of_each = {trial.learner.classifier: trial for trial in reversed(ranked)}
            rivals = best_of_each.values() if share >= _MANY_SINGLES else [trial]
            trial, allowance = max(each(rehearse, rivals), key=lambda pair: pair[1].merit)
            offsets[np.bincount(data.labels) == 1] += allowance.offset
    fitter = fitter_of(trial.learner if trial else data.learners[0])
    scorer = fitter.fit(np.arange(len(data.rows)))
    sharpness = trial.sharpness if trial else _cautious_sharpness(fitter, scorer)
    if not data.seen.all():
        gain, offset = handicap_for_unseen(fitter, sample, folds, sharpness)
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


def _cautious_sharpness(fitter: Fitter, scorer: Scorer) -> float:
    """With nothing held out: be 95% sure of the taught images, and so less sure of others."""
    scores = class_scores(scorer, fitter.rows[:: len(fitter.rows) // 500 + 1])[:, fitter.data.seen]
    unit_scale = 1 / max(float(scores.std(axis=1).mean()), 1e-9)
    scales = unit_scale * np.geomspace(0.1, 30, 60)
    sure = (scale for scale in scales if softmax(scores * scale).max(axis=1).mean() >= 0.95)
    return float(next(sure, unit_scale))


def _familiarity(representation: str, inputs: Inputs, data: TrainingSet) -> Familiarity:
    """An image is usual if it is as near to a taught one as those are to each other."""
    rows = data.rows[spread_over_classes(data.labels, max(_EXEMPLARS, len(data.classes)))]
    exemplars = unit(represent(representation, inputs, rows))
    cosines = exemplars @ exemplars.T
    np.fill_diagonal(cosines, -1)
    usual = float(np.quantile(cosines.max(axis=1), 0.05))
    if representation == "embedding":  # Unrelated pictures have cosines of up to about 0.25.
        low, high = (on_own_scale(end, data.model) for end in (0.35, 0.55))
        usual = min(max(usual, low), high)
        strange = 0.55 * usual
    else:
        strange = usual - max(0.6 * (1 - usual), 0.05)
    return Familiarity(representation, strange, usual, exemplars.astype(np.float16))
