"""What a search can be asked for."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
from PIL import Image

from indexer.aliases import Box
from indexer.choices import MIN_CONFIDENCE
from indexer.errors import InputError
from indexer.media.parts import ImageSource
from search.filters.conditions import Conditions

Images = ImageSource | Iterable[ImageSource]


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
    thorough: bool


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
    thorough: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.top, int) or self.top < 1:
            raise InputError(f"top is {self.top!r}; ask for a whole number of at least 1.")
        if self.page is not None and (not isinstance(self.page, int) or self.page < 1):
            raise InputError(f"page is {self.page!r}; give a whole number of at least 1.")
        if not 0 <= self.min_confidence <= 1:
            raise InputError(f"min_confidence is {self.min_confidence!r}; give one from 0 to 1.")


def listed(images: Images) -> Sequence[ImageSource]:
    single = isinstance(images, str | bytes | os.PathLike | Image.Image | np.ndarray)
    return [images] if single else list(images)  # type: ignore[list-item, arg-type]
