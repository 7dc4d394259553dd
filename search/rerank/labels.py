"""The bank of classifier scores as a second descriptor: how far two images' labels agree."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.features.motion import MOTION_SIZE
from indexer.features.thumbnail import decode_thumbnail, encode_thumbnail
from indexer.labels.dense_words import spatial_pyramid
from indexer.labels.prediction import Guesses, Labeller, Predictor
from indexer.labels.representations import stored_materials
from indexer.store.snapshot import Snapshot
from indexer.values import KIND_WORDS, words_of
from search.query import Query

_CATEGORY_WEIGHT = 1.0
_ATTRIBUTE_WEIGHT = 0.15  # shared by the other fields
_DESCRIPTION_WEIGHT = 0.15


@dataclass(frozen=True)
class Beliefs:
    """For each learned field, the square roots of an image's class probabilities."""

    roots: Mapping[str, Floats]

    def agreement(self, snapshot: Snapshot, positions: Ints) -> dict[str, Floats]:
        """The score's category and attribute terms."""
        terms = {name: np.zeros(len(positions), np.float32) for name in ("category", "attribute")}
        if snapshot.labeller is None or not self.roots:
            return terms
        predictors = snapshot.labeller.predictors
        main = main_field(snapshot.labeller)
        for predictor in predictors:
            guesses, ours = snapshot.guesses(predictor.name, positions), self.roots[predictor.name]
            overlap = (ours[guesses.classes] * np.sqrt(guesses.probabilities, dtype="f4")).sum(1)
            if predictor is main:
                terms["category"] += _CATEGORY_WEIGHT * overlap
            else:
                terms["attribute"] += _ATTRIBUTE_WEIGHT / (len(predictors) - 1) * overlap
            if predictor.attributes:
                kin = predictor.kinship @ (ours * np.abs(ours) @ predictor.kinship)
                terms["attribute"] += _DESCRIPTION_WEIGHT * guesses.expected(kin)
        return terms


def main_field(labeller: Labeller) -> Predictor:
    """The field that says what a thing is: by its name, or else the finest."""

    def claim(predictor: Predictor) -> tuple[list[bool], int]:
        words = words_of(predictor.name)
        return [words == ["category"], *(word in words for word in KIND_WORDS)], len(
            predictor.classes
        )

    return max(labeller.predictors, key=claim)


def believe(
    snapshot: Snapshot, query: Query, twins: Mapping[int, str], motion: Bytes | None = None
) -> Beliefs:
    """`twins` are the positions of files with the query's bytes. Their given labels count."""
    labeller = snapshot.labeller
    if labeller is None:
        return Beliefs({})
    guesses = None
    if twins and query.picture.region[2:] == query.picture.size:
        own = np.array([min(twins, key=lambda position: (twins[position] != query.path, position))])
        guesses = {p.name: snapshot.guesses(p.name, own) for p in labeller.predictors}
    if guesses is None or not any(guess.probabilities.any() for guess in guesses.values()):
        guesses = _guess(
            labeller, query, np.zeros(MOTION_SIZE, np.uint8) if motion is None else motion
        )
    return Beliefs({p.name: _roots(guesses[p.name], len(p.classes)) for p in labeller.predictors})


def _guess(labeller: Labeller, query: Query, motion: Bytes) -> dict[str, Guesses]:
    pixels = query.picture.pixels
    materials = stored_materials(
        labeller.needs,
        query.vector[None],
        motion[None],
        lambda: [decode_thumbnail(encode_thumbnail(pixels))],
    )
    if "pyramid" in labeller.needs:
        materials["pyramid"] = spatial_pyramid(pixels, labeller.dense_vocabulary)[None]
    return labeller.guess(materials, [{}])


def _roots(guesses: Guesses, classes: int) -> Floats:
    probabilities = np.bincount(guesses.classes[0], guesses.probabilities[0], classes)
    return np.asarray(np.sqrt(probabilities), np.float32)
