"""A two-level tree of visual words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.kernels import Bytes2, Floats1, Floats2, Ints1, Ints2, helper, kernel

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
        probes = np.empty((len(descriptors), min(_CELLS_PROBED, len(self.cells))), np.int64)
        for start in range(0, len(descriptors), _BATCH):
            products = descriptors[start : start + _BATCH].astype(np.float32) @ self._cell_columns
            found = _nearest_cells(products, self._cell_squares, probes.shape[1])
            probes[start : start + _BATCH] = found
        # Cell by cell, so that the words of each are read from memory once.
        order = np.argsort(probes.astype(np.uint16), axis=None, kind="stable")
        descriptors = np.ascontiguousarray(descriptors)
        return _nearest_words(descriptors, probes, order, self.words, self._starts, count)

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
def _nearest_cells(products: Floats2, squares: Floats1, count: int) -> Ints:
    """From the products of descriptors with the cells, and of the cells with themselves."""
    keys = np.full((len(products), count), _NONE)
    for number in range(len(products)):
        last = np.float32(np.inf)
        for cell in range(len(squares)):
            distance = squares[cell] - np.float32(2) * products[number, cell]  # whole, so exact
            if distance < last:
                _insert(np.int64(distance) << 32 | cell, keys, number)
                last = np.float32(keys[number, count - 1] >> 32)
    return _numbers(keys)


@kernel
def _nearest_words(
    descriptors: Bytes2, probes: Ints2, order: Ints1, words: Bytes2, starts: Ints1, count: int
) -> Ints:
    """Among the words of the cells that each descriptor `probes`, which are taken in this order."""
    keys, flat = np.full((len(descriptors), count), _NONE), words.reshape(-1)
    wide = np.empty(_SIZE, np.int16)
    for probe in order:
        number, rank = divmod(probe, probes.shape[1])
        for at in range(_SIZE):
            wide[at] = descriptors[number, at]
        last = keys[number, count - 1]
        for word in range(starts[probes[number, rank]], starts[probes[number, rank] + 1]):
            distance, first = np.int32(0), np.uint64(word * _SIZE)
            for at in range(_SIZE):
                gap = np.int32(np.int16(wide[at] - flat[first + np.uint64(at)]))
                distance = np.int32(distance + np.int32(gap * gap))
            key = np.int64(distance) << 32 | word
            if key < last:
                _insert(key, keys, number)
                last = keys[number, count - 1]
    return _numbers(keys)


@helper
def _insert(key: np.int64, keys: Ints, row: int) -> None:
    """Among a row of ascending keys, of which the last drops out."""
    for rank in range(keys.shape[1]):
        keys[row, rank], key = min(key, keys[row, rank]), max(key, keys[row, rank])


@helper
def _numbers(keys: Ints) -> Ints:
    flat = keys.reshape(-1)
    for at in range(len(flat)):
        flat[at] = -1 if flat[at] == _NONE else flat[at] & _NUMBER
    return keys
