"""What every detector does, and the way from a stored one's arrays to it."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from indexer.aliases import StrPath
from indexer.arrays import Bytes, Doubles
from indexer.choices import PARTS
from indexer.detectors.boxes import Found
from indexer.detectors.parts import PartsDetector
from indexer.detectors.sliding import WindowDetector
from indexer.media.parts import Picture


class Detector(Protocol):
    @property
    def arrays(self) -> Sequence["np.ndarray"]:
        """All that it has learned, in the order in which `detector_of` takes it."""

    def find(self, pixels: Bytes) -> list[Found]:
        """The best first."""


def detector_of(
    method: str, arrays: Sequence["np.ndarray"], model_dir: StrPath | None = None
) -> Detector:
    """With any model loaded, so that a scan fails once and not for each image."""
    if method == PARTS:
        return PartsDetector.of(arrays, model_dir)
    return WindowDetector.of(method, arrays)


def boxes_in(detector: Detector, picture: Picture) -> Doubles:
    """Rows of full-size x, y, width and height, and a score from 0 to 1, the best first."""
    zoom = max(picture.size) / max(picture.grid)
    rows = [[*(f.box * zoom).round(1), round(f.score, 4)] for f in detector.find(picture.pixels)]
    return np.reshape(rows, (-1, 5))
