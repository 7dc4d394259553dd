"""The inverted file of a segment: for each word, the rows that have it and their signatures."""

import mmap
from collections.abc import Iterable
from typing import NamedTuple

import faiss
import numpy as np

from indexer.arrays import Bytes, Ints
from indexer.model.aggregation import SIGNATURE_BITS, Signatures
from indexer.store.files import Write

_CODE_BYTES = SIGNATURE_BITS // 8


class Entries(NamedTuple):
    words: Ints
    rows: Ints
    codes: Bytes


class Neighbours(NamedTuple):
    counts: Ints  # how many of the results belong to each query signature, in order
    rows: Ints
    distances: Ints


def write_postings(write: Write, words: int, batches: Iterable[Entries]) -> None:
    # The words are ours, so the quantiser that FAISS insists on stays empty.
    index = faiss.IndexBinaryIVF(faiss.IndexBinaryFlat(SIGNATURE_BITS), SIGNATURE_BITS, words)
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
    """A FAISS index that reads straight from a mapped file."""

    def __init__(self, mapped: mmap.mmap) -> None:
        self._bytes = np.frombuffer(mapped, np.uint8)
        reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self._bytes), len(self._bytes))
        self._index = faiss.read_index_binary(reader, 0)

    def within(self, signatures: Signatures, radius: int) -> Neighbours:
        """The postings of each signature's word that are at most `radius` bits from it."""
        limits, distances, rows = self._index.range_search_preassigned(
            signatures.codes, radius + 1, signatures.words[:, None], None
        )
        return Neighbours(np.diff(limits.astype(np.int64)), rows, distances.astype(np.int64))

    def entries(self) -> Entries:
        """Every posting, copied out list by list."""
        lists = self._index.invlists
        sizes = np.fromiter(map(lists.list_size, range(lists.nlist)), np.int64, lists.nlist)
        rows = np.empty(sizes.sum(), np.int64)
        codes = np.empty((len(rows), _CODE_BYTES), np.uint8)
        start = 0
        for word in np.flatnonzero(sizes).tolist():
            size = int(sizes[word])
            rows[start : start + size] = faiss.rev_swig_ptr(lists.get_ids(word), size)
            flat = faiss.rev_swig_ptr(lists.get_codes(word), size * _CODE_BYTES)
            codes[start : start + size] = flat.reshape(size, _CODE_BYTES)
            start += size
        return Entries(np.repeat(np.arange(len(sizes)), sizes), rows, codes)
