"""How long jobs tell their caller where they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from indexer.aliases import T


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int | None = None  # None while the amount of work is unknown


OnProgress = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """The callback of a caller that did not ask for progress."""


def counting(
    items: Iterable[T],
    tell: OnProgress,
    stage: str,
    total: int,
    size: Callable[[T], int] = lambda _: 1,
) -> Iterator[T]:
    done = 0
    for item in items:
        tell(Progress(stage, done := done + size(item), total))
        yield item
