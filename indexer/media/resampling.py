"""Bicubic resizing that gives Pillow's pixels, to a grey level or two, in a quarter of its time.

It multiplies runs of rows by small matrices. The weights are whole multiples of 2^-13, which makes
the sums exact, so that no result depends on the BLAS build or the number of threads.
"""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from PIL import Image

from indexer.aliases import Size
from indexer.arrays import Bytes, Floats

Extent = tuple[float, float, float, float]  # left, top, right, bottom
Rows = Callable[[int, int], Bytes]  # from a top to a bottom

_RUN = 16  # rows that one product makes
_WEIGHT_STEPS = 1 << 13
_BAND_PIXELS = 1 << 20


def resized(pixels: Bytes, target: Size) -> Bytes:
    size = pixels.shape[1], pixels.shape[0]
    return _resized(lambda top, bottom: pixels[top:bottom], size, target, (0, 0, *size))


def resized_image(image: Image.Image, target: Size, extent: Extent) -> Image.Image:
    """For a mode of one byte a channel, without transparency. A large image is read in bands."""
    if target == image.size and extent == (0, 0, *target):
        return image
    band, first = np.zeros(0, np.uint8), 0

    def rows(top: int, bottom: int) -> Bytes:
        nonlocal band, first
        if bottom > first + len(band):
            end = min(max(bottom, top + _BAND_PIXELS // image.width), image.height)
            is_all = end - top == image.height
            band, first = (
                np.asarray(image if is_all else image.crop((0, top, image.width, end))),
                top,
            )
        return band[top - first : bottom - first]

    small = Image.frombytes(image.mode, target, _resized(rows, image.size, target, extent).data)
    small.info = image.info
    return small


def _resized(rows: Rows, size: Size, target: Size, extent: Extent) -> Bytes:
    turned = _down_and_turned(rows, size[1], extent[1], extent[3], target[1])
    return _down_and_turned(lambda a, b: turned[a:b], size[0], extent[0], extent[2], target[0])


def _down_and_turned(rows: Rows, length: int, start: float, end: float, wanted: int) -> Bytes:
    """Resample the rows, and then swap rows with columns."""
    runs = []
    for top, weights in _runs(length, start, end, wanted):
        band = rows(top, top + weights.shape[1])
        sums = weights @ band.reshape(len(band), -1).astype(np.float32)
        rounded = cv2.convertScaleAbs(cv2.threshold(sums, 0, 0, cv2.THRESH_TOZERO, sums)[1])
        runs.append(rounded.reshape(len(sums), *band.shape[1:]))
    return np.asarray(cv2.transpose(np.concatenate(runs)), np.uint8)


@lru_cache(maxsize=64)
def _runs(length: int, start: float, end: float, wanted: int) -> list[tuple[int, Floats]]:
    """For each run of new rows: the first old row that counts, and the weights from there on."""
    step = (end - start) / wanted
    spread = max(step, 1)
    centres = start + (np.arange(-(-wanted // _RUN) * _RUN).clip(max=wanted - 1) + 0.5) * step
    centres = centres.reshape(-1, _RUN, 1)
    span = min(int((_RUN - 1) * step + 4 * spread) + 2, length)
    tops = (centres[:, :1] - 2 * spread + 0.5).astype(int).clip(0, length - span)
    apart = np.abs(tops + np.arange(span) + 0.5 - centres).astype(np.float32) / np.float32(spread)
    near, far = (1.5 * apart - 2.5) * apart * apart + 1, ((5 - apart) * apart - 8) * apart / 2 + 2
    weights = np.where(apart < 1, near, far * (apart < 2))
    weights = (
        np.rint(weights * (_WEIGHT_STEPS / weights.sum(axis=2, keepdims=True))) / _WEIGHT_STEPS
    )
    return [(top, weights[n, : wanted - n * _RUN]) for n, top in enumerate(tops.ravel().tolist())]
