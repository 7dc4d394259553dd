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
    with suppress(Exception):  # Broken metadata does not spoil good pixels.
        exif = image.getexif()
        stated = exif.get(_Tag.Orientation, 1)
        return Exif(int(stated) if stated in range(1, 9) else 1, date_in(exif))
    return Exif(1, None)


def date_in(exif: Image.Exif) -> str | None:
    tags: dict[int, object] = {}
    with suppress(Exception):
        tags |= {tag: exif.get(tag) for tag in _DATES}
        tags |= exif.get_ifd(ExifTags.IFD.Exif)
    return next(filter(None, (_valid(tags.get(tag)) for tag in _DATES)), None)


def _valid(date: object) -> str | None:
    """A camera whose clock was never set writes zeros or spaces."""
    if parts := _DATE.match(date.decode("latin-1") if isinstance(date, bytes) else str(date)):
        with suppress(ValueError):
            return datetime.fromisoformat("{}-{}-{}T{}".format(*parts.groups())).isoformat()
    return None
