"""A query image, described in the index's terms."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes, Doubles, SignedBytes
from indexer.encoding.encoder import TrainedModel
from indexer.encoding.keypoints import Keypoints
from indexer.errors import ImageError
from indexer.features.embeddings.dinov2 import Embedder, to_int8
from indexer.features.extract import FeatureSettings, embed, enlarged, working_picture
from indexer.features.extractors.sift import LocalFeatures, extract_sift
from indexer.labels.representations import unit
from indexer.media.frames import read_clip
from indexer.media.images import Box, ImageSource, Picture
from indexer.saliency.patches import subject_box

_REGION_SHARE = 0.5
_BACKGROUND_WEIGHT = 0.3  # what is left of the whole picture in a focused query


class QueryFeatures(NamedTuple):
    """What is taken from a query's pixels, whichever index it goes to."""

    path: str | None
    picture: Picture
    local: LocalFeatures
    vector: SignedBytes
    boxed: bool


@dataclass(frozen=True)
class View:
    """The query as it is, or in a mirror."""

    mirrored: bool
    keypoints: Keypoints
    grey: Bytes
    to_full: Doubles  # from this view's pixels to the full-size query's

    @property
    def size(self) -> tuple[int, int]:
        return self.grey.shape[1], self.grey.shape[0]

    @cached_property
    def pyramid(self) -> list[Bytes]:
        """The grey image, halved again and again."""
        levels = [self.grey]
        while max(levels[-1].shape) > 16:
            levels.append(np.asarray(cv2.pyrDown(levels[-1]), np.uint8))
        return levels

    def only(self, kept: Bools) -> "View":
        return replace(
            self, keypoints=Keypoints(self.keypoints.frames[kept], self.keypoints.codes[kept])
        )

    def in_mirror(self) -> "View":
        width = self.size[0]
        flip = np.array([[-1.0, 0, width - 1], [0, 1, 0], [0, 0, 1]])
        grey = self.grey[:, ::-1].copy()
        return View(not self.mirrored, self.keypoints.mirrored(width), grey, self.to_full @ flip)


@dataclass(frozen=True)
class Query:
    path: str | None
    picture: Picture
    local: LocalFeatures
    views: tuple[View, View]  # plain, then mirrored; their features are in the order of `local`
    vector: SignedBytes
    boxed: bool  # by the user

    @property
    def is_region(self) -> bool:
        """True when the user has singled out a part of the image."""
        (width, height), region = self.picture.size, self.picture.region
        return self.boxed and region[2] * region[3] <= _REGION_SHARE * width * height

    def only(self, kept: Bools) -> "Query":
        views = self.views[0].only(kept), self.views[1].only(kept)
        return replace(self, local=self.local[kept], views=views)

    @property
    def both_ways(self) -> tuple[LocalFeatures, LocalFeatures]:
        return self.local, self.local.mirrored(self.picture.grid[0])


def path_of(source: ImageSource) -> str | None:
    return os.path.abspath(source) if isinstance(source, str | os.PathLike) else None


def read_query(source: ImageSource, side: int, box: Box | None = None) -> Picture:
    try:
        return working_picture(source, side, box)
    except ImageError as error:
        raise ImageError(f"Cannot read {path_of(source) or 'the query image'}: {error}.") from error


def extract_query(
    source: ImageSource,
    box: Box | None,
    settings: FeatureSettings,
    embedder: Embedder | None,
    helper: Executor | None = None,
    focus: bool = False,
) -> QueryFeatures:
    """A `helper` runs the embedding beside SIFT."""
    picture = whole = read_query(source, settings.side, box)
    if focus:
        picture = read_query(source, settings.side, subject_box(whole, embedder))

    def summary() -> SignedBytes:
        vector = embed(picture, embedder)
        if not focus or not embedder:
            return vector
        return to_int8(unit(vector) + _BACKGROUND_WEIGHT * unit(embedder.embed(whole.pixels)))

    pending = helper.submit(summary) if helper else None
    local = extract_sift(picture.pixels, settings.queried)
    vector = pending.result() if pending else summary()
    return QueryFeatures(path_of(source), picture, local, vector, boxed=box is not None)


def extract_clip(
    source: str | os.PathLike[str], settings: FeatureSettings, embedder: Embedder | None
) -> tuple[QueryFeatures, Bytes]:
    """A video's middle frame, and its motion."""
    path = path_of(source)
    try:
        clip = read_clip(source, settings.side, enlarged, most=5)
    except ImageError as error:
        raise ImageError(f"Cannot read {path}: {error}.") from error
    picture = replace(clip.frames[0][1], digest=clip.digest)
    local = extract_sift(picture.pixels, settings.queried)
    return QueryFeatures(path, picture, local, embed(picture, embedder), boxed=False), clip.motion


def describe(features: QueryFeatures, model: TrainedModel) -> Query:
    path, picture, local, vector, boxed = features
    grey = np.asarray(cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    view = View(False, model.keypoints(local), grey, picture.to_full)
    return Query(path, picture, local, (view, view.in_mirror()), vector, boxed)
