"""A two-level tree of visual words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexer.arrays import Bytes, Ints
from indexer.kernels import Bytes2, Ints1, helper, kernel

_CELLS_PROBED = 3
_PULL_PERCENT = 15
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
        descriptors = np.ascontiguousarray(descriptors)
        return _nearest_words(descriptors, self.cells, self.words, self._starts, count)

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
    def _starts(self) -> Ints:
        """Where each cell's words begin, and where the last cell's end."""
        return np.searchsorted(self.cell_of_word, np.arange(len(self.cells) + 1))


@kernel
def _nearest_words(
    descriptors: Bytes2, cells: Bytes2, words: Bytes2, starts: Ints1, count: int
) -> Ints:
    nearest = np.empty((len(descriptors), count), np.int64)
    near_cells, near_words = np.empty(_CELLS_PROBED, np.int64), np.empty(count, np.int64)
    wide = np.empty(_SIZE, np.int16)
    for number in range(len(descriptors)):
        for at in range(_SIZE):
            wide[at] = descriptors[number, at]
        near_cells[:], near_words[:] = _NONE, _NONE
        _keep_nearest(wide, cells, np.int64(0), len(cells), near_cells)
        for key in near_cells:
            if key != _NONE:
                cell = key & _NUMBER
                _keep_nearest(wide, words, starts[cell], starts[cell + 1], near_words)
        for rank in range(count):
            nearest[number, rank] = -1 if near_words[rank] == _NONE else near_words[rank] & _NUMBER
    return nearest


@helper
def _keep_nearest(
    descriptor: "np.ndarray", centres: Bytes, start: int, end: int, keys: Ints
) -> None:
    """Merge a run of centres into the ascending keys."""
    flat = centres.reshape(-1)
    for number in range(start, end):
        distance, first = np.int32(0), np.uint64(number * _SIZE)
        for at in range(_SIZE):
            gap = np.int32(np.int16(descriptor[at] - flat[first + np.uint64(at)]))
            distance = np.int32(distance + np.int32(gap * gap))
        key = np.int64(distance) << 32 | number
        if key < keys[len(keys) - 1]:
            for rank in range(len(keys)):
                keys[rank], key = min(key, keys[rank]), max(key, keys[rank])
