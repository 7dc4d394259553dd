"""A two-level tree of visual words."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import faiss
import numpy as np

from indexer.arrays import Bytes, Ints

_CELLS_PROBED = 3
_PULL_PERCENT = 15


@dataclass(frozen=True)
class Vocabulary:
    cells: Bytes  # (cells, 128): the first level
    words: Bytes  # (words, 128): the second level
    cell_of_word: Ints  # (words,), ascending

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
    def _tree(self) -> faiss.IndexIVF:
        """The words stay bytes, so that more of a large vocabulary fits the processor's cache."""
        size = self.cells.shape[1]
        first_level = faiss.IndexFlatL2(size)
        first_level.add(self.cells.astype(np.float32))
        as_they_are = faiss.ScalarQuantizer.QT_8bit_direct
        tree = faiss.IndexIVFScalarQuantizer(
            first_level, size, len(self.cells), as_they_are, faiss.METRIC_L2, False
        )
        tree.is_trained = True
        ends = np.searchsorted(self.cell_of_word, np.arange(len(self.cells) + 1)).tolist()
        numbers = np.arange(len(self.words))
        for cell, (start, end) in enumerate(pairwise(ends)):
            members = map(faiss.swig_ptr, (numbers[start:end], self.words[start:end]))
            tree.invlists.add_entries(cell, end - start, *members)
        tree.ntotal = len(self.words)
        tree.nprobe = min(_CELLS_PROBED, len(self.cells))
        return tree
