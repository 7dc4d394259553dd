"""Scores images by how well some words describe them."""

from collections.abc import Sequence

import numpy as np

from indexer.arrays import Bools, Floats
from indexer.errors import InputError
from indexer.features.embeddings.siglip import TextTower
from indexer.store.columns import TEXT_VECTORS
from indexer.store.snapshot import Snapshot
from search.weights import WEIGHTS


def embed_words(snapshots: Sequence[Snapshot], tower: TextTower, text: str) -> Floats:
    if lacking := [snapshot.folder.path for snapshot in snapshots if not snapshot.has_text]:
        raise InputError(
            f"The index at {lacking[0]} cannot be searched by words yet. Add that with "
            "'lookalike index --text', which fetches an 812 MB model and reads every image."
        )
    return tower.embed(text)


def text_term(snapshot: Snapshot, words: Floats, allowed: Bools) -> Floats:
    """For every position. An image that has no vector yet comes last."""
    scores, column = np.full(len(allowed), -1, np.float32), snapshot.column(TEXT_VECTORS)
    for positions, vectors, lengths in column.text_vectors(np.flatnonzero(allowed)):
        scores[positions] = WEIGHTS.text * (vectors.astype(np.float32) @ words) / lengths
    return scores
