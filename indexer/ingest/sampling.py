"""Which files an encoder is trained on, and when the index has outgrown it."""

import hashlib
import math
import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from indexer.cores import Map
from indexer.encoding.encoder import Encoder
from indexer.encoding.train.encoder import (
    LocalEncoding,
    train_encoder,
    train_local,
    vocabulary_size,
)
from indexer.features.extract import PartFeatures
from indexer.ingest.jobs import FEWEST_STAGED_PARTS, Staged
from indexer.store.files import IndexFolder
from indexer.store.records import SourceFile
from indexer.store.staging import Staging

SAMPLE_IMAGES = 4000
_MOST_STAGED_PARTS = 256  # of one file
_LATE_ONE_IN = 8  # Extracting this share of a sample takes about as long as training on the rest.
FEWEST_EARLY = 200  # A smaller sample trains in no time, and needs all of its images.


def in_sample_order(files: Iterable[SourceFile]) -> list[SourceFile]:
    """A shuffle in which a file's rank depends on neither its folder nor the other files."""

    def rank(file: SourceFile) -> tuple[bytes, str]:
        key = os.fsencode(f"{os.path.basename(file.path)}/{file.stamp.size}")
        return hashlib.blake2b(key, digest_size=8).digest(), file.path

    return sorted(files, key=rank)


def early_files(sample: Sequence[SourceFile]) -> list[SourceFile]:
    """Those that the vocabulary is trained on, while the others are still being extracted.

    They are chosen by their sizes, so that renaming files changes nothing.
    """
    early = [file for file in sample if zlib.crc32(b"%d" % file.stamp.size) % _LATE_ONE_IN]
    return early if len(early) >= max(FEWEST_EARLY, len(sample) // 2) else []


class Sample:
    """The files that have been extracted for training, out of a collection of so many."""

    def __init__(self, staging: Staging, index: IndexFolder, files: int) -> None:
        self._staging, self._index, self._files = staging, index, files
        self.wanted, self.tried = min(SAMPLE_IMAGES, files), 0
        self.staged: dict[SourceFile, Staged] = {}
        # A few long files must lend more of their parts, or there would be little to train on.
        share = SAMPLE_IMAGES // max(files, 1)
        self.parts_a_file = min(max(share, FEWEST_STAGED_PARTS), _MOST_STAGED_PARTS)
        self._contents = lru_cache(maxsize=4)(staging.load)  # A file's parts are read in a row.

    def local_training(self, each: Map) -> Callable[[], LocalEncoding]:
        """On the files that it has now, whenever it is called."""
        keypoints = sum(staged.keypoints for staged in self.staged.values())
        words = vocabulary_size(self._images() * keypoints / len(self.staged))
        return partial(train_local, self._parts(), self._load, words, self._staging.settings, each)

    def encoder(self, local: LocalEncoding, each: Map) -> Encoder:
        return train_encoder(local, self._parts(), self._load, self._staging.settings, each)

    def room_to_grow(self) -> int:
        """How many more images its encoder may take before it is replaced.

        Geometric growth keeps the cost of retraining to a constant factor. Blank pages teach
        nothing, so they count for little.
        """
        images = self._images()
        with_features = sum(staged.keypoints > 0 for staged in self.staged.values())
        taught = max(images * with_features / len(self.staged), images / 16, 1)
        return math.ceil(taught * (1 if taught < SAMPLE_IMAGES else 3))

    def _images(self) -> int:
        """In the whole collection, if as many of its files can be read as of these."""
        return round(self._files * len(self.staged) / self.tried)

    def _parts(self) -> list[tuple[SourceFile, int]]:
        ordered = sorted(self.staged, key=lambda file: self.staged[file].digest)
        return [(file, part) for file in ordered for part in range(self.staged[file].parts)]

    def _load(self, item: tuple[SourceFile, int]) -> PartFeatures:
        if contents := self._contents(item[0]):
            return contents.parts[item[1]]
        raise self._index.failure("write", "its staging folder was changed during the build")
