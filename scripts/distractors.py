"""Index entries made from real features, for collections larger than any set at hand.

They skip decoding, SIFT, the embedding model and word assignment. Everything after is real.
"""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from indexer.cores import single_threaded
from indexer.encoding.encoder import EncodedFile, EncodedPart, Encoder
from indexer.encoding.signatures import Signatures
from indexer.encoding.train.encoder import train_encoder, train_local, vocabulary_size
from indexer.features.extract import FeatureExtractor, PartFeatures
from indexer.ingest.jobs import stage_file
from indexer.ingest.merging import merge_segments
from indexer.ingest.sampling import SAMPLE_IMAGES
from indexer.media.parts import Contents, FileFacts, Part, PartKind
from indexer.progress import silent
from indexer.settings import FeatureSettings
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
        FeatureExtractor(self.settings).embedding.load()
        with closing(WorkerPool(2)) as pool:
            for _ in pool.run(partial(stage_file, self._staging), files):
                pass
        return files

    def __call__(self, file: SourceFile) -> PartFeatures:
        return self._staging.load(file).parts[0]

    def encoded(self, file: SourceFile, encoder: Encoder) -> EncodedFile:
        staged = self._staging.load(file)
        return Contents(staged.facts, [encoder.encode(staged.parts[0], self.settings)])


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

    def __init__(self, encoder: Encoder, donors: Sequence[SourceFile], load: Extracted) -> None:
        def mirrored(file: SourceFile) -> EncodedPart:
            features = load(file)
            local = features.local.mirrored(features.working_size[0])
            return encoder.encode(replace(features, local=local), load.settings)

        with ThreadPoolExecutor(2) as pool:
            self._parents = list(pool.map(mirrored, donors))
        self._encoder, self._settings = encoder, load.settings
        self._random = np.random.default_rng(0)
        shuffled = [self._random.permutation(len(p.signatures.words)) for p in self._parents]
        pairs = list(zip(self._parents, shuffled, strict=True))
        self._words = np.concatenate([p.signatures.words[order] for p, order in pairs])
        self._signatures = np.concatenate([p.signatures.codes[order] for p, order in pairs])
        self._codes = np.concatenate([p.codes for p in self._parents])
        self._poses = np.concatenate([p.poses for p in self._parents])
        self._vectors = np.stack([p.vector for p in self._parents]).astype(np.float32)
        # One bit in eight is set.
        self._noise = np.bitwise_and.reduce(self._random.integers(0, 256, (3, 1 << 22), np.uint8))

    def entries(self, numbers: range) -> list[tuple[SourceFile, EncodedFile]]:
        random, count = self._random, len(numbers)
        parents = random.integers(len(self._vectors), size=(2, count))
        blend = random.uniform(0.5, 1, (count, 1)).astype(np.float32)
        vectors = blend * self._vectors[parents[0]] + (1 - blend) * self._vectors[parents[1]]
        vectors += random.standard_normal(vectors.shape, np.float32) * 12
        if vectors.size:
            vectors *= 127 / np.abs(vectors).max(axis=1, keepdims=True)
        vectors = np.rint(vectors).astype(np.int8)
        codes = self._encoder.vector_hash.encode(vectors)
        return list(map(self._entry, numbers, parents[0], vectors, codes))

    def _entry(
        self, number: int, parent: int, vector: np.ndarray, vector_code: np.ndarray
    ) -> tuple[SourceFile, EncodedFile]:
        picked = self._runs(len(self._words), self._settings.posted)
        words, first = np.unique(self._words[picked], return_index=True)
        kept = self._runs(len(self._codes), self._settings.keypoints)
        places = self._random.integers(0, 1 << 20, len(kept), np.uint32)
        digest = hashlib.sha256(str(number).encode()).digest()[:16]
        image = EncodedPart(
            Part(PartKind.STILL, 0, (1024, 768), (0, 0, 1024, 768)),
            (self._settings.side, self._settings.side * 3 // 4),
            self._poses[kept] >> 20 << 20 | places,
            self._perturbed(self._codes.take(kept, axis=0)),
            Signatures(words, self._perturbed(self._signatures.take(picked[first], axis=0))),
            self._encoder.norm(words),
            vector,
            vector_code,
            self._parents[parent].thumbnail,
        )
        facts = FileFacts(digest, image.part.size, None)
        path = f"/synthetic/{number // 1000:04}/{number:07}.jpg"
        return SourceFile(path, Stamp(100_000 + number, 0, 0)), Contents(facts, [image])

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
    sample = [*donors[: size - len(real)], *real[:: max(1, size // SAMPLE_IMAGES)]]
    with open_writer(IndexFolder(index), settings) as writer, single_threaded():
        words = vocabulary_size(size * max(settings.keypoints, settings.posted))
        with ThreadPoolExecutor(2) as pool:
            local = train_local(sample, load, words, settings, pool.map)
            encoder = train_encoder(local, sample, load, settings, pool.map)
        generation = writer.add_generation(encoder, outgrown_at=4 * size)
        writer.catalog.activate(generation)
        for batch in _batches(encoder, size, real, donors[: max(size, PARENTS)], load):
            writer.add_images(generation, batch)
            writer.commit()
            del batch
            merge_segments(writer, generation, silent)


def real_paths(data: Path) -> list[Path]:
    return sorted([*data.glob("photos/images/*"), *data.glob("landmarks/images/*")])


def ready(data: Path, work: Path, size: int) -> Path:
    """The index that bench_scale.py keeps in `work`, built first if it is not there."""
    if not (index := work / f"standard-{size}").exists():
        load = Extracted(work / "features", FeatureSettings())
        build(index, size, load.files(real_paths(data)), load.files(donor_paths(data)), load)
    return index


def _batches(
    encoder: Encoder,
    size: int,
    real: Sequence[SourceFile],
    donors: Sequence[SourceFile],
    load: Extracted,
) -> Iterator[list[tuple[SourceFile, EncodedFile]]]:
    """The next batch is made while the writer takes this one, as workers would."""
    breeder, starts = Breeder(encoder, donors, load), range(0, max(size - len(real), 1), BATCH)

    def make(number: int) -> list[tuple[SourceFile, EncodedFile]]:
        own = [(f, load.encoded(f, encoder)) for f in real[number :: len(starts)]]
        start = starts[number]
        return own + breeder.entries(range(start, min(start + BATCH, size - len(real))))

    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(make, 0)
        for number in range(1, len(starts) + 1):
            ready, coming = coming, pool.submit(make, number) if number < len(starts) else None
            yield ready.result()
