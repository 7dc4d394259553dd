"""Keeps the raw features of the training sample on disk until an encoder can encode them.

So each image is decoded once, memory stays flat, and an interrupted build goes on where it was.
"""

import hashlib
import json
import os
import shutil
import zipfile
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from indexer.arrays import Arrays
from indexer.features.extract import PartFeatures
from indexer.features.local import LocalFeatures
from indexer.media.parts import Contents, FileFacts, Part, PartKind
from indexer.settings import FeatureSettings
from indexer.store.array_file import parsing_headers
from indexer.store.records import SourceFile

_ARRAYS = ("poses", "descriptors", "vector", "thumbnail")


@dataclass(frozen=True)
class Staging:
    folder: Path
    settings: FeatureSettings

    def save(self, file: SourceFile, contents: Contents[PartFeatures]) -> None:
        facts, parts = contents.facts, contents.parts
        outlines = [(*astuple(each.part), each.working_size) for each in parts]
        outline = facts.digest.hex(), facts.size, facts.taken, contents.thinned, outlines
        arrays: dict[str, Any] = {} if contents.motion is None else {"motion": contents.motion}
        for number, each in enumerate(parts):
            thumbnail = np.frombuffer(each.thumbnail, np.uint8)
            own = each.local.poses, each.local.descriptors, each.vector, thumbnail
            arrays |= {f"{name}{number}": array for name, array in zip(_ARRAYS, own, strict=True)}
        self.folder.mkdir(exist_ok=True)
        np.savez(self._path(file), outline=json.dumps(outline), **arrays)

    def load(self, file: SourceFile) -> Contents[PartFeatures] | None:
        """None if the file is not staged, or only partly, which the archive's checksums reveal."""
        try:
            with (
                parsing_headers,
                open(self._path(file), "rb") as archive,
                np.load(archive) as saved,
            ):
                digest, size, taken, thinned, outlines = json.loads(saved["outline"].item())
                parts = [_features(saved, *numbered) for numbered in enumerate(outlines)]
                facts = FileFacts(bytes.fromhex(digest), tuple(size), taken)
                return Contents(facts, parts, thinned, saved.get("motion"))
        except (FileNotFoundError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            return None

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _path(self, file: SourceFile) -> Path:
        key = os.fsencode(file.path) + repr((file.stamp, self.settings)).encode()
        return self.folder / f"{hashlib.sha256(key).hexdigest()[:32]}.npz"


def _features(saved: Arrays, number: int, outline: list[Any]) -> PartFeatures:
    kind, page_or_time, size, box, working_size = outline
    poses, descriptors, vector, thumbnail = (saved[f"{name}{number}"] for name in _ARRAYS)
    part = Part(PartKind(kind), page_or_time, tuple(size), tuple(box))
    local = LocalFeatures(poses, descriptors)
    return PartFeatures(part, tuple(working_size), local, vector, thumbnail.tobytes())
