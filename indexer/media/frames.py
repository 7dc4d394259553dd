"""Picks the frames of a video that are worth indexing."""

import math
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from indexer.aliases import T
from indexer.arrays import Bytes
from indexer.media.colour import to_grey
from indexer.media.parts import Contents, FileFacts, NamedFile, Picture
from indexer.media.video import Video, open_video

# Told of two grey frames that are a moment apart, and whether the last pair ended with the first.
PairWatcher = Callable[[Bytes, Bytes, bool], None]

MOST_FRAMES = 1200
FRAME_SECONDS = 0.5

_PAIR_SIDE = 160
_PAIR_SECONDS = 0.075  # between the two frames of a pair, at least
_WATCHED_SECONDS = 40  # A longer video is watched in bursts that add up to about this.
_BURST_SECONDS = 2
_GLANCE_SIDE = 48
_CHANGED_LEVELS = 16
CHANGED_SHARE = 0.01


def read_frames(
    path: NamedFile, side: int, use: Callable[[Picture], T], most: int, watch: PairWatcher
) -> Contents[T]:
    """Apply `use` to a frame every half second, or less often to stay within `most` frames."""
    kept: list[tuple[float, T]] = []
    with open_video(path) as video:
        pairs = _FramePairs(video, watch)
        interval, due, last, size = max(FRAME_SECONDS, video.duration / most), 0.0, None, (0, 0)
        for time, frame in video.frames():
            pairs.see(time, frame)
            if time < due - 1e-6:
                continue
            due = (math.floor(time / interval + 1e-6) + 1) * interval
            picture = video.picture(time, frame, side)
            glance = glance_at(picture)
            if last is None or changed_share(last, glance) > CHANGED_SHARE:
                kept.append((picture.part.page_or_time, use(picture)))
                last, size = glance, picture.size
            if len(kept) > most:  # It did not say how long it is.
                kept, interval = kept[::2], 2 * interval
        middle = min(range(len(kept)), key=lambda number: abs(kept[number][0] - time / 2))
        kept.insert(0, kept.pop(middle))
        facts = FileFacts(video.digest(), size, None)
        return Contents(facts, [part for _, part in kept], thinned=interval > FRAME_SECONDS)


def glance_at(frame: Picture) -> Bytes:
    small = cv2.resize(frame.pixels, (_GLANCE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.uint8)


def changed_share(one: Bytes, other: Bytes) -> float:
    return float((cv2.absdiff(one, other).max(axis=2) > _CHANGED_LEVELS).mean())


class _FramePairs:
    def __init__(self, video: Video, watch: PairWatcher) -> None:
        self._video, self._watch = video, watch
        self._period = _BURST_SECONDS * max(1, video.duration / _WATCHED_SECONDS)
        self._last: tuple[float, Bytes] | None = None
        self._follows_on = False

    def see(self, time: float, frame: Any) -> None:
        if time % self._period > _BURST_SECONDS:
            self._last, self._follows_on = None, False
        elif self._last is None or time - self._last[0] >= _PAIR_SECONDS:
            grey = to_grey(self._video.picture(time, frame, _PAIR_SIDE).pixels)
            if self._last and self._last[1].shape == grey.shape:
                self._watch(self._last[1], grey, self._follows_on)
                self._follows_on = True
            self._last = time, grey
