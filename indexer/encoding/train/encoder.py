"""Trains an encoder on a sample of the collection."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from indexer.aliases import T
from indexer.arrays import Floats, Ints
from indexer.encoding.encoder import Encoder
from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.train.kmeans import train_vocabulary
from indexer.encoding.train.projections import learn_balanced, learn_itq, learn_mirrorable
from indexer.encoding.vocabulary import Vocabulary
from indexer.features.extract import PartFeatures
from indexer.features.local import DESCRIPTOR_SIZE, MIRRORED_BINS
from indexer.settings import FeatureSettings

_MOST_WORDS = 1 << 18
_DESCRIPTORS_A_WORD = 32
_MOST_DESCRIPTORS = 3_000_000
_HASH_DESCRIPTORS = 8000
_VECTOR_BITS = 256


def vocabulary_size(keypoints: float) -> int:
    """A power of two that grows with the root of the collection's feature count."""
    words = min(keypoints / 12, 25 * math.sqrt(keypoints), _MOST_WORDS)
    return 1 << round(math.log2(max(words, 1)))


def train_encoder(
    sample: Sequence[T],
    load: Callable[[T], PartFeatures],
    words: int,
    settings: FeatureSettings,
    threads: int,
) -> Encoder:
    """Train on a bounded share of the sample's features, holding one image at a time besides."""
    budget = min(max(words * _DESCRIPTORS_A_WORD, _HASH_DESCRIPTORS), _MOST_DESCRIPTORS)
    descriptors = np.empty((budget, DESCRIPTOR_SIZE), np.uint8)
    vectors, filled = [], 0
    random = np.random.default_rng(0)
    for done, item in enumerate(sample):
        features = load(item)
        vectors.append(features.vector)
        share = (budget - filled) // (len(sample) - done)
        chosen = random.permutation(features.local.descriptors)[:share]
        descriptors[filled : filled + len(chosen)] = chosen
        filled += len(chosen)
    descriptors = descriptors[:filled]

    vocabulary = train_vocabulary(descriptors, words, threads)
    few = descriptors[:: filled // _HASH_DESCRIPTORS + 1]
    residuals = few - vocabulary.anchors(vocabulary.assign(few)[:, 0])

    def words_of(item: T) -> Ints:
        return np.unique(vocabulary.assign(load(item).local.descriptors[: settings.posted]))

    with ThreadPoolExecutor(threads) as pool:
        idf = _idf(vocabulary, pool.map(words_of, sample), len(sample))
    return Encoder(
        vocabulary,
        idf,
        residual_hash=learn_balanced(residuals, settings.signature_bits, whitening=0.75),
        keypoint_hash=learn_mirrorable(few, MIRRORED_BINS, settings.keypoint_bits, whitening=0.5),
        vector_hash=_vector_hash(np.stack(vectors)),
    )


def _idf(vocabulary: Vocabulary, words_of_images: Iterable[Ints], images: int) -> Floats:
    """Smoothed, so that it is positive even in a collection of one image."""
    frequency = np.zeros(len(vocabulary))
    for words in words_of_images:
        frequency[words] += 1
    return np.log((images + 1) / (frequency + 0.5)).astype(np.float32)


def _vector_hash(vectors: "np.ndarray") -> ProjectionHash:
    if not vectors.shape[1]:
        return ProjectionHash(np.zeros((0, 0), np.float32), np.zeros(0, np.float32))
    return learn_itq(vectors, _VECTOR_BITS)
