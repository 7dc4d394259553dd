"""Everything that is taken from a file's pixels, before it is encoded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import cv2
import numpy as np

from indexer.aliases import Box, Size, StrPath, T
from indexer.arrays import Bytes, SignedBytes
from indexer.errors import ModelError
from indexer.features.embeddings import EMBEDDINGS
from indexer.features.extractors import EXTRACTORS
from indexer.features.local import LocalFeatures
from indexer.features.motion import MotionCounter
from indexer.features.thumbnail import encode_thumbnail
from indexer.media.images import load_picture, naming
from indexer.media.parts import Contents, ImageSource, Part, PartKind, Picture
from indexer.media.reading import MOST_PARTS, kind_of, read_parts
from indexer.settings import FeatureSettings

_SMALLEST_SIDE = 256  # SIFT finds next to nothing in an icon until it is enlarged.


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
        self.embedding = _named(EMBEDDINGS, settings.model, "model")(model_dir, settings.model_side)
        self._extract = _named(EXTRACTORS, settings.extractor, "local extractor")

    def local(self, pixels: Bytes, limit: int) -> LocalFeatures:
        return self._extract(pixels, limit, self.settings.side)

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
