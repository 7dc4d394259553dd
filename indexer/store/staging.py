"""Keeps the raw features of the training sample on disk until a model can encode them.

So each image is decoded once, memory stays flat, and an interrupted build goes on where it was.
"""

import hashlib
import os
import shutil
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from indexer.features.extract import FeatureSettings, ImageFacts, ImageFeatures
from indexer.features.extractors.sift import LocalFeatures
from indexer.store.records import SourceFile


@dataclass(frozen=True)
class Staging:
    folder: Path
    settings: FeatureSettings

    def save(self, file: SourceFile, features: ImageFeatures, part: int = 0) -> None:
        self.folder.mkdir(exist_ok=True)
        np.savez(
            self._path(file, part),
            digest=np.frombuffer(features.facts.digest, np.uint8),
            sizes=[features.facts.size, features.working_size],
            taken=features.facts.taken or "",
            frames=features.local.frames,
            descriptors=features.local.descriptors,
            vector=features.vector,
            thumbnail=np.frombuffer(features.thumbnail, np.uint8),
        )

    def load(self, file: SourceFile, part: int = 0) -> ImageFeatures | None:
        """None if the file is not staged, or only partly, which the archive's checksums reveal."""
        try:
            with open(self._path(file, part), "rb") as archive, np.load(archive) as saved:
                size, working_size = map(tuple, saved["sizes"].tolist())
                return ImageFeatures(
                    ImageFacts(saved["digest"].tobytes(), size, str(saved["taken"]) or None),
                    working_size,
                    LocalFeatures(saved["frames"], saved["descriptors"]),
                    saved["vector"],
                    saved["thumbnail"].tobytes(),
                )
        except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            return None

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, file: SourceFile, part: int) -> Path:
        key = os.fsencode(file.path) + repr((file.stamp, self.settings, part)).encode()
        return self.folder / f"{hashlib.sha256(key).hexdigest()[:32]}.npz"
