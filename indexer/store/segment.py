"""Segments: immutable, memory-mapped batches of encoded parts."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bools, Bytes, Doubles, Floats, Ints, SignedBytes
from indexer.encoding.encoder import EncodedFile
from indexer.encoding.keypoints import Keypoints, unpack_poses
from indexer.encoding.signatures import Signatures
from indexer.errors import IndexDamagedError
from indexer.features.motion import MOTION_SIZE
from indexer.features.thumbnail import THUMBNAIL_BYTES, decode_thumbnail, encode_thumbnail
from indexer.media.parts import Part, PartKind, Picture, scaling
from indexer.store.array_file import read_file, write_arrays
from indexer.store.files import REPAIR, IndexFolder
from indexer.store.postings import Entries, Postings, write_postings
from indexer.store.records import SegmentFiles

_PART_ARRAYS = ("kinds", "pages_or_times", "sizes", "boxes")
_KEYPOINT_ARRAYS = ("poses", "codes")


@dataclass(frozen=True)
class StoredPart:
    """What verification needs of one part."""

    part: Part
    working_size: Size
    keypoints: Keypoints
    thumbnail: bytes
    is_framed: bool = False  # It is one picture, which was cut out of its page along its edges.

    @classmethod
    def of(cls, picture: Picture, keypoints: Keypoints, is_framed: bool = False) -> "StoredPart":
        """As the index would hold a picture that has just been read."""
        thumbnail = encode_thumbnail(picture.pixels)
        return cls(picture.part, picture.grid, keypoints, thumbnail, is_framed)

    @property
    def to_full(self) -> Doubles:
        """The 3x3 map from working pixels to those of the full-size still, frame or page."""
        return scaling(self.working_size, self.part.box)

    @cached_property
    def picture(self) -> Picture:
        """The thumbnail."""
        try:
            return Picture(decode_thumbnail(self.thumbnail), self.part)
        except OSError as error:
            raise IndexDamagedError(f"A thumbnail in the index is damaged. {REPAIR}") from error


class Segment:
    """Rows are dense, from 0. `live` is False for those that were deleted or replaced since."""

    def __init__(
        self,
        folder: IndexFolder,
        files: SegmentFiles,
        words: int,
        dead: Sequence[int],
        thorough: bool = False,
    ) -> None:
        self._folder, self._files, self._words = folder, files, words
        # Mapped now, so that a merge may delete the file before it is first read.
        self._mapped_postings = folder.map(files.postings, thorough)
        self.arrays = read_file(folder, files.arrays, "segment", thorough)
        try:
            self.ids: Ints = self.arrays["ids"]
            self.norms: Floats = self.arrays["norms"]
            self.vectors: SignedBytes = self.arrays["vectors"]
            self.vector_codes: Bytes = self.arrays["vector_codes"]
        except KeyError as error:
            raise folder.damaged(files.arrays) from error
        by_row = self.arrays.keys() - {"motions", *_KEYPOINT_ARRAYS}
        if any(len(self.arrays[name]) != len(self.ids) for name in by_row):
            raise folder.damaged(files.arrays)
        self.live: Bools = np.ones(len(self.ids), bool)
        self.live[list(dead)] = False

    def __len__(self) -> int:
        return len(self.ids)

    def add_votes(
        self, signatures: Signatures, weights: Floats, by_distance: Floats, scores: Floats
    ) -> None:
        """As Postings.add_votes, with a score for each row."""
        try:
            self.postings.add_votes(signatures, weights, by_distance, scores)
        except ValueError as error:
            raise self._folder.damaged(self._files.postings) from error

    def part(self, row: int) -> Part:
        kind, at, size, box = (self.arrays[name][row].tolist() for name in _PART_ARRAYS)
        if not math.isfinite(at + sum(box)):
            raise self._folder.damaged(self._files.arrays)
        return Part(PartKind(kind), at, tuple(size), tuple(box))

    def stored(self, row: int) -> StoredPart:
        span = slice(*self.starts[row : row + 2])
        size = tuple(self.arrays["working_sizes"][row].tolist())
        poses = unpack_poses(self.arrays["poses"][span], size)
        keypoints = Keypoints(poses, self.arrays["codes"][span])
        return StoredPart(self.part(row), size, keypoints, self.arrays["thumbnails"][row].tobytes())

    @cached_property
    def moving(self) -> Ints:
        """The rows that have a motion, in the order of `motions`: the leads among the frames."""
        return np.flatnonzero(self.arrays["leads"] & (self.arrays["kinds"] == PartKind.FRAME))

    @cached_property
    def starts(self) -> Ints:
        """Where each row's keypoints begin, and where the last row's end."""
        starts: Ints = np.concatenate([[0], np.cumsum(self.arrays["counts"], dtype=np.int64)])
        # Or rows would get each other's keypoints.
        if any(starts[-1] != len(self.arrays[name]) for name in _KEYPOINT_ARRAYS):
            raise self._folder.damaged(self._files.arrays)
        return starts

    @cached_property
    def postings(self) -> Postings:
        try:
            return Postings(self._mapped_postings, self._words)
        except ValueError as error:
            raise self._folder.damaged(self._files.postings) from error


def write_segment(
    folder: IndexFolder, words: int, ids: Sequence[int], files: Sequence[EncodedFile]
) -> SegmentFiles:
    spans = [len(file.parts) for file in files]
    rows = [row for file in files for row in file.parts]
    digests = np.frombuffer(b"".join(file.facts.digest[:8] for file in files), "<i8")
    motions = [file.motion for file in files if file.motion is not None]
    thumbnails = b"".join(row.thumbnail.ljust(THUMBNAIL_BYTES, b"\0") for row in rows)
    arrays: dict[str, list[np.ndarray]] = {
        "ids": [np.repeat(np.array(ids, np.int64), spans)],
        "digests": [np.repeat(digests, spans)],
        "leads": [np.array([number == 0 for span in spans for number in range(span)])],
        "kinds": [np.array([row.part.kind for row in rows], np.uint8)],
        "pages_or_times": [np.array([row.part.page_or_time for row in rows], np.float32)],
        "sizes": [np.array([row.part.size for row in rows], np.uint32)],
        "boxes": [np.array([row.part.box for row in rows], np.float32)],
        "working_sizes": [np.array([row.working_size for row in rows], np.uint16)],
        "motions": [np.array(motions, np.uint8).reshape(-1, MOTION_SIZE)],
        "norms": [np.array([row.norm for row in rows], np.float32)],
        "counts": [np.array([len(row.poses) for row in rows], np.uint16)],
        "vector_codes": [np.stack([row.vector_code for row in rows])],
        "vectors": [np.stack([row.vector for row in rows])],
        "thumbnails": [np.frombuffer(thumbnails, np.uint8).reshape(len(rows), -1)],
        "poses": [row.poses for row in rows],
        "codes": [row.codes for row in rows],
    }
    signed = [row.signatures for row in rows]
    postings = (Entries(s.words, np.full(len(s.words), n), s.codes) for n, s in enumerate(signed))
    return _write(folder, words, 8 * signed[0].codes.shape[1], arrays, postings)


def write_merged(folder: IndexFolder, words: int, segments: Sequence[Segment]) -> SegmentFiles:
    """Join the live rows of the segments, in order. Arrays stream from the mapped files."""
    arrays: dict[str, list[np.ndarray]] = {name: [] for name in segments[0].arrays}
    for segment in segments:
        edges = np.flatnonzero(np.diff(segment.live, prepend=False, append=False))
        for run in edges.reshape(-1, 2):
            for name, parts in arrays.items():
                start, end = segment.starts[run] if name in _KEYPOINT_ARRAYS else run
                if name == "motions":
                    start, end = np.searchsorted(segment.moving, run)
                parts.append(segment.arrays[name][start:end])

    def renumbered() -> Iterator[Entries]:
        first_row = 0
        for segment in segments:
            new_row = first_row + np.cumsum(segment.live) - 1
            old = segment.postings.entries()
            keep = slice(None) if segment.live.all() else segment.live[old.rows]
            yield Entries(old.words[keep], new_row[old.rows[keep]], old.codes[keep])
            first_row += int(segment.live.sum())

    return _write(folder, words, segments[0].postings.bits, arrays, renumbered())


def _write(
    folder: IndexFolder,
    words: int,
    bits: int,
    arrays: Mapping[str, Sequence["np.ndarray"]],
    entries: Iterable[Entries],
) -> SegmentFiles:
    return SegmentFiles(
        folder.write("arrays", lambda write: write_arrays(write, arrays)),
        folder.write("faiss", lambda write: write_postings(write, words, bits, entries)),
    )
