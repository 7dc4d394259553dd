"""Features for steep views: Hessian-affine ones, and SIFT's on simulated tilts.

Mikolajczyk and Schmid, 2004; Morel and Yu, 2009. Each feature has a whole 2x2 frame, so one pair
of them says how a surface is stretched between two pictures.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes, Doubles, Floats
from indexer.features.extractors.extrema import LAYERS, SIGMA, find_extrema, octaves
from indexer.features.extractors.patches import adapted_shapes
from indexer.features.extractors.sift import OWN_BLUR, best_extrema, described

_HESSIAN_GAIN = 0.5  # makes a blob's response about that of a difference of Gaussians
_TILT_DEGREES = 72  # divided by the tilt, between two directions of tilting
_TILT_BLUR = 0.4  # times sqrt(tilt² - 1), against aliasing


@dataclass(frozen=True)
class FramedFeatures:
    places: Floats  # (n, 2)
    frames: Floats  # (n, 2, 2): from the axes of the described patch, in sigmas, to pixels
    descriptors: Bytes

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, chosen: Bools) -> "FramedFeatures":
        return FramedFeatures(self.places[chosen], self.frames[chosen], self.descriptors[chosen])

    @classmethod
    def joined(cls, several: Iterable["FramedFeatures"]) -> "FramedFeatures":
        columns = zip(*((f.places, f.frames, f.descriptors) for f in several), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def poses(self) -> Floats:
        """As a round feature's. A gradient's direction moves by the inverse transpose."""
        (a, b), (c, d) = self.frames.transpose(1, 2, 0)
        sizes, angles = 2 * np.sqrt(a * d - b * c), np.arctan2(-b, d) % (2 * np.pi)
        return np.column_stack([self.places, sizes, angles]).astype(np.float32)


def round_features(grey: Bytes, limit: int) -> FramedFeatures:
    """SIFT's."""
    stacks = list(octaves(grey.astype(np.float32), OWN_BLUR))
    extrema, octave_of = best_extrema(list(map(find_extrema, stacks)), limit)
    return FramedFeatures(*described(stacks, extrema, octave_of, limit))


def hessian_affine_features(grey: Bytes, limit: int) -> FramedFeatures:
    stacks = list(octaves(grey.astype(np.float32), OWN_BLUR))
    found = [find_extrema(_summed_hessians(levels)) for levels in stacks]
    return FramedFeatures(*described(stacks, *best_extrema(found, limit), limit, adapted_shapes))


def _summed_hessians(levels: Floats) -> Floats:
    """Levels whose differences are the Hessian's response, so that one search serves both."""
    sums = np.zeros_like(levels)
    for layer, level in enumerate(levels[:-1]):
        xx, yy, xy = (cv2.Sobel(level, -1, *order, ksize=3) for order in ((2, 0), (0, 2), (1, 1)))
        determinant = xx * yy - xy * xy
        gain = _HESSIAN_GAIN * (SIGMA * 2 ** (layer / LAYERS)) ** 2 / 4  # Sobel's own gain is 4.
        sums[layer + 1] = sums[layer] + gain * np.copysign(
            np.sqrt(np.abs(determinant)), determinant
        )
    return sums


def tilts(factors: Iterable[float]) -> Iterator[tuple[float, float]]:
    """Each factor, with each of the directions in which it is to be tried, in radians."""
    for factor in factors:
        count = round(180 * factor / _TILT_DEGREES)
        yield from ((factor, math.pi * step / count) for step in range(count))


def tilted_features(grey: Bytes, limit: int, tilt: tuple[float, float]) -> FramedFeatures:
    """Those of the picture as it would look squeezed by a factor in one direction."""
    factor, angle = tilt
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * grey.shape[::-1] @ turn.T
    shift, (width, height) = -corners.min(axis=0), np.ceil(np.ptp(corners, axis=0)).astype(int)
    turned = cv2.warpAffine(
        grey, np.column_stack([turn, shift]), (width, height), borderMode=cv2.BORDER_REPLICATE
    )
    smooth = cv2.GaussianBlur(turned, (1, 0), 0, sigmaY=_TILT_BLUR * math.sqrt(factor**2 - 1))
    rows = max(1, round(height / factor))
    found = round_features(np.asarray(cv2.resize(smooth, (width, rows)), np.uint8), limit)
    stretch: Doubles = np.array([1, height / rows])
    places = ((found.places + 0.5) * stretch - 0.5 - shift) @ turn
    inside = ((places >= 0) & (places <= np.array(grey.shape[::-1]) - 1)).all(axis=1)
    frames = (turn.T * stretch).astype(np.float32) @ found.frames
    return FramedFeatures(places.astype(np.float32), frames, found.descriptors)[inside]
