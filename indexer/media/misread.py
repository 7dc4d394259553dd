"""Tells from its header whether release 0.1.0 read a file otherwise than it is read now."""

from typing import NamedTuple

from PIL.TiffImagePlugin import TiffImageFile

from indexer.media import deep, tiff
from indexer.media.exif import read_exif
from indexer.media.images import PREVIEW_TAKEN, open_image
from indexer.media.video import is_video, open_video


class Review(NamedTuple):
    misread: bool
    misread_if_dim: bool = False  # 16-bit colour came out dim where fewer bits were used.
    taken: str | None = None
    dated: bool = False  # whether `taken` was looked for


def review(path: str) -> Review:
    if is_video(path):
        with open_video(path) as video:
            return Review(video.is_irregular())
    with open_image(path) as (image, _):
        garbled = isinstance(image, TiffImageFile) and tiff.pillow_misreads(image)
        deep_colour = deep.has_deep_colour(image)
        faded = deep_colour and image.mode == "RGBA"  # A 12-bit alpha hid the picture.
        found = Review(garbled or faded or PREVIEW_TAKEN in image.info, deep_colour)
        # Pillow would decode all of a PNG to look for EXIF at its end.
        if image.format == "PNG" and "exif" not in image.info:
            return found
        return found._replace(taken=read_exif(image).taken, dated=True)
