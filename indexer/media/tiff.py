"""A TIFF's pages, and the samples of those that Pillow cannot decode."""

import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any, NamedTuple, cast

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import PREFIXES, TiffImageFile

from indexer.media.formats import require_size

_Tag = ExifTags.Base
_REDUCED_OR_MASK = 0b101  # in NewSubfileType
_REDUCED = 2  # in the older SubfileType
_WHITE_IS_ZERO, _PLANAR, _PREMULTIPLIED, _UNSIGNED = 0, 2, 1, 1
_MODES = {_WHITE_IS_ZERO: "L", 1: "L", 2: "RGB", 5: "CMYK"}  # by PhotometricInterpretation


class Samples(NamedTuple):
    values: "np.ndarray"  # (rows, columns, channels), in the file's own type
    mode: str  # Pillow's name for the channels
    inverted: bool = False
    orientation: int | None = None
    profile: bytes | None = None


def is_tiff(file: IO[bytes]) -> bool:
    file.seek(0)
    return file.read(4) in PREFIXES


def first_tags(file: IO[bytes]) -> Image.Exif:
    """Those of the first page, even if Pillow cannot open that. Empty if it is no TIFF."""
    file.seek(0)
    tags = Image.Exif()
    with suppress(Exception):  # The decoder will say what is wrong with it.
        tags.load_from_fp(file)
    return tags


def may_be_raw(file: IO[bytes]) -> bool:
    """Many cameras write a TIFF whose first page is a thumbnail, with the sensor's data below."""
    tags = first_tags(file)
    return _Tag.DNGVersion in tags or (_Tag.Make in tags and _Tag.SubIFDs in tags)


def is_preview(image: TiffImageFile) -> bool:
    """Whether the current page is a thumbnail, a lower level of a pyramid, or a mask."""
    tags = image.tag_v2
    flagged = tags.get(_Tag.NewSubfileType, 0) & _REDUCED_OR_MASK
    return bool(flagged) or tags.get(_Tag.SubfileType) == _REDUCED


def full_pages(image: TiffImageFile) -> Iterator[int]:
    """The numbers of the pages that are no previews. The image is on each as it is yielded."""
    start = image.tell()
    for number in count():
        try:
            image.seek(number)
        except EOFError:
            return image.seek(start)
        if not is_preview(image):
            yield number
    return None


def has_deep_samples(image: TiffImageFile) -> bool:
    return bool(max(image.tag_v2.get(_Tag.BitsPerSample) or [1]) > 8)


def pillow_misreads(image: TiffImageFile) -> bool:
    """It is right only about unsigned samples of up to 16 bits, in the common layouts."""
    tags = image.tag_v2
    planar = tags.get(_Tag.PlanarConfiguration) == _PLANAR
    negative = tags.get(_Tag.PhotometricInterpretation) == _WHITE_IS_ZERO
    unsigned = set(tags.get(_Tag.SampleFormat) or [_UNSIGNED]) == {_UNSIGNED}
    if not unsigned or 32 in tags.get(_Tag.BitsPerSample, ()) or (planar and image.mode == "LA"):
        return True
    return has_deep_samples(image) and (planar or negative)


def read_samples(file: IO[bytes], number: int | None = None) -> Samples:
    """Of a page, or else of the first picture, which may hang under its own preview."""
    import tifffile  # Few files need it, and it is slow to import.

    file.seek(0)
    with tifffile.TiffFile(cast(io.BufferedReader, file), name="image") as opened:
        page: Any = opened.pages[number or 0]
        if number is None and (page.is_reduced or page.is_mask):
            others: list[Any] = [*(page.pages or ()), *opened.pages]
            page = next((p for p in others if not (p.is_reduced or p.is_mask)), page)
        require_size(page.imagewidth, page.imagelength)
        mode = "RGB" if page.is_jfif and page.samplesperpixel == 3 else _MODES.get(page.photometric)
        if (
            mode is None
            or page.bitspersample < 8
            or page.imagedepth > 1
            or page.samplesperpixel > len(mode) + 1
        ):
            raise UnidentifiedImageError
        # The five axes are planes, depth, rows, columns and interleaved channels.
        stored = page.asarray(squeeze=False, maxworkers=1, buffersize=1 << 24)[:, 0]
        values = stored[0] if len(stored) == 1 else np.moveaxis(stored[..., 0], 0, -1)
        if any(page.extrasamples) and mode != "CMYK":
            mode += "a" if page.extrasamples[0] == _PREMULTIPLIED else "A"
        turned = page.tags.valueof(_Tag.Orientation)
        return Samples(
            values[..., : len(mode)],
            mode,
            page.photometric == _WHITE_IS_ZERO,
            int(turned) if turned in range(1, 9) else 1,
            page.iccprofile,
        )
