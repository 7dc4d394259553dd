"""Decodes videos one frame at a time, and picks the frames worth indexing."""

import errno
import hashlib
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, TypeGuard

import cv2
import numpy as np

from indexer.arrays import Bytes, StrPath, T
from indexer.errors import ImageError, LookalikeError
from indexer.media.colour import to_grey
from indexer.media.formats import VIDEO_SUFFIXES, suffix_of
from indexer.media.images import UnreadableFileError, content_digest, open_file
from indexer.media.parts import Contents, FileFacts, Part, PartKind, Picture

# Told of two grey frames that are a moment apart, and whether the last pair ended with the first.
PairWatcher = Callable[[Bytes, Bytes, bool], None]

# A closed list: playlists and other indirect formats would open further files or addresses.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,ogg",
    "protocol_whitelist": "none",
}
_REFETCH = "fetch or export it again"
_FRAME_SECONDS = 0.5
_PAIR_SIDE = 160
_PAIR_SECONDS = 0.075  # between the two frames of a pair, at least
_WATCHED_SECONDS = 40  # A longer video is watched in bursts that add up to about this.
_BURST_SECONDS = 2
_GLANCE_SIDE = 48
_CHANGED_LEVELS = 16
_CHANGED_SHARE = 0.01


def is_video(source: object) -> TypeGuard[StrPath]:
    return isinstance(source, str | os.PathLike) and suffix_of(os.fspath(source)) in VIDEO_SUFFIXES


class Video:
    def __init__(self, container: Any, file: IO[bytes]) -> None:
        if not container.streams.video:
            raise ImageError("it has no picture, only sound; name a video")
        self._container, self._file = container, file
        self.metadata: dict[str, str] = container.metadata
        self._stream = stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        self._start = float((stream.start_time or 0) * stream.time_base)
        self._rate = float(stream.average_rate or stream.guessed_rate or 25)
        declared = float((stream.duration or 0) * stream.time_base)
        self.duration: float = declared or (container.duration or 0) / 1e6  # 0 where unknown
        # AVI's own duration is worked out from the size of the file, and so hides a cut.
        avi = container.format.name == "avi"
        self._promised = stream.frames / self._rate if avi else self.duration

    def frames(self) -> Iterator[tuple[float, Any]]:
        """Every frame with its time in seconds. Raises ImageError if the end is missing."""
        time, end = -1 / self._rate, 0.0
        for packet in self._container.demux():
            if packet.pts is not None:  # The sound, or a last frame, may go on for long.
                finish = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                end = max(end, finish - self._start)
            for frame in packet.decode() if packet.stream is self._stream else ():
                stated = time if frame.time is None else frame.time - self._start
                time = stated if stated > time else time + 1 / self._rate
                yield max(time, 0.0), frame
        if time < 0 or max(time, end) < 0.9 * self._promised - 1:
            ending = f"it ends after {max(time, end):.0f} of {self._promised:.0f} seconds"
            raise ImageError(f"the video is truncated or damaged ({ending}); {_REFETCH}")

    def frame_at(self, seconds: float) -> tuple[float, Any]:
        """The first frame at or after a time, or else the last."""
        seconds, lead = min(seconds, self.duration or seconds), 2.0
        while True:
            # Some containers seek to after the wanted frame, and must be tried from further back.
            if (begin := seconds - lead) > 0 or lead > 2:
                target = (self._start + begin) / self._stream.time_base if begin > 0 else 0
                self._container.seek(int(target), stream=self._stream)
            found = None
            try:
                for time, frame in self.frames():
                    if found is None and begin > 0 and time > seconds + 1e-3:
                        break
                    found = time, frame
                    if time >= seconds - 1e-3:
                        break
            except ImageError:
                if begin <= 0:
                    raise
            if found is not None:
                return found
            lead *= 4

    def picture(self, time: float, frame: Any, side: int) -> Picture:
        """As a player shows it: with square pixels, and turned as its metadata says."""
        size = round(frame.width * float(self._stream.sample_aspect_ratio or 1)), frame.height
        scale = min(1.0, side / max(size))
        width, height = (max(1, round(length * scale)) for length in size)
        reduced = frame.reformat(width, height, "rgb24", interpolation="AREA", threads=1)
        turns = round(frame.rotation / 90) % 4
        size = (size[1], size[0]) if turns % 2 else size
        pixels = np.ascontiguousarray(np.rot90(reduced.to_ndarray(), turns))
        return Picture(pixels, Part(PartKind.FRAME, round(time, 3), size, (0, 0, *size)))

    def streams_digest(self) -> bytes:
        """Of every coded packet of picture, sound and subtitles, and not of their container."""
        digests = {stream.index: hashlib.sha256() for stream in self._container.streams}
        for packet in self._container.demux():
            digests[packet.stream.index].update(bytes(packet))
        return b"".join(digest.digest() for digest in digests.values())

    def digest(self) -> bytes:
        """Ends the decoding, since it moves through the file."""
        return content_digest(self._file)


@contextmanager
def open_video(path: StrPath) -> Iterator[Video]:
    """An ImageError holds the reason alone, as for a still."""
    import av

    with open_file(path) as file:
        try:
            with av.open(file, "r", container_options=_OPTIONS, metadata_errors="ignore") as opened:
                yield Video(opened, file)
        except LookalikeError:
            raise
        except (av.FFmpegError, AttributeError, EOFError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "its codec is unknown"
            raise ImageError(f"the video is truncated or damaged ({cause}); {_REFETCH}") from error
        except OSError as error:
            if error.errno == errno.EINVAL:  # A demuxer sought a place before the file's start.
                raise ImageError(f"the video is truncated or damaged; {_REFETCH}") from error
            raise UnreadableFileError(f"{error.strerror}; check the disk") from error


def load_frame(path: StrPath, side: int, seconds: float | None = None) -> Picture:
    """The frame at a time, or else the middle one."""
    with open_video(path) as video:
        found = video.frame_at(video.duration / 2 if seconds is None else seconds)
        return video.picture(*found, side)


def read_frames(
    path: StrPath, side: int, use: Callable[[Picture], T], most: int, watch: PairWatcher
) -> Contents[T]:
    """Apply `use` to a frame every half second, or less often to stay within `most` frames."""
    kept: list[tuple[float, T]] = []
    with open_video(path) as video:
        pairs = _FramePairs(video, watch)
        interval, due, last, size = max(_FRAME_SECONDS, video.duration / most), 0.0, None, (0, 0)
        for time, frame in video.frames():
            pairs.see(time, frame)
            if time < due - 1e-6:
                continue
            due = (math.floor(time / interval + 1e-6) + 1) * interval
            picture = video.picture(time, frame, side)
            glance = cv2.resize(picture.pixels, (_GLANCE_SIDE,) * 2, interpolation=cv2.INTER_AREA)
            if last is None or _differs(last, glance):
                kept.append((picture.part.page_or_time, use(picture)))
                last, size = glance, picture.size
            if len(kept) > most:  # It did not say how long it is.
                kept, interval = kept[::2], 2 * interval
        middle = min(range(len(kept)), key=lambda number: abs(kept[number][0] - time / 2))
        kept.insert(0, kept.pop(middle))
        facts = FileFacts(video.digest(), size, None)
        return Contents(facts, [part for _, part in kept], thinned=interval > _FRAME_SECONDS)


def _differs(one: "np.ndarray", other: "np.ndarray") -> bool:
    return bool((cv2.absdiff(one, other).max(axis=2) > _CHANGED_LEVELS).mean() > _CHANGED_SHARE)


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
            if self._last:
                self._watch(self._last[1], grey, self._follows_on)
                self._follows_on = True
            self._last = time, grey
