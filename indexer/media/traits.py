"""What a file holds besides the pixels that are decoded from it."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from PIL import ExifTags, Image

from indexer.media.formats import PREVIEW_TAKEN
from indexer.media.images import open_image
from indexer.media.jpeg import jpeg_end
from indexer.media.pages import Pages
from indexer.media.parts import ImageSource
from indexer.media.video import is_video, open_video

_Tag = ExifTags.Base
# What a person or a camera recorded, and no converter makes up.
_RECORDS = (
    _Tag.Make, _Tag.Model, _Tag.DateTimeOriginal, _Tag.ImageDescription, _Tag.Artist,
    _Tag.Copyright, _Tag.XPTitle, _Tag.XPComment, _Tag.XPKeywords, _Tag.Rating,
)  # fmt: skip
_XMP_RECORDS = re.compile(rb"<dc:(title|description|subject|creator|rights)\b(.*?)</dc:\1>", re.S)
_EMBEDDED = re.compile(rb"MotionPhoto|MicroVideo|hdrgm:|GDepth:")
_TOOL_NOTE = re.compile(
    r"software|date:|xml:|raw profile|exif:|jpeg:|encoder|\w+_(brands?|version)$", re.I
)
_TOOL_COMMENT = re.compile(r"gd-jpeg|Lavc\d|Created with|JPEG Encoder|File written by")
_LONGEST_TRAILER = 1024  # bytes after a JPEG's end; phones put a short note there
_PHOTOSHOP_LAYERS = 37724
_AV1_DEEP = 0x40


@dataclass(frozen=True)
class Traits:
    format: str = ""
    pages: int = 1
    has_camera: bool = False
    shot_at: str = ""  # as EXIF writes it, with any fraction of a second after a dot
    records: frozenset[tuple[str, str]] = frozenset()  # captions, credits, camera, time and place
    has_palette: bool = False
    jpeg_steps: tuple[int, ...] = ()  # to which a JPEG's 64 cosines of brightness were rounded
    # More bits, layers, a depth map or a video: none of these is decoded, so none is compared.
    holds_more: bool = False

    @property
    def is_rendered(self) -> bool:
        """Whether its pixels are only one rendering of it, which other programs make otherwise."""
        return self.format in ("PDF", "RAW")


def read_traits(source: ImageSource) -> Traits:
    if is_video(source):
        with open_video(source) as video:
            notes = {
                name: text for name, text in video.metadata.items() if not _TOOL_NOTE.match(name)
            }
        return Traits(records=frozenset(notes.items()))
    with open_image(source) as (image, file):
        pages = len(Pages(image, file))
        if image.format == "PDF":  # Its text, links and notes are not in its pixels.
            return Traits("PDF", pages, holds_more=True)
        deep = _is_deep(image, file)  # before anything decodes it
        tags = _tags(image)
        xmp = image.info.get("xmp") or b""
        xmp = xmp.encode() if isinstance(xmp, str) else bytes(xmp)
        time = tags.get(_Tag.DateTimeOriginal), tags.get(_Tag.SubsecTimeOriginal)
        return Traits(
            image.format or "",
            pages,
            bool(tags.get(_Tag.Make) or tags.get(_Tag.Model) or time[0]),
            ".".join(filter(None, time)) if time[0] else "",
            frozenset(_records(image, tags, xmp, pages)),
            image.mode in ("P", "1"),
            tuple(getattr(image, "quantization", {}).get(0, ())),
            deep or _has_extras(image, file, xmp) or _PHOTOSHOP_LAYERS in tags,
        )


def _records(
    image: Image.Image, tags: dict[int, str], xmp: bytes, pages: int
) -> Iterator[tuple[str, str]]:
    yield from ((str(tag), tags[tag]) for tag in (*_RECORDS, _Tag.GPSInfo) if tags.get(tag))
    yield from ((str(name), str(text)) for name, text in _XMP_RECORDS.findall(xmp))
    info = image.info
    notes: dict[object, object] = {
        name: text for name, text in info.items() if image.format == "PNG" and isinstance(text, str)
    }
    notes |= {"comment": info.get("comment"), "iptc": info.get("photoshop", {}).get(0x404)}
    for name, text in notes.items():
        if text and not _TOOL_NOTE.match(str(name)) and not _TOOL_COMMENT.search(str(text)):
            yield str(name), str(text)
    if (profile := info.get("icc_profile")) and b"sRGB" not in profile:
        yield "colour profile", hashlib.sha256(profile).hexdigest()
    if pages > 1 and info.get("duration"):
        yield "pace", str(round(info["duration"]))


def _tags(image: Image.Image) -> dict[int, str]:
    tags: dict[int, object] = {}
    with suppress(Exception):  # Broken metadata does not spoil good pixels.
        exif = image.getexif()
        tags |= {**exif, _Tag.GPSInfo: ""}
        tags |= exif.get_ifd(ExifTags.IFD.Exif)
        place = exif.get_ifd(ExifTags.IFD.GPSInfo)
        tags[_Tag.GPSInfo] = place.get(ExifTags.GPS.GPSLatitude, "")
    return {tag: str(value).strip("\0 ") for tag, value in tags.items()}


def _is_deep(image: Image.Image, file: IO[bytes] | None) -> bool:
    """Pillow cuts deep colour to 8 bits as it decodes, so the mode alone does not tell."""
    bits = getattr(image, "tag_v2", {}).get(_Tag.BitsPerSample) or [image.info.get("bit_depth", 8)]
    if image.mode[0] in "IF" or max(bits) > 8:
        return True
    if file is None:
        return False
    if image.format == "AVIF":
        file.seek(0)
        return any(
            flags[0] & _AV1_DEEP for flags in re.findall(rb"av1C..(.)", file.read(4096), re.S)
        )
    decoder = str(getattr(image, "tile", ""))
    return image.format == "JPEG2000" or ";16" in decoder or "'ppm" in decoder


def _has_extras(image: Image.Image, file: IO[bytes] | None, xmp: bytes) -> bool:
    if (
        image.format in ("MPO", "PSD", "ICO", "RAW", "JXL")
        or PREVIEW_TAKEN in image.info
        or image.info.get("depth_images")
        or _EMBEDDED.search(xmp)
    ):
        return True
    if image.format != "JPEG" or file is None:
        return False
    file.seek(0)
    data = file.read()
    return len(data[jpeg_end(data) :].strip(b"\0\xff")) > _LONGEST_TRAILER
