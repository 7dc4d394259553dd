"""ASMK*: one binary signature for all of an image's features that share a word.

The method is from Tolias, Avrithis and Jégou, "To aggregate or not to aggregate", 2013.
"""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bytes, Ints
from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.vocabulary import Vocabulary


@dataclass(frozen=True)
class Signatures:
    words: Ints  # (n,), ascending and distinct
    codes: Bytes  # (n, bits / 8)


def aggregate(
    descriptors: Bytes, vocabulary: Vocabulary, residual_hash: ProjectionHash, assignments: int = 1
) -> Signatures:
    """Sum the residuals within each word, and hash the sums."""
    nearest = vocabulary.assign(descriptors, assignments).ravel()
    order = np.argsort(nearest, kind="stable")[np.count_nonzero(nearest < 0) :]
    words, starts, counts = np.unique(nearest[order], return_index=True, return_counts=True)
    running = np.zeros((len(order) + 1, descriptors.shape[1]), np.int32)
    np.cumsum(descriptors[order // assignments], axis=0, dtype=np.int32, out=running[1:])
    sums = running[starts + counts] - running[starts]
    residuals = sums - counts[:, None] * vocabulary.anchors(words)
    return Signatures(words, residual_hash.encode(residuals))
