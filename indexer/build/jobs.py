"""What a worker does with one file."""

from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import cv2

from indexer.build.staging import Staging
from indexer.errors import ImageError
from indexer.features.embedding import load_embedder
from indexer.features.extract import FeatureSettings, ImageFeatures, extract
from indexer.features.images import UnreadableFileError
from indexer.model.trained import EncodedImage, TrainedModel
from indexer.store.files import IndexFolder, StoredFile
from indexer.store.records import Problem, SourceFile
from indexer.store.segment import read_model

_embedder = cache(load_embedder)


@dataclass(frozen=True)
class Staged:
    digest: bytes
    keypoints: int


@dataclass(frozen=True)
class StageJob:
    """Extract a file's features and keep them for training."""

    staging: Staging

    def __call__(self, file: SourceFile) -> Staged | Problem:
        features = self.staging.load(file)
        if features is None:
            extracted = _extract(file, self.staging.settings)
            if isinstance(extracted, Problem):
                return extracted
            self.staging.save(file, features := extracted)
        return Staged(features.facts.digest, len(features.local))


@dataclass(frozen=True)
class EncodeJob:
    """Make a file's index entry."""

    staging: Staging
    index: Path
    model: StoredFile

    def __call__(self, file: SourceFile) -> EncodedImage | Problem:
        features = self.staging.load(file) or _extract(file, self.staging.settings)
        if isinstance(features, Problem):
            return features
        return _model(self.index, self.model).encode(features, self.staging.settings)


@lru_cache(maxsize=1)
def _model(index: Path, file: StoredFile) -> TrainedModel:
    return read_model(IndexFolder(index), file)


def _extract(file: SourceFile, settings: FeatureSettings) -> ImageFeatures | Problem:
    try:
        return extract(file.path, settings, _embedder(settings.model))
    except UnreadableFileError as error:
        return Problem(file.path, str(error), failed=True)
    except ImageError as error:
        return Problem(file.path, str(error), failed=True, stamp=file.stamp)
    except (MemoryError, cv2.error) as error:
        return Problem(file.path, f"its features could not be found ({error!r})", failed=True)
