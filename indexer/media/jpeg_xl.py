"""A JPEG XL file as a Pillow image. Of an animation, it is the first frame."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from PIL import ExifTags, Image

from indexer.aliases import Size
from indexer.media import deep
from indexer.media.formats import require_size

_BARE = b"\xff\x0a"  # how a stream begins that has no boxes around it
_SIDE_BITS = (9, 13, 18, 30)
_ASPECTS = (1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)
_MOST_EXIF_BYTES = 1 << 24


def open_jpeg_xl(file: IO[bytes]) -> Image.Image:
    import imagecodecs

    file.seek(0)
    data = file.read()
    stream, exif = memoryview(data if data.startswith(_BARE) else b""), b""
    for kind, body in () if stream else _boxes(memoryview(data)):
        if kind in (b"jxlc", b"jxlp") and not stream:
            stream = body[4 * (kind == b"jxlp") :]
        elif kind == b"Exif":
            exif = bytes(body)
        elif kind == b"brob" and bytes(body[:4]) == b"Exif":
            with suppress(imagecodecs.BrotliError):
                exif = bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=_MOST_EXIF_BYTES))
    require_size(*_size(stream))  # before the decoder takes the memory for it
    image = deep.image_of(imagecodecs.jpegxl_decode(data, index=0, numthreads=1))
    image.format = "JXL"
    with suppress(Exception):  # Broken metadata does not spoil good pixels.
        image.info["exif"] = exif[4 + int.from_bytes(exif[:4]) :]
        image.getexif()[ExifTags.Base.Orientation] = 1  # The decoder has turned it.
    return image


def _boxes(data: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    while len(data) >= 8:
        (length, kind), start = struct.unpack_from(">I4s", data), 8
        if length == 1:
            length, start = int.from_bytes(data[8:16]), 16
        end = max(length or len(data), start)
        yield kind, data[start:end]
        data = data[end:]


def _size(stream: memoryview) -> Size:
    """As the header states it, in fields of bits that begin at the lowest."""
    bits = io.StringIO(f"{int.from_bytes(stream[2:12], 'little'):080b}"[::-1])

    def field(count: int) -> int:
        return int(bits.read(count)[::-1], 2)

    def side() -> int:
        return 8 * (field(5) + 1) if is_small else field(_SIDE_BITS[field(2)]) + 1

    is_small = field(1)
    height, aspect = side(), field(3)
    return int(height * _ASPECTS[aspect - 1]) if aspect else side(), height
