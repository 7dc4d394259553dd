"""Chooses which segments, and which packs, to merge."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from indexer.progress import OnProgress, Progress
from indexer.store.records import Generation, PackRecord, SegmentRecord
from indexer.store.writer import Writer

# Bounds the memory and the spare disk that one merge needs.
LARGEST_SEGMENT_BYTES = 1 << 30
_FAN_IN = 6
_MOST_DEAD = 0.3


_Record = TypeVar("_Record", SegmentRecord, PackRecord)


def next_merge(segments: Sequence[_Record], everything: bool) -> list[_Record]:
    """The segments or packs to rewrite as one, or none.

    Segments of like size merge, so each image is rewritten a logarithmic number of times.
    """
    tiers: dict[int, list[_Record]] = defaultdict(list)
    for segment in sorted(segments, key=lambda segment: segment.live_bytes):
        tiers[0 if everything else int(math.log(max(segment.live, 1), _FAN_IN))].append(segment)
    for tier in tiers.values():
        group: list[_Record] = []
        for segment in tier:
            if sum(s.live_bytes for s in group) + segment.live_bytes <= LARGEST_SEGMENT_BYTES:
                group.append(segment)
        enough = everything or len(tier) >= _FAN_IN
        if enough and len(group) > 1:
            return [segment for segment in segments if segment in group]
    tolerated = 0 if everything else _MOST_DEAD
    worn = [segment for segment in segments if segment.dead_share > tolerated]
    outdated = [s for s in segments if everything and s.is_outdated]
    return (worn + outdated)[:1]


def merge_segments(
    writer: Writer, generation: Generation, progress: OnProgress, everything: bool = False
) -> None:
    while group := next_merge(writer.catalog.segments(generation), everything):
        progress(Progress("Merging segments"))
        writer.merge(generation, group)
        writer.commit()


def merge_packs(writer: Writer, progress: OnProgress, everything: bool = False) -> None:
    while group := next_merge(writer.catalog.packs(), everything):
        progress(Progress("Merging copies"))
        writer.merge_packs([record.file for record in group])
        writer.commit()
