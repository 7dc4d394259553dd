"""Segments: immutable, memory-mapped batches of encoded images."""

import math
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexer.arrays import Bools, Bytes, Floats, Ints, SignedBytes
from indexer.encoding.encoder import Encoded, EncodedImage, EncodedVideo, TrainedModel
from indexer.encoding.keypoints import Keypoints, unpack_frames
from indexer.encoding.signatures import Signatures
from indexer.errors import IndexDamagedError
from indexer.features.motion import MOTION_SIZE
from indexer.features.thumbnail import THUMBNAIL_BYTES, decode_thumbnail
from indexer.store.array_file import read_arrays, write_arrays
from indexer.store.files import REPAIR, IndexFolder, StoredFile
from indexer.store.postings import Entries, Neighbours, Postings, write_postings

_KEYPOINT_ARRAYS = ("frames", "codes")

_reading_postings = threading.Lock()  # Where /dev/fd shares one offset, readers must take turns.


@dataclass(frozen=True)
class SegmentFiles:
    arrays: StoredFile
    postings: StoredFile

    def __iter__(self) -> Iterator[StoredFile]:
        return iter((self.arrays, self.postings))

    @property
    def size(self) -> int:
        return self.arrays.size + self.postings.size


@dataclass(frozen=True)
class StoredImage:
    """What verification needs of one image."""

    size: tuple[int, int]
    working_size: tuple[int, int]
    keypoints: Keypoints
    thumbnail: bytes

    def thumbnail_pixels(self) -> Bytes:
        try:
            return decode_thumbnail(self.thumbnail)
        except OSError as error:
            raise IndexDamagedError(f"A thumbnail in the index is damaged. {REPAIR}") from error


class Segment:
    """Rows are dense, from 0. `live` is False for those that were deleted or replaced since."""

    def __init__(
        self, folder: IndexFolder, files: SegmentFiles, dead: Sequence[int], thorough: bool = False
    ) -> None:
        self._folder, self._files = folder, files
        folder.require_intact(files.postings, thorough)
        # Held open, so that a merge may delete the file before it is first read.
        self._postings_file = open(folder.data / files.postings.name, "rb", buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._postings_file.close)
        try:
            self.arrays = read_arrays(folder.map(files.arrays, thorough))
            self.ids: Ints = self.arrays["ids"]
            self.keys: Ints = self.arrays["keys"]
            self.norms: Floats = self.arrays["norms"]
            self.vectors: SignedBytes = self.arrays["vectors"]
            self.vector_codes: Bytes = self.arrays["vector_codes"]
        except (ValueError, KeyError, SyntaxError) as error:
            raise self._damaged(files.arrays) from error
        self.live: Bools = np.ones(len(self.ids), bool)
        self.live[list(dead)] = False

    def __len__(self) -> int:
        return len(self.ids)

    def neighbours(self, signatures: Signatures, radius: int) -> Neighbours:
        found = self.postings.within(signatures, radius)
        if len(found.rows) and found.rows.view(np.uint64).max() >= len(self):
            raise self._damaged(self._files.postings)
        return found

    def image(self, row: int) -> StoredImage:
        span = slice(*self.starts[row : row + 2])
        width, height, working_width, working_height = self.arrays["sizes"][row].tolist()
        frames = unpack_frames(self.arrays["frames"][span], (working_width, working_height))
        return StoredImage(
            (width, height),
            (working_width, working_height),
            Keypoints(frames, self.arrays["codes"][span]),
            self.arrays["thumbnails"][row].tobytes(),
        )

    @cached_property
    def videos(self) -> Ints:
        """The first row of each video, in the order of `motions`."""
        return np.flatnonzero(self.arrays["leads"] & ~np.isnan(self.arrays["times"]))

    @cached_property
    def starts(self) -> Ints:
        """Where each row's keypoints begin, and where the last row's end."""
        return np.concatenate([[0], np.cumsum(self.arrays["counts"], dtype=np.int64)])

    @cached_property
    def postings(self) -> Postings:
        try:
            with _reading_postings:
                return Postings(self._postings_file)
        except (RuntimeError, MemoryError) as error:
            raise self._damaged(self._files.postings) from error

    def _damaged(self, file: StoredFile) -> IndexDamagedError:
        path = self._folder.data / file.name
        return IndexDamagedError(f"The index file {path} is damaged. {REPAIR}")


def rows_of(entry: Encoded) -> list[tuple[float, EncodedImage]]:
    """A still has one row, with no time; a video has a row for each frame."""
    return entry.frames if isinstance(entry, EncodedVideo) else [(math.nan, entry)]


def write_segment(
    folder: IndexFolder, words: int, ids: Sequence[int], entries: Sequence[Encoded]
) -> SegmentFiles:
    rows = list(map(rows_of, entries))
    spans = list(map(len, rows))
    images = [image for frames in rows for _, image in frames]
    keys = np.frombuffer(b"".join(entry.facts.digest[:8] for entry in entries), "<i8")
    motions = [entry.motion for entry in entries if isinstance(entry, EncodedVideo)]
    thumbnails = b"".join(image.thumbnail.ljust(THUMBNAIL_BYTES, b"\0") for image in images)
    arrays: dict[str, list[np.ndarray]] = {
        "ids": [np.repeat(np.array(ids, np.int64), spans)],
        "keys": [np.repeat(keys, spans)],
        "leads": [np.array([number == 0 for span in spans for number in range(span)])],
        "times": [np.array([time for frames in rows for time, _ in frames], np.float32)],
        "motions": [np.array(motions, np.uint8).reshape(-1, MOTION_SIZE)],
        "sizes": [np.array([(*i.facts.size, *i.working_size) for i in images], np.uint32)],
        "norms": [np.array([image.norm for image in images], np.float32)],
        "counts": [np.array([len(image.frames) for image in images], np.uint16)],
        "vector_codes": [np.stack([image.vector_code for image in images])],
        "vectors": [np.stack([image.vector for image in images])],
        "thumbnails": [np.frombuffer(thumbnails, np.uint8).reshape(len(images), -1)],
        "frames": [image.frames for image in images],
        "codes": [image.codes for image in images],
    }
    signatures = [image.signatures for image in images]
    postings = (
        Entries(s.words, np.full(len(s.words), row), s.codes) for row, s in enumerate(signatures)
    )
    return _write(folder, words, 8 * signatures[0].codes.shape[1], arrays, postings)


def write_merged(folder: IndexFolder, words: int, segments: Sequence[Segment]) -> SegmentFiles:
    """Join the live rows of the segments, in order. Arrays stream from the mapped files."""
    arrays: dict[str, list[np.ndarray]] = {name: [] for name in segments[0].arrays}
    for segment in segments:
        edges = np.flatnonzero(np.diff(segment.live, prepend=False, append=False))
        for run in edges.reshape(-1, 2):
            for name, parts in arrays.items():
                start, end = segment.starts[run] if name in _KEYPOINT_ARRAYS else run
                if name == "motions":
                    start, end = np.searchsorted(segment.videos, run)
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


def read_model(folder: IndexFolder, file: StoredFile) -> TrainedModel:
    """Always against its checksum, since every score depends on it."""
    return TrainedModel.from_arrays(read_arrays(folder.map(file, thorough=True)))
