"""Brings an opened image to upright RGB pixels of a bounded size."""

import math
from contextlib import suppress
from typing import IO

import numpy as np
from PIL import Image

from indexer.aliases import Box, Size
from indexer.errors import InputError
from indexer.media import colour, deep
from indexer.media.bands import Bands
from indexer.media.exif import read_exif
from indexer.media.formats import FULL_SIZE, PREVIEW_TAKEN, require_size
from indexer.media.parts import Part, PartKind, Picture

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def reduced_picture(
    image: Image.Image, side: int, box: Box | None, file: IO[bytes] | None
) -> Picture:
    """With no `file`, the image is the caller's own, and is left as it is."""
    require_size(*image.size)
    stored, extent = image.size, None
    width, height = image.info.get(FULL_SIZE, stored)
    most = stored[0] / width  # A preview is never enlarged to the size that it stands for.
    if file:
        scale = min(most, side / min(max(box[2:] if box else (width, height)), max(width, height)))
        drafted = image.draft(None, (math.ceil(width * scale), math.ceil(height * scale)))
        extent = drafted[1] if drafted else None
    bands = deep.decode(image, file) or Bands.of(image)
    if extent is None and FULL_SIZE not in image.info:
        width, height = bands.size  # Some formats rotate while they load.
    orientation, taken = read_exif(image)
    orientation = bands.orientation or orientation
    size = (height, width) if orientation >= 5 else (width, height)
    region = clipped(box, size) if box else (0, 0, *size)

    scale = min(most, side / max(region[2:]))
    small = bands.resized((max(1, round(width * scale)), max(1, round(height * scale))), extent)
    if orientation in _UPRIGHT:
        small = small.transpose(_UPRIGHT[orientation])
    if box:
        small, region = _crop(small, region, size)
    pixels, part = np.asarray(colour.to_rgb(small)), Part(PartKind.STILL, 0, size, region)
    taken = taken or image.info.get(PREVIEW_TAKEN)
    return Picture(pixels, part, taken, opacity=colour.opacity_of(small))


def checked_box(box: Box) -> Box:
    with suppress(TypeError, ValueError):
        x, y, width, height = map(float, box)
        if math.isfinite(x + y + width + height) and min(width, height) >= 1:
            return x, y, width, height
    raise InputError(f"The box {box} is not x, y, width, height with sides of at least 1.")


def clipped(box: Box, size: Size) -> Box:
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
