"""Trained label predictors, as plain arrays."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from indexer.arrays import Floats
from indexer.labels.representations import REPRESENTATIONS, Materials, unit
from indexer.labels.scorers import Scorer, softmax

KEPT_CLASSES = 8


class Guesses(NamedTuple):
    """One field's likeliest classes for some images, the best first."""

    classes: "np.ndarray"  # (n, KEPT_CLASSES) uint16
    probabilities: "np.ndarray"  # the same shape, float16; calibrated, and low for a stranger
    given: "np.ndarray"  # (n,) bool

    @classmethod
    def none(cls, count: int) -> "Guesses":
        shape = (count, KEPT_CLASSES)
        return cls(np.zeros(shape, np.uint16), np.zeros(shape, np.float16), np.zeros(count, bool))

    def expected(self, per_class: "np.ndarray") -> Floats:
        """The mean of a value that each class has, weighted by probability."""
        weighted = per_class[self.classes] * self.probabilities.astype(np.float32)
        values: Floats = weighted.sum(axis=1)
        return values

    def named(self, field: str) -> dict[str, "np.ndarray"]:
        """The arrays under the names that they are stored by."""
        return {f"{part}/{field}": array for part, array in self._asdict().items()}


@dataclass(frozen=True)
class Familiarity:
    """Tells how much an image is like any that the predictor was taught with."""

    representation: str
    exemplars: "np.ndarray"  # (n, dimensions) float16 unit vectors
    strange: float  # a nearest cosine at or below this gives 0
    usual: float  # and one at or above this gives 1

    @cached_property
    def _exemplars(self) -> Floats:
        return self.exemplars.astype(np.float32)

    def of(self, materials: Materials) -> Floats:
        rows = unit(REPRESENTATIONS[self.representation].make(materials))
        nearest = (rows @ self._exemplars.T).max(axis=1)
        return np.asarray(np.interp(nearest, [self.strange, self.usual], [0.02, 1]), np.float32)


@dataclass(frozen=True)
class Predictor:
    name: str
    classes: list[str]
    representation: str
    scorer: Scorer
    sharpness: float  # turns scores into calibrated logits
    offsets: Floats  # added to the logits; -inf for a class that is never predicted
    familiarity: Familiarity
    # For each other field: how much likelier each of its classes makes each of ours.
    context: dict[str, Floats] = field(default_factory=dict)
    context_weight: float = 0.0
    attributes: list[str] = field(default_factory=list)
    descriptions: Floats = field(default_factory=lambda: np.zeros((0, 0), np.float32))

    def logits(self, materials: Materials) -> Floats:
        scores = self.scorer.scores(REPRESENTATIONS[self.representation].make(materials))
        logits: Floats = scores * self.sharpness + self.offsets
        return logits

    @cached_property
    def kinship(self) -> Floats:
        """A unit vector for each class; alike where the descriptions are."""
        return attribute_vectors(self.descriptions)

    @cached_property
    def number_of(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}


@dataclass(frozen=True)
class Labeller:
    predictors: list[Predictor]
    dense_vocabulary: Floats  # empty unless a predictor needs spatial pyramids

    @cached_property
    def needs(self) -> frozenset[str]:
        used = (
            r for p in self.predictors for r in (p.representation, p.familiarity.representation)
        )
        return frozenset().union(*(REPRESENTATIONS[name].needs for name in used))

    def guess(self, materials: Materials, given: Sequence[Mapping[str, str]]) -> dict[str, Guesses]:
        """`given` holds each image's known labels, which win, and inform the other fields."""
        logits = {predictor.name: predictor.logits(materials) for predictor in self.predictors}
        alone = {p.name: _with_given(p, softmax(logits[p.name]), given) for p in self.predictors}
        guesses = {}
        for predictor in self.predictors:
            hints = sum(np.log(alone[other] @ lift) for other, lift in predictor.context.items())
            probabilities = softmax(logits[predictor.name] + predictor.context_weight * hints)
            probabilities *= predictor.familiarity.of(materials)[:, None]
            probabilities = _with_given(predictor, probabilities, given)
            best = np.argsort(-probabilities, axis=1, kind="stable")[:, :KEPT_CLASSES]
            guess = guesses[predictor.name] = Guesses.none(len(given))
            guess.classes[:, : best.shape[1]] = best
            guess.probabilities[:, : best.shape[1]] = np.take_along_axis(
                probabilities, best, axis=1
            )
            guess.given[:] = [predictor.name in known for known in given]
        return guesses

    def to_arrays(self) -> dict[str, "np.ndarray"]:
        """The arrays by number, and a JSON outline of everything that refers to them."""
        arrays: dict[str, np.ndarray] = {}

        def outline(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                arrays[str(len(arrays))] = value
                return {"array": str(len(arrays) - 1)}
            return {"parts": [[part.name, getattr(value, part.name)] for part in fields(value)]}

        text = json.dumps(self, default=outline)
        return {"outline": np.frombuffer(text.encode(), np.uint8), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, "np.ndarray"]) -> "Labeller":
        def parts(outline: dict[str, Any]) -> dict[str, Any]:
            return {
                name: arrays[value["array"]] if _is_array(value) else value
                for name, value in outline["parts"]
            }

        def predictor(found: dict[str, Any]) -> Predictor:
            found["scorer"] = Scorer(**parts(found["scorer"]))
            found["familiarity"] = Familiarity(**parts(found["familiarity"]))
            found["context"] = {name: arrays[v["array"]] for name, v in found["context"].items()}
            return Predictor(**found)

        whole = parts(json.loads(arrays["outline"].tobytes()))
        return cls([predictor(parts(p)) for p in whole["predictors"]], whole["dense_vocabulary"])


def attribute_vectors(descriptions: Floats) -> Floats:
    """Descriptions (classes, attributes) as centred unit vectors. A row of NaN becomes zero."""
    described = descriptions[~np.isnan(descriptions).any(axis=1)]
    shifted = descriptions - described.min(axis=0).clip(max=0)
    top = np.nanmax(shifted, axis=0)
    # Shares and percentages are comparable as they are; grams and metres are not.
    scale = top.max() if top.max() <= 100 and np.median(top) > top.max() / 10 else top
    rooted = np.sqrt(shifted / np.maximum(scale, 1e-9))
    return unit(np.nan_to_num(rooted - np.nanmean(rooted, axis=0)))


def _is_array(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("array"), str)


def _with_given(
    predictor: Predictor, probabilities: Floats, given: Sequence[Mapping[str, str]]
) -> Floats:
    for row, known in zip(probabilities, given, strict=True):
        if (number := predictor.number_of.get(known.get(predictor.name, ""))) is not None:
            row[:] = 0
            row[number] = 1
    return probabilities
