"""Everything that is taken from a file's pixels, before it is encoded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from indexer.arrays import SignedBytes, Size, StrPath, T
from indexer.errors import ModelError
from indexer.features.embeddings import DINOV2_SMALL, EMBEDDINGS, NO_MODEL
from indexer.features.extractors import EXTRACTORS, ROOT_SIFT
from indexer.features.local import LocalFeatures
from indexer.features.motion import MotionCounter
from indexer.features.thumbnail import encode_thumbnail
from indexer.media.images import load_picture, naming
from indexer.media.parts import Box, Contents, ImageSource, Part, PartKind, Picture
from indexer.media.reading import MOST_PARTS, kind_of, read_parts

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
    extractor: str = ROOT_SIFT

    @classmethod
    def of(cls, model: str, preset: str = STANDARD) -> "FeatureSettings":
        if preset == COMPACT:
            return cls(model, preset, keypoints=360, posted=220, signature_bits=64)
        if model == NO_MODEL:  # Local features carry the whole search, so more are kept.
            return cls(model, preset, 640, 1400, 128, posted=1400, queried=1600)
        return cls(model, preset)


@dataclass(frozen=True)
class PartFeatures:
    part: Part
    working_size: Size  # the pixel grid of `local`
    local: LocalFeatures
    vector: SignedBytes  # empty with no model
    thumbnail: bytes


class FeatureExtractor:
    """The embedding and the local extractor that an index's settings name."""

    def __init__(self, settings: FeatureSettings, model_dir: StrPath | None = None) -> None:
        self.settings = settings
        self.embedding = _named(EMBEDDINGS, settings.model, "model")(model_dir)
        self.local = _named(EXTRACTORS, settings.extractor, "local extractor")

    def of_picture(self, picture: Picture) -> PartFeatures:
        picture, settings = enlarged(picture), self.settings
        local = self.local(picture.pixels, max(settings.keypoints, settings.posted))
        vector, thumbnail = self.embedding.embed(picture.pixels), encode_thumbnail(picture.pixels)
        return PartFeatures(picture.part, picture.grid, local, vector, thumbnail)


def read_with_motion(
    source: ImageSource, side: int, use: Callable[[Picture], T], most: int = MOST_PARTS
) -> Contents[T]:
    """As `read_parts`, and with the motion of a file whose parts are frames."""
    counter = MotionCounter()
    contents = read_parts(source, side, use, most, counter.add)
    moves = kind_of(source) is PartKind.FRAME
    return replace(contents, motion=counter.histogram()) if moves else contents


def working_picture(source: ImageSource, side: int, box: Box | None = None) -> Picture:
    """Decode a still that the user has named, at the size at which its features are found."""
    with naming(source):
        return enlarged(load_picture(source, side, box))


def enlarged(picture: Picture) -> Picture:
    zoom = _SMALLEST_SIDE / max(picture.pixels.shape[:2])
    if zoom <= 1:
        return picture
    height, width = (round(length * zoom) for length in picture.pixels.shape[:2])
    pixels = cv2.resize(picture.pixels, (width, height), interpolation=cv2.INTER_CUBIC)
    return replace(picture, pixels=np.asarray(pixels, np.uint8))


def _named(known: Mapping[str, T], name: str, what: str) -> T:
    if name not in known:
        raise ModelError(
            f"The index was built with the {what} {name!r}, and this Lookalike has only "
            f"{' and '.join(known)}. Upgrade Lookalike, or build a new index."
        )
    return known[name]
