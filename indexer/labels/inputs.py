"""Gathers what label predictors look at: from the index where it can, or else from the files."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import TypeVar

import faiss
import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.errors import InputError
from indexer.features.extract import working_picture
from indexer.ingest.jobs import attempt
from indexer.labels.dense_words import DENSE_SIDE, PYRAMID_CELLS, dense_descriptors, spatial_pyramid
from indexer.labels.representations import Materials, stored_materials
from indexer.media.video import is_video, load_frame
from indexer.progress import Progress, ProgressCallback
from indexer.sources.changes import digest_of
from indexer.store.records import Problem, SourceFile
from indexer.store.snapshot import Snapshot
from indexer.workers.pool import Pool

T = TypeVar("T")

_BATCH = 1000
_DENSE_WORDS = 300
_DENSE_IMAGES = 400
_DENSE_DESCRIPTORS = 60_000


@dataclass(frozen=True)
class _Reread:
    """A worker's job: decode an indexed file, and return its digest with what `use` makes of it."""

    use: Callable[[Bytes], object]
    side: int

    def __call__(self, file: SourceFile) -> tuple[bytes | None, object] | Problem:
        return attempt(self._read, file)

    def _read(self, file: SourceFile) -> tuple[bytes | None, object]:
        if is_video(file.path):
            return digest_of(file.path), self.use(load_frame(file.path, self.side).pixels)
        picture = working_picture(file.path, self.side)
        return picture.digest, self.use(picture.pixels)


@dataclass(frozen=True)
class _Pyramid:
    vocabulary: Floats

    def __call__(self, pixels: Bytes) -> Floats:
        return spatial_pyramid(pixels, self.vocabulary)


@dataclass(frozen=True)
class _SomeDescriptors:
    count: int

    def __call__(self, pixels: Bytes) -> Floats:
        descriptors = dense_descriptors(pixels)
        flat = descriptors.reshape(-1, descriptors.shape[2])
        return np.random.default_rng(0).permutation(flat)[: self.count]


@dataclass(frozen=True)
class MaterialSource:
    snapshot: Snapshot
    pool: Pool
    progress: ProgressCallback

    def reread(
        self, positions: Ints, use: Callable[[Bytes], T], side: int
    ) -> Iterator[tuple[int, T]]:
        """Apply `use` to the pixels of each image that is still as it was indexed, in any order."""
        position_of = dict(
            zip(self.snapshot.ids[positions].tolist(), positions.tolist(), strict=True)
        )
        with self.snapshot.catalog() as catalog:
            known = {image.file: image for image in catalog.images_with("id", position_of)}
        for outcomes in self.pool.run(_Reread(use, side), known):
            for file, outcome in outcomes:
                if not isinstance(outcome, Problem) and outcome[0] == known[file].digest:
                    yield position_of[known[file].id], outcome[1]  # type: ignore[misc]

    def batches(
        self, positions: Ints, wanted: Collection[str], vocabulary: Floats, stage: str
    ) -> Iterator[tuple[Ints, Materials]]:
        """An image is left out if its file is needed and cannot be read."""
        for start in range(0, len(positions), _BATCH):
            batch, pyramids = positions[start : start + _BATCH], {}
            if "pyramid" in wanted:
                found: dict[int, Floats] = {}
                for position, pyramid in self.reread(batch, _Pyramid(vocabulary), DENSE_SIDE):
                    found[position] = pyramid
                    self.progress(Progress(stage, start + len(found), len(positions)))
                batch = batch[np.isin(batch, list(found))]
                shape = (len(batch), PYRAMID_CELLS * len(vocabulary))
                pyramids = {"pyramid": np.reshape([found[p] for p in batch.tolist()], shape)}
            if len(batch):
                yield batch, self._stored(batch, wanted) | pyramids
            self.progress(Progress(stage, min(start + _BATCH, len(positions)), len(positions)))

    def all_materials(
        self, positions: Ints, wanted: Collection[str], vocabulary: Floats
    ) -> Materials:
        whole: dict[str, Floats] = {}
        read = np.zeros(len(positions), bool)
        for batch, materials in self.batches(positions, wanted, vocabulary, "Reading examples"):
            rows = np.searchsorted(positions, batch)
            read[rows] = True
            for name, values in materials.items():
                if name not in whole:
                    whole[name] = np.empty((len(positions), values.shape[1]), np.float32)
                whole[name][rows] = values
        if not read.all():
            raise self._offline(int(positions[~read][0]))
        return whole

    def dense_vocabulary(self, positions: Ints) -> Floats:
        sample = positions[np.argsort(self.snapshot.keys[positions], kind="stable")][:_DENSE_IMAGES]
        self.progress(Progress("Training the dense vocabulary"))
        some = _SomeDescriptors(_DENSE_DESCRIPTORS // len(sample))
        found = dict(self.reread(sample, some, DENSE_SIDE))
        if missing := set(sample.tolist()) - set(found):
            raise self._offline(missing.pop())
        descriptors = np.concatenate([found[position] for position in sample.tolist()])
        words = min(_DENSE_WORDS, len(descriptors))
        kmeans = faiss.Kmeans(128, words, niter=12, seed=1, min_points_per_centroid=1)
        kmeans.train(descriptors)
        return np.asarray(kmeans.centroids, np.float32)

    def _stored(self, positions: Ints, wanted: Collection[str]) -> dict[str, Floats]:
        def thumbnails() -> list[Bytes]:
            return [self.snapshot.image(p).thumbnail_pixels() for p in positions.tolist()]

        vectors, motions = self.snapshot.vectors(positions), self.snapshot.motions(positions)
        return stored_materials(wanted, vectors, motions, thumbnails)

    def _offline(self, position: int) -> InputError:
        path = self.snapshot.paths([position])[0]
        return InputError(
            f"This method reads the labelled images again, but {path} "
            "is offline or has changed. Connect its drive, or run 'lookalike index' first."
        )
