"""COLMAP's vocabulary-tree retrieval, driven as the benchmarks need it."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

WORDS = 16384
VERIFIED = 30
# Far less training than COLMAP's default of 3 rounds of 100 iterations on every descriptor.
TRAINING_DESCRIPTORS = 32 * WORDS
TRAINING_ITERATIONS = 3


class Colmap:
    """COLMAP's own SIFT and search options, at their defaults unless named above."""

    def __init__(self, folder: Path, database: Path, threads: int) -> None:
        pycolmap.logging.minloglevel = 2
        self._threads = threads
        began = time.perf_counter()
        features = _extract_all(folder, database, threads)
        extracted = time.perf_counter()
        self._index = _train(features, threads)
        self.training_seconds = time.perf_counter() - extracted
        options = pycolmap.VisualIndex.IndexOptions(num_threads=threads)
        for number, (keypoints, descriptors) in enumerate(features):
            self._index.add(options, number, keypoints, descriptors.to_float())
        self._index.prepare()
        self.build_seconds = time.perf_counter() - began
        self._extractor = pycolmap.FeatureExtractor.create(device=pycolmap.Device.cpu)

    def search(self, query: Path) -> None:
        """A verified query. pycolmap's binding computes the ranking but does not return it."""
        keypoints, descriptors = self._extractor.extract(pycolmap.Bitmap.read(query, as_rgb=False))
        options = pycolmap.VisualIndex.QueryOptions(
            max_num_images=VERIFIED, num_images_after_verification=10, num_threads=self._threads
        )
        self._index.query(options, keypoints, descriptors.to_float(), [])


def rank_all(
    home: Path, queries: list[str], database: Path, threads: int = 2
) -> dict[str, list[str]]:
    """Each query's best images in `home`/images, as COLMAP's own pair generator orders them."""
    pycolmap.logging.minloglevel = 2
    collection = {str(path) for path in (home / "images").iterdir()}
    names = sorted(str(Path(path).relative_to(home)) for path in collection | set(queries))
    extraction = pycolmap.FeatureExtractionOptions(num_threads=threads)
    pycolmap.extract_features(database, home, names, extraction_options=extraction)
    with pycolmap.Database.open(database) as stored:
        path_of = {image.image_id: str(home / image.name) for image in stored.read_all_images()}
        own = [(None, stored.read_descriptors(i)) for i, p in path_of.items() if p in collection]
        _train(own, threads).write(tree := database.with_suffix(".tree"))
        # The generator indexes the queries too, so it must look past them.
        depth = 100 + len(names) - len(collection)
        options = pycolmap.VocabTreePairingOptions(
            num_images=depth, vocab_tree_path=tree, num_threads=threads
        )
        asking = [id_ for id_, path in path_of.items() if path in set(queries)]
        ranked: dict[str, list[str]] = {query: [] for query in queries}
        for query, found in pycolmap.VocabTreePairGenerator(options, stored, asking).all_pairs():
            if path_of[found] in collection:
                ranked[path_of[query]].append(path_of[found])
    return ranked


def _train(features: list[Any], threads: int) -> Any:
    everything = np.concatenate([descriptors.data for _, descriptors in features])
    sample = np.random.default_rng(0).permutation(everything)[:TRAINING_DESCRIPTORS]
    options = pycolmap.VisualIndex.BuildOptions(
        num_visual_words=WORDS,
        num_iterations=TRAINING_ITERATIONS,
        num_rounds=1,
        num_threads=threads,
    )
    index = pycolmap.VisualIndex.create(128, 64)
    sift = pycolmap.FeatureExtractorType.SIFT
    index.build(options, pycolmap.FeatureDescriptorsFloat(sift, sample.astype(np.float32)))
    return index


def _extract_all(folder: Path, database: Path, threads: int) -> list[Any]:
    options = pycolmap.FeatureExtractionOptions(num_threads=threads)
    pycolmap.extract_features(database, folder, extraction_options=options)
    with pycolmap.Database.open(database) as stored:
        ids = [image.image_id for image in stored.read_all_images()]
        rows = [(stored.read_keypoints(id_), stored.read_descriptors(id_)) for id_ in ids]
    return [(pycolmap.keypoints_from_matrix(_frames(k)), descriptors) for k, descriptors in rows]


def _frames(affine: Any) -> Any:
    """The database's x, y and 2x2 shape, as x, y, scale and angle."""
    x, y, across, _, down, _ = affine.T
    return np.stack([x, y, np.hypot(across, down), np.arctan2(down, across)], axis=1)
