"""Values that are added to images after they are indexed, such as predicted labels.

A column is a list of immutable chunks. Its rows are keyed by image id and content, not by segment,
so they outlast merges and retraining, and lapse by themselves when a file changes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from indexer.arrays import Bools, Ints
from indexer.errors import IndexDamagedError
from indexer.labels.prediction import Labeller
from indexer.store.array_file import read_arrays, write_arrays
from indexer.store.files import REPAIR, IndexFolder, StoredFile

PREDICTIONS = "predictions"
TEXT_VECTORS = "text_vectors"

Chunk = Mapping[str, "np.ndarray"]  # "ids" ascending, "keys", and the values


@dataclass(frozen=True)
class ChunkRecord:
    column: str
    rows: int
    file: StoredFile


def write_chunk(folder: IndexFolder, arrays: Mapping[str, "np.ndarray"]) -> StoredFile:
    order = np.argsort(arrays["ids"], kind="stable")
    ordered = {name: [array[order]] for name, array in arrays.items()}
    return folder.write("arrays", lambda write: write_arrays(write, ordered))


def read_chunk(folder: IndexFolder, file: StoredFile, thorough: bool = False) -> Chunk:
    try:
        return read_arrays(folder.map(file, thorough))
    except (ValueError, SyntaxError) as error:
        message = f"The index file {folder.data / file.name} is damaged. {REPAIR}"
        raise IndexDamagedError(message) from error


class Column:
    """Looks up images, given the ids and keys of a snapshot's positions."""

    def __init__(self, chunks: Sequence[Chunk], ids: Ints, keys: Ints) -> None:
        self.chunks, self._ids, self._keys = chunks, ids, keys

    def locate(self, positions: Ints) -> Iterator[tuple[Chunk, Ints, Ints]]:
        """Each chunk, with which of the `positions` it holds and in which rows."""
        ids, keys = self._ids[positions], self._keys[positions]
        for chunk in self.chunks:
            rows = np.searchsorted(chunk["ids"], ids).clip(max=len(chunk["ids"]) - 1)
            held = np.flatnonzero((chunk["ids"][rows] == ids) & (chunk["keys"][rows] == keys))
            yield chunk, held, rows[held]

    def has(self, positions: Ints) -> Bools:
        found = np.zeros(len(positions), bool)
        for _, held, _ in self.locate(positions):
            found[held] = True
        return found

    def gather(self, positions: Ints, empty: Mapping[str, "np.ndarray"]) -> None:
        """Fill arrays that have a row for each position, leaving the rows of absent images."""
        for chunk, held, rows in self.locate(positions):
            for name, array in empty.items():
                array[held] = chunk[name][rows]


def write_plain_model(folder: IndexFolder, arrays: Mapping[str, "np.ndarray"]) -> StoredFile:
    parts = {name: [array] for name, array in arrays.items()}
    return folder.write("model", lambda write: write_arrays(write, parts))


def read_labeller(folder: IndexFolder, file: StoredFile) -> Labeller:
    return Labeller.from_arrays(read_chunk(folder, file, thorough=True))
