"""Colour histograms of an image's subject, taken from its thumbnail."""

from functools import cache

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats
from indexer.features.thumbnail import THUMBNAIL_SIDE

# Finer near grey, where white, beige and silver differ, than among the strong colours.
_LIGHTNESSES = (4, 14, 26, 40, 55, 70, 83, 93, 100)
_CHROMAS = (0, 8, 22, 45, 75)
_HUES = 12
_LEVELS = 32  # for each of red, green and blue
_SMOOTHING = 7.0  # Lab units

_AXIS = (np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE - 0.5
_RADIUS_SQUARED = np.add.outer(_AXIS**2, _AXIS**2).ravel()
_BROAD, _NARROW = np.exp(-_RADIUS_SQUARED / 0.16), np.exp(-_RADIUS_SQUARED / 0.03)
_BORDER = np.flatnonzero(np.maximum.outer(np.abs(_AXIS), np.abs(_AXIS)) > 0.47)


def colour_histogram(thumbnail: Bytes) -> Floats:
    """Two histograms that sum to 1 together: of what stands out from the border, and of the middle.

    The second sees a white shirt on a white ground, which the first cannot.
    """
    lab_of, bin_of, centres, smoothing = _tables()
    red, green, blue = thumbnail.reshape(-1, 3).T.astype(np.intp) * _LEVELS // 256
    colours = (red * _LEVELS + green) * _LEVELS + blue
    lab, bins = lab_of[colours], bin_of[colours]
    apart = np.linalg.norm(lab - np.median(lab[_BORDER], axis=0), axis=1)
    foreground = np.clip((apart - 2) / 8, 0.001, 1)
    weights = (foreground * _BROAD, (foreground + 0.15) * _NARROW)
    counts = np.stack([np.bincount(bins, each, len(centres)) / each.sum() for each in weights])
    histogram: Floats = (counts @ smoothing / 2).ravel().astype(np.float32)
    return histogram


def colour_bins() -> Floats:
    """The Lab colour of each bin of one histogram."""
    return _tables()[2]


@cache
def _tables() -> tuple[Floats, "np.ndarray", Floats, Floats]:
    """Each coarse RGB colour's Lab value and bin; the bins; and how they spill into each other."""
    rgb = np.indices((_LEVELS,) * 3).reshape(3, -1).T / (_LEVELS - 1)
    lab = np.asarray(cv2.cvtColor(rgb[None].astype(np.float32), cv2.COLOR_RGB2Lab)[0], np.float32)

    def nearest(values: "np.ndarray", steps: tuple[int, ...]) -> "np.ndarray":
        return np.searchsorted(np.convolve(steps, [0.5, 0.5], "valid"), values)

    chroma = nearest(np.hypot(lab[:, 1], lab[:, 2]), _CHROMAS)
    hue = np.rint(np.arctan2(lab[:, 2], lab[:, 1]) * _HUES / (2 * np.pi)) % _HUES * (chroma > 0)
    cell = (nearest(lab[:, 0], _LIGHTNESSES) * len(_CHROMAS) + chroma) * _HUES + hue
    bin_of = np.unique(cell, return_inverse=True)[1]
    sums = np.stack([np.bincount(bin_of, axis) for axis in lab.T], 1)
    centres = sums / np.bincount(bin_of)[:, None]
    smoothing = np.exp(-((centres[:, None] - centres) ** 2).sum(axis=2) / (2 * _SMOOTHING**2))
    smoothing /= smoothing.sum(axis=1, keepdims=True)
    return lab, bin_of, centres.astype(np.float32), smoothing.astype(np.float32)
