"""Says which pages are worth tiles: scans, documents, strips and panoramas, and not snapshots."""

from contextlib import suppress

from PIL import ExifTags, Image

from indexer.aliases import Size
from indexer.choices import HIGH_DETAIL, LARGE_PIXELS, LONG_ASPECT, LONG_SIDE, LOW_DETAIL
from indexer.media.formats import DOCUMENT_FORMATS
from indexer.media.paper import looks_like_a_page
from indexer.media.parts import Picture

_SCANNED_DOTS_AN_INCH = 200
_Tag = ExifTags.Base
_EXPOSURE = (_Tag.ExposureTime, _Tag.FNumber, _Tag.FocalLength, _Tag.ISOSpeedRatings)


def is_strip(size: Size) -> bool:
    return max(size) >= max(LONG_SIDE, LONG_ASPECT * min(size))


def is_large(size: Size) -> bool:
    return is_strip(size) or size[0] * size[1] >= LARGE_PIXELS


def needs_tiles(page: Picture, image: Image.Image, detail: str) -> bool:
    """`image` is what the page was decoded from, which knows how it was made."""
    if detail == LOW_DETAIL or not is_large(page.size):
        return False
    is_wanted = detail == HIGH_DETAIL or is_strip(page.size)
    return is_wanted or _is_scanned(image) or looks_like_a_page(page.pixels)


def _is_scanned(image: Image.Image) -> bool:
    """A camera also states dots an inch, but only a camera records an exposure."""
    with suppress(Exception):  # Broken metadata does not spoil good pixels.
        exif = image.getexif()
        if image.format == "RAW" or {*exif, *exif.get_ifd(ExifTags.IFD.Exif)} & set(_EXPOSURE):
            return False
        if round(min(image.info.get("dpi", [0]))) >= _SCANNED_DOTS_AN_INCH:
            return True
    return image.format in DOCUMENT_FORMATS
