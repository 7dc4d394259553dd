"""Finds the parts whose thumbnails are nearly the same. It needs no features and no model."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from indexer.arrays import Bytes, Ints
from indexer.cores import Map
from indexer.kernels import Bytes1, Bytes2, kernel
from indexer.media.parts import Picture
from indexer.store.snapshot import Snapshot
from search.candidates.best import best
from search.verify.second_look.planes import resized

_SIDE = 4
_VALUES = 3 * _SIDE**2
_SAME_LEVELS = 4.0  # the root mean square by which a copy's glance may differ
_MOVED_LEVELS = 20.0  # and a frame's, which may be a quarter of a second from the indexed one
_NEAREST = 2
_PROBES = 12
_VOTING_SHARE = 0.6  # of a video's frames; a shared intro has fewer
_MOST_VIDEOS = 4


class Glances:
    def __init__(self, snapshot: Snapshot, positions: Ints, each: Map) -> None:
        # In the order of content, so that ties fall alike however images were batched.
        self._positions = positions[np.argsort(snapshot.digests[positions], kind="stable")]
        self._ids, self._order = snapshot.ids[self._positions], np.arange(len(positions))
        self._rows = {position: row for row, position in enumerate(self._positions.tolist())}
        self._glances: list[Bytes] = list(
            each(lambda at: snapshot.stored(at).picture.glance, self._rows)
        )

    def at(self, position: int) -> Bytes:
        return self._glances[self._rows[position]]

    @cached_property
    def _points(self) -> Bytes:
        points = [point_of_glance(glance) for glance in self._glances]
        return np.array(points, np.uint8).reshape(len(points), _VALUES)

    def near(self, position: int) -> list[int]:
        rows = self._nearest(self._points[self._rows[position]], _NEAREST + 1, _SAME_LEVELS)
        return [other for other in self._positions[rows].tolist() if other != position]

    def of_file(self, image_id: int) -> Bytes:
        return np.asarray(self._points[self._ids == image_id])

    def videos_showing(
        self, frames: Sequence[Bytes] | Bytes, own_id: int | None = None
    ) -> list[int]:
        """The ids of the videos that seem to have most of these frames."""
        probes = np.asarray(frames)[:: 1 + len(frames) // _PROBES]
        ranks: dict[int, list[int]] = {}
        for probe in np.ascontiguousarray(probes):
            rows = self._nearest(probe, 8 * _MOST_VIDEOS + 4 * len(frames), _MOVED_LEVELS)
            for rank, id_ in enumerate(dict.fromkeys(self._ids[rows].tolist())):
                ranks.setdefault(id_, []).append(rank)
        voted = [i for i in ranks if i != own_id and len(ranks[i]) >= _VOTING_SHARE * len(probes)]
        return sorted(voted, key=lambda i: (-len(ranks[i]), sum(ranks[i])))[:_MOST_VIDEOS]

    def _nearest(self, point: Bytes, count: int, levels: float) -> Ints:
        squares = _squared_distances(self._points, point)
        rows = np.flatnonzero(squares < levels**2 * _VALUES)
        return np.asarray(rows[best(-squares[rows], rows, self._order, count)])


@kernel
def _squared_distances(points: Bytes2, point: Bytes1) -> "np.ndarray":
    squares = np.empty(len(points), np.int32)
    for row in range(len(points)):
        total = np.int32(0)
        for at in range(_VALUES):
            gap = np.int32(points[row, at]) - np.int32(point[at])
            total = np.int32(total + gap * gap)
        squares[row] = total
    return squares


def point_of(picture: Picture) -> Bytes:
    return point_of_glance(picture.glance)


def point_of_glance(glance: Bytes) -> Bytes:
    return np.asarray(resized(glance, (_SIDE, _SIDE)), np.uint8).ravel()
