"""Decodes a still to upright RGB pixels of a bounded size."""

import hashlib
import io
import math
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, cast

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from indexer.aliases import Box, Size, StrPath
from indexer.arrays import Bytes
from indexer.errors import ImageError, InputError, LookalikeError
from indexer.media import colour, deep, tiff
from indexer.media.bands import Bands
from indexer.media.exif import read_exif
from indexer.media.formats import (
    DECODERS,
    MAX_PIXELS,
    PAGED_DECODERS,
    TOO_LARGE,
    prepare_pillow,
    require_size,
    unsupported_reason,
)
from indexer.media.jpeg import with_an_end
from indexer.media.parts import ImageSource, Part, PartKind, Picture

CHECK_THE_PATH = "check the path and its permissions"
PREVIEW_TAKEN = "preview_taken"  # in the `info` of a page that comes after a preview

_MOST_BYTES_A_PIXEL = 25  # that decoding takes; scripts/bench_decoding.py measures it
_PIXELS_UNTIL_KNOWN = 90_000_000  # as costly as the largest WebP, which takes memory as it opens
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableFileError(ImageError):
    """The file system, not the content, is at fault, so another try may succeed."""


def content_digest(file: IO[bytes]) -> bytes:
    """Identify a file by its content."""
    file.seek(0)
    return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").digest()[:16]


def digest_of(path: str) -> bytes | None:
    """None if the file cannot be read."""
    try:
        with open(path, "rb") as file:
            return content_digest(file)
    except OSError:
        return None


def load_picture(source: ImageSource, side: int, box: Box | None = None) -> Picture:
    """Decode `source`, or the `box` in it, so that the longer side is at most `side`.

    An ImageError holds the reason alone; the caller knows what to call the image.
    """
    box = None if box is None else _checked(box)
    with open_image(source) as (image, file):
        picture = _reduce(image, side, box, file)
        return replace(picture, digest=content_digest(file)) if file else picture


def load_later_pages(source: ImageSource, side: int) -> Iterator[Picture]:
    """The pages or frames after the first, one at a time."""
    with open_image(source) as (image, file):
        for number in pages_of(image)[1:] if file else ():
            image.seek(number)
            yield _reduce(image, side, None, file)


def pages_of(image: Image.Image) -> Sequence[int]:
    """The numbers by which to seek its pages or frames."""
    if isinstance(image, TiffImageFile):
        return list(tiff.full_pages(image))
    return range(getattr(image, "n_frames", 1) if image.format in PAGED_DECODERS else 1)


@contextmanager
def open_image(source: ImageSource) -> Iterator[tuple[Image.Image, IO[bytes] | None]]:
    """With its file, if it has one. Any failure to decode it becomes an ImageError."""
    prepare_pillow()
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        with _explained(source.width * source.height):
            yield source, None
        return
    with open_file(source) as file:
        with _explained(_PIXELS_UNTIL_KNOWN):
            _refuse_unfinished(file)
            image = _first_page(file)
        with _explained(image.width * image.height), image:
            yield image, file


def _first_page(file: IO[bytes]) -> Image.Image:
    try:
        # From an open file: by path, Pillow maps uncompressed TIFFs and rotates them wrongly.
        image: Image.Image = Image.open(with_an_end(file), formats=DECODERS)
    except UnidentifiedImageError:
        if not tiff.is_tiff(file):
            raise
        return deep.whole_tiff(file)
    is_preview = isinstance(image, TiffImageFile) and tiff.is_preview(image)
    return _after_preview(cast(TiffImageFile, image), file) if is_preview else image


def _after_preview(preview: TiffImageFile, file: IO[bytes]) -> Image.Image:
    taken = read_exif(preview).taken  # The metadata is usually on the preview alone.
    image: Image.Image = preview
    try:
        if next(tiff.full_pages(preview), None) is None:  # It stays on the page that it finds.
            if ExifTags.Base.SubIFDs not in preview.tag_v2:
                return preview
            image = deep.whole_tiff(file)
    except SyntaxError:  # as Pillow says that it has no mode for a page
        image = deep.whole_tiff(file)
    image.info[PREVIEW_TAKEN] = taken
    return image


def encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def path_of(source: ImageSource) -> str | None:
    return os.path.abspath(source) if isinstance(source, str | os.PathLike) else None


@contextmanager
def naming(source: ImageSource) -> Iterator[None]:
    """Turn an ImageError's bare reason into a sentence that names the image."""
    try:
        yield
    except ImageError as error:
        raise ImageError(f"Cannot read {path_of(source) or 'the query image'}: {error}.") from error


def _from_array(array: Bytes) -> Image.Image:
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if array.dtype != np.uint8 or not shaped or not array.size:
        raise ImageError(
            f"the array is {array.dtype} of shape {array.shape}; "
            "give uint8 RGB of shape (height, width, 3)"
        )
    return Image.fromarray(array)


def open_file(source: StrPath | bytes) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not isinstance(source, str | os.PathLike):
        raise ImageError(
            f"got a {type(source).__name__}; give a path, bytes, a PIL image or an RGB array"
        )
    if reason := unsupported_reason(os.fspath(source)):
        raise ImageError(reason)
    try:
        if not stat.S_ISREG(os.stat(source).st_mode):
            raise ImageError("it is a folder or a device; name an image file")
        return open(source, "rb")
    except OSError as error:
        raise UnreadableFileError(f"{error.strerror}; {CHECK_THE_PATH}") from None
    except ValueError:
        raise ImageError("no file can have that name") from None


def _refuse_unfinished(file: IO[bytes]) -> None:
    """Name the usual leftovers of a failed download."""
    head = file.read(512)
    if not head:
        raise ImageError("the file is empty; fetch or export it again")
    if re.match(rb"\W*<(!doctype html|html|head|body)", head, re.IGNORECASE):
        raise ImageError("it is an HTML page, not an image; download the image itself")
    file.seek(0)


@contextmanager
def _explained(pixels: int) -> Iterator[None]:
    try:
        yield
    except LookalikeError:
        raise
    except UnidentifiedImageError:
        raise ImageError("not an image in a supported format; export it as JPEG or PNG") from None
    except Image.DecompressionBombError:
        raise ImageError(TOO_LARGE) from None
    except MemoryError:
        raise UnreadableFileError("not enough memory to decode it; scale it down") from None
    except Exception as error:  # Decoders raise nearly every built-in type on broken data.
        if isinstance(error, OSError) and error.errno:
            raise UnreadableFileError(f"{error.strerror}; check the disk") from error
        try:  # Most decoders report a lack of memory as broken data.
            np.empty(min(pixels, MAX_PIXELS) * _MOST_BYTES_A_PIXEL, np.uint8)
        except MemoryError:
            raise UnreadableFileError(
                "not enough memory to decode it, unless it is damaged; scale it down"
            ) from error
        raise ImageError(
            f"the file is truncated or damaged ({str(error).strip()}); fetch or export it again"
        ) from error


def _reduce(image: Image.Image, side: int, box: Box | None, file: IO[bytes] | None) -> Picture:
    """With no `file`, the image is the caller's own, and is left as it is."""
    require_size(*image.size)
    width, height = image.size
    extent = None
    if file:
        scale = min(1.0, side / min(max(box[2:] if box else image.size), max(image.size)))
        drafted = image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        extent = drafted[1] if drafted else None
    bands = deep.decode(image, file) or Bands.of(image)
    if extent is None:
        width, height = bands.size  # Some formats rotate while they load.
    orientation, taken = read_exif(image)
    orientation = bands.orientation or orientation
    size = (height, width) if orientation >= 5 else (width, height)
    region = _clip(box, size) if box else (0, 0, *size)

    scale = min(1.0, side / max(region[2:]))
    small = bands.resized((max(1, round(width * scale)), max(1, round(height * scale))), extent)
    if orientation in _UPRIGHT:
        small = small.transpose(_UPRIGHT[orientation])
    if box:
        small, region = _crop(small, region, size)
    pixels, part = np.asarray(colour.to_rgb(small)), Part(PartKind.STILL, 0, size, region)
    taken = taken or image.info.get(PREVIEW_TAKEN)
    return Picture(pixels, part, taken, opacity=colour.opacity_of(small))


def _checked(box: Box) -> Box:
    with suppress(TypeError, ValueError):
        x, y, width, height = map(float, box)
        if math.isfinite(x + y + width + height) and min(width, height) >= 1:
            return x, y, width, height
    raise InputError(f"The box {box} is not x, y, width, height with sides of at least 1.")


def _clip(box: Box, size: Size) -> Box:
    """Forgive the pixel or two by which a dragged box overshoots, and no more."""
    x, y, width, height = box
    left, top = max(x, 0), max(y, 0)
    right, bottom = min(x + width, size[0]), min(y + height, size[1])
    overshoot = max(-x, -y, x + width - size[0], y + height - size[1])
    if overshoot > 2 or right <= left or bottom <= top:
        raise InputError(
            f"The box {x:g},{y:g},{width:g},{height:g} reaches outside the {size[0]}x{size[1]} "
            "image. Give X,Y,W,H in pixels from the top left corner."
        )
    return left, top, right - left, bottom - top


def _crop(small: Image.Image, region: Box, size: Size) -> tuple[Image.Image, Box]:
    """Cut whole pixels, and report the region that they really cover."""
    across, down = small.width / size[0], small.height / size[1]
    x, y, width, height = region
    left, top = math.floor(x * across), math.floor(y * down)
    right = min(small.width, math.ceil((x + width) * across))
    bottom = min(small.height, math.ceil((y + height) * down))
    covered = (left / across, top / down, (right - left) / across, (bottom - top) / down)
    return small.crop((left, top, right, bottom)), covered
