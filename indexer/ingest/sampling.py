"""Which files an encoder is trained on, and when the index has outgrown it."""

import hashlib
import math
import os
from collections.abc import Iterable

from indexer.store.records import SourceFile

SAMPLE_IMAGES = 4000


def in_sample_order(files: Iterable[SourceFile]) -> list[SourceFile]:
    """A shuffle in which a file's rank depends on neither its folder nor the other files."""

    def rank(file: SourceFile) -> tuple[bytes, str]:
        key = os.fsencode(f"{os.path.basename(file.path)}/{file.stamp.size}")
        return hashlib.blake2b(key, digest_size=8).digest(), file.path

    return sorted(files, key=rank)


def room_to_grow(images: int, with_features: float) -> int:
    """How many more images an encoder trained for this many may take before it is replaced.

    Geometric growth keeps the cost of retraining to a constant factor. Blank pages teach nothing,
    so they count for little.
    """
    taught = max(images * with_features, images / 16, 1)
    return math.ceil(taught * (1 if taught < SAMPLE_IMAGES else 3))
