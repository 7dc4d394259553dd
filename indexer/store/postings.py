"""The inverted file of a segment: for each word, the rows that have it and their signatures."""

import mmap
import os
from collections.abc import Iterable
from typing import BinaryIO, NamedTuple

import faiss
import numpy as np

from indexer.arrays import Bytes, Ints
from indexer.encoding.signatures import Signatures
from indexer.store.files import Write

_ID_BYTES = 8


class Entries(NamedTuple):
    words: Ints
    rows: Ints
    codes: Bytes


class Neighbours(NamedTuple):
    counts: Ints  # how many of the results belong to each query signature, in order
    rows: Ints
    distances: "np.ndarray"


def write_postings(write: Write, words: int, bits: int, batches: Iterable[Entries]) -> None:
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
    """A FAISS index that reads straight from a mapped file. Raises RuntimeError on a bad one."""

    def __init__(self, file: BinaryIO) -> None:
        self._bytes = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), np.uint8)
        name = f"/dev/fd/{file.fileno()}"  # FAISS could not spell every real path.
        if os.name == "posix" and os.path.exists(name):
            file.seek(0)
            # This keeps a table of offsets, where the other way makes an object for each list.
            # For a million images, that is 160 MB and 0.2 s against 1,050 MB and 4 s.
            flags = faiss.IO_FLAG_MMAP | faiss.IO_FLAG_READ_ONLY
            self._index = faiss.read_index_binary(name, flags)
            faiss.downcast_InvertedLists(self._index.invlists).prefetch_nthread = 0
        else:
            reader = faiss.ZeroCopyIOReader(faiss.swig_ptr(self._bytes), len(self._bytes))
            self._index = faiss.read_index_binary(reader, 0)
        self.bits: int = self._index.d

    def within(self, signatures: Signatures, radius: int) -> Neighbours:
        """The postings of each signature's word that are at most `radius` bits from it."""
        limits, distances, rows = self._index.range_search_preassigned(
            signatures.codes, radius + 1, signatures.words[:, None], None
        )
        return Neighbours(np.diff(limits.astype(np.int64)), rows, distances.astype(np.uint8))

    def lengths(self) -> Ints:
        lists = self._index.invlists
        return np.fromiter(map(lists.list_size, range(lists.nlist)), np.int64, lists.nlist)

    def entries(self) -> Entries:
        """Every posting. The file ends with the lists, each as its codes and then its ids.

        FAISS does not promise that layout, so a test checks it and pyproject.toml caps the version.
        """
        sizes, width = self.lengths(), self._index.code_size
        tail = self._bytes[len(self._bytes) - sizes.sum() * (width + _ID_BYTES) :].view(np.uint32)
        is_id = np.repeat(
            np.tile([False, True], len(sizes)),
            np.outer(sizes, [width // 4, _ID_BYTES // 4]).ravel(),
        )
        codes = tail[~is_id].view(np.uint8).reshape(-1, width)
        return Entries(np.repeat(np.arange(len(sizes)), sizes), tail[is_id].view(np.int64), codes)
