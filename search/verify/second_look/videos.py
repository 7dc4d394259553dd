"""Says whether one video is another, re-encoded or trimmed."""

from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.arrays import Bools, Bytes, Doubles
from indexer.errors import ImageError
from indexer.media.parts import NamedFile
from indexer.media.video import Video, open_video
from search.results import Relation

_PROBES = 32
_SIDE = 48
_SAME_LEVELS = (
    45  # Coarse re-encoding changed pixels by up to 31, and another person in one scene by 75.
)
_SAME_GRAIN = 0.15
_STILL_LEVELS = 16
_FOUND_SHARE = 0.9  # of the shorter video; a shared intro is far less
_SAME_SECONDS = 0.3  # Encoders drop or repeat a frame or two at the ends.


@dataclass(frozen=True)
class Clip:
    """Frames from all through a video, which stand for it."""

    path: NamedFile
    seconds: float
    streams: bytes  # the digest of its picture and sound
    times: Doubles
    frames: Bytes


def read_clip(path: NamedFile) -> Clip | None:
    """None if the file cannot be read."""
    with suppress(ImageError):
        with open_video(path) as video:
            streams = video.streams_digest()
        kept: list[tuple[float, Bytes]] = []
        with open_video(path) as video:
            interval, time = video.duration / _PROBES, 0.0
            for time, frame in video.frames():
                if not kept or time >= kept[-1][0] + interval:
                    kept.append((time, _small(video, time, frame)))
                if len(kept) > 2 * _PROBES:  # It did not say how long it is.
                    kept, interval = kept[::2], time / _PROBES
        return Clip(
            path, time, streams, np.array([t for t, _ in kept]), np.stack([f for _, f in kept])
        )
    return None


def relate_clips(one: Clip, other: Clip) -> Relation | None:
    shorter, longer = sorted((one, other), key=lambda clip: clip.seconds)
    if one.streams == other.streams and np.array_equal(one.frames, other.frames):
        return "identical"
    # Recordings that show one unchanging picture differ in their sound, which is not compared.
    if _distances(shorter.frames, shorter.frames[0]).max() <= _STILL_LEVELS:
        return None
    with suppress(ImageError):
        if _share_found(shorter, longer.path) >= _FOUND_SHARE:
            return "same-picture" if longer.seconds - shorter.seconds <= _SAME_SECONDS else "edited"
    return None


def _share_found(clip: Clip, path: NamedFile) -> float:
    """The most of the clip's frames that the video shows, with the same times between them."""
    with open_video(path) as video:
        seen = [(t, _are_same(clip.frames, _small(video, t, frame))) for t, frame in video.frames()]
    times, same = np.array([t for t, _ in seen]), np.array([each for _, each in seen])
    found = np.zeros(len(times))
    for number, time in enumerate(clip.times):
        due = times + time - clip.times[0]  # for each start
        after = np.searchsorted(times, due)
        around = [same[(after + step).clip(0, len(times) - 1), number] for step in (-1, 0, 1)]
        found += np.any(around, axis=0) & (due <= times[-1] + _SAME_SECONDS)
    return float(found.max() / len(clip.times))


def _small(video: Video, time: float, frame: object) -> Bytes:
    pixels = video.picture(time, frame, 4 * _SIDE).pixels
    small = cv2.resize(pixels, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return np.asarray(cv2.GaussianBlur(small, (3, 3), 0), np.uint8)


def _are_same(frames: Bytes, frame: Bytes) -> Bools:
    same: Bools = _distances(frames, frame) <= _SAME_LEVELS
    if same.any():  # Pages of print differ little at this size, except in their grain.
        own, other = (
            np.diff(each.astype(np.float32), axis=2) for each in (frames[same], frame[None])
        )
        misfit, detail = (np.square(each).mean(axis=(1, 2, 3)) for each in (own - other, own))
        same[same] = misfit <= _SAME_GRAIN * detail + 1
    return same


def _distances(frames: Bytes, frame: Bytes) -> Bytes:
    apart = np.maximum(frames, frame) - np.minimum(frames, frame)
    return np.asarray(apart.reshape(len(frames), -1).max(axis=1))
