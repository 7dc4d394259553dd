"""Opens any file but a video as a Pillow image, and explains why one cannot be read."""

import hashlib
import io
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, cast

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.TiffImagePlugin import TiffImageFile

from indexer.access.archives import BadArchiveError
from indexer.access.files import FileSource, InMemory, StandIn, StoredObject
from indexer.access.names import is_url, spelled
from indexer.arrays import Bytes
from indexer.errors import ImageError, LookalikeError
from indexer.media import deep, tiff
from indexer.media.exif import read_exif
from indexer.media.formats import (
    DECODERS,
    FULL_SIZE,
    HEAD_BYTES,
    JPEG_XL_START,
    MAX_PIXELS,
    PDF_START,
    PREVIEW_TAKEN,
    RAW_START,
    TOO_LARGE,
    is_raw,
    prepare_pillow,
    suffix_of,
    typed_name,
    unsupported_reason,
)
from indexer.media.jpeg import with_an_end
from indexer.media.jpeg_xl import open_jpeg_xl
from indexer.media.parts import ImageSource, NamedFile
from indexer.media.pdf import PdfImage
from indexer.media.raw import open_raw

Readable = ImageSource | IO[bytes] | bytearray | memoryview

CHECK_THE_PATH = "check the path and its permissions"

_MOST_BYTES_A_PIXEL = 25  # that decoding takes; scripts/bench_decoding.py measures it
_PIXELS_UNTIL_KNOWN = 90_000_000  # as costly as the largest WebP, which takes memory as it opens


class UnreadableFileError(ImageError):
    """The file system, not the content, is at fault, so another try may succeed."""


def content_digest(file: IO[bytes]) -> bytes:
    """Identify a file by its content."""
    if isinstance(file, StandIn):
        return file.original.digest
    file.seek(0)
    return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").digest()[:16]


def digest_of(source: str | FileSource) -> bytes | None:
    """None if the file cannot be read."""
    try:
        with open_file(source) as file:
            return content_digest(file)
    except (OSError, ImageError):
        return None


def pixel_digest(source: Image.Image | Bytes) -> bytes:
    """Identify an image that has no file."""
    with open_image(source) as (image, _):
        traits = image.mode, image.size, image.getpalette(), read_exif(image).orientation
        return hashlib.sha256(repr(traits).encode() + image.tobytes()).digest()[:16]


@contextmanager
def open_image(source: ImageSource) -> Iterator[tuple[Image.Image, IO[bytes] | None]]:
    """With its file, if it has one. Any failure to decode it becomes an ImageError."""
    prepare_pillow()
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        with explained(source.width * source.height):
            yield source, None
        return
    with open_file(source) as file:
        with explained(_PIXELS_UNTIL_KNOWN):
            _refuse_unfinished(file)
            image = first_page(file, is_raw(source))
        with explained(image.width * image.height), image:
            yield image, file


def first_page(file: IO[bytes], named_raw: bool) -> Image.Image:
    file.seek(0)
    head = file.read(HEAD_BYTES)
    file.seek(0)
    if isinstance(file, StandIn) and file.original.size:
        image = _with_pillow(file)
        image.info[FULL_SIZE] = file.original.size
        return image
    if PDF_START.match(head):
        return PdfImage(file)
    if JPEG_XL_START.match(head):
        return open_jpeg_xl(file)
    if named_raw or RAW_START.match(head) or (tiff.is_tiff(file) and tiff.may_be_raw(file)):
        if (raw := open_raw(file)) is not None:
            return raw
        if named_raw and not head.startswith(b"\xff\xd8"):
            raise ImageError("it is damaged, or from a camera that is unknown; export it as JPEG")
    file.seek(0)
    return _with_pillow(file)


def _with_pillow(file: IO[bytes]) -> Image.Image:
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


def encoded(image: Image.Image, kind: str, **options: object) -> bytes:
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def held(image: Readable) -> ImageSource:
    """A file object is read, once. An address or any other image is left to be read later."""
    if isinstance(image, str) and "://" in image:
        name = spelled(image)
        return StoredObject(name) if is_url(name) else name
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    if not hasattr(image, "read"):
        return image
    file = cast(IO[bytes], image)
    try:
        with suppress(AttributeError, io.UnsupportedOperation):
            file.seek(0)
        data = file.read()
    except (OSError, ValueError) as error:
        raise ImageError(f"its file object cannot be read ({error}); open it with 'rb'") from None
    if not isinstance(data, bytes):
        raise ImageError("its file object gives text; open it with 'rb'")
    return InMemory("", data, suffix_of(str(getattr(image, "name", ""))))


def path_of(source: ImageSource) -> str | None:
    if isinstance(source, FileSource):
        return source.path or None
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


def open_file(source: NamedFile | bytes) -> IO[bytes]:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if not isinstance(source, str | os.PathLike | FileSource):
        raise ImageError(
            f"got a {type(source).__name__}; give a path, bytes, a PIL image or an RGB array"
        )
    if reason := unsupported_reason(typed_name(source)):
        raise ImageError(reason)
    try:
        if isinstance(source, FileSource):
            return source.open()
        if not stat.S_ISREG(os.stat(source).st_mode):
            raise ImageError("it is a folder or a device; name an image file")
        return open(source, "rb")
    except BadArchiveError as error:
        raise ImageError(error.strerror) from None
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
def explained(pixels: int) -> Iterator[None]:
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
