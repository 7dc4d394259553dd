"""Trains the hierarchical vocabulary."""

import math

import numpy as np

from indexer.arrays import Bytes, Ints
from indexer.cores import Map, faiss_on_one_thread
from indexer.encoding.vocabulary import Vocabulary
from indexer.features.local import DESCRIPTOR_NORM, DESCRIPTOR_SIZE

_ITERATIONS = 8
_POINTS_A_CELL = 256
_CHUNK = 1 << 15


def train_vocabulary(descriptors: Bytes, words: int, each: Map) -> Vocabulary:
    """Split the descriptors into cells, then give each cell words in proportion to its size.

    Each k-means runs on one thread, so the result does not depend on how `each` spreads them.
    """
    if not len(descriptors):
        flat = np.full((1, DESCRIPTOR_SIZE), DESCRIPTOR_NORM / DESCRIPTOR_SIZE**0.5, np.uint8)
        return Vocabulary(flat, flat, np.zeros(1, np.int64))
    cell_count = min(math.ceil(2 * math.sqrt(words)), words, len(descriptors))
    stride = max(1, len(descriptors) // (cell_count * _POINTS_A_CELL))
    cells = _centroids(descriptors[::stride], cell_count)
    chunks = np.array_split(descriptors, math.ceil(len(descriptors) / _CHUNK))
    cell_of = np.concatenate(list(each(lambda chunk: _nearest(chunk, cells), chunks)))
    used, sizes = np.unique(cell_of, return_counts=True)
    members = np.split(np.argsort(cell_of, kind="stable"), np.cumsum(sizes)[:-1])
    shares = np.diff(np.rint(np.cumsum(sizes) * words / len(descriptors)), prepend=0)
    shares = np.clip(shares.astype(np.int64), 1, sizes)
    leaves = each(lambda n: _centroids(descriptors[members[n]], int(shares[n])), range(len(used)))
    cell_of_word = np.repeat(np.arange(len(used)), shares)
    return Vocabulary(cells[used], np.concatenate(list(leaves)), cell_of_word)


def _centroids(points: Bytes, count: int) -> Bytes:
    with faiss_on_one_thread() as faiss:
        kmeans = faiss.Kmeans(
            DESCRIPTOR_SIZE, count, niter=_ITERATIONS, seed=1, min_points_per_centroid=1
        )
        kmeans.train(points.astype(np.float32))
    return np.asarray(np.rint(kmeans.centroids).clip(0, 255), np.uint8)


def _nearest(points: Bytes, centroids: Bytes) -> Ints:
    with faiss_on_one_thread() as faiss:
        nearest: Ints = faiss.knn(points.astype(np.float32), centroids.astype(np.float32), 1)[1][
            :, 0
        ]
    return nearest
