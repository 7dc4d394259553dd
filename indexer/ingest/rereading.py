"""Reads indexed files again, and trusts only those that still hold the bytes that were indexed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial

from indexer.aliases import T
from indexer.arrays import Bytes, Ints
from indexer.ingest.jobs import use_lead, use_pixels
from indexer.ingest.run import Run, in_reading_order
from indexer.labels.inputs import InputReader
from indexer.media.parts import Contents
from indexer.store.records import KnownImage, Problem
from indexer.store.snapshot import Snapshot
from indexer.workers.pool import Job, Pool


def reread(
    pool: Pool, job: Job[Contents[T]], images: Iterable[KnownImage]
) -> Iterator[list[tuple[KnownImage, Contents[T] | Problem]]]:
    """As `Pool.run`, but a file that has changed gets a Problem."""
    known = {image.file: image for image in images}

    def checked(image: KnownImage, outcome: Contents[T] | Problem) -> Contents[T] | Problem:
        if isinstance(outcome, Contents) and outcome.facts.digest != image.digest:
            return Problem(image.file.path, "it has changed; index it again", failed=True)
        return outcome

    for outcomes in pool.run(job, in_reading_order(known)):
        yield [(known[file], checked(known[file], outcome)) for file, outcome in outcomes]


@contextmanager
def input_reader(run: Run) -> Iterator[InputReader]:
    with closing(Snapshot.open(run.writer.folder)) as snapshot:
        yield InputReader(snapshot, partial(_reread_pixels, snapshot, run.pool), run.progress)


def _reread_pixels(
    snapshot: Snapshot, pool: Pool, positions: Ints, use: Callable[[Bytes], T], side: int
) -> Iterator[tuple[int, T]]:
    """Apply `use` to the pixels of each position whose file is as it was, in any order."""
    position_of = dict(zip(snapshot.ids[positions].tolist(), positions.tolist(), strict=True))
    with snapshot.catalog() as catalog:
        images = list(catalog.images_with("id", position_of))
    for outcomes in reread(pool, partial(use_lead, partial(use_pixels, use), side), images):
        for image, outcome in outcomes:
            if isinstance(outcome, Contents):
                yield position_of[image.id], outcome.parts[0]
