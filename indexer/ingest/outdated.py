"""Finds the images to read again, after an upgrade or a change of detail."""

from contextlib import closing
from functools import partial

import numpy as np

from indexer.choices import LOW_DETAIL
from indexer.ingest.jobs import review_file
from indexer.ingest.run import Run, in_batches
from indexer.media.deep import DIM
from indexer.media.misread import Review
from indexer.progress import counting
from indexer.sources.scan import Scan
from indexer.store.records import KnownImage, SourceFile
from indexer.store.schema import DETAIL
from indexer.store.snapshot import Snapshot

_COMMIT_IMAGES = 10_000
_BRIGHT_PERCENTILE = 95  # of a thumbnail, whose compression overshoots at edges


def find_outdated(run: Run, scan: Scan) -> list[KnownImage]:
    """Mend the dates, and return the images to decode again, less all that was derived from them.

    Images outside the scan wait for a run that includes them.
    """
    writer, catalog = run.writer, run.writer.catalog
    known = {i.file: i for i in catalog.outdated_images() if _is_at_hand(i.file, scan)}
    if not known or not catalog.generation():
        return []
    stale: list[KnownImage] = []
    detail = catalog.setting(DETAIL) or LOW_DETAIL  # An upgrade alone adds no tiles.
    outcomes = run.pool.run(partial(review_file, catalog.feature_settings().side, detail), known)
    arrivals = counting(outcomes, run.progress, "Reviewing earlier images", len(known), len)
    with closing(Snapshot.open(writer.folder)) as snapshot:
        tiled = set(snapshot.ids[snapshot.tiles].tolist())
        for batch in in_batches(arrivals, _COMMIT_IMAGES):
            reviews = {known[file]: found for file, found in batch if isinstance(found, Review)}
            wrong = {
                i
                for i, found in reviews.items()
                if found.has_pages
                or found.needs_tiles != (i.id in tiled)
                or _was_misread(snapshot, i, found)
            }
            catalog.set_dates({i.id: found.taken for i, found in reviews.items() if found.dated})
            catalog.mark_current([image.id for image in reviews.keys() - wrong])
            writer.commit()
            stale += wrong
        writer.forget_derived(snapshot, [image.id for image in stale])
    writer.commit()
    return stale


def _is_at_hand(file: SourceFile, scan: Scan) -> bool:
    return file.key is not None or scan.files.get(file.path) == file


def _was_misread(snapshot: Snapshot, image: KnownImage, found: Review) -> bool:
    if found.misread or not found.misread_if_dim:
        return found.misread
    [position] = snapshot.positions_of([image.id]).tolist()
    if position < 0:  # It waits for a repair, which reads it anyway.
        return False
    return bool(np.percentile(snapshot.stored(position).picture.pixels, _BRIGHT_PERCENTILE) <= DIM)
