"""What EXIF says of how a picture is turned, and when it was taken."""

import re
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from PIL import ExifTags, Image

_Tag = ExifTags.Base
_DATES = (_Tag.DateTimeOriginal, _Tag.DateTimeDigitized, _Tag.DateTime)  # the most telling first
_DATE = re.compile(r"\s*([1-9]\d{3}).(\d\d).(\d\d).(\d\d:\d\d:\d\d)")


class Exif(NamedTuple):
    orientation: int  # from 1 to 8
    taken: str | None  # in ISO form


def read_exif(image: Image.Image) -> Exif:
    tags: dict[int, object] = {}
    orientation = 1
    with suppress(Exception):  # Broken metadata does not spoil good pixels.
        exif = image.getexif()
        if (stated := exif.get(_Tag.Orientation, 1)) in range(1, 9):
            orientation = int(stated)
        tags |= {tag: exif.get(tag) for tag in _DATES}
        tags |= exif.get_ifd(ExifTags.IFD.Exif)
    return Exif(orientation, next(filter(None, (_valid(tags.get(tag)) for tag in _DATES)), None))


def _valid(date: object) -> str | None:
    """A camera whose clock was never set writes zeros or spaces."""
    if parts := _DATE.match(date.decode("latin-1") if isinstance(date, bytes) else str(date)):
        with suppress(ValueError):
            return datetime.fromisoformat("{}-{}-{}T{}".format(*parts.groups())).isoformat()
    return None
