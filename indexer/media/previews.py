"""Pictures that any browser can show, from caches of bounded size."""

import math
import os
import threading
from functools import cache
from typing import NamedTuple

from cachetools import LRUCache, TTLCache
from PIL import Image, ImageDraw

from indexer.access.files import FileSource
from indexer.aliases import Box, Size
from indexer.cores import worker_count
from indexer.errors import ImageError
from indexer.media.images import encoded
from indexer.media.pages import open_pages
from indexer.media.parts import ImageSource, Picture
from indexer.media.reducing import checked_box, clipped
from indexer.media.tiles import cut
from indexer.media.video import FULL_SIDE, is_video, load_frame

CACHE_BYTES = 64_000_000
QUALITY = 85

_DECODED_BYTES = 400_000_000  # Two scans of 64 megapixels fit. A larger one is held by itself.
_DECODED_SECONDS = 120
_TURNS = 64  # locks, among which the files are spread


class Preview(NamedTuple):
    jpeg: bytes
    size: Size  # of the full image
    missing: bool = False
    pages: int = 1  # of the file; 0 for a video


class _Decoded(NamedTuple):
    picture: Picture
    pages: int
    share: float  # of the full size, that was asked for


class Previews:
    def __init__(self) -> None:
        self._cache: LRUCache[object, Preview] = LRUCache(CACHE_BYTES, lambda t: len(t.jpeg))
        self._decoded: TTLCache[object, _Decoded] = TTLCache(
            _DECODED_BYTES,
            _DECODED_SECONDS,
            getsizeof=lambda known: min(known.picture.pixels.nbytes, _DECODED_BYTES),
        )
        self._lock = threading.Lock()
        self._turns = [threading.Lock() for _ in range(_TURNS)]
        self._decoders = threading.Semaphore(worker_count(None))  # A large scan takes a gigabyte.

    def of(
        self,
        file: str | FileSource,
        size: Size,
        side: int,
        at: float | None,
        box: Box | None = None,
    ) -> Preview:
        """`at` is a page or a time. A file that cannot be read gets a placeholder of its `size`."""
        try:
            name: tuple[object, ...] = (repr(file),)  # To hold a copy would hold its pack.
            if isinstance(file, str):
                status = os.stat(file)
                name += (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            return self.named(name, file, side, at, box)
        except (OSError, ImageError):
            return _placeholder(size, side, box)

    def named(
        self, name: object, source: ImageSource, side: int, at: float | None, box: Box | None
    ) -> Preview:
        """A `name` must always stand for the same content. Raises ImageError."""
        box = box and checked_box(box)
        with self._lock:
            if known := self._cache.get(key := (name, side, at, box)):
                return known
        if box is None:
            made = self.render(source, side, at)
        else:
            made = _preview(self._region((name, at), source, side, at, box))
        with self._lock:
            self._cache[key] = made
        return made

    def render(self, source: ImageSource, side: int, at: float | None = None) -> Preview:
        return _preview(self._decode(source, side, at))

    def tidy(self) -> None:
        """Let go of the decoded pictures that nobody has asked for of late."""
        with self._lock:
            self._decoded.expire()

    def _region(
        self, key: object, source: ImageSource, side: int, at: float | None, box: Box
    ) -> _Decoded:
        """Cut from the finest decoding so far, so that panning over a scan decodes it once."""
        share = 0.5 ** max(0, math.floor(math.log2(max(box[2:]) / side)))
        with self._turns[hash(key) % _TURNS]:
            with self._lock:
                known = self._decoded.get(key)
            if known is None or known.share < share:
                known = self._decode(source, side, at, share)
            with self._lock:
                self._decoded[key] = known
        return known._replace(picture=cut(known.picture, clipped(box, known.picture.size), side))

    def _decode(
        self, source: ImageSource, side: int, at: float | None, share: float = 0
    ) -> _Decoded:
        """A page is decoded at a `share` of its full size instead, if one is given."""
        with self._decoders:
            if is_video(source):
                return _Decoded(load_frame(source, FULL_SIDE if share else side, at), 0, 1)
            with open_pages(source) as pages:
                page = int(at or 1)
                side = math.ceil(share * pages.longer_side(page)) if share else side
                return _Decoded(pages.picture(page, side), len(pages), share)


@cache
def previews() -> Previews:
    """The one cache of this process."""
    return Previews()


def _preview(decoded: _Decoded) -> Preview:
    jpeg = encoded(Image.fromarray(decoded.picture.pixels), "JPEG", quality=QUALITY)
    return Preview(jpeg, decoded.picture.size, pages=decoded.pages)


def _placeholder(size: Size, side: int, box: Box | None) -> Preview:
    shape = checked_box(box)[2:] if box else size
    width, height = (max(1, round(length * min(side, 640) / max(shape))) for length in shape)
    image = Image.new("RGB", (width, height), (120, 126, 135))
    where, words = (width / 2, height / 2), "file not available"
    ImageDraw.Draw(image).text(where, words, "white", anchor="mm", font_size=max(8, width / 12))
    return Preview(encoded(image, "JPEG", quality=QUALITY), size, missing=True)
