"""The second channel: the nearest parts by embedding."""

import faiss
import numpy as np

from indexer.arrays import Bools, Doubles, Ints, SignedBytes
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_files

_REFINED = 1000  # codes whose vectors are compared exactly


def nearest_by_code(snapshot: Snapshot, vector: SignedBytes, allowed: Bools, count: int) -> Ints:
    """A Hamming scan for enough positions to hold the `count` nearest by cosine."""
    wanted = max(_REFINED, 4 * count)
    if np.count_nonzero(allowed) <= wanted:
        return np.flatnonzero(allowed)
    code = ~snapshot.encoder.vector_code(vector)  # The distance from this is the likeness to it.
    likeness = np.empty(len(allowed), np.int32)
    start = 0
    for segment in snapshot.segments:
        out = likeness[start : start + len(segment)]
        pointers = faiss.swig_ptr(code), faiss.swig_ptr(segment.vector_codes)
        faiss.hammings(*pointers, 1, len(segment), len(code), faiss.swig_ptr(out))
        start += len(segment)
    return best_files(snapshot, likeness, allowed, wanted)


def cosines(snapshot: Snapshot, vector: SignedBytes, positions: Ints) -> Doubles:
    """All zeros with no model. Sums of int8 products are exact in float32."""
    vectors, query = snapshot.vectors(positions).astype(np.float32), vector.astype(np.float32)
    lengths = np.einsum("ij,ij->i", vectors, vectors).astype(np.float64) * float(query @ query)
    result: Doubles = (vectors @ query) / np.sqrt(np.maximum(lengths, 1))
    return result
