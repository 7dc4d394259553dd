"""Classifiers that score every window of an image at once.

A window is seen with a margin around it, so that it looks the same cut out as in place.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from indexer.aliases import Size
from indexer.arrays import Bytes, Doubles, Floats, Ints
from indexer.detectors.hog import CELL, CHANNELS, hog_map

STAGE_STUMPS = 20
_FLAT = 6.0  # grey levels of deviation


@dataclass(frozen=True)
class HogClassifier:
    weights: Floats  # (rows, columns, 36)
    bias: Floats  # (1,)

    margin = stride = CELL

    @property
    def size(self) -> Size:
        return self.weights.shape[1] * CELL, self.weights.shape[0] * CELL

    def scores(self, grey: Bytes) -> Floats:
        """One for each place of the window with its margin, `stride` pixels apart."""
        features, (rows, columns, _) = hog_map(grey), self.weights.shape
        lines = features.reshape(len(features), -1)
        strips = sliding_window_view(lines, columns * CHANNELS, axis=1)[:, ::CHANNELS]
        by_row = np.ascontiguousarray(strips) @ self.weights.reshape(rows, -1).T
        down = len(features) - rows + 1
        total: Floats = sum((by_row[r : r + down, :, r] for r in range(rows)), self.bias)
        return total


@dataclass(frozen=True)
class HaarClassifier:
    """Boosted stumps on Haar features. Hopeless windows leave after each stage."""

    window: Ints  # width, height
    corners: Ints  # (stumps, 9, 2): y and x in the integral image
    signs: Floats  # (stumps, 9)
    thresholds: Floats  # (stumps,)
    votes: Floats  # (stumps, 2): below the threshold, and above
    floors: Floats  # (stages,): the least running score that goes on

    margin, stride = 0, 2

    @property
    def size(self) -> Size:
        return int(self.window[0]), int(self.window[1])

    def scores(self, grey: Bytes) -> Floats:
        (width, height), row = self.size, grey.shape[1] + 1
        sums, squares = (plane.ravel() for plane in cv2.integral2(grey, sdepth=cv2.CV_64F))
        y, x = np.ogrid[: len(grey) - height + 1 : self.stride, : row - width : self.stride]
        origins = (y * row + x).ravel()
        whole = origins[:, None] + [0, width, height * row, height * row + width]
        mean, mean_square = (p[whole] @ [1, -1, -1, 1] / (width * height) for p in (sums, squares))
        contrast = contrast_of(mean, mean_square)
        total, alive = np.zeros(len(origins), np.float32), np.arange(len(origins))
        for stage, floor in enumerate(self.floors):
            places, scale, running = origins[alive], contrast[alive], total[alive]
            for stump in range(stage * STAGE_STUMPS, (stage + 1) * STAGE_STUMPS):
                values = sums[places[:, None] + self.corners[stump] @ [row, 1]] @ self.signs[stump]
                above = values > self.thresholds[stump] * scale
                running += np.where(above, *self.votes[stump, ::-1])
            total[alive] = np.where(running >= floor, running, -np.inf)
            if not len(alive := alive[running >= floor]):
                break
        return total.reshape(y.size, x.size)


def contrast_of(mean: Doubles, mean_square: Doubles) -> Doubles:
    """What Haar features are divided by, so that lighting does not matter."""
    return np.sqrt(np.maximum(mean_square - mean * mean, 0) + _FLAT**2)


Classifier = HogClassifier | HaarClassifier
WINDOW_CLASSIFIERS: dict[str, type[Classifier]] = {"hog": HogClassifier, "haar": HaarClassifier}
