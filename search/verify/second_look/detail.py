"""Measures real detail, which enlarging does not add and compression takes away."""

from typing import NamedTuple

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats
from indexer.media.colour import to_grey
from search.verify.second_look.planes import blur, resized, scaled, size_of
from search.verify.thresholds import LOOK

_MOST_BLOCKS = 20_000
_MOST_PIXELS = 8_000_000
_FAINTEST = 3.0  # A weaker cosine changes no pixel by a whole grey level.
_COSINES = cv2.dct(np.eye(8, dtype=np.float32), flags=cv2.DCT_ROWS).T
_COARSE = np.isin(np.add.outer(np.arange(8), np.arange(8)), (1, 2, 3, 4, 5)).ravel()
_PIXEL_ROUNDING = 0.8
_LEAST_STEP = 4
_LEAST_TELLING = 600
_LEAST_BITS = 1.0  # for each block; a picture with fewer has no detail to speak of


def detail_ratio(one: Bytes, other: Bytes) -> float:
    """How much detail one picture has for each unit that the other has. They are of one size."""
    return (_bits(to_grey(one), 0) + _LEAST_BITS) / (_bits(to_grey(other), 0) + _LEAST_BITS)


def sharpness_apart(one: Bytes, other: Bytes) -> float:
    """The factor by which the edges of two pictures of one size differ in strength."""
    greys = (to_grey(pixels)[: _MOST_PIXELS // pixels.shape[1] + 1] for pixels in (one, other))
    weak, strong = sorted(float((blur(grey, 0.8) - blur(grey, 2)).std()) + 0.5 for grey in greys)
    return strong / weak


class Gain(NamedTuple):
    """A real picture gains detail at every step up in size. An enlarged one gains none."""

    added: float  # by the larger picture
    expected: float  # what a like step up to the smaller picture adds
    least: float  # Less than this is no detail to speak of.

    @property
    def is_small(self) -> bool:
        return self.added <= LOOK.enlarged_gain * self.expected + self.least


def gain_from_size(small: Bytes, large: Bytes) -> Gain:
    grey, size = to_grey(small), size_of(large)
    shrink = (small.size / large.size) ** 0.5
    smaller = resized(grey, scaled(size_of(small), max(shrink, 0.5)))
    below, middle = (cv2.resize(g, size, interpolation=cv2.INTER_LANCZOS4) for g in (smaller, grey))
    blocky, above = cv2.resize(grey, size, interpolation=cv2.INTER_NEAREST_EXACT), to_grey(large)
    # Off JPEG's own grid, where the larger would lose by its rounding alone.
    low, mid, high = (_bits(each, 4) for each in (below, middle, above))
    is_blocky = cv2.norm(blocky, above) < cv2.norm(middle, above) / 2
    return Gain(0 if is_blocky else high - mid, max(mid - low, 0), _LEAST_BITS * shrink**2)


def rounding_inherited(pixels: Bytes, jpeg: Bytes, jpeg_steps: tuple[int, ...]) -> float | None:
    """How far a picture bears the rounding of a JPEG of its size: 1 if made from it, else 0.

    None if the JPEG was rounded too finely, or has too little detail, to tell.
    """
    steps = np.array(jpeg_steps or [1] * 64, np.float32)
    own, source = (_cosines(to_grey(each), 0) / steps for each in (pixels, jpeg))
    # A block that recurs, as on a ruled page, would vote many times over.
    distinct = np.unique(source @ np.arange(1, 65), return_index=True)[1]
    own, source = own[distinct], source[distinct]
    # Resizing, sharpening and toning scale each cosine, and blur the fine and the strong ones.
    own *= np.square(source).sum(axis=0) / ((own * source).sum(axis=0).clip(1e-3))
    telling = (np.abs(own) > 0.5) & (np.abs(own) < 4.5) & _COARSE & (steps >= _LEAST_STEP)
    if np.count_nonzero(telling) < _LEAST_TELLING:
        return None
    return float(np.cos(2 * np.pi * own[telling]).mean())


def rounds_to(pixels: Bytes, jpeg: Bytes, jpeg_steps: tuple[int, ...]) -> float:
    """The share of a JPEG's coarse cosines that saving the picture would give."""
    own, saved = (_cosines(to_grey(each), 0)[:, _COARSE] for each in (pixels, jpeg))
    near = np.abs(own - saved) <= np.array(jpeg_steps)[_COARSE] / 2 + _PIXEL_ROUNDING
    return float(near.mean()) if near.size else 0.0


def _bits(grey: "np.ndarray", offset: int) -> float:
    """About what it takes to store a block of 8x8 pixels, on average."""
    strengths = np.abs(_cosines(grey, offset))[:, 1:]
    return float(np.log2(np.maximum(strengths / _FAINTEST, 1)).sum() / max(len(strengths), 1))


def _cosines(grey: "np.ndarray", offset: int) -> Floats:
    """The 64 that JPEG would store, for each of a sample of the blocks."""
    rows, columns = (max(length - offset, 0) // 8 for length in grey.shape)
    blocks = grey[offset : offset + 8 * rows, offset : offset + 8 * columns]
    step = 1 + rows * columns // _MOST_BLOCKS
    sample = blocks.reshape(rows, 8, columns, 8)[::step].swapaxes(1, 2).astype(np.float32)
    return np.asarray(_COSINES @ sample @ _COSINES.T, np.float32).reshape(-1, 64)
