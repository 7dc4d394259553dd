"""The vectors that label predictors see, and the inputs that they are made from."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats, SignedBytes, unit
from indexer.labels.colour_histogram import colour_histogram
from indexer.labels.dense_words import PYRAMID_CELLS
from indexer.media.colour import to_grey

# A row an image. All but "pyramid", which needs the image file, come from what the index stores.
Inputs = Mapping[str, Floats]

_PIXELS_SIDE = 32


@dataclass(frozen=True)
class Representation:
    needs: frozenset[str]
    make: Callable[[Inputs], Floats]


def _plain(name: str) -> Representation:
    return Representation(frozenset([name]), lambda inputs: inputs[name])


def _blend(colour_share: float) -> Representation:
    def make(inputs: Inputs) -> Floats:
        parts = inputs["embedding"], np.sqrt(inputs["colour"])
        return np.hstack([parts[0] * (1 - colour_share) ** 0.5, parts[1] * colour_share**0.5])

    return Representation(frozenset(["embedding", "colour"]), make)


def _bag_of_words(inputs: Inputs) -> Floats:
    whole = inputs["pyramid"][:, : inputs["pyramid"].shape[1] // PYRAMID_CELLS]
    bag: Floats = whole / whole.sum(axis=1, keepdims=True)
    return bag


REPRESENTATIONS = {
    "embedding": _plain("embedding"),
    "colour": _plain("colour"),
    "embedding+colour": _blend(0.2),
    "colour+embedding": _blend(0.7),
    "pixels": _plain("pixels"),
    "motion": _plain("motion"),
    "pyramid": _plain("pyramid"),
    "words": Representation(frozenset(["pyramid"]), _bag_of_words),
}


def inputs_of(representations: Iterable[str]) -> set[str]:
    return {need for name in representations for need in REPRESENTATIONS[name].needs}


def stored_inputs(
    wanted: Collection[str],
    vectors: SignedBytes,
    motions: Bytes,
    thumbnails: Callable[[], Sequence[Bytes]],
) -> dict[str, Floats]:
    """`thumbnails` is called only if something is wanted of them."""
    inputs = {"embedding": unit(vectors)}
    if "motion" in wanted:
        inputs["motion"] = unit(motions)
    makers = {"colour": colour_histogram, "pixels": _pixel_vector}
    if names := makers.keys() & wanted:
        decoded = thumbnails()
        inputs |= {name: np.stack(list(map(makers[name], decoded))) for name in names}
    return inputs


def _pixel_vector(thumbnail: Bytes) -> Floats:
    grey = to_grey(thumbnail).astype(np.float32)
    small = cv2.resize(grey, (_PIXELS_SIDE, _PIXELS_SIDE), interpolation=cv2.INTER_AREA).ravel()
    return unit(small - small.mean())
