"""The inverted file of a segment: for each word, the rows that have it and their signatures.

It is a FAISS index, which is searched where it lies in the mapped file. FAISS does not promise the
layout, so a test checks it and pyproject.toml caps the version.
"""

import mmap
import struct
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.cores import faiss_on_one_thread
from indexer.encoding.signatures import Signatures
from indexer.kernels import WRITTEN, Floats1, Ints1, Words1, Words2, bit_count, kernel, prefetch
from indexer.store.files import Write

# Of an IndexBinaryIVF with an empty quantiser: its mark, then the lists' mark, their number, the
# bytes of a code, the form of their table of lengths, and the numbers in that table.
_HEADER = struct.Struct("<4s79x4sQQ4sQ")
_AHEAD = 2  # lists
_CACHE_LINE, _MOST_FETCHED = 8, 384  # 64-bit numbers


class Entries(NamedTuple):
    words: Ints
    rows: Ints
    codes: Bytes


def write_postings(write: Write, words: int, bits: int, batches: Iterable[Entries]) -> None:
    with faiss_on_one_thread() as faiss:
        # The words are ours, so the quantiser that FAISS insists on stays empty.
        index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(bits), bits, words)
        index.is_trained = True
        for batch in batches:
            held = [np.ascontiguousarray(part) for part in (batch.codes, batch.rows, batch.words)]
            index.add_core(len(batch.rows), *map(faiss.swig_ptr, held))

    # An exception cannot pass through FAISS's callback, so a full disk is raised afterwards.
    failures: list[BaseException] = []

    def write_or_note(block: bytes) -> int:
        try:
            if not failures:
                write(block)
        except BaseException as error:
            failures.append(error)
        return len(block)

    unbuffered = faiss.PyCallbackIOWriter(write_or_note)
    buffered = faiss.BufferedIOWriter(unbuffered, 1 << 20)
    faiss.write_index_binary(index, buffered)
    del buffered  # It flushes as it is destroyed.
    if failures:
        raise failures[0]


class Postings:
    """Raises ValueError on a damaged file."""

    def __init__(self, mapped: mmap.mmap, words: int) -> None:
        mark, lists_mark, lists, width, form, numbers = _HEADER.unpack(
            mapped[: _HEADER.size].ljust(_HEADER.size)
        )
        known = (mark, lists_mark, lists) == (b"IBwF", b"ilar", words) and width in (8, 16)
        if not known or form not in (b"full", b"sprs") or (len(mapped) - _HEADER.size) % 8:
            raise ValueError("It has another layout.")
        rest = np.frombuffer(mapped, np.uint64, offset=_HEADER.size)
        # Each list has its codes and then its rows, and all are in whole 64-bit numbers.
        table, self._lists, self._width = rest[:numbers], rest[numbers:], width // 8
        lengths = table
        if form == b"sprs":
            used, own = table.reshape(-1, 2).T
            lengths = np.zeros(words, np.uint64)
            lengths[np.minimum(used, words - 1)] = own
        self._starts = np.zeros(words + 1, np.int64)
        np.cumsum(lengths.view(np.int64), out=self._starts[1:])
        if lengths.max() > len(rest) or self._starts[-1] * (self._width + 1) != len(self._lists):
            raise ValueError("Its lists do not fill it.")
        self.bits: int = 8 * width

    def add_votes(
        self, signatures: Signatures, weights: Floats, by_distance: Floats, scores: Floats
    ) -> None:
        """Each posting of a signature's word adds its weight, times `by_distance`, to its row.

        Distances beyond the end of that table add nothing.
        """
        codes = signatures.codes.view(np.uint64)
        lists, starts, words = self._lists, self._starts, signatures.words
        fits = codes.shape[1] == self._width
        if not (fits and _vote(lists, starts, words, codes, weights, by_distance, scores)):
            raise ValueError("It names a row that the segment lacks.")

    def lengths(self) -> Ints:
        return np.diff(self._starts)

    def entries(self) -> Entries:
        """Every posting."""
        sizes = self.lengths()
        is_row = np.repeat(
            np.tile([False, True], len(sizes)), np.outer(sizes, [self._width, 1]).ravel()
        )
        codes = self._lists[~is_row].view(np.uint8).reshape(-1, 8 * self._width)
        rows = self._lists[is_row].view(np.int64)
        return Entries(np.repeat(np.arange(len(sizes)), sizes), rows, codes)


@kernel
def _vote(
    lists: Words1,
    starts: Ints1,
    words: Ints1,
    codes: Words2,
    weights: Floats1,
    by_distance: Floats1,
    scores: Annotated[Floats, 1, WRITTEN],
) -> bool:
    """For codes of one or two 64-bit numbers. False if a row lies beyond the scores."""
    width, one = np.uint64(codes.shape[1]), np.uint64(1)
    too_far, rows = np.uint64(len(by_distance)), np.uint64(len(scores))
    for number in range(len(words)):
        # Lists are short and scattered, so most of the time would go on waiting for each.
        coming = words[min(number + _AHEAD, len(words) - 1)]
        begins, length = starts[coming], starts[coming + 1] - starts[coming]
        for offset in range(0, min(length * (codes.shape[1] + 1), _MOST_FETCHED), _CACHE_LINE):
            prefetch(lists, begins * (codes.shape[1] + 1) + offset)
        prefetch(starts, words[min(number + 4 * _AHEAD, len(words) - 1)])
        start, end = np.uint64(starts[words[number]]), np.uint64(starts[words[number] + 1])
        at = start * (width + one)
        first_row = at + (end - start) * width
        first, last = codes[number, 0], codes[number, -1]
        for posting in range(end - start):
            distance = bit_count(lists[at] ^ first)
            if width > one:
                distance += bit_count(lists[at + one] ^ last)
            if distance < too_far:
                row = lists[first_row + np.uint64(posting)]
                if row >= rows:
                    return False
                scores[row] += weights[number] * by_distance[distance]
            at += width
    return True
