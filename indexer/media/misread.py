"""Tells cheaply whether a file that is in an index would be read otherwise now."""

from typing import NamedTuple

from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

from indexer.choices import LOW_DETAIL
from indexer.media import deep, tiff
from indexer.media.detail import is_large, needs_tiles
from indexer.media.exif import read_exif
from indexer.media.formats import FULL_SIZE, PREVIEW_TAKEN
from indexer.media.pages import open_pages
from indexer.media.parts import NamedFile
from indexer.media.video import is_video, open_video


class Review(NamedTuple):
    misread: bool  # by release 0.1.0
    misread_if_dim: bool = False  # 16-bit colour came out dim where fewer bits were used.
    taken: str | None = None
    dated: bool = False  # whether `taken` was looked for
    has_pages: bool = False
    needs_tiles: bool = False


def review(path: NamedFile, side: int, detail: str) -> Review:
    if is_video(path):
        with open_video(path) as video:
            return Review(video.is_irregular())
    with open_pages(path) as pages:
        found, image = _by_header(pages.image), pages.image
        if len(pages) > 1:
            return found._replace(has_pages=True)
        if detail == LOW_DETAIL or not is_large(image.info.get(FULL_SIZE, image.size)):
            return found
        return found._replace(needs_tiles=needs_tiles(pages.picture(1, side), image, detail))


def _by_header(image: Image.Image) -> Review:
    garbled = isinstance(image, TiffImageFile) and tiff.pillow_misreads(image)
    deep_colour = deep.has_deep_colour(image)
    faded = deep_colour and image.mode == "RGBA"  # A 12-bit alpha hid the picture.
    found = Review(garbled or faded or PREVIEW_TAKEN in image.info, deep_colour)
    # Pillow would decode all of a PNG to look for EXIF at its end.
    if image.format == "PNG" and "exif" not in image.info:
        return found
    return found._replace(taken=read_exif(image).taken, dated=True)
