"""How long jobs tell their caller where they are."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int = 0
    total: int | None = None  # None while the amount of work is unknown


ProgressCallback = Callable[[Progress], None]


def silent(progress: Progress) -> None:
    """The callback of a caller that did not ask for progress."""
