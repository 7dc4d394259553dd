"""Long work is committed in batches that are small and frequent enough to lose."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from indexer.progress import Progress, ProgressCallback

T = TypeVar("T")

COMMIT_SECONDS = 30.0


def in_batches(
    arrivals: Iterable[Sequence[T]], most: int, rows_of: Callable[[T], int] = lambda _: 1
) -> Iterator[list[T]]:
    """Gather what arrives until it has `most` rows, or has waited too long."""
    batch: list[T] = []
    rows, due = 0, time.monotonic() + COMMIT_SECONDS
    for items in arrivals:
        batch += items
        rows += sum(map(rows_of, items))
        if batch and (rows >= most or time.monotonic() >= due):
            yield batch
            batch, rows, due = [], 0, time.monotonic() + COMMIT_SECONDS
    if batch:
        yield batch


def reporting(
    arrivals: Iterable[Sequence[T]], progress: ProgressCallback, stage: str, total: int
) -> Iterator[Sequence[T]]:
    done = 0
    for items in arrivals:
        progress(Progress(stage, done := done + len(items), total))
        yield items
