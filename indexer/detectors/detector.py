"""Slides a window classifier over positions and scales, and merges what overlaps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.aliases import Size
from indexer.arrays import Bytes, Doubles
from indexer.detectors.windows import WINDOW_CLASSIFIERS, Classifier
from indexer.media.colour import to_grey
from indexer.media.parts import Picture

DETECTION_SIDE = 640
LOWEST_SCORE = 0.02  # Nothing fainter is kept.

_FIRST_ZOOM = 1.2
_ZOOM_STEP = 2 ** (1 / 7)
_OVERHANG = 0.12  # of a window, beyond the image's edge
_SHARPNESS = 3.0
_MOST_WINDOWS, _MOST_BOXES = 3000, 100


@dataclass(frozen=True)
class Detector:
    classifier: Classifier
    aspect: float  # the width of its boxes over their height

    @classmethod
    def of(cls, method: str, aspect: float, arrays: Sequence["np.ndarray"]) -> "Detector":
        return cls(WINDOW_CLASSIFIERS[method](*arrays), aspect)

    def boxes_in(self, picture: Picture) -> Doubles:
        """Rows of full-size x, y, width and height, and a score from 0 to 1, the best first."""
        least = np.log(LOWEST_SCORE / (1 - LOWEST_SCORE)) / _SHARPNESS
        boxes = merge(self.windows(to_grey(picture.pixels), least))
        boxes[:, 4] = 1 / (1 + np.exp(-_SHARPNESS * boxes[:, 4]))
        boxes[:, :4] = (boxes[:, :4] * (max(picture.size) / max(picture.grid))).round(1)
        return boxes.round(4)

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


def resized(grey: Bytes, size: Size) -> Bytes:
    how = cv2.INTER_AREA if size[0] < grey.shape[1] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(grey, size, interpolation=how), np.uint8)


def overlaps(box: Doubles, others: Doubles) -> tuple[Doubles, Doubles]:
    """The area that a box shares with each other one: over their union, and over the smaller."""
    ends = np.minimum(box[:2] + box[2:4], others[:, :2] + others[:, 2:4])
    shared = (ends - np.maximum(box[:2], others[:, :2])).clip(0).prod(axis=1)
    area, areas = box[2] * box[3], others[:, 2] * others[:, 3]
    return shared / (area + areas - shared), shared / np.minimum(area, areas)


def merge(windows: Doubles) -> Doubles:
    """The best window takes the place of all that overlap it, and moves to their weighted mean."""
    boxes: list[list[float]] = []
    while len(windows) and len(boxes) < _MOST_BOXES:
        of_union, of_smaller = overlaps(windows[0], windows)
        close = windows[of_union > 0.55]
        weights = np.exp(4 * (close[:, 4] - close[0, 4]))
        boxes.append([*np.average(close[:, :4], axis=0, weights=weights), close[0, 4]])
        windows = windows[(of_union <= 0.3) & (of_smaller <= 0.6)]
    return np.reshape(boxes, (-1, 5))
