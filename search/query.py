"""Describes what is searched for, in terms that every index of one model shares."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from indexer.access.files import FileSource, InMemory
from indexer.aliases import Box, StrPath
from indexer.arrays import Bytes, SignedBytes, to_int8, unit
from indexer.choices import LOW_DETAIL, NO_MODEL
from indexer.cores import Helpers, lending_cores
from indexer.errors import InputError
from indexer.features.embeddings.siglip import TextTower
from indexer.features.extract import (
    FeatureExtractor,
    enlarged,
    read_with_motion,
    working_picture,
)
from indexer.features.local import LocalFeatures
from indexer.media.images import explained, naming, path_of, pixel_digest
from indexer.media.moments import Moment, load_moment
from indexer.media.negatives import negative_of
from indexer.media.parts import ImageSource, NamedFile, Picture
from indexer.media.tiles import cut
from indexer.media.video import FULL_SIDE, is_video
from indexer.saliency.methods import default_method, subject_box
from indexer.settings import FeatureSettings
from search.weights import WEIGHTS

_CLIP_FRAMES = 5  # The one nearest the middle stands for the clip.
_TILE_FEATURES = 0.8  # of those of a whole query, on average
_REGION_SHARE = 0.5  # A larger box than this share of the query only trims it.


@dataclass(frozen=True)
class Query:
    source: ImageSource
    picture: Picture
    local: LocalFeatures
    embedding: Callable[[], SignedBytes]  # waits for it, if other threads are still at work on it
    extractor: FeatureExtractor  # for further pictures that the search may come to read
    boxed: bool = False  # by the user
    motion: Bytes | None = None  # A clip has one, and is ranked by it, with no proof.
    tiles: Sequence["Query"] = ()  # of a large page
    is_tile: bool = False
    is_negative: bool = False  # Its tones are the inverse of its file's.

    @property
    def vector(self) -> SignedBytes:
        return self.embedding()

    def with_vector(self, vector: SignedBytes) -> "Query":
        return replace(self, embedding=partial(np.asarray, vector))

    def detached(self) -> "Query":
        """As another machine can take it: finished, and with the bytes of its file."""
        source = self.source
        if self.motion is not None:  # Nothing reads a clip again.
            source = InMemory(path_of(source) or "", b"")
        elif isinstance(source, str | os.PathLike | FileSource):
            with naming(source), explained(0):
                source = InMemory.of(
                    source if isinstance(source, FileSource) else os.fspath(source)
                )
        elif isinstance(source, Image.Image):
            source = source.copy()  # One that came from a file cannot always be pickled.
        whole = replace(self.with_vector(self.vector), source=source)
        tiles = [replace(tile, source=source, embedding=whole.embedding) for tile in self.tiles]
        return replace(whole, tiles=tiles)

    @property
    def own_paths(self) -> tuple[str, ...]:
        return (path, os.path.realpath(path)) if (path := path_of(self.source)) else ()

    @property
    def is_region(self) -> bool:
        """Whether the user asked for one thing in the picture, whatever lies around it."""
        (*_, width, height), size = self.picture.part.box, self.picture.size
        return self.boxed and width * height <= _REGION_SHARE * size[0] * size[1]

    @property
    def both_ways(self) -> tuple[LocalFeatures, LocalFeatures]:
        return self.local, self.local.mirrored(self.picture.grid[0])


class Describer:
    """Loads each model when it is first needed. Safe to share between threads."""

    def __init__(self, settings: FeatureSettings, model_dir: StrPath | None) -> None:
        self.extractor = FeatureExtractor(settings, model_dir)
        self.text_tower = TextTower(model_dir)
        self._settings, self._model_dir = settings, model_dir

    def describe(
        self,
        source: ImageSource,
        box: Box | None = None,
        focus: bool = False,
        helpers: Helpers | None = None,
        stored: Callable[[bytes], SignedBytes | None] = lambda _: None,
        page: int = 1,
        detail: str = LOW_DETAIL,
        hash_pixels: bool = False,
        at: float | None = None,
    ) -> Query:
        """With `helpers`, the embedding is made beside whatever is done before it is used.

        It is not made at all for a file whose digest has one `stored`. An image with no file has
        a digest only with `hash_pixels`, since only one that was put by key can share it.
        With a box, focus or time, a video's frame is the query, as if it were a still.
        """
        side, motion, subject = self._settings.side, None, None
        _check_place(source, page, at)
        if is_video(source) and (box is not None or focus or at is not None):
            frame, subject = self._frame_of(source, at, focus and box is None)
            source = frame.pixels
        if not is_video(source):
            picture = whole = working_picture(
                source, side, box, page, LOW_DETAIL if focus else detail
            )
            if focus:
                picture = working_picture(
                    source, side, subject or self._subject(Moment(whole)), page
                )
        else:
            with naming(source):
                clip = read_with_motion(source, side, enlarged, _CLIP_FRAMES)
            picture, motion = replace(clip.parts[0], digest=clip.facts.digest), clip.motion

        if hash_pixels and isinstance(source, Image.Image | np.ndarray):
            picture = replace(picture, digest=pixel_digest(source))

        def embed() -> SignedBytes:
            vector = self.extractor.embedding.embed(picture.pixels)
            if not focus or not len(vector):
                return vector
            background = unit(self.extractor.embedding.embed(whole.pixels))
            return to_int8(unit(vector) + WEIGHTS.focus_background * background)

        embedding: Callable[[], SignedBytes]
        is_whole_still = box is None and not focus and motion is None and page == 1
        if is_whole_still and picture.digest and (known := stored(picture.digest)) is not None:
            embedding = partial(np.asarray, known)
        elif helpers:
            embedding = helpers.start(lending_cores(helpers.room)(embed))
        else:
            embedding = partial(np.asarray, embed())
        local = self.extractor.local(picture.pixels, self._settings.queried)
        query = Query(source, picture, local, embedding, self.extractor, box is not None, motion)
        features = _TILE_FEATURES * self._settings.queried
        found = self.extractor.of_tiles(picture, features, helpers.map if helpers else map)
        tiles = [replace(query, picture=tile, local=own, is_tile=True) for tile, own in found]
        return replace(query, tiles=tiles)

    def negative(self, query: Query) -> Query:
        picture = negative_of(query.picture)
        vector = partial(np.asarray, self.extractor.embedding.embed(picture.pixels))
        local = self.extractor.local(picture.pixels, self._settings.queried)
        return replace(
            query, picture=picture, local=local, embedding=vector, tiles=(), is_negative=True
        )

    def subject(self, source: ImageSource, page: int, at: float | None) -> Box:
        _check_place(source, page, at)
        if not is_video(source):
            return self._subject(Moment(working_picture(source, self._settings.side, page=page)))
        with naming(source):
            return self._subject(load_moment(source, self._settings.side, at))

    def _frame_of(
        self, video: NamedFile, at: float | None, focus: bool
    ) -> tuple[Picture, Box | None]:
        """At full size, and with the box around its moving subject if that is wanted."""
        with naming(video):
            frame, greys = load_moment(video, FULL_SIDE, at)
        if not focus:
            return frame, None
        return frame, self._subject(Moment(cut(frame, frame.part.box, self._settings.side), greys))

    def _subject(self, moment: Moment) -> Box:
        return subject_box(
            moment, default_method(self._settings.model != NO_MODEL, self._model_dir)
        )


def _check_place(source: ImageSource, page: int, at: float | None) -> None:
    if is_video(source) and page != 1:
        raise InputError("A video has no pages. Name a time in it with --at.")
    if not is_video(source) and at is not None:
        raise InputError("Only a video has times. Leave out --at, or name a page with --page.")
