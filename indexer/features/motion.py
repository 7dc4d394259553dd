"""A clip's motion, as a bag of optical-flow words.

A word is a direction of flow at a place relative to whatever moves, so the vocabulary needs no
training, and neither the subject's position nor its size matters.
"""

import cv2
import numpy as np

from indexer.arrays import Bytes, Floats

_ROWS, _COLUMNS, _DIRECTIONS = 4, 3, 8
_WORDS = _ROWS * _COLUMNS * _DIRECTIONS
MOTION_SIZE = 3 * _WORDS

_NOISE = 0.25  # pixels
_REACH = 2.0  # The grid spans this many deviations of the moving pixels, each way.
_MIRRORED_DIRECTIONS = (_DIRECTIONS // 2 - np.arange(_DIRECTIONS)) % _DIRECTIONS
_MIRRORED = np.arange(_WORDS).reshape(_ROWS, _COLUMNS, -1)[:, ::-1, _MIRRORED_DIRECTIONS].ravel()


class MotionCounter:
    """Takes pairs of frames, and holds only running sums."""

    def __init__(self) -> None:
        self._sums = np.zeros((3, _WORDS))
        self._previous: Floats | None = None

    def add(self, before: Bytes, after: Bytes, follows_on: bool) -> None:
        """Two grey frames. `follows_on` says that the last pair ended with `before`."""
        if before.shape != after.shape or min(before.shape) < 16:
            return
        flow = np.zeros((*before.shape, 2), np.float32)
        cv2.calcOpticalFlowFarneback(before, after, flow, 0.5, 2, 7, 2, 5, 1.1, 0)
        flow -= np.median(flow[::4, ::4], axis=(0, 1))  # the camera's own motion
        changed = cv2.blur(cv2.absdiff(before, after), (5, 5)) > 2  # Flow on blank walls is noise.
        y, x = np.nonzero((np.hypot(flow[..., 0], flow[..., 1]) > _NOISE) & changed)
        words = np.zeros((2, _WORDS), np.float32)
        if len(y) >= 8:
            vectors = flow[y, x]
            # As it is, and as seen by someone who moves along with the subject.
            words = np.stack([_count(x, y, v) for v in (vectors, vectors - vectors.mean(axis=0))])
        self._sums[:2] += words
        if follows_on and self._previous is not None:
            self._sums[2] += np.abs(words[0] - self._previous)
        self._previous = words[0]

    def histogram(self) -> Bytes:
        """Square roots of shares, alike for a clip and its mirror image. Zeros if nothing moves."""
        both = self._sums + self._sums[:, _MIRRORED]
        rooted = np.sqrt(both / np.maximum(both.sum(axis=1, keepdims=True), 1e-9)).ravel()
        scaled: Bytes = np.rint(rooted * (255 / max(rooted.max(), 1e-9))).astype(np.uint8)
        return scaled


def _count(x: "np.ndarray", y: "np.ndarray", vectors: Floats) -> Floats:
    speed = np.hypot(*vectors.T) + 1e-6
    place = np.stack([y, x], axis=1) - np.average([y, x], axis=1, weights=speed)
    reach = _REACH * np.sqrt(np.average(place**2, axis=0, weights=speed).mean() + 1)
    row, column = ((place / reach + 1) / 2 * (_ROWS, _COLUMNS)).astype(int).T
    cell = row.clip(0, _ROWS - 1) * _COLUMNS + column.clip(0, _COLUMNS - 1)
    turn = np.arctan2(vectors[:, 1], vectors[:, 0]) * (_DIRECTIONS / (2 * np.pi))
    word = cell * _DIRECTIONS + np.rint(turn).astype(int) % _DIRECTIONS
    counts = np.bincount(word, speed, _WORDS)
    # Between counting every pair alike and letting the fastest decide.
    return np.asarray(counts / np.sqrt(counts.sum()), np.float32)
