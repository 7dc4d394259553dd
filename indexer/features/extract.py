"""Everything that is taken from a file's pixels, before it is encoded."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from types import MappingProxyType

import cv2
import numpy as np

from indexer.aliases import Box, Size, StrPath, T
from indexer.arrays import Bytes, Floats, SignedBytes
from indexer.choices import LOW_DETAIL
from indexer.cores import Map
from indexer.errors import ModelError
from indexer.features.embeddings import EMBEDDINGS
from indexer.features.extractors import EXTRACTORS
from indexer.features.local import LocalFeatures
from indexer.features.motion import MotionCounter
from indexer.features.quotas import tile_quotas
from indexer.features.thumbnail import encode_thumbnail
from indexer.media.images import naming
from indexer.media.pages import load_picture, open_pages
from indexer.media.paging import read_page
from indexer.media.parts import Contents, ImageSource, Part, Picture
from indexer.media.reading import read_parts
from indexer.media.tiles import TILE_PIXELS
from indexer.media.video import is_video
from indexer.settings import FeatureSettings

_FEWEST_TILE_FEATURES = 8  # A tile with fewer is blank, and could prove nothing.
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

    def __reduce__(self) -> tuple[object, ...]:
        return extractor_for, (self.settings,)

    def local(self, pixels: Bytes, limit: int) -> LocalFeatures:
        return self._extract(pixels, limit, self.settings.side, None)

    def local_of_tile(self, tile: Picture, quotas: Floats) -> LocalFeatures:
        return self._extract(tile.pixels, round(float(quotas.sum())), TILE_PIXELS, quotas)

    def of_tiles(
        self, page: Picture, features: float, each: Map = map
    ) -> list[tuple[Picture, LocalFeatures]]:
        """The tiles that are not blank, with up to so many `features` on average."""
        pairs = zip(page.tiles, tile_quotas(page.tiles, features), strict=True)
        found = zip(page.tiles, each(lambda pair: self.local_of_tile(*pair), pairs), strict=True)
        return [(tile, local) for tile, local in found if len(local) >= _FEWEST_TILE_FEATURES]

    def of_page(self, picture: Picture) -> list[PartFeatures]:
        """The whole, and then its tiles. These share its embedding, the costliest step."""
        whole = self.of_picture(picture)
        return [whole] + [
            PartFeatures(tile.part, tile.grid, local, whole.vector, encode_thumbnail(tile.pixels))
            for tile, local in self.of_tiles(picture, self.settings.tile_features)
        ]

    def of_picture(self, picture: Picture) -> PartFeatures:
        picture, settings = enlarged(picture), self.settings
        local = self.local(picture.pixels, max(settings.keypoints, settings.posted))
        vector, thumbnail = self.embedding.embed(picture.pixels), encode_thumbnail(picture.pixels)
        return PartFeatures(picture.part, picture.grid, local, vector, thumbnail)


def extractor_for(settings: FeatureSettings, model_dir: StrPath | None = None) -> FeatureExtractor:
    """One that lasts as long as the process, and so loads its model only once."""
    return _lasting_extractor(settings, os.fspath(model_dir or "") or None)


_lasting_extractor = lru_cache(maxsize=4)(FeatureExtractor)


def read_with_motion(
    source: ImageSource,
    side: int,
    use: Callable[[Picture], T],
    sample: int | None = None,
    detail: str = LOW_DETAIL,
    done: Mapping[float, T] = MappingProxyType({}),
) -> Contents[T]:
    """As `read_parts`, and with the motion of a video."""
    counter = MotionCounter()
    contents = read_parts(source, side, use, sample, counter.add, detail, done)
    return replace(contents, motion=counter.histogram()) if is_video(source) else contents


def working_picture(
    source: ImageSource, side: int, box: Box | None = None, page: int = 1, detail: str = LOW_DETAIL
) -> Picture:
    """Decode a page that the user has named, at the size at which its features are found."""
    with naming(source):
        if box is not None:
            return enlarged(load_picture(source, side, box, page))
        with open_pages(source) as pages:
            return enlarged(replace(read_page(pages, page, side, detail), digest=pages.digest))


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
