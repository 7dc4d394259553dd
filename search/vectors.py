"""Hands out the embeddings that an index holds."""

from dataclasses import dataclass
from typing import IO

import numpy as np

from indexer.access.names import key_of
from indexer.arrays import Floats, Ints, unit
from indexer.choices import MIN_CONFIDENCE, NO_MODEL
from indexer.errors import InputError
from indexer.store.snapshot import Snapshot
from search.filters.facets import in_path_order

_BLOCK = 50_000


@dataclass(frozen=True)
class Vectors:
    """One row for each image, in the order of their paths."""

    vectors: Floats  # of length 1, so that a dot product is a cosine
    paths: list[str]
    keys: list[str | None]
    ids: Ints

    def __len__(self) -> int:
        return len(self.ids)

    def write(self, file: IO[bytes]) -> None:
        """As arrays that `numpy.load` reads without unpickling. No key is an empty string."""
        paths, keys = np.array(self.paths, str), np.array([key or "" for key in self.keys], str)
        mark = np.zeros(0)  # by which an earlier output is known, and may be replaced
        np.savez(
            file, lookalike_vectors=mark, vectors=self.vectors, paths=paths, keys=keys, ids=self.ids
        )


def read_vectors(snapshot: Snapshot) -> Vectors:
    """A file with several parts has that of its first page or middle frame."""
    if snapshot.settings.model == NO_MODEL:
        raise InputError(
            f"The index at {snapshot.folder.path} was built with --model none, and so has no "
            "embeddings. Build one with a model."
        )
    positions, paths = in_path_order(snapshot, (), MIN_CONFIDENCE), []
    vectors = np.empty((len(positions), snapshot.vectors(positions[:0]).shape[1]), np.float32)
    for start in range(0, len(positions), _BLOCK):
        block = positions[start : start + _BLOCK]
        vectors[start : start + _BLOCK] = unit(snapshot.vectors(block))
        paths += snapshot.paths(block.tolist())
    return Vectors(vectors, paths, list(map(key_of, paths)), snapshot.ids[positions])
