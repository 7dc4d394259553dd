"""Everything that is taken from an image's pixels, before any trained model is applied."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from indexer.arrays import SignedBytes
from indexer.features.embeddings.dinov2 import Embedder
from indexer.features.embeddings.pretrained import DINOV2_SMALL, NO_MODEL
from indexer.features.extractors.sift import LocalFeatures, extract_sift
from indexer.features.thumbnail import encode_thumbnail
from indexer.media.images import Box, ImageSource, Picture, load_picture

_SMALLEST_SIDE = 256  # SIFT finds next to nothing in an icon until it is enlarged.

STANDARD, COMPACT = PRESETS = ("standard", "compact")


@dataclass(frozen=True)
class FeatureSettings:
    """Fixed when an index is created, and stored with it."""

    model: str = DINOV2_SMALL
    preset: str = STANDARD
    side: int = 512  # the longer side at which local features are found
    keypoints: int = 900  # kept for verification
    keypoint_bits: int = 64
    posted: int = 480  # entered in the inverted file
    signature_bits: int = 128
    queried: int = 1000  # taken from a query, since two images do not agree on which are the best

    @classmethod
    def of(cls, model: str, preset: str = STANDARD) -> "FeatureSettings":
        if preset == COMPACT:
            return cls(model, preset, keypoints=360, posted=220, signature_bits=64)
        if model == NO_MODEL:  # Local features carry the whole search, so more are kept.
            return cls(model, preset, 640, 1400, 128, posted=1400, queried=1600)
        return cls(model, preset)


@dataclass(frozen=True)
class ImageFacts:
    digest: bytes
    size: tuple[int, int]
    taken: str | None


@dataclass(frozen=True)
class ImageFeatures:
    facts: ImageFacts
    working_size: tuple[int, int]  # the pixel grid of `local`
    local: LocalFeatures
    vector: SignedBytes  # empty with no model
    thumbnail: bytes


def working_picture(source: ImageSource, side: int, box: Box | None = None) -> Picture:
    """Decode an image at the size at which its features are found."""
    return enlarged(load_picture(source, side, box))


def enlarged(picture: Picture) -> Picture:
    zoom = _SMALLEST_SIDE / max(picture.pixels.shape[:2])
    if zoom <= 1:
        return picture
    height, width = (round(length * zoom) for length in picture.pixels.shape[:2])
    pixels = cv2.resize(picture.pixels, (width, height), interpolation=cv2.INTER_CUBIC)
    return replace(picture, pixels=np.asarray(pixels, np.uint8))


def embed(picture: Picture, embedder: Embedder | None) -> SignedBytes:
    return embedder.embed(picture.pixels) if embedder else np.zeros(0, np.int8)


def extract(path: str, settings: FeatureSettings, embedder: Embedder | None) -> ImageFeatures:
    return features_of(load_picture(path, settings.side), settings, embedder)


def features_of(
    picture: Picture, settings: FeatureSettings, embedder: Embedder | None
) -> ImageFeatures:
    picture = enlarged(picture)
    return ImageFeatures(
        ImageFacts(picture.digest or b"", picture.size, picture.taken),
        picture.grid,
        extract_sift(picture.pixels, max(settings.keypoints, settings.posted)),
        embed(picture, embedder),
        encode_thumbnail(picture.pixels),
    )
