"""A two-level tree of visual words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.kernels import Bytes2, Floats1, Floats2, Ints1, helper, kernel

_CELLS_PROBED = 3
_PULL_PERCENT = 15
_BATCH = 256  # descriptors, whose products with the cells stay in the processor's cache
_SIZE = 128  # of a descriptor; a loop of known length is unrolled
# A key has a squared distance in its upper half, and a number in its lower.
_NUMBER, _NONE = (1 << 32) - 1, (1 << 63) - 1


@dataclass(frozen=True)
class Vocabulary:
    cells: Bytes  # (cells, 128): the first level
    words: Bytes  # (words, 128): the second level
    cell_of_word: Ints  # (words,), ascending

    def __len__(self) -> int:
        return len(self.words)

    def assign(self, descriptors: Bytes, count: int = 1) -> Ints:
        """The `count` nearest words of each descriptor, (n, count), padded with -1."""
        nearest = np.empty((len(descriptors), count), np.int64)
        for start in range(0, len(descriptors), _BATCH):
            batch = np.ascontiguousarray(descriptors[start : start + _BATCH])
            products = batch.astype(np.float32) @ self._cell_columns  # exact, as all are whole
            found = _nearest_words(
                batch, products, self._cell_squares, self.words, self._starts, count
            )
            nearest[start : start + _BATCH] = found
        return nearest

    def anchors(self, words: Ints) -> "np.ndarray":
        """What residuals are measured from: the words, drawn a little towards the average one.

        A mark repeated in many images gets words of its own. From those very words its residuals
        would be mere noise, and so would their signs.
        """
        centres = self.words.take(words, axis=0).astype(np.int16)
        return np.asarray(centres + (self._average - centres) * _PULL_PERCENT // 100)

    @cached_property
    def _average(self) -> "np.ndarray":
        return np.asarray(self.cells.sum(axis=0, dtype=np.int64) // len(self.cells), np.int16)

    @cached_property
    def _cell_columns(self) -> Floats:
        return np.ascontiguousarray(self.cells.T, np.float32)

    @cached_property
    def _cell_squares(self) -> Floats:
        return np.asarray(np.square(self._cell_columns).sum(axis=0))

    @cached_property
    def _starts(self) -> Ints:
        """Where each cell's words begin, and where the last cell's end."""
        return np.searchsorted(self.cell_of_word, np.arange(len(self.cells) + 1))


@kernel
def _nearest_words(
    descriptors: Bytes2,
    products: Floats2,
    squares: Floats1,
    words: Bytes2,
    starts: Ints1,
    count: int,
) -> Ints:
    """`products` are those of the descriptors with the cells, and `squares` those of the cells."""
    nearest, flat = np.empty((len(descriptors), count), np.int64), words.reshape(-1)
    near_cells, near_words = np.empty(_CELLS_PROBED, np.int64), np.empty(count, np.int64)
    wide = np.empty(_SIZE, np.int16)
    for number in range(len(descriptors)):
        for at in range(_SIZE):
            wide[at] = descriptors[number, at]
        near_cells[:], near_words[:] = _NONE, _NONE
        for cell in range(len(squares)):
            key = np.int64(squares[cell] - np.float32(2) * products[number, cell]) << 32 | cell
            if key < near_cells[_CELLS_PROBED - 1]:
                _insert(key, near_cells)
        for cell in near_cells[: len(squares)]:
            for word in range(starts[cell & _NUMBER], starts[(cell & _NUMBER) + 1]):
                distance, first = np.int32(0), np.uint64(word * _SIZE)
                for at in range(_SIZE):
                    gap = np.int32(np.int16(wide[at] - flat[first + np.uint64(at)]))
                    distance = np.int32(distance + np.int32(gap * gap))
                key = np.int64(distance) << 32 | word
                if key < near_words[count - 1]:
                    _insert(key, near_words)
        for rank in range(count):
            nearest[number, rank] = -1 if near_words[rank] == _NONE else near_words[rank] & _NUMBER
    return nearest


@helper
def _insert(key: int, keys: Ints) -> None:
    """Among the ascending keys, of which the last drops out."""
    for rank in range(len(keys)):
        keys[rank], key = min(key, keys[rank]), max(key, keys[rank])
