"""A trained model: frozen, plain arrays that turn features into index entries."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bytes, Floats, Ints, SignedBytes
from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.keypoints import Keypoints, pack_frames
from indexer.encoding.signatures import Signatures, aggregate
from indexer.encoding.vocabulary import Vocabulary
from indexer.features.extract import FeatureSettings, ImageFacts, ImageFeatures
from indexer.features.extractors.sift import LocalFeatures

_HASHES = ("residual_hash", "keypoint_hash", "vector_hash")


@dataclass(frozen=True)
class EncodedImage:
    """All that a segment keeps of one image."""

    facts: ImageFacts
    working_size: tuple[int, int]
    frames: "np.ndarray"  # packed
    codes: Bytes
    signatures: Signatures
    norm: float
    vector: SignedBytes
    vector_code: Bytes
    thumbnail: bytes


@dataclass(frozen=True)
class EncodedVideo:
    facts: ImageFacts
    frames: list[tuple[float, EncodedImage]]  # with their times; the first stands for the video
    motion: Bytes


Encoded = EncodedImage | EncodedVideo


@dataclass(frozen=True)
class TrainedModel:
    vocabulary: Vocabulary
    idf: Floats  # frozen with the rest, so that scores do not depend on how images were batched
    residual_hash: ProjectionHash  # for the inverted file
    keypoint_hash: ProjectionHash  # for verification
    vector_hash: ProjectionHash  # for the embedding; empty with no model

    def signatures(self, local: LocalFeatures, assignments: int = 1) -> Signatures:
        return aggregate(local.descriptors, self.vocabulary, self.residual_hash, assignments)

    def keypoints(self, local: LocalFeatures) -> Keypoints:
        return Keypoints(local.frames, self.keypoint_hash.encode(local.descriptors))

    def vector_code(self, vector: SignedBytes) -> Bytes:
        code: Bytes = self.vector_hash.encode(vector[None])[0]
        return code

    def norm(self, words: Ints) -> float:
        """The square root of an image's similarity to itself."""
        return float(np.linalg.norm(self.idf[words].astype(np.float64)))

    def encode(self, features: ImageFeatures, settings: FeatureSettings) -> EncodedImage:
        signatures = self.signatures(features.local[: settings.posted])
        kept = features.local[: settings.keypoints]
        return EncodedImage(
            features.facts,
            features.working_size,
            pack_frames(kept.frames, features.working_size),
            self.keypoints(kept).codes,
            signatures,
            self.norm(signatures.words),
            features.vector,
            self.vector_code(features.vector),
            features.thumbnail,
        )

    def to_arrays(self) -> dict[str, "np.ndarray"]:
        arrays: dict[str, np.ndarray] = {
            "cells": self.vocabulary.cells,
            "words": self.vocabulary.words,
            "cell_of_word": self.vocabulary.cell_of_word,
            "idf": self.idf,
        }
        for name in _HASHES:
            arrays[f"{name}.projection"] = getattr(self, name).projection
            arrays[f"{name}.thresholds"] = getattr(self, name).thresholds
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, "np.ndarray"]) -> "TrainedModel":
        hashes = (
            ProjectionHash(arrays[f"{name}.projection"], arrays[f"{name}.thresholds"])
            for name in _HASHES
        )
        vocabulary = Vocabulary(arrays["cells"], arrays["words"], arrays["cell_of_word"])
        return cls(vocabulary, arrays["idf"], *hashes)
