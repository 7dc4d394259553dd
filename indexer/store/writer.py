"""The one writer of an index.

Files are written under fresh names and synced, and then one catalog transaction lists them. That
transaction is the only commit point, so whatever the catalog does not list is litter.
"""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import cast

import numpy as np
from filelock import FileLock, Timeout

from indexer.access.files import Packed
from indexer.arrays import Arrays, Ints
from indexer.encoding.encoder import EncodedFile, Encoder
from indexer.errors import IndexBusyError, InputError, LookalikeError
from indexer.settings import FeatureSettings
from indexer.store.array_file import read_file, write_file
from indexer.store.damage import suspecting_damage
from indexer.store.database import connect_writer, create_catalog
from indexer.store.edits import EditableCatalog
from indexer.store.encoders import write_encoder
from indexer.store.files import LOCK, IndexFolder, StoredFile
from indexer.store.packs import PackWriter
from indexer.store.records import (
    ChunkRecord,
    Generation,
    KnownImage,
    Problem,
    SegmentRecord,
    SourceFile,
)
from indexer.store.segment import Segment, write_merged, write_segment
from indexer.store.snapshot import Snapshot


class Writer:
    def __init__(self, folder: IndexFolder, catalog: EditableCatalog) -> None:
        self.folder = folder
        self.catalog = catalog
        self._is_holding = False

    def commit(self) -> None:
        if not self._is_holding:
            self.catalog.connection.commit()
            self.clear_litter()

    def roll_back(self) -> None:
        """Undo all since the last commit. On a full disk, that is space which the user needs."""
        with suppress(OSError, LookalikeError):
            self.catalog.connection.rollback()
            self.clear_litter()

    @contextmanager
    def as_one_commit(self) -> Iterator[None]:
        """The commits within it wait for its end, so that they all happen or none does."""
        self._is_holding = True
        try:
            yield
        finally:
            self._is_holding = False
        self.commit()

    def clear_litter(self) -> None:
        """Delete unlisted files. A reader that has them mapped keeps its view of them."""
        for name in set(self.folder.data_names()) - self.catalog.file_names():
            with suppress(OSError):  # Windows keeps mapped files; a later writer will get them.
                (self.folder.data / name).unlink()

    def require_intact(self) -> None:
        for file in self.catalog.files().values():
            self.folder.require_intact(file)

    def add_generation(self, encoder: Encoder, outgrown_at: int) -> Generation:
        file = write_encoder(self.folder, encoder)
        return self.catalog.add_generation(file, len(encoder.vocabulary), outgrown_at)

    def add_images(
        self, generation: Generation, encoded: Sequence[tuple[SourceFile, EncodedFile]]
    ) -> None:
        """Write a segment. An image whose path is already indexed is replaced."""
        ids = self.catalog.store_images([(file, image.facts) for file, image in encoded])
        files = write_segment(self.folder, generation.words, ids, [image for _, image in encoded])
        id_of_row = np.repeat(ids, [len(image.parts) for _, image in encoded]).tolist()
        self.catalog.add_segment(generation, files, id_of_row)

    def merge(self, generation: Generation, records: Sequence[SegmentRecord]) -> None:
        """Replace segments by one that holds their live rows."""
        # Checksums first, or a merge would give damaged bytes a clean record.
        sources = [
            Segment(
                self.folder,
                record.files,
                generation.words,
                self.catalog.dead_rows(record),
                thorough=True,
            )
            for record in records
            if record.live
        ]
        if sources:
            files = write_merged(self.folder, generation.words, sources)
            ids = np.concatenate([segment.ids[segment.live] for segment in sources])
            self.catalog.add_segment(generation, files, ids.tolist())
        self.catalog.drop_segments(records)

    def merge_packs(self, files: Sequence[StoredFile]) -> None:
        """Replace packs by one that holds their live copies."""
        for file in files:
            self.folder.require_intact(file, thorough=True)
        self._repack(files)

    def salvage(self, pack: StoredFile) -> list[str]:
        """Keep the sound copies of a damaged pack, and return the keys of the others."""
        lost = self._repack([pack])
        reason = "the index's copy of it was lost, so put it again"
        self.catalog.add_problems(Problem(image.file.path, reason, failed=True) for image in lost)
        return [str(image.file.key) for image in lost]

    def _repack(self, files: Sequence[StoredFile]) -> list[KnownImage]:
        """Returns the images whose copies cannot be read, which are left without one."""
        places: dict[int, Packed | None] = {}
        images = [image for file in files for image in self.catalog.images_in(file)]
        with closing(PackWriter(self.folder)) as pack:
            for image in images:
                old = cast(Packed, image.file.place)
                try:
                    data = old.read()
                except OSError:
                    places[image.id] = None
                else:
                    places[image.id] = pack.add(data, old.suffix, old.original)
            self.catalog.add_packs(pack.finish())
        self.catalog.set_places(places)
        self.catalog.drop_packs(files)
        return [image for image in images if places[image.id] is None]

    def add_chunk(
        self, snapshot: Snapshot, column: str, batches: Sequence[tuple[Ints, Arrays]]
    ) -> int:
        """Store the values of some batches of positions, and return the number of rows."""
        positions = np.concatenate([positions for positions, _ in batches])
        arrays = {"ids": snapshot.ids[positions], "digests": snapshot.digests[positions]}
        arrays |= {name: np.concatenate([v[name] for _, v in batches]) for name in batches[0][1]}
        order = np.argsort(arrays["ids"], kind="stable")
        file = write_file(self.folder, "arrays", {name: a[order] for name, a in arrays.items()})
        self.catalog.add_chunk(ChunkRecord(column, len(order), file))
        return len(order)

    def forget_derived(self, snapshot: Snapshot, ids: Sequence[int]) -> None:
        """Drop all that was made from these images' pixels, other than their rows in segments."""
        self.catalog.forget_derived(ids)
        self.forget_values(snapshot, self.catalog.chunks(), ids)

    def forget_values(
        self, snapshot: Snapshot, records: Iterable[ChunkRecord], ids: Sequence[int]
    ) -> None:
        for record in records if ids else ():
            if np.isin(read_file(self.folder, record.file, "chunk")["ids"], ids).any():
                self.merge_chunks(snapshot, [record], without=ids)

    def merge_chunks(
        self, snapshot: Snapshot, records: Sequence[ChunkRecord], without: Sequence[int] = ()
    ) -> None:
        """Replace chunks of one column by one that holds the rows of live images."""
        batches, taken = [], np.zeros(len(snapshot.live), bool)
        for record in records:
            chunk = read_file(self.folder, record.file, "chunk")
            at = snapshot.positions_of(chunk["ids"])
            kept = (at >= 0) & (snapshot.digests[at] == chunk["digests"]) & ~taken[at]
            kept &= ~np.isin(chunk["ids"], without)
            taken[at[kept]] = True
            batches.append((at[kept], {name: array[kept] for name, array in chunk.items()}))
        self.catalog.drop_chunks(records)
        if taken.any():
            self.add_chunk(snapshot, records[0].column, batches)


@contextmanager
def open_writer(
    folder: IndexFolder, create: FeatureSettings | None = None, wait: float = 0
) -> Iterator[Writer]:
    """Lock the index, creating it first with the settings in `create` if there is none.

    It waits for up to so many seconds for another writer to finish.
    """
    if not (isinstance(wait, int | float) and wait >= 0):
        raise InputError(f"wait is {wait!r}; give a number of seconds, or True for no limit.")
    if create is None:
        folder.require_index()
    folder.require_ours()
    with suspecting_damage(folder), folder.explaining_failures("write"), ExitStack() as stack:
        os.makedirs(folder.path, exist_ok=True)
        try:
            lock = FileLock(
                folder.path / LOCK,
                -1 if wait is True or wait == math.inf else wait,
                thread_local=False,
            )
            stack.enter_context(lock)
        except Timeout:
            raise IndexBusyError(
                f"Another Lookalike is already writing to the index at {folder.path}. "
                "Wait for it to finish; searching works in the meantime."
            ) from None
        if create is not None and not folder.holds_index():
            create_catalog(folder, create)
        connection = stack.enter_context(connect_writer(folder))
        writer = Writer(folder, EditableCatalog(connection))
        writer.clear_litter()
        try:
            yield writer
        except (OSError, LookalikeError):
            writer.roll_back()
            raise
