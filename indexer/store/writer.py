"""The one writer of an index.

Files are written under fresh names and synced, and then one catalog transaction lists them. That
transaction is the only commit point, so whatever the catalog does not list is litter.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
from filelock import FileLock, Timeout

from indexer.encoding.encoder import Encoded, TrainedModel
from indexer.errors import IndexBusyError, LookalikeError
from indexer.features.extract import FeatureSettings
from indexer.store.columns import write_plain_model
from indexer.store.database import connect_writer, create_catalog
from indexer.store.edits import EditableCatalog
from indexer.store.files import LOCK, IndexFolder
from indexer.store.records import Generation, SegmentRecord, SourceFile
from indexer.store.segment import Segment, rows_of, write_merged, write_segment


class Writer:
    def __init__(self, folder: IndexFolder, catalog: EditableCatalog) -> None:
        self.folder = folder
        self.catalog = catalog

    def commit(self) -> None:
        self.catalog.connection.commit()
        self.clear_litter()

    def clear_litter(self) -> None:
        """Delete unlisted files. A reader that has them mapped keeps its view of them."""
        for name in set(self.folder.data_names()) - set(self.catalog.files()):
            with suppress(OSError):  # Windows keeps mapped files; a later writer will get them.
                (self.folder.data / name).unlink()

    def require_intact(self) -> None:
        for file in self.catalog.files().values():
            self.folder.require_intact(file)

    def add_generation(self, model: TrainedModel, outgrown_at: int) -> Generation:
        file = write_plain_model(self.folder, model.to_arrays())
        return self.catalog.add_generation(file, len(model.vocabulary), outgrown_at)

    def add_images(
        self, generation: Generation, encoded: Sequence[tuple[SourceFile, Encoded]]
    ) -> None:
        """Write a segment. An image whose path is already indexed is replaced."""
        ids = self.catalog.store_images([(file, image.facts) for file, image in encoded])
        files = write_segment(self.folder, generation.words, ids, [image for _, image in encoded])
        id_of_row = [
            id_ for id_, (_, entry) in zip(ids, encoded, strict=True) for _ in rows_of(entry)
        ]
        self.catalog.add_segment(generation, files, id_of_row)

    def merge(self, generation: Generation, records: Sequence[SegmentRecord]) -> None:
        """Replace segments by one that holds their live rows."""
        # Checksums first, or a merge would give damaged bytes a clean record.
        sources = [
            Segment(self.folder, record.files, self.catalog.dead_rows(record), thorough=True)
            for record in records
            if record.live
        ]
        if sources:
            files = write_merged(self.folder, generation.words, sources)
            ids = np.concatenate([segment.ids[segment.live] for segment in sources])
            self.catalog.add_segment(generation, files, ids.tolist())
        self.catalog.drop_segments(records)


@contextmanager
def open_writer(folder: IndexFolder, create: FeatureSettings | None = None) -> Iterator[Writer]:
    """Lock the index, creating it first with the settings in `create` if there is none."""
    if create is None:
        folder.require_index()
    folder.require_ours()
    with folder.explaining_failures("write"), ExitStack() as stack:
        os.makedirs(folder.path, exist_ok=True)
        try:
            stack.enter_context(FileLock(folder.path / LOCK, blocking=False))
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
            # On a full disk, half a segment is space that the user needs back.
            with suppress(OSError, LookalikeError):
                connection.rollback()
                writer.clear_litter()
            raise
