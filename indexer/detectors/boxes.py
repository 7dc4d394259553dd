"""Boxes, as rows that begin with x, y, width and height."""

from typing import NamedTuple

import numpy as np

from indexer.arrays import Bools, Doubles, Ints

DETECTION_SIDE = 640
LOWEST_SCORE = 0.02  # Nothing fainter is kept.
MOST_BOXES = 100  # in one picture

_RIGHT_OVERLAP = 0.5  # of the union with a true box, as benchmarks of detection ask


class Found(NamedTuple):
    box: Doubles
    score: float  # the chance that it is right
    places: Doubles = np.zeros((0, 2))  # of the patches that voted for it, if any did
    parts: Ints = np.zeros(0, int)  # which part each of them is


def overlaps(box: Doubles, others: Doubles) -> tuple[Doubles, Doubles]:
    """The area that a box shares with each other one: over their union, and over the smaller.

    Boxes in the shape (n, 1, 4) give a row each.
    """
    ends = np.minimum(box[..., :2] + box[..., 2:4], others[:, :2] + others[:, 2:4])
    sides = (ends - np.maximum(box[..., :2], others[:, :2])).clip(0)
    shared = sides[..., 0] * sides[..., 1]
    area, areas = box[..., 2] * box[..., 3], others[:, 2] * others[:, 3]
    return shared / (area + areas - shared), shared / np.minimum(area, areas)


def clipped(boxes: Doubles, size: "np.ndarray") -> Doubles:
    """What lies within a picture of this width and height."""
    start, end = boxes[..., :2].clip(0, size), (boxes[..., :2] + boxes[..., 2:4]).clip(0, size)
    return np.concatenate([start, end - start], axis=-1)


def are_right(found: Doubles, truth: Doubles) -> Bools:
    """For boxes that come best first. Each true box can be found only once."""
    right = np.zeros(len(found), bool)
    for number, box in enumerate(found):
        if (overlap := overlaps(box, truth)[0]).max(initial=0) >= _RIGHT_OVERLAP:
            right[number], truth = True, np.delete(truth, overlap.argmax(), axis=0)
    return right


def chances(cues: Doubles, odds: Doubles) -> Doubles:
    """That each box is right. `odds` has the log odds' weight for each cue, and then their bias."""
    return np.asarray((1 + np.tanh((cues @ odds[:-1] + odds[-1]) / 2)) / 2, np.float64)
