"""One steady clock for a video whose own clock jumps, as it does where recordings are joined."""

from collections.abc import Iterator
from typing import Any, NamedTuple

_LONGEST_PAUSE = 10.0  # seconds; a player, too, takes a longer gap for a new recording


class Timeline(NamedTuple):
    duration: float
    jumps: bool
    key_frames: list[float]  # their times, from the first frame


def may_jump(container: Any) -> bool:
    """Transport and program streams can be joined byte by byte, and state no length."""
    return container.format.name in ("mpegts", "mpeg")


def steady_packets(container: Any) -> Iterator[tuple[Any, bool]]:
    """The picture's packets with their times mended, each with whether the clock has jumped."""
    stream = container.streams.video[0]
    frame = round(1 / (stream.average_rate or stream.guessed_rate or 25) / stream.time_base)
    shift, last, jumped = 0, None, False
    for packet in container.demux(stream):
        if packet.dts is not None:
            gap = 0 if last is None else packet.dts + shift - last
            if gap < -frame or gap * stream.time_base > _LONGEST_PAUSE:
                shift, jumped = shift + frame - gap, True
            packet.dts = last = packet.dts + shift
        if packet.pts is not None:
            packet.pts += shift
            if last is not None and abs(packet.pts - last) * stream.time_base > _LONGEST_PAUSE:
                packet.pts = last  # The demuxer guessed it from the other side of a join.
        yield packet, jumped


def read_timeline(container: Any) -> Timeline:
    """Reads the whole file, but decodes nothing."""
    stream = container.streams.video[0]
    end, jumps, key_frames = 0.0, False, []
    for packet, jumped in steady_packets(container):
        if packet.pts is not None:
            time = float((packet.pts - (stream.start_time or 0)) * stream.time_base)
            end, jumps = max(end, time + float((packet.duration or 0) * stream.time_base)), jumped
            key_frames += [time] * packet.is_keyframe
    return Timeline(end, jumps, key_frames)
