"""Reads the files that get a second look, and remembers the latest."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from cachetools import LRUCache

from indexer.aliases import Box, Size
from indexer.errors import ImageError
from indexer.media.negatives import negative_of
from indexer.media.pages import load_later_pages, load_picture
from indexer.media.parts import ImageSource, Part, PartKind, Picture
from indexer.media.reading import read_picture
from indexer.media.tiles import cut
from indexer.media.traits import Traits, read_traits
from indexer.sources.presence import is_as_indexed
from indexer.store.records import KnownImage
from search.query import Query

FULL_PIXELS = 64_000_000  # Larger pictures are never compared pixel for pixel.

_NEARLY_HALF = 0.4  # of an octave, by which a place may fall short, since a JPEG halves for free
_CACHE_BYTES = 500_000_000  # Two of the largest pictures that are ever compared fit in this.


class Stills:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self.cache: LRUCache[object, Picture] = LRUCache(_CACHE_BYTES, lambda p: p.pixels.nbytes)
        self.lock = threading.Lock()

    def indexed(self, image: KnownImage, part: Part, boxed: bool = False) -> "Still":
        """All of the part's page or frame, unless it is `boxed`."""
        box = part.box if boxed else None
        return Still(self, image.file.source, part.size, box, image, part.time, part.page)

    def given(self, query: Query) -> "Still":
        """Its page, or the box of it that was asked for."""
        working, part = query.picture, query.picture.part
        box = None if part.is_whole else part.box
        still = Still(
            self, query.source, part.size, box, page=part.page, is_negative=query.is_negative
        )
        if working.grid == part.size and not box and part.kind is PartKind.STILL:
            with self.lock:
                self.cache[still.key(max(part.size))] = working
        return still


@dataclass(frozen=True, eq=False)
class Still:
    """Reading it raises ImageError if its file is gone, or is not the one that was indexed."""

    stills: Stills = field(repr=False)
    source: ImageSource
    size: Size
    box: Box | None = None
    known: KnownImage | None = None
    time: float | None = None  # for a frame of a video
    page: int | None = None
    is_negative: bool = False

    @property
    def is_whole_file(self) -> bool:
        return self.box is None and self.time is None and self.page in (None, 1)

    @cached_property
    def traits(self) -> Traits:
        return read_traits(self.source)

    def key(self, side: int) -> object:
        file = self.known.file.path if self.known else id(self.source)
        return file, self.box, self.time, self.page, self.is_negative, side

    def picture(self, pixels: float) -> Picture:
        """Reduced to about so many pixels, if it has more."""
        side, stills = self._side(pixels), self.stills
        with stills.lock:
            if cached := stills.cache.get(self.key(side)):
                return cached
        picture = negative_of(self._read(side)) if self.is_negative else self._read(side)
        with stills.lock:
            stills.cache[self.key(side)] = picture
        return picture

    def picture_for(self, box: Box, side: int) -> Picture:
        """So large that a box in it has about `side` pixels. Like boxes share a decoding."""
        halvings = max(0, math.floor(math.log2(max(box[2:]) / side) + _NEARLY_HALF))
        return self.picture(min(math.prod(self.size) / 4**halvings, FULL_PIXELS))

    def place(self, box: Box, side: int) -> Picture:
        return cut(self.picture_for(box, side), box, side)

    def pages(self, pixels: float) -> Iterator[Picture]:
        yield self.picture(pixels)
        # A later page may be larger than the first.
        yield from load_later_pages(self.source, round((1.5 * pixels) ** 0.5))

    def _side(self, pixels: float) -> int:
        width, height = self.box[2:] if self.box else self.size
        return math.ceil(max(width, height) * min(1, (pixels / (width * height)) ** 0.5))

    def _read(self, side: int) -> Picture:
        if self.known and self.box:
            return replace(self, box=None).place(self.box, side)
        # A video or a document may be too long to hash for every frame or page.
        if self.known and (self.time is not None or self.page):
            if is_as_indexed(self.known):
                return read_picture(self.source, side, self.page or self.time)
        else:
            picture = load_picture(self.source, side, self.box, self.page or 1)
            if self.known is None or picture.digest == self.known.digest:
                return picture
        raise ImageError("it has changed since it was indexed")
