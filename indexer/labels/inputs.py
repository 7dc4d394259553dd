"""Gathers what label predictors look at: from the index where it can, or else from the files."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.cores import faiss_on_one_thread
from indexer.errors import InputError
from indexer.labels.dense_words import DENSE_SIDE, some_descriptors, spatial_pyramid
from indexer.labels.representations import Inputs, stored_inputs
from indexer.progress import OnProgress, Progress
from indexer.store.snapshot import Snapshot

# Applies a function to the pixels of each of some positions, at a longer side. It yields in any
# order, and leaves out the files that are offline or have changed.
Reread = Callable[[Ints, Callable[[Bytes], Any], int], Iterator[tuple[int, Any]]]

_BATCH = 1000
_DENSE_WORDS = 300
_DENSE_IMAGES = 400
_DENSE_DESCRIPTORS = 60_000


@dataclass(frozen=True)
class InputReader:
    snapshot: Snapshot
    reread: Reread
    progress: OnProgress

    def batches(
        self, positions: Ints, wanted: Collection[str], vocabulary: Floats, stage: str
    ) -> Iterator[tuple[Ints, Inputs]]:
        """An image is left out if its file is needed and cannot be read."""
        for start in range(0, len(positions), _BATCH):
            batch, pyramids = positions[start : start + _BATCH], {}
            if "pyramid" in wanted:
                found: dict[int, Floats] = {}
                pyramid_of = partial(spatial_pyramid, vocabulary=vocabulary)
                for position, pyramid in self.reread(batch, pyramid_of, DENSE_SIDE):
                    found[position] = pyramid
                    self.progress(Progress(stage, start + len(found), len(positions)))
                batch = batch[np.isin(batch, list(found))]
                pyramids = {"pyramid": np.array([found[position] for position in batch.tolist()])}
            if len(batch):
                yield batch, self._stored(batch, wanted) | pyramids
            self.progress(Progress(stage, min(start + _BATCH, len(positions)), len(positions)))

    def all_inputs(self, positions: Ints, wanted: Collection[str], vocabulary: Floats) -> Inputs:
        whole: dict[str, Floats] = {}
        read = np.zeros(len(positions), bool)
        for batch, inputs in self.batches(positions, wanted, vocabulary, "Reading examples"):
            rows = np.searchsorted(positions, batch)
            read[rows] = True
            for name, values in inputs.items():
                if name not in whole:
                    whole[name] = np.empty((len(positions), values.shape[1]), np.float32)
                whole[name][rows] = values
        if not read.all():
            raise self._offline(int(positions[~read][0]))
        return whole

    def dense_vocabulary(self, positions: Ints) -> Floats:
        sample = positions[self.snapshot.digests[positions].argsort(stable=True)][:_DENSE_IMAGES]
        self.progress(Progress("Training the dense vocabulary"))
        some = partial(some_descriptors, count=_DENSE_DESCRIPTORS // len(sample))
        found = dict(self.reread(sample, some, DENSE_SIDE))
        if missing := set(sample.tolist()) - set(found):
            raise self._offline(missing.pop())
        descriptors = np.concatenate([found[position] for position in sample.tolist()])
        words = min(_DENSE_WORDS, len(descriptors))
        with faiss_on_one_thread() as faiss:
            kmeans = faiss.Kmeans(128, words, niter=12, seed=1, min_points_per_centroid=1)
            kmeans.train(descriptors)
        return np.asarray(kmeans.centroids, np.float32)

    def _stored(self, positions: Ints, wanted: Collection[str]) -> dict[str, Floats]:
        def thumbnails() -> list[Bytes]:
            return [self.snapshot.stored(p).picture.pixels for p in positions.tolist()]

        vectors, motions = self.snapshot.vectors(positions), self.snapshot.motions(positions)
        return stored_inputs(wanted, vectors, motions, thumbnails)

    def _offline(self, position: int) -> InputError:
        path = self.snapshot.paths([position])[0]
        return InputError(
            f"This method reads the labelled images again, but {path} "
            "is offline or has changed. Connect its drive, or run 'lookalike index' first."
        )
