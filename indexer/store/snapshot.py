"""A reader's view of one commit, which later writes and merges leave alone."""

import threading
import weakref
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import cast

import numpy as np
from cachetools import LRUCache

from indexer.access.files import keep_readable
from indexer.aliases import T
from indexer.arrays import Bools, Bytes, Ints, SignedBytes
from indexer.errors import IndexDamagedError, IndexNotFoundError, InputError
from indexer.features.motion import MOTION_SIZE
from indexer.media.parts import Part
from indexer.store.array_file import read_file
from indexer.store.catalog import Catalog
from indexer.store.columns import PREDICTIONS, Column, Guesses
from indexer.store.damage import suspecting_damage
from indexer.store.database import connect_reader
from indexer.store.encoders import read_encoder
from indexer.store.files import IndexFolder
from indexer.store.predictors import Predictors, read_predictors
from indexer.store.records import KnownImage
from indexer.store.schema import TEXT_SEARCH
from indexer.store.segment import Segment, StoredPart

_REMEMBERED = 16


class Snapshot:
    """Numbers all rows of all segments from 0, as positions. Safe to share between threads."""

    def __init__(self, folder: IndexFolder, catalog: Catalog) -> None:
        generation = catalog.generation()
        if generation is None:
            raise IndexNotFoundError(
                f"The index at {folder.path} has no images to search yet. "
                "Run 'lookalike index FOLDER', or let the one that is running get further."
            )
        self.folder = folder
        self.generation = generation
        self.settings = catalog.feature_settings()
        self.detail = catalog.detail()
        self.encoder = read_encoder(folder, generation.encoder)
        records = catalog.segments(generation)
        self.segments = [
            Segment(folder, r.files, generation.words, catalog.dead_rows(r)) for r in records
        ]
        if list(map(len, self.segments)) != [record.rows for record in records]:
            raise self._disagreement()
        self._starts = [0, *accumulate(record.rows for record in records)]
        self._start_of = dict(zip((r.id for r in records), self._starts, strict=False))
        self.spans = list(zip(self.segments, starmap(slice, pairwise(self._starts)), strict=True))
        self.fields = catalog.labels.fields()
        self.has_detectors = bool(catalog.detectors.names())
        self.has_text = bool(catalog.setting(TEXT_SEARCH))
        file = catalog.predictors_file()
        self.predictors = read_predictors(folder, file) if file else Predictors()
        self._chunks = [
            (r.column, read_file(folder, r.file, "chunk", thorough=False)) for r in catalog.chunks()
        ]
        self.packs = [
            keep_readable(str(folder.data / file.name), folder.map(file))
            for file in catalog.pack_files()
        ]
        self._catalog = catalog
        self._lock = threading.Lock()
        self._memory: LRUCache[Hashable, object] = LRUCache(_REMEMBERED)
        self._memory_lock = threading.RLock()
        weakref.finalize(self, catalog.connection.close)  # as soon as the last search lets go

    @classmethod
    def open(cls, folder: IndexFolder) -> "Snapshot":
        """The latest commit, tried again if a writer deleted that commit's files meanwhile."""
        folder.require_index()
        listed = None
        while True:
            with suspecting_damage(folder), folder.explaining_failures("read"):
                catalog = Catalog(connect_reader(folder))
                before, listed = listed, None
                try:
                    listed = catalog.files()
                    return cls(folder, catalog)
                except BaseException as error:
                    catalog.connection.close()
                    gone = isinstance(error, IndexDamagedError | FileNotFoundError)
                    if not gone or listed == before:
                        raise

    def close(self) -> None:
        with self._lock:
            self._catalog.connection.close()

    @contextmanager
    def catalog(self) -> Iterator[Catalog]:
        with self._lock:
            if self._catalog.connection.closed:
                raise InputError("This index is closed. Open it again with lookalike.open().")
            yield self._catalog

    @cached_property
    def live(self) -> Bools:
        return np.concatenate([np.zeros(0, bool), *(segment.live for segment in self.segments)])

    @cached_property
    def ids(self) -> Ints:
        return self._joined("ids", np.int64)

    @cached_property
    def digests(self) -> Ints:
        """The start of each file's digest, which breaks ties alike however images were batched."""
        return self._joined("digests", np.int64)

    @cached_property
    def kinds(self) -> Bytes:
        """Each position's PartKind."""
        return self._joined("kinds", np.uint8)

    @cached_property
    def leads(self) -> Bools:
        """The live positions that stand for a file, one for each."""
        return np.asarray(self._joined("leads", bool) & self.live)

    @cached_property
    def tiles(self) -> Bools:
        """The live positions that show only a piece of their still or page."""
        if not self.has_parts:
            return np.zeros_like(self.live)
        cut = [(s.arrays["boxes"][:, 2:] != s.arrays["sizes"]).any(axis=1) for s in self.segments]
        return np.asarray(np.concatenate(cut) & self.live)

    @cached_property
    def has_tiles(self) -> bool:
        return bool(self.tiles.any())

    @cached_property
    def wholes(self) -> Ints:
        """For each position, that of its whole still, frame or page. The tiles follow that one."""
        return np.maximum.accumulate(np.where(self.tiles, 0, np.arange(len(self.live))))

    @cached_property
    def list_lengths(self) -> Ints:
        """The postings of each word, in all segments."""
        lengths = np.zeros(self.generation.words, np.int64)
        for segment in self.segments:
            lengths += segment.postings.lengths()
        return lengths

    def _joined(self, name: str, dtype: type) -> "np.ndarray":
        return np.concatenate([np.zeros(0, dtype), *(s.arrays[name] for s in self.segments)])

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.leads))

    @cached_property
    def has_parts(self) -> bool:
        """Whether any file has more than one position."""
        return self.count < int(np.count_nonzero(self.live))

    def motions(self, positions: Ints) -> Bytes:
        """For the positions that stand for videos; zeros for all others."""
        found = np.zeros((len(positions), MOTION_SIZE), np.uint8)
        for segment, start in zip(self.segments, self._starts, strict=False):
            here = np.isin(rows := positions - start, segment.moving)
            found[here] = segment.arrays["motions"][np.searchsorted(segment.moving, rows[here])]
        return found

    def without_files(
        self, mask: Bools, positions: Sequence[int], page: int | None = None
    ) -> Bools:
        """The mask less all parts of these positions' files, or only those of one page of them."""
        if not positions:
            return mask
        if self.has_parts:
            theirs = np.isin(self.ids, self.ids[list(positions)])
            if page:  # An earlier release kept only the first, and gave it no number.
                theirs &= self._joined("pages_or_times", np.float32).clip(1) == page
            return np.asarray(mask & ~theirs)
        mask = mask.copy()
        mask[list(positions)] = False
        return mask

    def mask_of(self, ids: Sequence[int]) -> Bools:
        """Which positions hold these images."""
        return np.isin(self.ids, np.array(ids, np.int64)) & self.live

    def positions_of(self, ids: "Sequence[int] | Ints") -> Ints:
        """Where these images are, or -1."""
        order, sorted_ids = self._leads_by_id
        if not len(order):
            return np.full(len(ids), -1)
        found = order[np.searchsorted(sorted_ids, ids).clip(max=len(order) - 1)]
        return np.where(self.ids[found] == ids, found, -1)

    @cached_property
    def _leads_by_id(self) -> tuple[Ints, Ints]:
        leads = np.flatnonzero(self.leads)
        order = leads[np.argsort(self.ids[leads])]
        return order, self.ids[order]

    def column(self, name: str) -> Column:
        chunks = [chunk for column, chunk in self._chunks if column == name]
        return Column(chunks, self.ids, self.digests)

    def guesses(self, field: str, positions: Ints) -> Guesses:
        """What was predicted for a field; nothing for an image that has not had its turn."""
        found = Guesses.none(len(positions))
        self.column(PREDICTIONS).gather(positions, found.named(field))
        return found

    def all_guesses(self, field: str) -> Guesses:
        count = len(self.live)
        return self.remember(("guesses", field), lambda: self.guesses(field, np.arange(count)))

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Keep the latest few results that take a pass over the whole index."""
        with self._memory_lock:
            if key not in self._memory:
                self._memory[key] = compute()
            return cast(T, self._memory[key])

    def part(self, position: int) -> Part:
        return Segment.part(*self._place(position))

    def stored(self, position: int) -> StoredPart:
        return Segment.stored(*self._place(position))

    def _place(self, position: int) -> tuple[Segment, int]:
        number = bisect_right(self._starts, position) - 1
        return self.segments[number], int(position - self._starts[number])

    def vectors(self, positions: Ints) -> SignedBytes:
        width = len(self.encoder.vector_hash.projection)
        return self._gather("vectors", positions, np.empty((len(positions), width), np.int8))

    def sizes(self, positions: Ints) -> Ints:
        """The width and height of each whole still, frame or page."""
        return self._gather("sizes", positions, np.empty((len(positions), 2), np.int64))

    def _gather(self, name: str, positions: Ints, found: "np.ndarray") -> "np.ndarray":
        if len(self.segments) == 1:
            found[:] = self.segments[0].arrays[name].take(positions, axis=0)
            return found
        numbers = np.searchsorted(self._starts, positions, side="right") - 1
        for number in np.unique(numbers):
            here = numbers == number
            found[here] = self.segments[number].arrays[name][positions[here] - self._starts[number]]
        return found

    def paths(self, positions: Sequence[int]) -> list[str]:
        return [image.file.path for image in self.images(positions)]

    def images(self, positions: Sequence[int]) -> list[KnownImage]:
        ids = self.ids[list(positions)].tolist()
        with self.catalog() as catalog:
            known = {image.id: image for image in catalog.images_with("id", ids)}
        found = [known.get(id_) for id_ in ids]
        # Each row also has the start of its file's digest, so a damaged id names no other file.
        for image, digest in zip(found, self.digests[list(positions)].tolist(), strict=True):
            if image is None or int.from_bytes(image.digest[:8], "little", signed=True) != digest:
                raise self._disagreement()
        return [known[id_] for id_ in ids]

    def _disagreement(self) -> IndexDamagedError:
        return IndexDamagedError(
            f"The files of the index at {self.folder.path} disagree with its catalog. "
            "Run 'lookalike check' to find the damage."
        )

    def positions_with_digest(self, digest: bytes | None) -> dict[int, str]:
        """The positions and paths of the images whose files hold exactly these bytes."""
        with self.catalog() as catalog:
            path_of = {i.id: i.file.path for i in catalog.images_with("digest", [digest or b""])}
            places = catalog.first_rows(self.generation, list(path_of))
        id_at = {self._start_of[segment] + row: id_ for id_, (segment, row) in places.items()}
        if self.ids[list(id_at)].tolist() != list(id_at.values()):
            raise self._disagreement()
        return {position: path_of[id_] for position, id_ in id_at.items()}
