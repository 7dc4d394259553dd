"""Picks the pages of a file that are worth indexing, and cuts the large ones into tiles."""

from collections.abc import Container, Generator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from indexer.arrays import Bytes
from indexer.choices import LOW_DETAIL
from indexer.errors import ImageError
from indexer.media.detail import needs_tiles
from indexer.media.frames import CHANGED_SHARE, FRAME_SECONDS, changed_share, glance_at
from indexer.media.images import UnreadableFileError
from indexer.media.pages import Pages, open_pages
from indexer.media.parts import FileFacts, ImageSource, Picture
from indexer.media.tiles import MOST_TILES, with_tiles

MOST_PAGES = 10_000
MOST_ROWS = 16_000  # of one file, which bounds its memory. A longer file has fewer tiles a page.
MOST_ANIMATION_FRAMES = 120

_SAMPLED_ROWS_A_PAGE = 4
_CUT_SHARE = 0.4  # of a frame, that differs from the last one that was kept


def read_page(pages: Pages, page: int, side: int, detail: str, most: int = MOST_TILES) -> Picture:
    """With up to `most` tiles, if it needs them."""
    whole = pages.picture(page, side)
    if not needs_tiles(whole, pages.image, detail):
        return whole
    return with_tiles(whole, partial(pages.picture, page), most)


@dataclass
class PageReader:
    """What it has to say of the file is known once `pictures` has ended."""

    source: ImageSource
    side: int
    detail: str = LOW_DETAIL
    sample: int | None = None  # Give only about so many parts, from all through the file.
    facts: FileFacts | None = None
    thinned: bool = False
    unread: tuple[int, ...] = ()

    def pictures(self, done: Container[float] = ()) -> Generator[Picture, None, None]:
        """In order, less the pages that are `done`. Only the first page has to be readable."""
        with open_pages(self.source) as pages:
            if len(pages) > MOST_PAGES and not pages.is_animation:
                raise ImageError(f"it has more than the limit of {MOST_PAGES:,} pages; split it")
            numbers = self._numbers(pages)
            most_tiles = min(MOST_TILES, MOST_ROWS // len(pages) - 1)
            scenes = _Scenes(pages) if pages.is_animation else None
            for number in numbers:
                if number > 1 and number in done and not scenes:
                    continue
                try:
                    picture = read_page(pages, number, self.side, self.detail, most_tiles)
                except ImageError as error:
                    if number == 1 or isinstance(error, UnreadableFileError):
                        raise
                    self.unread += (number,)
                    continue
                if number == 1:
                    self.facts = FileFacts(pages.digest or b"", picture.size, picture.taken)
                is_wanted = scenes is None or scenes.is_new(picture)
                if is_wanted and picture.part.page_or_time not in done:
                    yield self._sampled(picture, len(numbers))

    def _numbers(self, pages: Pages) -> list[int]:
        most = MOST_ANIMATION_FRAMES if pages.is_animation else MOST_PAGES
        if self.sample and len(pages) > max(1, self.sample // _SAMPLED_ROWS_A_PAGE):
            most, self.thinned = min(most, max(1, self.sample // _SAMPLED_ROWS_A_PAGE)), True
        return [1 + number for number in _evenly(len(pages), most)]

    def _sampled(self, picture: Picture, pages: int) -> Picture:
        if not self.sample or len(picture.tiles) <= (most := self.sample // pages - 1):
            return picture
        self.thinned = True
        # Tiles from the rim are mostly margin, so the choice is centred.
        step = len(picture.tiles) / most
        return replace(picture, tiles=[picture.tiles[int((n + 0.5) * step)] for n in range(most)])


def _evenly(count: int, most: int) -> list[int]:
    chosen: list[int] = np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
    return chosen


class _Scenes:
    """An animation is sampled as a video is, and at each cut besides, however soon it comes."""

    def __init__(self, pages: Pages) -> None:
        self._pages, self._page, self._seconds = pages, 0.0, 0.0
        self._kept: Bytes | None = None

    def is_new(self, frame: Picture) -> bool:
        # Frames with no duration are a collection of pictures.
        pace = (self._pages.image.info.get("duration") or 1000 * FRAME_SECONDS) / 1000
        self._seconds += pace * (frame.part.page_or_time - self._page)
        self._page, glance = frame.part.page_or_time, glance_at(frame)
        least = CHANGED_SHARE if self._seconds >= FRAME_SECONDS else _CUT_SHARE
        if self._kept is not None and changed_share(self._kept, glance) <= least:
            return False
        self._kept, self._seconds = glance, 0.0
        return True
