"""Makes the bounded copy that an index keeps of an image that has no file of its own."""

import io
import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from indexer.access.files import InMemory, Original, StandIn
from indexer.errors import ImageError
from indexer.media.formats import RAW_SUFFIXES, VIDEO_SUFFIXES, suffix_of, typed_name
from indexer.media.images import encoded, open_file, pixel_digest
from indexer.media.pages import Pages, open_pages
from indexer.media.parts import ImageSource
from indexer.media.reading import read_parts
from indexer.media.video import is_video

MOST_COPY_BYTES = 1_000_000  # for a still
MOST_COPY_PIXELS = 4_500_000  # A photo of 12 or 18 megapixels is then halved, which is quick.
MOST_WHOLE_BYTES = 50_000_000  # for a document, an animation or a video, which cannot be reduced

_QUALITIES = (92, 80, 60)
_LONGEST_JPEG_SIDE = 65_000
_CHECKED_SIDE = 64
# Whether a large picture gets tiles depends on these.
_CAMERA_TAGS = (ExifTags.Base.ExposureTime, ExifTags.Base.FNumber, ExifTags.Base.FocalLength)


class Copy(NamedTuple):
    data: bytes
    suffix: str  # only for the kinds of file that are known by their names
    original: Original
    original_bytes: int


def bounded_copy(source: ImageSource) -> Copy:
    """All of the image is decoded, so an ImageError comes now or never."""
    if isinstance(source, Image.Image | np.ndarray):
        digest = pixel_digest(source)
        with open_pages(source) as pages:
            return _reduced(pages, digest, None)
    with open_file(source) as file:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        data = file.read() if size <= MOST_WHOLE_BYTES else None
        original = file.original if isinstance(file, StandIn) else None
    suffix = suffix_of(typed_name(source))
    suffix = suffix if suffix in RAW_SUFFIXES | VIDEO_SUFFIXES else ""
    if data is not None:  # The file may change while it is read again.
        source = InMemory("", data, suffix, original)
    if size > MOST_COPY_BYTES and not is_video(source):
        with open_pages(source) as pages:
            if len(pages) == 1 and (pages.image.format != "PDF" or data is None):
                return _reduced(pages, pages.digest or b"", size)
    if data is None:
        raise ImageError(
            f"it is over the limit of {MOST_WHOLE_BYTES // 10**6} MB for a document or a video "
            "that is put by key; index its folder instead"
        )
    digest = read_parts(source, _CHECKED_SIDE, lambda _: None).facts.digest
    return Copy(data, suffix, original or Original(digest), size)


def _reduced(pages: Pages, digest: bytes, original_bytes: int | None) -> Copy:
    width, height = pages.image.size
    most = max(width * height / MOST_COPY_PIXELS, (max(width, height) / _LONGEST_JPEG_SIDE) ** 2, 1)
    picture = pages.picture(1, max(width, height) >> math.ceil(math.log(most, 4)))
    image, notes = Image.fromarray(picture.pixels), _notes(pages.image, picture.taken)
    while True:
        for quality in _QUALITIES:
            if len(data := encoded(image, "JPEG", quality=quality, **notes)) <= MOST_COPY_BYTES:
                original = Original(digest, picture.size if image.size != picture.size else None)
                return Copy(data, "", original, original_bytes or len(data))
        image = image.reduce(2)


def _notes(image: Image.Image, taken: str | None) -> dict[str, object]:
    """The little of its metadata that an index uses."""
    exif, notes = Image.Exif(), dict[str, object]()
    if taken:
        exif[ExifTags.Base.DateTimeOriginal] = taken.replace("-", ":").replace("T", " ")
    with suppress(Exception):  # Broken metadata does not spoil good pixels.
        own = image.getexif().get_ifd(ExifTags.IFD.Exif)
        exif.update({tag: float(own[tag]) for tag in _CAMERA_TAGS if own.get(tag, 0) > 0})
        notes["dpi"] = tuple(min(round(dots), 0xFFFF) for dots in image.info["dpi"])
    return {"exif": exif, **notes}
