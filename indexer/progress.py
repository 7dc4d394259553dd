"""How long jobs tell their caller where they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from indexer.arrays import T


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int | None = None  # None while the amount of work is unknown


OnProgress = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """The callback of a caller that did not ask for progress."""


def counting(items: Iterable[T], progress: OnProgress, stage: str, total: int) -> Iterator[T]:
    for done, item in enumerate(items, 1):
        progress(Progress(stage, done, total))
        yield item
