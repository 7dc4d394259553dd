"""Trains an encoder on a sample of the collection."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from indexer.aliases import T
from indexer.arrays import Floats, Ints
from indexer.cores import Map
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


@dataclass(frozen=True)
class LocalEncoding:
    """The part of an encoder that takes longest to train, and needs no image in particular."""

    vocabulary: Vocabulary
    residual_hash: ProjectionHash
    keypoint_hash: ProjectionHash


def train_local(
    sample: Sequence[T],
    load: Callable[[T], PartFeatures],
    words: int,
    settings: FeatureSettings,
    each: Map,
) -> LocalEncoding:
    """Train on a bounded share of the sample's features, holding one image at a time besides."""
    budget = min(max(words * _DESCRIPTORS_A_WORD, _HASH_DESCRIPTORS), _MOST_DESCRIPTORS)
    descriptors, filled = np.empty((budget, DESCRIPTOR_SIZE), np.uint8), 0
    random = np.random.default_rng(0)
    for done, item in enumerate(sample):
        share = (budget - filled) // (len(sample) - done)
        chosen = random.permutation(load(item).local.descriptors)[:share]
        descriptors[filled : filled + len(chosen)] = chosen
        filled += len(chosen)
    descriptors = descriptors[:filled]

    vocabulary = train_vocabulary(descriptors, words, each)
    few = descriptors[:: filled // _HASH_DESCRIPTORS + 1]
    residuals = few - vocabulary.anchors(vocabulary.assign(few)[:, 0])
    return LocalEncoding(
        vocabulary,
        learn_balanced(residuals, settings.signature_bits, whitening=0.75),
        learn_mirrorable(few, MIRRORED_BINS, settings.keypoint_bits, whitening=0.5),
    )


def train_encoder(
    local: LocalEncoding,
    sample: Sequence[T],
    load: Callable[[T], PartFeatures],
    settings: FeatureSettings,
    each: Map,
) -> Encoder:
    """Add what needs the whole sample: how common each word is, and the embedding's hash."""

    def words_of(item: T) -> Ints:
        return local.vocabulary.assign(load(item).local.descriptors[: settings.posted])[:, 0]

    vectors = np.stack([load(item).vector for item in sample])
    words = each(words_of, sample)  # A pool goes on with these while the hash is learned.
    vector_hash, idf = _vector_hash(vectors), _idf(local.vocabulary, words, len(sample))
    return Encoder(local.vocabulary, idf, local.residual_hash, local.keypoint_hash, vector_hash)


def _idf(vocabulary: Vocabulary, words_of_images: Iterable[Ints], images: int) -> Floats:
    """Smoothed, so that it is positive even in a collection of one image."""
    frequency = np.zeros(len(vocabulary))
    for words in words_of_images:
        frequency[words] += 1  # once, however often the image has a word
    return np.log((images + 1) / (frequency + 0.5)).astype(np.float32)


def _vector_hash(vectors: "np.ndarray") -> ProjectionHash:
    if not vectors.shape[1]:
        return ProjectionHash(np.zeros((0, 0), np.float32), np.zeros(0, np.float32))
    return learn_itq(vectors, _VECTOR_BITS)
