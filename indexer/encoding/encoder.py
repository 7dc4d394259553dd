"""An encoder: the trained vocabulary and hashes that turn features into index entries."""

from dataclasses import dataclass

import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bytes, Floats, Ints, SignedBytes
from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.keypoints import Keypoints, pack_poses
from indexer.encoding.signatures import Signatures, aggregate
from indexer.encoding.vocabulary import Vocabulary
from indexer.features.extract import PartFeatures
from indexer.features.local import LocalFeatures
from indexer.media.parts import Contents, Part
from indexer.settings import POSTED_OF_TILE, FeatureSettings


@dataclass(frozen=True)
class EncodedPart:
    """All that a segment keeps of one part."""

    part: Part
    working_size: Size
    poses: "np.ndarray"  # packed
    codes: Bytes
    signatures: Signatures
    norm: float
    vector: SignedBytes
    vector_code: Bytes
    thumbnail: bytes


EncodedFile = Contents[EncodedPart]


@dataclass(frozen=True)
class Encoder:
    vocabulary: Vocabulary
    idf: Floats  # frozen with the rest, so that scores do not depend on how images were batched
    residual_hash: ProjectionHash  # for the inverted file
    keypoint_hash: ProjectionHash  # for verification
    vector_hash: ProjectionHash  # for the embedding; empty with no model

    def signatures(self, local: LocalFeatures, assignments: int = 1) -> Signatures:
        return aggregate(local.descriptors, self.vocabulary, self.residual_hash, assignments)

    def keypoints(self, local: LocalFeatures) -> Keypoints:
        return Keypoints(local.poses, self.keypoint_hash.encode(local.descriptors))

    def vector_code(self, vector: SignedBytes) -> Bytes:
        code: Bytes = self.vector_hash.encode(vector[None])[0]
        return code

    def norm(self, words: Ints) -> float:
        """The square root of an image's similarity to itself."""
        return float(np.linalg.norm(self.idf[words].astype(np.float64)))

    def encode(self, features: PartFeatures, settings: FeatureSettings) -> EncodedPart:
        kept, posted = features.local[: settings.keypoints], settings.posted
        if not features.part.is_whole:
            kept, posted = features.local, round(POSTED_OF_TILE * len(features.local))
        signatures = self.signatures(features.local[:posted])
        return EncodedPart(
            features.part,
            features.working_size,
            pack_poses(kept.poses, features.working_size),
            self.keypoints(kept).codes,
            signatures,
            self.norm(signatures.words),
            features.vector,
            self.vector_code(features.vector),
            features.thumbnail,
        )
