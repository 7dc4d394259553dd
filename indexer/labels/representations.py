"""The vectors that label predictors see, and the raw materials that they are made from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats, SignedBytes
from indexer.labels.colour_histogram import colour_histogram
from indexer.labels.dense_words import PYRAMID_CELLS

# A row an image. All but "pyramid", which needs the image file, come from what the index stores.
Materials = Mapping[str, Floats]

_PIXELS_SIDE = 32


@dataclass(frozen=True)
class Representation:
    needs: frozenset[str]
    make: Callable[[Materials], Floats]


def _plain(material: str) -> Representation:
    return Representation(frozenset([material]), lambda materials: materials[material])


def _blend(colour_share: float) -> Representation:
    def make(materials: Materials) -> Floats:
        parts = materials["embedding"], np.sqrt(materials["colour"])
        return np.hstack([parts[0] * (1 - colour_share) ** 0.5, parts[1] * colour_share**0.5])

    return Representation(frozenset(["embedding", "colour"]), make)


def _bag_of_words(materials: Materials) -> Floats:
    whole = materials["pyramid"][:, : materials["pyramid"].shape[1] // PYRAMID_CELLS]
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


def stored_materials(
    wanted: Collection[str],
    vectors: SignedBytes,
    motions: Bytes,
    thumbnails: Callable[[], Sequence[Bytes]],
) -> dict[str, Floats]:
    """`thumbnails` is called only if something is wanted of them."""
    materials = {"embedding": unit(vectors)}
    if "motion" in wanted:
        materials["motion"] = unit(motions)
    makers = {"colour": colour_histogram, "pixels": _pixel_vector}
    if names := makers.keys() & wanted:
        decoded = thumbnails()
        materials |= {name: np.stack(list(map(makers[name], decoded))) for name in names}
    return materials


def unit(vectors: "np.ndarray") -> Floats:
    values = vectors.astype(np.float32)
    scaled: Floats = values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-9)
    return scaled


def _pixel_vector(thumbnail: Bytes) -> Floats:
    grey = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2GRAY).astype(np.float32)
    small = cv2.resize(grey, (_PIXELS_SIDE, _PIXELS_SIDE), interpolation=cv2.INTER_AREA).ravel()
    return unit(small - small.mean())
