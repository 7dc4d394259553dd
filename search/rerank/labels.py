"""Class probabilities as a second descriptor: how far two images' labels agree."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from indexer.arrays import Floats, Ints
from indexer.labels.prediction import attribute_vectors, predict_picture
from indexer.store.columns import Guesses
from indexer.store.predictors import Predictor
from indexer.store.snapshot import Snapshot
from indexer.values import KIND_WORDS, words_of
from search.query import Query
from search.weights import WEIGHTS

# For each field that counts, the main one first: the square roots of its class probabilities.
LabelProfile = Mapping[str, Floats]
MainClaim = tuple[list[bool], int]  # The greatest is the main field's.


def claims_to_be_main(snapshot: Snapshot) -> dict[str, MainClaim]:
    return {name: _claim_to_be_main(each) for name, each in snapshot.predictors.by_field.items()}


def label_profile(
    snapshot: Snapshot, fields: Sequence[str], query: Query, twins: Mapping[int, str]
) -> LabelProfile:
    """`twins` are the positions of files with the query's bytes. Their given labels count."""
    predictors, guesses = {name: snapshot.predictors.by_field[name] for name in fields}, {}
    if twins and query.picture.part.box[2:] == query.picture.size:
        own = np.array(
            [min(twins, key=lambda position: (twins[position] not in query.own_paths, position))]
        )
        guesses = {name: snapshot.guesses(name, own) for name in predictors}
    if predictors and not any(guess.probabilities.any() for guess in guesses.values()):
        pixels = query.picture.pixels
        guesses = predict_picture(snapshot.predictors, pixels, query.vector, query.motion)
    return {name: _roots(guesses[name], len(p.classes)) for name, p in predictors.items()}


def label_terms(snapshot: Snapshot, profile: LabelProfile, positions: Ints) -> dict[str, Floats]:
    """The score's category and attribute terms."""
    if not profile:
        return {}
    category, attribute = np.zeros((2, len(positions)), np.float32)
    predictors = [snapshot.predictors.by_field[name] for name in profile]
    for predictor in predictors:
        guesses, ours = snapshot.guesses(predictor.name, positions), profile[predictor.name]
        overlap = (ours[guesses.classes] * np.sqrt(guesses.probabilities, dtype="f4")).sum(1)
        if predictor is predictors[0]:
            category += WEIGHTS.category * overlap
        else:
            attribute += WEIGHTS.other_fields / (len(predictors) - 1) * overlap
        if predictor.attributes:
            compute = partial(attribute_vectors, predictor.descriptions)
            vectors = snapshot.remember(("attribute vectors", predictor.name), compute)
            likeness = vectors @ (ours * np.abs(ours) @ vectors)
            attribute += WEIGHTS.described * guesses.expected(likeness)
    return {"category": category, "attribute": attribute}


def _claim_to_be_main(predictor: Predictor) -> MainClaim:
    """The main field says what a thing is: by its name, or else because it is the finest."""
    words = words_of(predictor.name)
    by_name = [words == ["category"], *(word in words for word in KIND_WORDS)]
    return by_name, len(predictor.classes)


def _roots(guesses: Guesses, classes: int) -> Floats:
    probabilities = np.bincount(guesses.classes[0], guesses.probabilities[0], classes)
    return np.asarray(np.sqrt(probabilities), np.float32)
