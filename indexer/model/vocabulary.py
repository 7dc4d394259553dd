"""A two-level tree of visual words."""

from dataclasses import dataclass
from functools import cached_property

import faiss
import numpy as np

from indexer.arrays import Bytes, Ints

_CELLS_PROBED = 3
_PULL_PERCENT = 15


@dataclass(frozen=True)
class Vocabulary:
    cells: Bytes  # (cells, 128): the first level
    words: Bytes  # (words, 128): the second level
    cell_of_word: Ints  # (words,)

    def __len__(self) -> int:
        return len(self.words)

    def assign(self, descriptors: Bytes, count: int = 1) -> Ints:
        """The `count` nearest words of each descriptor, (n, count), padded with -1."""
        nearest: Ints = self._tree.search(descriptors.astype(np.float32), count)[1]
        return nearest

    def anchors(self, words: Ints) -> Ints:
        """What residuals are measured from: the words, drawn a little towards the average one.

        A mark repeated in many images gets words of its own. From those very words its residuals
        would be mere noise, and so would their signs.
        """
        centres = self.words[words].astype(np.int64)
        anchors: Ints = centres + (self._average - centres) * _PULL_PERCENT // 100
        return anchors

    @cached_property
    def _average(self) -> Ints:
        average: Ints = self.cells.sum(axis=0, dtype=np.int64) // len(self.cells)
        return average

    @cached_property
    def _tree(self) -> faiss.IndexIVFFlat:
        size = self.cells.shape[1]
        first_level = faiss.IndexFlatL2(size)
        first_level.add(self.cells.astype(np.float32))
        tree = faiss.IndexIVFFlat(first_level, size, len(self.cells))
        words = self.words.astype(np.float32)
        cells = np.array(self.cell_of_word, np.int64)
        tree.add_core(len(words), faiss.swig_ptr(words), None, faiss.swig_ptr(cells))
        tree.nprobe = min(_CELLS_PROBED, len(self.cells))
        return tree
