"""Scores images by how well some words describe them."""

import numpy as np

from indexer.arrays import Bools, Floats
from indexer.store.columns import TEXT_VECTORS
from indexer.store.snapshot import Snapshot
from search.weights import WEIGHTS


def text_term(snapshot: Snapshot, words: Floats, allowed: Bools) -> Floats:
    """For every position. An image that has no vector yet comes last."""
    scores, column = np.full(len(allowed), -1, np.float32), snapshot.column(TEXT_VECTORS)
    for positions, vectors, lengths in column.text_vectors(np.flatnonzero(allowed)):
        scores[positions] = WEIGHTS.text * (vectors.astype(np.float32) @ words) / lengths
    return scores
