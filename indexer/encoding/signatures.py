"""ASMK*: one binary signature for all of an image's features that share a word.

The method is from Tolias, Avrithis and Jégou, "To aggregate or not to aggregate", 2013.
"""

from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.encoding.hashes import ProjectionHash
from indexer.encoding.vocabulary import Vocabulary
from indexer.kernels import Bytes2, Ints2, Shorts2, kernel


@dataclass(frozen=True)
class Signatures:
    words: Ints  # (n,), ascending and distinct
    codes: Bytes  # (n, bits / 8)

    def __getitem__(self, chosen: Ints | slice) -> "Signatures":
        return Signatures(self.words[chosen], self.codes[chosen])


def aggregate(
    descriptors: Bytes, vocabulary: Vocabulary, residual_hash: ProjectionHash, assignments: int = 1
) -> Signatures:
    """Sum the residuals within each word, and hash the sums."""
    nearest = vocabulary.assign(descriptors, assignments)
    words, slots = np.unique(nearest, return_inverse=True)
    padding = np.count_nonzero(words < 0)
    words, slots = words[padding:], slots.reshape(nearest.shape) - padding
    residuals = _residuals(np.ascontiguousarray(descriptors), slots, vocabulary.anchors(words))
    return Signatures(words, residual_hash.encode(residuals))


@kernel
def _residuals(descriptors: Bytes2, slots: Ints2, anchors: Shorts2) -> Floats:
    """`slots` says which of the anchors each descriptor belongs to, padded with -1."""
    sums = np.zeros(anchors.shape, np.float32)
    for number in range(len(descriptors)):
        for slot in slots[number]:
            if slot >= 0:
                total, descriptor, anchor = sums[slot], descriptors[number], anchors[slot]
                for at in range(len(total)):
                    total[at] += np.float32(np.int32(descriptor[at] - anchor[at]))
    return sums
