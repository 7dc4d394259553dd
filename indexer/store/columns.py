"""Values that are added to images after they are indexed, such as predicted labels.

A column is a list of immutable chunks. Its rows go by image id and digest, not by segment,
so they outlast merges and retraining, and lapse by themselves when a file changes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from indexer.arrays import Arrays, Bools, Floats, Ints, SignedBytes

PREDICTIONS = "predictions"
TEXT_VECTORS = "text_vectors"
KEPT_CLASSES = 8

_BLOCK_ROWS = 4096


class Guesses(NamedTuple):
    """One field's likeliest classes for some images, the best first."""

    classes: "np.ndarray"  # (n, KEPT_CLASSES) uint16
    probabilities: "np.ndarray"  # the same shape, float16; calibrated, and low for a stranger

    @classmethod
    def none(cls, count: int) -> "Guesses":
        shape = (count, KEPT_CLASSES)
        return cls(np.zeros(shape, np.uint16), np.zeros(shape, np.float16))

    def expected(self, per_class: "np.ndarray") -> Floats:
        """The mean of a value that each class has, weighted by probability."""
        weighted = per_class[self.classes] * self.probabilities.astype(np.float32)
        values: Floats = weighted.sum(axis=1)
        return values

    def sure(self, min_confidence: float) -> Bools:
        """Whether each image has a best guess of at least this probability."""
        confidence = self.probabilities[:, 0].astype(np.float32)
        return (confidence >= min_confidence) & (confidence > 0)

    def named(self, field: str) -> dict[str, "np.ndarray"]:
        """The arrays under the names that they are stored by."""
        names = (f"{name}/{field}" for name in ("classes", "probabilities"))
        return dict(zip(names, self, strict=True))


def text_row(vector: SignedBytes) -> Arrays:
    length = np.linalg.norm(vector.astype(np.float32))
    return {"vectors": vector[None], "lengths": np.array([length])}


class Column:
    """Looks up images, given the ids and digests of a snapshot's positions."""

    def __init__(self, chunks: Sequence[Arrays], ids: Ints, digests: Ints) -> None:
        self.chunks, self._ids, self._digests = chunks, ids, digests

    def locate(self, positions: Ints) -> Iterator[tuple[Arrays, Ints, Ints]]:
        """Each chunk, with which of the `positions` it holds and in which rows."""
        ids, digests = self._ids[positions], self._digests[positions]
        for chunk in self.chunks:
            rows = np.searchsorted(chunk["ids"], ids).clip(max=len(chunk["ids"]) - 1)
            held = np.flatnonzero((chunk["ids"][rows] == ids) & (chunk["digests"][rows] == digests))
            yield chunk, held, rows[held]

    def has(self, positions: Ints) -> Bools:
        found = np.zeros(len(positions), bool)
        for _, held, _ in self.locate(positions):
            found[held] = True
        return found

    def gather(self, positions: Ints, empty: Arrays) -> None:
        """Fill arrays that have a row for each position, leaving the rows of absent images."""
        for chunk, held, rows in self.locate(positions):
            for name, array in empty.items():
                array[held] = chunk[name][rows]

    def text_vectors(self, positions: Ints) -> Iterator[tuple[Ints, SignedBytes, Floats]]:
        """In blocks of a bounded size: some of the positions, their vectors, and their lengths."""
        for chunk, held, rows in self.locate(positions):
            for start in range(0, len(rows), _BLOCK_ROWS):
                found, own = (each[start : start + _BLOCK_ROWS] for each in (held, rows))
                yield positions[found], chunk["vectors"][own], chunk["lengths"][own]
