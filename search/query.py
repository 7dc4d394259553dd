"""Describes what is searched for, in terms that every index of one model shares."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from indexer.arrays import Bytes, SignedBytes, StrPath, to_int8, unit
from indexer.errors import InputError
from indexer.features.embeddings import NO_MODEL
from indexer.features.embeddings.siglip import TextTower
from indexer.features.extract import (
    FeatureExtractor,
    FeatureSettings,
    enlarged,
    read_with_motion,
    working_picture,
)
from indexer.features.local import LocalFeatures
from indexer.media.images import naming, path_of
from indexer.media.parts import Box, ImageSource, PartKind, Picture
from indexer.media.reading import kind_of
from indexer.saliency.methods import method_named, subject_box
from search.weights import WEIGHTS

_CLIP_FRAMES = 5  # The one nearest the middle stands for the clip.
_REGION_SHARE = 0.5  # A larger box than this share of the query only trims it.


@dataclass(frozen=True)
class Query:
    source: ImageSource
    picture: Picture
    local: LocalFeatures
    vector: SignedBytes
    boxed: bool = False  # by the user
    motion: Bytes | None = None  # A clip has one, and is ranked by it, with no proof.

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
        helper: Executor | None = None,
    ) -> Query:
        """A `helper` runs the embedding beside the local extractor."""
        side, motion = self._settings.side, None
        if kind_of(source) is not PartKind.FRAME:
            picture = whole = working_picture(source, side, box)
            if focus:
                picture = working_picture(source, side, self._subject(whole))
        elif box is not None or focus:
            raise InputError("A box or focus needs a still. Save the frame, and search with that.")
        else:
            with naming(source):
                clip = read_with_motion(source, side, enlarged, _CLIP_FRAMES)
            picture, motion = replace(clip.parts[0], digest=clip.facts.digest), clip.motion

        def embed() -> SignedBytes:
            vector = self.extractor.embedding.embed(picture.pixels)
            if not focus or not len(vector):
                return vector
            background = unit(self.extractor.embedding.embed(whole.pixels))
            return to_int8(unit(vector) + WEIGHTS.focus_background * background)

        pending = helper.submit(embed) if helper else None
        local = self.extractor.local(picture.pixels, self._settings.queried)
        vector = pending.result() if pending else embed()
        return Query(source, picture, local, vector, box is not None, motion)

    def subject(self, source: ImageSource) -> Box:
        return self._subject(working_picture(source, self._settings.side))

    def _subject(self, picture: Picture) -> Box:
        method = "region" if self._settings.model == NO_MODEL else "patches"
        return subject_box(picture, method_named(method, None, self._model_dir))
