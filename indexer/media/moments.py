"""Reads one frame of a video together with those just before and after it."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import cv2

from indexer.arrays import Bytes
from indexer.errors import ImageError, InputError
from indexer.media.colour import to_grey
from indexer.media.parts import NamedFile, Picture
from indexer.media.video import open_video

_GREY_SIDE = 432
_LEAST_GAP = 0.03  # seconds; in less, too little moves to be measured
_REACH = 0.25  # seconds, within which a neighbour is sought
# A converted frame rate repeats frames. In a new one, this share of pixels changes by so much.
_NEW_SHARE, _NEW_LEVELS = 0.0005, 12


class Moment(NamedTuple):
    picture: Picture
    greys: Sequence[Bytes] = ()  # small: of a frame, and then of the neighbours that differ from it


def check_time(seconds: object) -> None:
    if seconds is not None and not (isinstance(seconds, int | float) and 0 <= seconds < math.inf):
        raise InputError(f"at is {seconds!r}; give the seconds from the video's start.")


def load_moment(path: NamedFile, side: int, seconds: float | None = None) -> Moment:
    """With the frame that `load_frame` gives."""
    check_time(seconds)
    with open_video(path) as video:
        wanted = video.middle if seconds is None else seconds
        if 0 < video.duration < wanted - 1e-3:
            raise ImageError(f"it ends after {video.duration:.2f} seconds; name an earlier time")
        reach = max(_REACH, 2 / video.rate)
        greys: dict[float, Bytes] = {}
        chosen: list[tuple[float, Any]] = []

        def see(time: float, frame: Any) -> None:
            if time >= wanted - reach:
                greys[time] = to_grey(video.picture(time, frame, _GREY_SIDE).pixels)
            if time >= wanted - 1e-3 and not chosen:
                chosen.append((time, frame))

        last = video.frame_at(wanted + reach, see)
        time, frame = chosen[0] if chosen else last
        own = to_grey(video.picture(time, frame, _GREY_SIDE).pixels)
        before = (greys[t] for t in sorted(greys, reverse=True) if t <= time - _LEAST_GAP)
        after = (greys[t] for t in sorted(greys) if t >= time + _LEAST_GAP)
        neighbours = [*_first_new(own, before), *_first_new(own, after)]
        return Moment(video.picture(time, frame, side), [own, *neighbours])


def _first_new(own: Bytes, others: Iterable[Bytes]) -> list[Bytes]:
    for other in others:
        if other.shape == own.shape and (cv2.absdiff(own, other) > _NEW_LEVELS).mean() > _NEW_SHARE:
            return [other]
    return []
