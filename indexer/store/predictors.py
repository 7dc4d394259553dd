"""Trained label predictors as plain arrays, and their file. indexer.labels gives them meaning."""

import json
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from indexer.arrays import Floats
from indexer.store.array_file import read_file, write_file
from indexer.store.files import IndexFolder, StoredFile

_ARRAYS = ("weights", "bias", "projection", "basis", "offsets", "exemplars", "descriptions")


def _nothing() -> Floats:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True)
class Scorer:
    """Project, compare with a basis, then weigh. Either of the first two steps may be absent."""

    weights: Floats  # (dimensions or basis rows, classes)
    bias: Floats  # (classes,)
    projection: Floats = field(default_factory=_nothing)
    basis: Floats = field(default_factory=_nothing)
    distance: str = "euclidean"
    gamma: float = 0.0
    neighbours: int = 0  # If set, only so many basis rows vote, the nearer the louder.


@dataclass(frozen=True)
class Familiarity:
    """Tells how much an image is like any that the predictor was trained on."""

    representation: str
    strange: float  # a nearest cosine at or below this gives 0
    usual: float  # and one at or above this gives 1
    exemplars: "np.ndarray"  # (n, dimensions) float16 unit vectors

    @cached_property
    def float_exemplars(self) -> Floats:
        return self.exemplars.astype(np.float32)


@dataclass(frozen=True)
class Predictor:
    name: str
    classes: list[str]
    representation: str
    scorer: Scorer
    sharpness: float  # turns scores into calibrated logits
    offsets: Floats  # added to the logits; -inf for a class that is never predicted
    familiarity: Familiarity
    attributes: list[str]
    descriptions: Floats  # (classes, attributes)
    # For each other field: how much likelier each of its classes makes each of ours.
    context: dict[str, Floats] = field(default_factory=dict)
    context_weight: float = 0.0

    @cached_property
    def number_of(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}


@dataclass(frozen=True)
class Training:
    """The outcome of a field's last training, kept so that it need not be repeated."""

    fingerprint: str
    learner: tuple[str, str]  # its representation and its classifier
    accuracy: float | None  # in percent
    note: str | None
    held_out: "np.ndarray"  # the rows of the training set that were tried
    logits: "np.ndarray"  # for those, in float16


@dataclass(frozen=True)
class Predictors:
    by_field: dict[str, Predictor] = field(default_factory=dict)
    dense_vocabulary: Floats = field(default_factory=_nothing)  # for spatial pyramids
    trainings: dict[str, Training] = field(default_factory=dict)  # also of fields not predicted


def write_predictors(folder: IndexFolder, predictors: Predictors) -> StoredFile:
    arrays, headers = {"dense_vocabulary": predictors.dense_vocabulary}, []
    for number, predictor in enumerate(predictors.by_field.values()):
        scorer, familiar = predictor.scorer, predictor.familiarity
        own = [scorer.weights, scorer.bias, scorer.projection, scorer.basis]
        own += [predictor.offsets, familiar.exemplars, predictor.descriptions]
        arrays |= {f"{number}/{name}": array for name, array in zip(_ARRAYS, own, strict=True)}
        arrays |= {f"{number}/context/{name}": lift for name, lift in predictor.context.items()}
        header = {
            "field": predictor.name,
            "classes": predictor.classes,
            "representation": predictor.representation,
            "distance": scorer.distance,
            "gamma": scorer.gamma,
            "neighbours": scorer.neighbours,
            "sharpness": predictor.sharpness,
            "familiarity": [familiar.representation, familiar.strange, familiar.usual],
            "attributes": predictor.attributes,
            "context": list(predictor.context),
            "context_weight": predictor.context_weight,
        }
        headers.append(header)
    outcomes = {}
    for name, each in predictors.trainings.items():
        outcomes[name] = each.fingerprint, each.learner, each.accuracy, each.note
        arrays |= {f"held_out/{name}": each.held_out, f"logits/{name}": each.logits}
    texts = {"headers": json.dumps(headers), "trainings": json.dumps(outcomes)}
    encoded = {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
    return write_file(folder, "model", encoded | arrays)


def read_predictors(folder: IndexFolder, file: StoredFile) -> Predictors:
    arrays, by_field = read_file(folder, file, "predictors"), {}
    for number, header in enumerate(json.loads(arrays["headers"].tobytes())):
        weights, bias, projection, basis, offsets, exemplars, descriptions = (
            arrays[f"{number}/{name}"] for name in _ARRAYS
        )
        comparison = header["distance"], header["gamma"], header["neighbours"]
        familiar_in, strange, usual = header["familiarity"]
        by_field[header["field"]] = Predictor(
            header["field"],
            header["classes"],
            header["representation"],
            Scorer(weights, bias, projection, basis, *comparison),
            header["sharpness"],
            offsets,
            Familiarity(familiar_in, strange, usual, exemplars),
            header["attributes"],
            descriptions,
            {name: arrays[f"{number}/context/{name}"] for name in header["context"]},
            header["context_weight"],
        )
    trainings = {}
    for name, outcome in json.loads(arrays["trainings"].tobytes()).items():
        fingerprint, learner, accuracy, note = outcome
        tried = arrays[f"held_out/{name}"], arrays[f"logits/{name}"]
        trainings[name] = Training(fingerprint, tuple(learner), accuracy, note, *tried)
    return Predictors(by_field, arrays["dense_vocabulary"], trainings)
