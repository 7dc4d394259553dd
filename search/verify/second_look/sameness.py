"""Measures whether resizing and compression alone explain how two whole pictures differ."""

from collections.abc import Iterator
from functools import reduce
from itertools import chain
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from indexer.aliases import Size
from indexer.arrays import Bools, Bytes, Floats
from indexer.media.colour import to_grey
from search.verify.second_look.planes import (
    blur,
    correlation,
    highest,
    lowest,
    quantile,
    reduced,
    resized,
    size_of,
)
from search.verify.thresholds import LOOK

_BAND_PIXELS = 1_000_000  # compared at a time, so that memory stays small
_OVERLAP = 16
_BUSY_LEVELS = 24
_LEAST_SPREAD = 0.1
_CLOSE_LEVELS = 2.0
_STANDING_OUT, _CLEAR_EXCESS = 1.5, 0.5  # over all but a thousandth of a picture, and in itself
_NONE = np.zeros(0, np.float32)  # in place of a plane, which would hold a large picture's memory
_FILTERS = Image.Resampling.LANCZOS, Image.Resampling.BILINEAR
# Programs that resize by picking pixels. One of these may be how the smaller picture was made.
_SAMPLERS = cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_NEAREST, cv2.INTER_NEAREST_EXACT


class _Scale(NamedTuple):
    """Compression leaves a difference of about `levels`, and resizing a `share` of the contrast."""

    channel: int  # of Y, Cr and Cb
    sigma: float
    levels: float
    share: float


_SCALES = (
    _Scale(0, 1.0, 3.0, 0.06),  # a dot or a digit
    _Scale(0, 3.0, 1.2, 0.015),  # a faint mark, or another tone
    _Scale(1, 3.0, 2.0, 0.05),  # another colour
    _Scale(2, 3.0, 2.0, 0.05),
)


class _Excess(NamedTuple):
    """Differences over what is allowed: all, samples at detail and anywhere, and their highest."""

    plane: Floats
    busy: Floats
    everywhere: Floats
    worst_busy: float
    worst: float


class Residue(NamedTuple):
    """Both are in units of what ordinary compression leaves."""

    bulk: float  # over most of the picture
    spot: float  # at the worst place, over the bulk where that is high


def glance_distance(one: Bytes, other: Bytes, share: float = 0.75) -> float:
    """The levels within which a `share` of two glances agree."""
    return float(np.sort(cv2.absdiff(one, other).max(axis=2), axis=None)[round(63 * share)])


def is_blank(pixels: Bytes) -> bool:
    return all(np.ptp(plane) <= LOOK.blank_levels for plane in cv2.split(reduced(pixels, 512)))


def shapes_agree(one: Bytes, other: Bytes) -> bool:
    """Any two dark or pale pictures differ little. What little they show must be the same too."""
    greys = (blur(to_grey(reduced(pixels, 200)), 1) for pixels in (one, other))
    return correlation(*greys) >= LOOK.same_shapes


def residue(one: Bytes, other: Bytes) -> Residue:
    """For two RGB pictures of one size."""
    bulks, spots = [], []
    bands = ([s._replace(plane=_NONE) for s in band] for band in _bands(one, other))
    for measured in zip(*bands, strict=True):
        busy = np.concatenate([band.busy for band in measured])
        everywhere = np.concatenate([band.everywhere for band in measured])
        worst_busy = max(band.worst_busy for band in measured)
        worst = max(band.worst for band in measured)
        bulks.append(max(quantile(busy, 0.75), quantile(everywhere, 0.75)))
        spots.append(worst / max(1.0, 4 * bulks[-1]))
        # A changed digit is no stronger than bad resizing, but stands out where the rest is good.
        spots.append(worst_busy / (quantile(busy, 0.99) + _LEAST_SPREAD))
    return Residue(max(bulks), max(spots))


def unexplained(one: Bytes, other: Bytes) -> Bools:
    """The worst places of two whole pictures, on the grid of the smaller."""
    small, large = sorted((one, other), key=np.size)
    bands = _bands(small, resized_like(large, small))
    excess = np.vstack([reduce(np.maximum, (scale.plane for scale in band)) for band in bands])
    usual = quantile(excess, 0.999)
    return np.asarray(excess > max(_STANDING_OUT * usual, float(excess.max()) / 2, _CLEAR_EXCESS))


def resized_like(pixels: Bytes, model: Bytes) -> Bytes:
    """At the size of `model`, in whichever usual way comes nearest to it."""
    size: Size = size_of(model)
    if size == size_of(pixels):
        return pixels
    best = resized(pixels, size)
    least = cv2.norm(best, model, cv2.NORM_L2)
    others = chain(
        (np.asarray(Image.fromarray(pixels).resize(size, how)) for how in _FILTERS),
        (cv2.resize(pixels, size, interpolation=how) for how in _SAMPLERS),
    )
    for tried in others if least > _CLOSE_LEVELS * model.size**0.5 else ():
        if (error := cv2.norm(tried, model, cv2.NORM_L2)) < least:
            best, least = tried, error
    return np.asarray(best, np.uint8)


def _bands(one: Bytes, other: Bytes) -> Iterator[Iterator[_Excess]]:
    rows = max(4 * _OVERLAP, _BAND_PIXELS // one.shape[1])
    stride = one.size // 100_000 | 1
    for top in range(0, len(one), rows):
        start = max(0, top - _OVERLAP)
        cuts = (pixels[start : top + rows + _OVERLAP] for pixels in (one, other))
        first, second = (cv2.split(cv2.cvtColor(cut, cv2.COLOR_RGB2YCrCb)) for cut in cuts)
        yield _measured(list(first), list(second), slice(top - start, top - start + rows), stride)


def _measured(
    one: list["np.ndarray"], other: list["np.ndarray"], rows: slice, stride: int
) -> Iterator[_Excess]:
    # The lower of the two contrasts, or a mark on a blank place would excuse itself.
    contrasts = [
        np.minimum(*(highest(plane, 3) - lowest(plane, 3) for plane in planes))
        for planes in zip(one, other, strict=True)
    ]
    for channel, sigma, levels, share in _SCALES:
        difference = cv2.subtract(one[channel], other[channel], dtype=cv2.CV_32F)
        contrast = highest(contrasts[channel], round(sigma))[rows]
        allowed = contrast * np.float32(share) + np.float32(levels)
        excess = (plane := np.abs(blur(difference, sigma)[rows]) / allowed).ravel()
        busy = excess[contrast.ravel() > _BUSY_LEVELS]
        yield _Excess(
            plane, busy[::stride], excess[::stride], float(busy.max(initial=0)), float(excess.max())
        )
