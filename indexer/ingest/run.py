"""What every long change to an index has in hand: its writer, workers and a caller to inform."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass

from indexer.aliases import T
from indexer.cores import worker_count
from indexer.progress import OnProgress
from indexer.store.files import IndexFolder
from indexer.store.records import InArchive, SourceFile
from indexer.store.writer import Writer, open_writer
from indexer.workers.pool import Pool, WorkerPool

COMMIT_SECONDS = 30.0


@dataclass(frozen=True)
class Run:
    writer: Writer
    pool: Pool
    threads: int
    progress: OnProgress
    commit_seconds: float | None = None  # in place of COMMIT_SECONDS


@contextmanager
def open_run(
    folder: IndexFolder, workers: int | None, progress: OnProgress, wait: float = 0
) -> Iterator[Run]:
    threads = worker_count(workers)
    with open_writer(folder, wait=wait) as writer, closing(WorkerPool(threads)) as pool:
        yield Run(writer, pool, threads, progress)


def in_reading_order(files: Iterable[SourceFile]) -> list[SourceFile]:
    """The members of each archive come last, and as they lie in it. Others keep their order."""
    return sorted(
        files, key=lambda f: (f.holder, f.place.steps) if isinstance(f.place, InArchive) else ()
    )


def in_batches(
    arrivals: Iterable[Sequence[T]],
    most: int,
    rows_of: Callable[[T], int] = lambda _: 1,
    seconds: float | None = None,
) -> Iterator[list[T]]:
    """Batches to commit: of about `most` rows, and frequent enough that little can be lost."""
    batch: list[T] = []
    seconds = seconds or COMMIT_SECONDS
    rows, due = 0, time.monotonic() + seconds
    for items in arrivals:
        batch += items
        rows += sum(map(rows_of, items))
        if batch and (rows >= most or time.monotonic() >= due):
            yield batch
            batch, rows, due = [], 0, time.monotonic() + seconds
    if batch:
        yield batch
