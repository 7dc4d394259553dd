"""Pictures that any browser can show, from a cache of bounded size."""

import os
import threading
from typing import NamedTuple

from cachetools import LRUCache
from PIL import Image, ImageDraw

from indexer.aliases import Size
from indexer.cores import worker_count
from indexer.errors import ImageError
from indexer.media.images import encoded
from indexer.media.parts import ImageSource
from indexer.media.reading import read_picture
from search.results import Hit

CACHE_BYTES = 64_000_000


class Thumbnail(NamedTuple):
    jpeg: bytes
    size: Size  # of the full image
    missing: bool = False


class Thumbnails:
    def __init__(self) -> None:
        self._cache: LRUCache[object, Thumbnail] = LRUCache(CACHE_BYTES, lambda t: len(t.jpeg))
        self._lock = threading.Lock()
        self._decoders = threading.Semaphore(worker_count(None))  # A large scan takes a gigabyte.

    def of(self, image: Hit, side: int, at: float | None) -> Thumbnail:
        """`at` is a page or a time."""
        try:
            status = os.stat(image.path)
            key = (image.path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, side, at)
            with self._lock:
                if known := self._cache.get(key):
                    return known
            made = self.render(image.path, side, at)
        except (OSError, ImageError):
            return _placeholder(image.size, side)
        with self._lock:
            self._cache[key] = made
        return made

    def render(self, source: ImageSource, side: int, at: float | None = None) -> Thumbnail:
        with self._decoders:
            picture = read_picture(source, side, at)
        return Thumbnail(encoded(Image.fromarray(picture.pixels), "JPEG", quality=85), picture.size)


def _placeholder(size: Size, side: int) -> Thumbnail:
    width, height = (max(1, round(length * min(side, 640) / max(size))) for length in size)
    image = Image.new("RGB", (width, height), (120, 126, 135))
    where, words = (width / 2, height / 2), "file not available"
    ImageDraw.Draw(image).text(where, words, "white", anchor="mm", font_size=max(8, width / 12))
    return Thumbnail(encoded(image, "JPEG", quality=85), size, missing=True)
