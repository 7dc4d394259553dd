"""Indexed images as queries, from what the index stores and without their files."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from indexer.arrays import Bools, Bytes, Doubles, Floats, Ints
from indexer.encoding.signatures import Signatures, aggregate
from indexer.features.local import DESCRIPTOR_NORM, MIRRORED_BINS
from indexer.store.snapshot import Snapshot
from search.candidates.best import best_allowed
from search.candidates.embedding import code_likeness, common_cosines
from search.candidates.local import LocalScores, as_part, signature_scores

_BLOCK = 64
_BY_CODE = 64
_MIRRORED_WORDS = 200  # A sample of up to so many is enough to find a mirrored copy.
_POSTINGS_A_SIGNATURE = 500
_RESIDUAL_LENGTH = 0.4 * DESCRIPTOR_NORM  # about how far a descriptor lies from its word


class StoredQuery(NamedTuple):
    position: int
    signatures: Signatures
    vector_code: Bytes


class Neighbourhood(NamedTuple):
    """Other stills, in no order, with what each channel says of them."""

    positions: Ints
    cosines: Doubles  # on the scale that all models share
    local: Doubles  # the score's term
    deviations: Doubles  # (n, 2): above unrelated images by local features, plain and mirrored


class StoredQueries:
    def __init__(self, snapshot: Snapshot, among: Bools, count: int) -> None:
        """Each image of `among` will be compared with the others, `count` by each channel."""
        self._snapshot, self._among, self._count = snapshot, among, count
        # Thousands of copies of one image make long lists, which each of them would read in full.
        self._most_postings = _POSTINGS_A_SIGNATURE * snapshot.settings.posted

    def blocks(self) -> Iterator[list[StoredQuery]]:
        """An inverted file is turned back into images, one segment at a time."""
        first = 0
        for segment in self._snapshot.segments:
            wanted = np.flatnonzero(self._among[first : first + len(segment)])
            words, rows, codes = segment.postings.entries()
            order = np.argsort(rows.astype(np.min_scalar_type(len(segment))), kind="stable")
            ends = np.concatenate([[0], np.cumsum(np.bincount(rows, minlength=len(segment)))])
            del rows
            for start in range(0, len(wanted), _BLOCK):
                block = wanted[start : start + _BLOCK]
                vector_codes = segment.vector_codes[block]
                own = (order[ends[row] : ends[row + 1]] for row in block)
                yield [
                    StoredQuery(first + int(row), Signatures(words[mine], codes[mine]), code)
                    for row, mine, code in zip(block, own, vector_codes, strict=True)
                ]
            first += len(segment)

    def around(self, query: StoredQuery, mirrored: bool, count: int | None = None) -> Neighbourhood:
        snapshot, count = self._snapshot, count or self._count
        scores = [signature_scores(snapshot, query.signatures, self._most_postings)]
        if mirrored:
            words = len(query.signatures.words)
            some = query.signatures[:: 1 + words // _MIRRORED_WORDS]
            flipped = signature_scores(snapshot, self._mirrored(some), self._most_postings)
            scores.append(as_part(flipped, len(some.words), words))
        local = LocalScores.of(snapshot, scores)
        by_local = best_allowed(local.best, self._among, snapshot.digests, count + 1)
        chosen = {*by_local.tolist(), *self._by_code(query.vector_code)} - {query.position}
        positions = np.array(sorted(chosen), np.int64)
        near = common_cosines(snapshot, snapshot.vectors(np.array([query.position]))[0], positions)
        deviations = local.deviations(positions)
        return Neighbourhood(positions, near, local.term(positions), deviations)

    def _by_code(self, code: Bytes) -> list[int]:
        if not len(code):
            return []
        snapshot, count = self._snapshot, max(_BY_CODE, 3 * self._count)
        nearest: list[int] = best_allowed(
            code_likeness(snapshot, code), self._among, snapshot.digests, count
        ).tolist()
        return nearest

    def _mirrored(self, signatures: Signatures) -> Signatures:
        """A word and its signature give a descriptor back well enough to mirror it."""
        encoder = self._snapshot.encoder
        signs = np.unpackbits(signatures.codes, axis=1).astype(np.float32) * 2 - 1
        descriptors = encoder.vocabulary.anchors(signatures.words) + signs @ self._unhash
        flipped = descriptors.clip(0, 255).astype(np.uint8).take(MIRRORED_BINS, axis=1)
        return aggregate(flipped, encoder.vocabulary, encoder.residual_hash)

    @cached_property
    def _unhash(self) -> Floats:
        inverse = np.linalg.pinv(self._snapshot.encoder.residual_hash.projection)
        return np.asarray(np.rint(inverse * _RESIDUAL_LENGTH / np.linalg.norm(inverse)), np.float32)
