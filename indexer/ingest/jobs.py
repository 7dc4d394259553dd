"""What a worker does with one file."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TypeVar

import cv2

from indexer.encoding.encoder import Encoded, EncodedImage, EncodedVideo, TrainedModel
from indexer.errors import ImageError
from indexer.features.embeddings.dinov2 import load_embedder
from indexer.features.extract import ImageFacts, extract, features_of
from indexer.media.frames import read_clip
from indexer.media.images import Picture, UnreadableFileError
from indexer.media.video import is_video
from indexer.store.files import IndexFolder, StoredFile
from indexer.store.records import Problem, SourceFile
from indexer.store.segment import read_model
from indexer.store.staging import Staging

T = TypeVar("T")

_embedder = cache(load_embedder)
_STAGED_FRAMES = 8


@dataclass(frozen=True)
class Staged:
    digest: bytes
    keypoints: int
    parts: int = 1  # A video lends several frames to the training.


@dataclass(frozen=True)
class StageJob:
    """Extract a file's features and keep them for training."""

    staging: Staging

    def __call__(self, file: SourceFile) -> Staged | Problem:
        return attempt(self._video if is_video(file.path) else self._still, file)

    def _still(self, file: SourceFile) -> Staged:
        features, settings = self.staging.load(file), self.staging.settings
        if features is None:
            features = extract(file.path, settings, _embedder(settings.model))
            self.staging.save(file, features)
        return Staged(features.facts.digest, len(features.local))

    def _video(self, file: SourceFile) -> Staged:
        settings = self.staging.settings
        use = partial(features_of, settings=settings, embedder=_embedder(settings.model))
        clip = read_clip(file.path, settings.side, use, _STAGED_FRAMES)
        for part, (_, features) in enumerate(clip.frames):
            self.staging.save(file, features, part)
        return Staged(clip.digest, sum(len(f.local) for _, f in clip.frames), len(clip.frames))


@dataclass(frozen=True)
class EncodeJob:
    """Make a file's index entry."""

    staging: Staging
    index: Path
    model: StoredFile

    def __call__(self, file: SourceFile) -> Encoded | Problem:
        return attempt(self._encode, file)

    def _encode(self, file: SourceFile) -> Encoded:
        settings, model = self.staging.settings, _model(self.index, self.model)
        if not is_video(file.path):
            features = self.staging.load(file) or extract(
                file.path, settings, _embedder(settings.model)
            )
            return model.encode(features, settings)

        def encode(picture: Picture) -> EncodedImage:
            return model.encode(features_of(picture, settings, _embedder(settings.model)), settings)

        clip = read_clip(file.path, settings.side, encode)
        return EncodedVideo(ImageFacts(clip.digest, clip.size, None), clip.frames, clip.motion)


@lru_cache(maxsize=1)
def _model(index: Path, file: StoredFile) -> TrainedModel:
    return read_model(IndexFolder(index), file)


def attempt(work: Callable[[SourceFile], T], file: SourceFile) -> T | Problem:
    try:
        return work(file)
    except UnreadableFileError as error:
        return Problem(file.path, str(error), failed=True)
    except ImageError as error:
        return Problem(file.path, str(error), failed=True, stamp=file.stamp)
    except (MemoryError, cv2.error) as error:
        return Problem(file.path, f"its features could not be found ({error!r})", failed=True)
