"""Tells a JPEG that only lacks its end marker from one that was cut short."""

import hashlib
import io
import os
from typing import IO

from PIL import Image

from indexer.errors import ImageError
from indexer.media.formats import require_size

_START, _END = b"\xff\xd8", b"\xff\xd9"
_READ_AHEAD = b"\x55" * 16  # The decoder looks this far past the last bits that it needs.


def jpeg_end(jpeg: bytes) -> int:
    """Where its end marker is, or -1. The headers may hold a whole small JPEG of their own."""
    at = 2
    while at + 4 < len(jpeg) and jpeg[at] == 0xFF and jpeg[at + 1] != 0xDA:
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4])
    return jpeg.find(_END, at)


def with_an_end(file: IO[bytes]) -> IO[bytes]:
    """The file itself or, for a JPEG with no end marker, a copy that decodes only if it is whole.

    The marker alone would not do: the decoder would then paint what is missing grey.
    """
    if file.read(2) != _START:
        return file
    file.seek(-2, os.SEEK_END)
    if file.read() == _END:
        return file
    file.seek(0)
    if jpeg_end(data := file.read()) >= 0:
        return file
    data = data.rstrip(b"\0").removesuffix(b"\xff")  # Downloaders reserve the space with zeros.
    if not Image.open(io.BytesIO(data), formats=["JPEG"]).info.get("progressive"):
        return io.BytesIO(data + _READ_AHEAD)
    # A progressive one shows nothing before the marker. If it is whole, more data changes nothing.
    if _pixels_digest(data + _END) != _pixels_digest(data + 256 * _READ_AHEAD + _END):
        raise ImageError("the file is truncated; fetch or export it again")
    return io.BytesIO(data + _END)


def _pixels_digest(jpeg: bytes) -> bytes:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        require_size(*image.size)
        return hashlib.sha256(image.tobytes()).digest()
