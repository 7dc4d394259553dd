"""Slides a window classifier over positions and scales, and merges what overlaps."""

from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bytes, Doubles
from indexer.detectors.boxes import LOWEST_SCORE, MOST_BOXES, Found, chances, overlaps
from indexer.detectors.windows import WINDOW_CLASSIFIERS, Classifier
from indexer.media.colour import to_grey

_FIRST_ZOOM = 1.2
_ZOOM_STEP = 2 ** (1 / 7)
_OVERHANG = 0.12  # of a window, beyond the image's edge
_MOST_WINDOWS = 3000


@dataclass(frozen=True)
class WindowDetector:
    classifier: Classifier
    aspect: float  # the width of its boxes over their height
    odds: Doubles  # for the classifier's score

    @classmethod
    def of(cls, method: str, arrays: Sequence["np.ndarray"]) -> "WindowDetector":
        odds, aspect, *learned = arrays
        return cls(WINDOW_CLASSIFIERS[method](*learned), aspect.item(), odds)

    @property
    def arrays(self) -> Sequence["np.ndarray"]:
        return self.odds, np.array([self.aspect]), *astuple(self.classifier)

    def find(self, pixels: Bytes) -> list[Found]:
        slope, bias = self.odds
        least = (np.log(LOWEST_SCORE / (1 - LOWEST_SCORE)) - bias) / slope
        boxes = merge(self.windows(to_grey(pixels), least))
        return list(map(Found, boxes[:, :4], chances(boxes[:, 4:], self.odds).tolist()))

    def windows(self, grey: Bytes, least: float) -> Doubles:
        """The best windows that the classifier gives at least this much, unmerged."""
        classifier, found = self.classifier, [np.zeros((0, 5))]
        for level, zoom, pad in self.pyramid(grey):
            scores = classifier.scores(level)
            y, x = np.nonzero(scores >= least)
            corners = np.stack([x, y], axis=1) * classifier.stride + classifier.margin - pad
            sizes = np.broadcast_to(classifier.size, corners.shape)
            found.append(np.column_stack([corners / zoom, sizes / zoom, scores[y, x]]))
        windows = np.concatenate(found)
        return windows[np.argsort(-windows[:, 4], kind="stable")[:_MOST_WINDOWS]]

    def pyramid(self, grey: Bytes) -> Iterator[tuple[Bytes, Doubles, "np.ndarray"]]:
        """Each padded level, with its zoom and its padding across and down."""
        window, size = np.array(self.classifier.size), np.array(grey.shape[::-1])
        pad = np.rint(window * _OVERHANG).astype(int) + self.classifier.margin
        zoom = _FIRST_ZOOM * np.array([window[0] / window[1] / self.aspect, 1])
        while ((shape := np.rint(size * zoom).astype(int)) >= window * (1 - _OVERHANG)).all():
            level = resized(grey, (int(shape[0]), int(shape[1])))
            yield np.pad(level, [(pad[1],) * 2, (pad[0],) * 2], "edge"), shape / size, pad
            zoom = zoom / _ZOOM_STEP


def resized(pixels: Bytes, size: Size) -> Bytes:
    how = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(pixels, size, interpolation=how), np.uint8)


def merge(windows: Doubles) -> Doubles:
    """The best window takes the place of all that overlap it, and moves to their weighted mean."""
    boxes: list[list[float]] = []
    while len(windows) and len(boxes) < MOST_BOXES:
        of_union, of_smaller = overlaps(windows[0], windows)
        close = windows[of_union > 0.55]
        weights = np.exp(4 * (close[:, 4] - close[0, 4]))
        boxes.append([*np.average(close[:, :4], axis=0, weights=weights), close[0, 4]])
        windows = windows[(of_union <= 0.3) & (of_smaller <= 0.6)]
    return np.reshape(boxes, (-1, 5))
