"""The tiny stored picture with which aligned content is compared."""

import io

import numpy as np
from PIL import Image

from indexer.arrays import Bytes

THUMBNAIL_SIDE = 64
THUMBNAIL_BYTES = 1024


def encode_thumbnail(pixels: Bytes) -> bytes:
    """Squeeze an RGB image into a square WebP of at most THUMBNAIL_BYTES."""
    image = Image.fromarray(pixels).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR)
    for quality in (80, 65, 45, 20, 0):
        data = _webp(image, quality)
        if len(data) <= THUMBNAIL_BYTES:
            return data
    return _webp(image.reduce(4).resize(image.size, Image.Resampling.BILINEAR), 0)


def decode_thumbnail(data: bytes) -> Bytes:
    """RGB pixels (64, 64, 3). Padding after the WebP's end is ignored."""
    with Image.open(io.BytesIO(data), formats=["WEBP"]) as image:
        return np.asarray(image.convert("RGB"))


def _webp(image: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=quality, method=2)
    return buffer.getvalue()
