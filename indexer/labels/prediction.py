"""Predicts the labels of images."""

from collections.abc import Mapping, Sequence

import numpy as np

from indexer.arrays import Bytes, Floats, SignedBytes, unit
from indexer.features.motion import MOTION_SIZE
from indexer.features.thumbnail import decode_thumbnail, encode_thumbnail
from indexer.labels.dense_words import spatial_pyramid
from indexer.labels.representations import REPRESENTATIONS, Inputs, inputs_of, stored_inputs
from indexer.labels.scorers import class_scores, softmax
from indexer.store.columns import KEPT_CLASSES, Guesses
from indexer.store.predictors import Familiarity, Predictor, Predictors

Known = Sequence[Mapping[str, str]]  # the given labels of each image, by field


def needed_inputs(predictors: Predictors) -> set[str]:
    each = predictors.by_field.values()
    return inputs_of(r for p in each for r in (p.representation, p.familiarity.representation))


def predict(predictors: Predictors, inputs: Inputs, given: Known) -> dict[str, Guesses]:
    """The `given` labels win, and inform the other fields."""
    each, guesses = predictors.by_field.values(), {}
    logits = {predictor.name: _logits(predictor, inputs) for predictor in each}
    alone = {p.name: _with_given(p, softmax(logits[p.name]), given) for p in each}
    for predictor in each:
        hints = sum(np.log(alone[other] @ lift) for other, lift in predictor.context.items())
        chances = softmax(logits[predictor.name] + predictor.context_weight * hints)
        chances *= _familiar(predictor.familiarity, inputs)[:, None]
        chances = _with_given(predictor, chances, given)
        best = np.argsort(-chances, axis=1, kind="stable")[:, :KEPT_CLASSES]
        guess = guesses[predictor.name] = Guesses.none(len(given))
        guess.classes[:, : best.shape[1]] = best
        guess.probabilities[:, : best.shape[1]] = np.take_along_axis(chances, best, axis=1)
    return guesses


def predict_picture(
    predictors: Predictors, pixels: Bytes, vector: SignedBytes, motion: Bytes | None
) -> dict[str, Guesses]:
    """For a picture outside the index, from what the index would have stored of it."""
    needs = needed_inputs(predictors)
    moves = np.zeros(MOTION_SIZE, np.uint8) if motion is None else motion
    inputs = stored_inputs(
        needs, vector[None], moves[None], lambda: [decode_thumbnail(encode_thumbnail(pixels))]
    )
    if "pyramid" in needs:
        inputs["pyramid"] = spatial_pyramid(pixels, predictors.dense_vocabulary)[None]
    return predict(predictors, inputs, [{}])


def attribute_vectors(descriptions: Floats) -> Floats:
    """Descriptions (classes, attributes) as centred unit vectors. A row of NaN becomes zero."""
    described = descriptions[~np.isnan(descriptions).any(axis=1)]
    shifted = descriptions - described.min(axis=0).clip(max=0)
    top = np.nanmax(shifted, axis=0)
    # Shares and percentages are comparable as they are; grams and metres are not.
    scale = top.max() if top.max() <= 100 and np.median(top) > top.max() / 10 else top
    rooted = np.sqrt(shifted / np.maximum(scale, 1e-9))
    return unit(np.nan_to_num(rooted - np.nanmean(rooted, axis=0)))


def _logits(predictor: Predictor, inputs: Inputs) -> Floats:
    scores = class_scores(predictor.scorer, REPRESENTATIONS[predictor.representation].make(inputs))
    logits: Floats = scores * predictor.sharpness + predictor.offsets
    return logits


def _familiar(familiarity: Familiarity, inputs: Inputs) -> Floats:
    rows = unit(REPRESENTATIONS[familiarity.representation].make(inputs))
    nearest = (rows @ familiarity.float_exemplars.T).max(axis=1)
    ends = [familiarity.strange, familiarity.usual]
    return np.asarray(np.interp(nearest, ends, [0.02, 1]), np.float32)


def _with_given(predictor: Predictor, probabilities: Floats, given: Known) -> Floats:
    for row, known in zip(probabilities, given, strict=True):
        if (number := predictor.number_of.get(known.get(predictor.name, ""))) is not None:
            row[:] = 0
            row[number] = 1
    return probabilities
