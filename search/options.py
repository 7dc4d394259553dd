"""What a search can be asked for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from indexer.aliases import Box
from indexer.choices import MIN_CONFIDENCE
from indexer.errors import InputError
from indexer.media.moments import check_time
from search.filters.conditions import Conditions
from search.references import ImageRef, Named

Images = Named | Iterable[Named]


class SearchKeywords(TypedDict, total=False):
    box: Box | None
    focus: bool
    matches: bool
    where: Conditions
    prefer: Conditions
    avoid: Conditions
    min_confidence: float
    like: Images
    unlike: Images
    text: str | None
    rerank: bool
    page: int | None
    at: float | None
    thorough: bool
    group_by: str | None


@dataclass(frozen=True)
class SearchOptions:
    top: int = 10
    box: Box | None = None
    focus: bool = False
    matches: bool = False
    where: Conditions = ()
    prefer: Conditions = ()
    avoid: Conditions = ()
    min_confidence: float = MIN_CONFIDENCE
    like: Images = ()
    unlike: Images = ()
    text: str | None = None
    rerank: bool = True
    page: int | None = None
    at: float | None = None
    thorough: bool = False
    group_by: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.top, int) or self.top < 1:
            raise InputError(f"top is {self.top!r}; ask for a whole number of at least 1.")
        if self.page is not None and (not isinstance(self.page, int) or self.page < 1):
            raise InputError(f"page is {self.page!r}; give a whole number of at least 1.")
        check_time(self.at)
        if self.group_by is not None and not (isinstance(self.group_by, str) and self.group_by):
            raise InputError(f"group_by is {self.group_by!r}; give the name of one field.")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"min_confidence is {self.min_confidence!r}; give one from 0 to 1.")


def listed(images: Any) -> Sequence[Named]:
    """Of Images."""
    is_ids = isinstance(images, np.ndarray) and images.ndim == 1
    is_one = isinstance(images, str | bytes | bytearray | memoryview | np.ndarray | ImageRef)
    is_one = is_one or hasattr(images, "read") or not isinstance(images, Iterable)
    return [images] if is_one and not is_ids else list(images)
