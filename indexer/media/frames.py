"""Takes from a video the frames worth indexing and its motion, in one pass and bounded memory."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import cv2
import numpy as np

from indexer.arrays import Bytes
from indexer.features.motion import FLOW_SECONDS, FLOW_SIDE, MotionCounter
from indexer.media.images import Picture
from indexer.media.video import Video, open_video

T = TypeVar("T")

FRAME_SECONDS = 0.5
MOST_FRAMES = 1200

_MOTION_SECONDS = 40  # A longer video is watched in bursts that add up to about this.
_BURST_SECONDS = 2
_GLANCE_SIDE = 48
_CHANGED_LEVELS = 16
_CHANGED_SHARE = 0.01


@dataclass(frozen=True)
class Clip(Generic[T]):
    frames: list[tuple[float, T]]  # The one nearest the middle comes first, and stands for all.
    motion: Bytes
    size: tuple[int, int]
    digest: bytes


def read_clip(
    path: str | os.PathLike[str], side: int, use: Callable[[Picture], T], most: int = MOST_FRAMES
) -> Clip[T]:
    """Apply `use` to a frame every half second, or less often to stay within `most` frames."""
    kept: list[tuple[float, T]] = []
    with open_video(path) as video:
        watcher = _MotionWatcher(video)
        interval, due, last, size = max(FRAME_SECONDS, video.duration / most), 0.0, None, (0, 0)
        for time, frame in video.frames():
            watcher.see(time, frame)
            if time < due - 1e-6:
                continue
            due = (math.floor(time / interval + 1e-6) + 1) * interval
            picture = video.picture(frame, side)
            glance = cv2.resize(picture.pixels, (_GLANCE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
            if last is None or _differs(last, glance):
                kept.append((round(time, 3), use(picture)))
                last, size = glance, picture.size
            if len(kept) > most:  # It did not say how long it is.
                kept, interval = kept[::2], 2 * interval
        middle = min(range(len(kept)), key=lambda number: abs(kept[number][0] - time / 2))
        kept.insert(0, kept.pop(middle))
        return Clip(kept, watcher.counter.histogram(), size, video.digest())


def _differs(one: "np.ndarray", other: "np.ndarray") -> bool:
    return bool((cv2.absdiff(one, other).max(axis=2) > _CHANGED_LEVELS).mean() > _CHANGED_SHARE)


class _MotionWatcher:
    def __init__(self, video: Video) -> None:
        self.counter = MotionCounter()
        self._video = video
        self._period = _BURST_SECONDS * max(1, video.duration / _MOTION_SECONDS)
        self._last: tuple[float, Bytes] | None = None
        self._follows_on = False

    def see(self, time: float, frame: Any) -> None:
        if time % self._period > _BURST_SECONDS:
            self._last, self._follows_on = None, False
        elif self._last is None or time - self._last[0] >= FLOW_SECONDS:
            pixels = self._video.picture(frame, FLOW_SIDE).pixels
            grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
            if self._last:
                self.counter.add(self._last[1], grey, self._follows_on)
                self._follows_on = True
            self._last = time, grey
