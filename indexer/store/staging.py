"""Keeps the raw features of the training sample on disk until an encoder can encode them.

So each image is decoded once, memory stays flat, and an interrupted build goes on where it was.
"""

import hashlib
import io
import json
import os
import time
import zlib
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from indexer.aliases import Size
from indexer.choices import AUTO_DETAIL
from indexer.features.extract import PartFeatures
from indexer.features.local import DESCRIPTOR_SIZE, LocalFeatures
from indexer.media.parts import Contents, FileFacts, Part, PartKind
from indexer.settings import FeatureSettings
from indexer.store.files import StoredFile
from indexer.store.journal import Journal
from indexer.store.records import SourceFile

_CHECKSUM_BYTES = 4
_JOURNAL_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True)
class Staging:
    folder: Path
    settings: FeatureSettings
    detail: str = AUTO_DETAIL

    def save(self, file: SourceFile, contents: Contents[PartFeatures]) -> None:
        """As a checksum, a line of JSON, and the bytes of each part's arrays."""
        facts, parts = contents.facts, contents.parts
        blocks = [
            (
                each.local.poses.tobytes(),
                each.local.descriptors.tobytes(),
                each.vector.tobytes(),
                each.thumbnail,
            )
            for each in parts
        ]
        outlines = [
            (astuple(each.part), each.working_size, list(map(len, own)))
            for each, own in zip(parts, blocks, strict=True)
        ]
        motion = None if contents.motion is None else contents.motion.tolist()
        thinned = contents.thinned or bool(contents.unread)  # Read again, it is reported.
        outline = facts.digest.hex(), facts.size, facts.taken, thinned, motion, outlines
        body = b"".join([json.dumps(outline).encode(), b"\n", *chain(*blocks)])
        self.folder.mkdir(exist_ok=True)
        self._path(file).write_bytes(_checksum(body) + body)

    def load(self, file: SourceFile) -> Contents[PartFeatures] | None:
        """None if the file is not staged, or only partly."""
        try:
            saved = self._path(file).read_bytes()
        except FileNotFoundError:
            return None
        if saved[:_CHECKSUM_BYTES] != _checksum(saved[_CHECKSUM_BYTES:]):
            return None
        body = io.BytesIO(saved[_CHECKSUM_BYTES:])
        digest, size, taken, thinned, motion, outlines = json.loads(body.readline())
        facts, parts = (
            FileFacts(bytes.fromhex(digest), tuple(size), taken),
            [_features(body, *outline) for outline in outlines],
        )
        return Contents(facts, parts, thinned, motion and np.array(motion, np.uint8))

    def discard(self, file: SourceFile) -> None:
        with suppress(OSError):
            self._path(file).unlink()

    def journal(self, file: SourceFile, encoder: StoredFile) -> Journal:
        return Journal(self._path(file).with_suffix(f".{encoder.sha256[:16]}.parts"))

    def clear(self) -> None:
        """All but recent journals. Their files failed or were left out, and may be tried again."""
        with suppress(OSError):
            for path in self.folder.iterdir():
                if path.suffix != ".parts" or time.time() - path.stat().st_mtime > _JOURNAL_SECONDS:
                    path.unlink()
            self.folder.rmdir()

    def _path(self, file: SourceFile) -> Path:
        key = os.fsencode(file.path) + repr((file.stamp, self.settings, self.detail)).encode()
        return self.folder / f"{hashlib.sha256(key).hexdigest()[:32]}.features"


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body, 1).to_bytes(_CHECKSUM_BYTES)  # From 1, so that zeros do not pass.


def _features(
    body: io.BytesIO, part: list[Any], working_size: Size, lengths: list[int]
) -> PartFeatures:
    kind, page_or_time, size, box = part
    poses, descriptors, vector, thumbnail = map(body.read, lengths)
    local = LocalFeatures(
        np.frombuffer(poses, np.float32).reshape(-1, 4),
        np.frombuffer(descriptors, np.uint8).reshape(-1, DESCRIPTOR_SIZE),
    )
    where = Part(PartKind(kind), page_or_time, tuple(size), tuple(box))
    return PartFeatures(where, (*working_size,), local, np.frombuffer(vector, np.int8), thumbnail)
