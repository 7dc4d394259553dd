"""Decodes a video one frame at a time, as a player shows it."""

import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import IO, Any, TypeGuard

import numpy as np

from indexer.access.files import FileSource, InMemory
from indexer.arrays import Bytes
from indexer.errors import ImageError, LookalikeError
from indexer.media.formats import VIDEO_SUFFIXES, suffix_of, typed_name
from indexer.media.images import UnreadableFileError, content_digest, open_file
from indexer.media.parts import NamedFile, Part, PartKind, Picture
from indexer.media.timeline import Timeline, may_jump, read_timeline, steady_packets

FULL_SIDE = 1 << 14  # more than any video has

# A closed list: playlists and other indirect formats would open further files or addresses.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,ogg",
    "protocol_whitelist": "none",
}
_FOR_TRANSPORT_STREAMS = {"merge_pmt_versions": "1"}  # Joined ones may renumber their streams.
_MOST_BAD_PACKETS = 0.2  # of all; a player hides a few, but with more the picture is mostly gone
_LATE_SECONDS = 1.0


def is_video(source: object) -> TypeGuard[NamedFile]:
    return suffix_of(typed_name(source)) in VIDEO_SUFFIXES


class Video:
    def __init__(self, container: Any, file: IO[bytes], timeline: Timeline | None) -> None:
        self._container, self._file = container, file
        self.metadata: dict[str, str] = container.metadata
        self._stream = stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        self._start = float((stream.start_time or 0) * stream.time_base)
        self.rate = float(stream.average_rate or stream.guessed_rate or 25)
        self._joined = timeline if timeline and timeline.jumps else None
        self._matrix: list[int] | None = None
        declared = float((stream.duration or 0) * stream.time_base)
        stated = (container.duration or 0) / 1e6
        self._longest = self._joined.duration if self._joined else declared or stated
        self.duration: float = self._longest  # 0 where unknown
        # Most writers of Matroska and WMV state the time of the end.
        states_end = container.format.name in ("matroska,webm", "asf")
        if states_end and not self._joined and 0 < self._start < self.duration:
            self.duration -= self._start
        # AVI's own duration is worked out from the size of the file, and so hides a cut.
        avi = container.format.name == "avi"
        self._promised = stream.frames / self.rate if avi else self.duration

    @property
    def middle(self) -> float:
        """The time of the middle frame."""
        return max(self.duration - 1 / self.rate, 0) / 2

    def is_irregular(self) -> bool:
        """Whether its clock jumps or starts late, or it is shown mirrored."""
        if self._joined or self._longest - self.duration > _LATE_SECONDS:
            return True
        a, b, c, d = self._display_matrix(next(self.frames())[1])
        return a * d < b * c

    def frames(self, first_key: float = 0.0) -> Iterator[tuple[float, Any]]:
        """Every frame with its time in seconds. Raises ImageError if the end is missing.

        In a joined recording, nothing is decoded before the key frame at `first_key`.
        """
        from av import InvalidDataError

        time, end, packets, bad = -1 / self.rate, 0.0, 0, 0
        for packet in self._packets(first_key):
            frames = []
            try:
                if packet.stream is self._stream:
                    packets += 1
                    frames = packet.decode()
            except InvalidDataError:
                bad += 1
                continue
            if packet.pts is not None:  # The sound, or a last frame, may go on for long.
                finish = float((packet.pts + (packet.duration or 0)) * packet.time_base)
                end = max(end, finish - self._start)
            for frame in frames:
                stated = time if frame.time is None else frame.time - self._start
                time = stated if stated > time else time + self._length_of(frame)
                yield max(time, 0.0), frame
        if time < 0 or max(time, end) < 0.9 * self._promised - 1:
            raise _damaged(f"it ends after {max(time, end):.0f} of {self._promised:.0f} seconds")
        if bad > _MOST_BAD_PACKETS * packets:
            raise _damaged(f"{bad} of its {packets} frames cannot be decoded")

    def _length_of(self, frame: Any) -> float:
        return float((frame.duration or 0) * (frame.time_base or 0)) or 1 / self.rate

    def _packets(self, first_key: float) -> Iterator[Any]:
        if not self._joined:
            yield from self._container.demux()
            return
        begun = not first_key
        for packet, _ in steady_packets(self._container):
            if not begun and packet.is_keyframe and packet.pts is not None:
                begun = packet.pts * packet.time_base - self._start > first_key - 1e-3
            if begun:
                yield packet

    def frame_at(
        self, seconds: float, see: Callable[[float, Any], None] = lambda *_: None
    ) -> tuple[float, Any]:
        """The first frame at or after a time, or else the last. Ask before reading any other.

        `see` is shown it, and the frames that are decoded on the way.
        """
        seconds, lead = min(seconds, self._longest or seconds), 2.0
        if self._joined:  # Its own times are no use to seek by.
            key = max((t for t in self._joined.key_frames if t <= seconds - lead), default=0.0)
            for last in self.frames(key):
                see(*last)
                if last[0] >= seconds - 1e-3:
                    break
            return last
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
                    see(*(found := (time, frame)))
                    if time >= seconds - 1e-3:
                        break
            except ImageError:
                if begin <= 0:
                    raise
            if found is not None:
                return found
            lead *= 4

    def picture(self, time: float, frame: Any, side: int) -> Picture:
        """With square pixels, and turned or mirrored as its metadata says."""
        size = round(frame.width * float(self._stream.sample_aspect_ratio or 1)), frame.height
        scale = min(1.0, side / max(size))
        width, height = (max(1, round(length * scale)) for length in size)
        reduced = frame.reformat(width, height, "rgb24", interpolation="AREA", threads=1)
        pixels: Bytes = reduced.to_ndarray()
        across, x_to_y, y_to_x, down = self._display_matrix(frame)
        if abs(x_to_y) > abs(across):
            pixels, size, across, down = pixels.swapaxes(0, 1), size[::-1], y_to_x, x_to_y
        pixels = np.ascontiguousarray(pixels[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])
        return Picture(pixels, Part(PartKind.FRAME, round(time, 3), size, (0, 0, *size)))

    def _display_matrix(self, frame: Any) -> list[int]:
        """A, b, c and d, by which the stored point (x, y) is shown at (ax + cy, bx + dy)."""
        if self._matrix is None:
            stated = frame.side_data.get("DISPLAYMATRIX")
            matrix = np.frombuffer(stated, np.int32) if stated else np.eye(3, dtype=int).ravel()
            self._matrix = matrix[[0, 1, 3, 4]].tolist()
        return self._matrix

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
def open_video(path: NamedFile) -> Iterator[Video]:
    """An ImageError holds the reason alone, as for a still."""
    import av

    with open_file(path) as file:
        try:
            with _open_container(file) as opened:
                if not opened.streams.video:
                    raise ImageError("it has no picture, only sound; name a video")
                yield Video(opened, file, _timeline_of(path) if may_jump(opened) else None)
        except LookalikeError:
            raise
        except (av.FFmpegError, AttributeError, EOFError, ValueError) as error:
            raise _damaged(getattr(error, "strerror", None) or "its codec is unknown") from error
        except OSError as error:
            if error.errno == errno.EINVAL:  # A demuxer sought a place before the file's start.
                raise _damaged("it points outside itself") from error
            raise UnreadableFileError(f"{error.strerror}; check the disk") from error


def load_frame(path: NamedFile, side: int, seconds: float | None = None) -> Picture:
    """The frame at a time, or else the middle one."""
    with open_video(path) as video:
        found = video.frame_at(video.middle if seconds is None else seconds)
        return video.picture(*found, side)


def middle_of(path: NamedFile) -> float:
    with open_video(path) as video:
        return video.middle


def _open_container(file: IO[bytes]) -> Any:
    import av

    if (container := av.open(file, "r", container_options=_OPTIONS)).format.name != "mpegts":
        return container
    container.close()
    file.seek(0)
    return av.open(file, "r", container_options=_OPTIONS | _FOR_TRANSPORT_STREAMS)


def _timeline_of(path: NamedFile) -> Timeline:
    if isinstance(path, InMemory):  # A cache would keep all of it.
        return _timeline.__wrapped__(path, ())
    if isinstance(path, FileSource):
        return _timeline(path, ())
    status = os.stat(path)
    return _timeline(os.fspath(path), (status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=16)
def _timeline(path: NamedFile, version: tuple[int, ...]) -> Timeline:
    with open_file(path) as file, _open_container(file) as container:
        return read_timeline(container)


def _damaged(cause: str) -> ImageError:
    return ImageError(f"the video is truncated or damaged ({cause}); fetch or export it again")
