"""Index entries made from real features, for collections larger than any set at hand.

They skip decoding, SIFT, the embedding model and word assignment. Everything after is real.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from indexer.cores import single_threaded, thread_pool
from indexer.encoding.encoder import EncodedImage, TrainedModel
from indexer.encoding.signatures import Signatures
from indexer.encoding.train import encoder as training
from indexer.features.embeddings.dinov2 import load_embedder
from indexer.features.extract import FeatureSettings, ImageFacts, ImageFeatures
from indexer.ingest.jobs import StageJob
from indexer.ingest.merging import merge_segments
from indexer.progress import silent
from indexer.store.files import IndexFolder
from indexer.store.records import SourceFile, Stamp
from indexer.store.staging import Staging
from indexer.store.writer import open_writer
from indexer.workers.pool import WorkerPool

DONOR_SETS = {"categories": 1200, "scenes": 500, "birds": 800, "objects": 500}
PARENTS = 8
BATCH = 7000


class Extracted:
    """Real images' features, extracted by the real workers and kept on disk."""

    def __init__(self, folder: Path, settings: FeatureSettings) -> None:
        self.settings, self._staging = settings, Staging(folder, settings)

    def files(self, paths: Sequence[Path]) -> list[SourceFile]:
        files = [SourceFile(str(path), Stamp.of(path.stat())) for path in paths]
        with closing(WorkerPool(2, timeout=60)) as pool:
            for _ in pool.run(StageJob(self._staging), files):
                pass
        return files

    def __call__(self, file: SourceFile) -> ImageFeatures:
        return self._staging.load(file)


def donor_paths(data: Path, share: float = 1.0) -> list[Path]:
    return [
        path
        for name, count in DONOR_SETS.items()
        for path in sorted((data / name / "images").iterdir())[: round(count * share)]
    ]


class Breeder:
    """Each entry takes runs of features from several real images, and perturbs them.

    The parents are mirrored, so that the vocabulary was not trained on their very descriptors.
    Words keep their real frequencies, so the lists are as skewed as real ones.
    """

    def __init__(self, model: TrainedModel, donors: Sequence[SourceFile], load: Extracted) -> None:
        def mirrored(file: SourceFile) -> EncodedImage:
            features = load(file)
            local = features.local.mirrored(features.working_size[0])
            return model.encode(replace(features, local=local), load.settings)

        with thread_pool(2) as pool:
            self._parents = list(pool.map(mirrored, donors))
        self._model, self._settings = model, load.settings
        self._random = np.random.default_rng(0)
        shuffled = [self._random.permutation(len(p.signatures.words)) for p in self._parents]
        pairs = list(zip(self._parents, shuffled, strict=True))
        self._words = np.concatenate([p.signatures.words[order] for p, order in pairs])
        self._signatures = np.concatenate([p.signatures.codes[order] for p, order in pairs])
        self._codes = np.concatenate([p.codes for p in self._parents])
        self._frames = np.concatenate([p.frames for p in self._parents])
        self._vectors = np.stack([p.vector for p in self._parents]).astype(np.float32)
        # One bit in eight is set.
        self._noise = np.bitwise_and.reduce(self._random.integers(0, 256, (3, 1 << 22), np.uint8))

    def entries(self, numbers: range) -> list[tuple[SourceFile, EncodedImage]]:
        random, count = self._random, len(numbers)
        parents = random.integers(len(self._vectors), size=(2, count))
        blend = random.uniform(0.5, 1, (count, 1)).astype(np.float32)
        vectors = blend * self._vectors[parents[0]] + (1 - blend) * self._vectors[parents[1]]
        vectors += random.standard_normal(vectors.shape, np.float32) * 12
        if vectors.size:
            vectors *= 127 / np.abs(vectors).max(axis=1, keepdims=True)
        vectors = np.rint(vectors).astype(np.int8)
        codes = self._model.vector_hash.encode(vectors)
        return list(map(self._entry, numbers, parents[0], vectors, codes))

    def _entry(
        self, number: int, parent: int, vector: np.ndarray, vector_code: np.ndarray
    ) -> tuple[SourceFile, EncodedImage]:
        picked = self._runs(len(self._words), self._settings.posted)
        words, first = np.unique(self._words[picked], return_index=True)
        kept = self._runs(len(self._codes), self._settings.keypoints)
        places = self._random.integers(0, 1 << 20, len(kept), np.uint32)
        digest = hashlib.sha256(str(number).encode()).digest()[:16]
        image = EncodedImage(
            ImageFacts(digest, (1024, 768), None),
            (self._settings.side, self._settings.side * 3 // 4),
            self._frames[kept] >> 20 << 20 | places,
            self._perturbed(self._codes.take(kept, axis=0)),
            Signatures(words, self._perturbed(self._signatures.take(picked[first], axis=0))),
            self._model.norm(words),
            vector,
            vector_code,
            self._parents[parent].thumbnail,
        )
        path = f"/synthetic/{number // 1000:04}/{number:07}.jpg"
        return SourceFile(path, Stamp(100_000 + number, 0, 0)), image

    def _runs(self, available: int, count: int) -> np.ndarray:
        length = count // PARENTS
        starts = self._random.integers(available - length, size=(PARENTS, 1))
        return (starts + np.arange(length)).ravel()

    def _perturbed(self, codes: np.ndarray) -> np.ndarray:
        start = self._random.integers(len(self._noise) - codes.size)
        return codes ^ self._noise[start : start + codes.size].reshape(codes.shape)


def build(
    index: Path,
    size: int,
    real: Sequence[SourceFile],
    donors: Sequence[SourceFile],
    load: Extracted,
) -> None:
    """An index of `size` entries: the real images, spread among distractors."""
    settings = load.settings
    # A real build's sample would hold the real images in proportion, too.
    sample = [*donors[: size - len(real)], *real[:: max(1, size // training.SAMPLE_IMAGES)]]
    with open_writer(IndexFolder(index), settings) as writer, single_threaded():
        words = training.vocabulary_size(size * max(settings.keypoints, settings.posted))
        model = training.train_model(sample, load, words, settings, threads=2)
        generation = writer.add_generation(model, outgrown_at=4 * size)
        writer.catalog.activate(generation)
        for batch in _batches(model, size, real, donors[: max(size, PARENTS)], load):
            writer.add_images(generation, batch)
            writer.commit()
            del batch
            merge_segments(writer, generation, silent)


def real_paths(data: Path) -> list[Path]:
    return sorted([*data.glob("photos/images/*"), *data.glob("landmarks/images/*")])


def ready(data: Path, work: Path, size: int) -> Path:
    """The index that bench_scale.py keeps in `work`, built first if it is not there."""
    if not (index := work / f"standard-{size}").exists():
        load_embedder(FeatureSettings.model)
        load = Extracted(work / "features", FeatureSettings())
        build(index, size, load.files(real_paths(data)), load.files(donor_paths(data)), load)
    return index


def _batches(
    model: TrainedModel,
    size: int,
    real: Sequence[SourceFile],
    donors: Sequence[SourceFile],
    load: Extracted,
) -> Iterator[list[tuple[SourceFile, EncodedImage]]]:
    """The next batch is made while the writer takes this one, as workers would."""
    breeder, starts = Breeder(model, donors, load), range(0, max(size - len(real), 1), BATCH)

    def make(number: int) -> list[tuple[SourceFile, EncodedImage]]:
        own = [(f, model.encode(load(f), load.settings)) for f in real[number :: len(starts)]]
        start = starts[number]
        return own + breeder.entries(range(start, min(start + BATCH, size - len(real))))

    with thread_pool(1) as pool:
        coming = pool.submit(make, 0)
        for number in range(1, len(starts) + 1):
            ready, coming = coming, pool.submit(make, number) if number < len(starts) else None
            yield ready.result()
