"""Pictures that any browser can show, from a cache of bounded size."""

import os
import threading
from functools import cache
from typing import NamedTuple

from cachetools import LRUCache
from PIL import Image, ImageDraw

from indexer.access.files import FileSource
from indexer.aliases import Size
from indexer.cores import worker_count
from indexer.errors import ImageError
from indexer.media.images import encoded
from indexer.media.parts import ImageSource
from indexer.media.reading import read_picture

CACHE_BYTES = 64_000_000


class Preview(NamedTuple):
    jpeg: bytes
    size: Size  # of the full image
    missing: bool = False


class Previews:
    def __init__(self) -> None:
        self._cache: LRUCache[object, Preview] = LRUCache(CACHE_BYTES, lambda t: len(t.jpeg))
        self._lock = threading.Lock()
        self._decoders = threading.Semaphore(worker_count(None))  # A large scan takes a gigabyte.

    def of(self, file: str | FileSource, size: Size, side: int, at: float | None) -> Preview:
        """`at` is a page or a time. A file that cannot be read gets a placeholder of its `size`."""
        try:
            key: tuple[object, ...] = (repr(file), side, at)  # To hold a copy would hold its pack.
            if isinstance(file, str):
                status = os.stat(file)
                key += (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            with self._lock:
                if known := self._cache.get(key):
                    return known
            made = self.render(file, side, at)
        except (OSError, ImageError):
            return _placeholder(size, side)
        with self._lock:
            self._cache[key] = made
        return made

    def render(self, source: ImageSource, side: int, at: float | None = None) -> Preview:
        with self._decoders:
            picture = read_picture(source, side, at)
        return Preview(encoded(Image.fromarray(picture.pixels), "JPEG", quality=85), picture.size)


@cache
def previews() -> Previews:
    """The one cache of this process."""
    return Previews()


def _placeholder(size: Size, side: int) -> Preview:
    width, height = (max(1, round(length * min(side, 640) / max(size))) for length in size)
    image = Image.new("RGB", (width, height), (120, 126, 135))
    where, words = (width / 2, height / 2), "file not available"
    ImageDraw.Draw(image).text(where, words, "white", anchor="mm", font_size=max(8, width / 12))
    return Preview(encoded(image, "JPEG", quality=85), size, missing=True)
