"""The tiny stored picture with which aligned content is compared."""

import cv2
import numpy as np
from PIL import Image

from indexer.arrays import Bytes
from indexer.media.images import encoded

THUMBNAIL_SIDE = 64
THUMBNAIL_BYTES = 1024


def encode_thumbnail(pixels: Bytes) -> bytes:
    """Squeeze an RGB image into a square WebP of at most THUMBNAIL_BYTES."""
    image = Image.fromarray(pixels).resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR)
    for quality in (80, 65, 45, 20, 0):
        data = encoded(image, "WEBP", quality=quality, method=2)
        if len(data) <= THUMBNAIL_BYTES:
            return data
    blurred = image.reduce(4).resize(image.size, Image.Resampling.BILINEAR)
    return encoded(blurred, "WEBP", quality=0, method=2)


def decode_thumbnail(data: bytes) -> Bytes:
    """RGB pixels (64, 64, 3). Padding after the WebP's end is ignored."""
    pixels = (
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
        if data[8:12] == b"WEBP"
        else None
    )
    if pixels is None or pixels.shape != (THUMBNAIL_SIDE, THUMBNAIL_SIDE, 3):
        raise OSError("It is not a thumbnail.")
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), np.uint8)
