"""Bicubic resizing that gives Pillow's pixels, all but exactly, in a fifth of its time."""

import math
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from indexer.aliases import Size
from indexer.arrays import Bytes, Floats, Ints
from indexer.kernels import Bytes2, Floats2, Ints2, kernel

Extent = tuple[float, float, float, float]  # left, top, right, bottom
Rows = Callable[[int, int], Bytes]  # from a top to a bottom

_TAPS = 4  # rows that are added in one pass
_BAND_PIXELS = 1 << 20


def resized(pixels: Bytes, target: Size) -> Bytes:
    size = pixels.shape[1], pixels.shape[0]
    return _resized(lambda top, bottom: pixels[top:bottom], size, target, (0, 0, *size))


def resized_image(image: Image.Image, target: Size, extent: Extent) -> Image.Image:
    """For a mode of one byte a channel, without transparency. A large image is read in bands."""
    if target == image.size and extent == (0, 0, *target):
        return image

    def rows(top: int, bottom: int) -> Bytes:
        is_all = bottom - top == image.height
        return np.asarray(image if is_all else image.crop((0, top, image.width, bottom)))

    small = Image.frombytes(image.mode, target, _resized(rows, image.size, target, extent).data)
    small.info = image.info
    return small


def _resized(rows: Rows, size: Size, target: Size, extent: Extent) -> Bytes:
    turned = _down_and_turned(rows, size, extent[1], extent[3], target[1])
    return _down_and_turned(
        lambda a, b: turned[a:b], (target[1], size[0]), extent[0], extent[2], target[0]
    )


def _down_and_turned(rows: Rows, size: Size, start: float, end: float, wanted: int) -> Bytes:
    """Resample the rows, and then swap rows with columns."""
    sources, weights = _weights(size[1], start, end, wanted)
    bands, run = [], max(1, wanted * _BAND_PIXELS // (size[0] * size[1]))
    for new in (slice(first, first + run) for first in range(0, wanted, run)):
        top, bottom = int(sources[new].min()), int(sources[new].max()) + 1
        band = np.ascontiguousarray(rows(top, bottom))
        mixed = _mix_rows(band.reshape(len(band), -1), sources[new] - top, weights[new])
        bands.append(mixed.reshape(len(mixed), *band.shape[1:]))
    return np.asarray(cv2.transpose(np.concatenate(bands)), np.uint8)


@lru_cache(maxsize=64)
def _weights(length: int, start: float, end: float, wanted: int) -> tuple[Ints, Floats]:
    """For each new row: the old rows that it is made of, and the weight of each."""
    step = (end - start) / wanted
    spread, centres = max(step, 1), start + (np.arange(wanted)[:, None] + 0.5) * step
    sources = np.floor(centres - 2 * spread + 0.5).astype(np.int64) + np.arange(
        _TAPS * math.ceil(spread)
    )
    apart = np.abs(sources + 0.5 - centres) / spread
    near, far = (1.5 * apart - 2.5) * apart * apart + 1, ((5 - apart) * apart - 8) * apart / 2 + 2
    weights = np.where(apart < 1, near, far) * ((apart < 2) & (sources >= 0) & (sources < length))
    weights /= weights.sum(axis=1, keepdims=True)
    return sources.clip(0, length - 1), weights.astype(np.float32)


@kernel
def _mix_rows(rows: Bytes2, sources: Ints2, weights: Floats2) -> Bytes:
    width = rows.shape[1]
    mixed, sums = np.empty((len(sources), width), np.uint8), np.empty(width, np.float32)
    for new in range(len(sources)):
        sums[:] = 0.5
        for tap in range(0, sources.shape[1], _TAPS):
            old, weight = sources[new, tap:], weights[new, tap:]
            a, b, c, d = rows[old[0]], rows[old[1]], rows[old[2]], rows[old[3]]
            of_a, of_b, of_c, of_d = weight[0], weight[1], weight[2], weight[3]
            for x in range(width):
                sums[x] += of_a * a[x] + of_b * b[x] + of_c * c[x] + of_d * d[x]
        row = mixed[new]
        for x in range(width):
            row[x] = min(max(np.int32(sums[x]), np.int32(0)), np.int32(255))
    return mixed
