"""The second channel: the nearest parts by embedding."""

from typing import Annotated

import numpy as np

from indexer.arrays import Bools, Bytes, Doubles, Floats, Ints, SignedBytes
from indexer.features.embeddings.scales import on_common_scale
from indexer.kernels import WRITTEN, SignedBytes1, SignedBytes2, Words1, Words2, bit_count, kernel
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_files

_REFINED = 1000  # codes whose vectors are compared exactly


def nearest_by_code(snapshot: Snapshot, vector: SignedBytes, allowed: Bools, count: int) -> Ints:
    """A Hamming scan for enough positions to hold the `count` nearest by cosine."""
    wanted = max(_REFINED, 4 * count)
    if np.count_nonzero(allowed) <= wanted:
        return np.flatnonzero(allowed)
    return best_files(
        snapshot, code_likeness(snapshot, snapshot.encoder.vector_code(vector)), allowed, wanted
    )


def code_likeness(snapshot: Snapshot, code: Bytes) -> Floats:
    """The bits that each position's embedding code has in common with this one."""
    likeness = np.empty(len(snapshot.live), np.float32)
    for segment, span in snapshot.spans:
        codes = segment.vector_codes.view(np.uint64).reshape(len(segment), len(code) // 8)
        _count_equal_bits(code.view(np.uint64), codes, likeness[span])
    return likeness


@kernel
def _count_equal_bits(code: Words1, codes: Words2, counts: Annotated[Floats, 1, WRITTEN]) -> None:
    for row in range(len(codes)):
        count = np.uint64(0)
        for at in range(0, len(code) - 3, 4):  # A fixed run is unrolled; codes have 256 bits.
            for step in range(4):
                count += bit_count(~(code[at + step] ^ codes[row, at + step]))
        counts[row] = np.int32(count)


def cosines(snapshot: Snapshot, vector: SignedBytes, positions: Ints) -> Doubles:
    """All zeros with no model."""
    return _cosines(snapshot.vectors(positions), vector)


def common_cosines(snapshot: Snapshot, vector: SignedBytes, positions: Ints) -> Doubles:
    """As thresholds take them, whatever the model."""
    return on_common_scale(cosines(snapshot, vector, positions), snapshot.settings.model)


@kernel
def _cosines(vectors: SignedBytes2, query: SignedBytes1) -> Doubles:
    cosines, own = np.empty(len(vectors)), 0
    for value in query:
        own += value * value
    for row in range(len(vectors)):
        product = square = np.int32(0)
        for at in range(min(len(query), vectors.shape[1])):
            product = np.int32(product + vectors[row, at] * query[at])
            square = np.int32(square + vectors[row, at] * vectors[row, at])
        cosines[row] = product / max(int(square) * own, 1) ** 0.5
    return cosines
