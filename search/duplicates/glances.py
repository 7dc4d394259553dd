"""Finds the parts whose thumbnails are nearly the same. It needs no features and no model."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from indexer.arrays import Bytes, Floats, Ints
from indexer.cores import Map
from indexer.media.parts import Picture
from indexer.store.snapshot import Snapshot
from search.verify.second_look.planes import resized

_SIDE = 4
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
        self._ids = snapshot.ids[self._positions]
        self._rows = {position: row for row, position in enumerate(self._positions.tolist())}
        self._glances: list[Bytes] = list(
            each(lambda at: snapshot.stored(at).picture.glance, self._rows)
        )

    def at(self, position: int) -> Bytes:
        return self._glances[self._rows[position]]

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree  # It is slow to import, and seldom needed.

        points = [point_of_glance(glance) for glance in self._glances]
        return KDTree(np.reshape(points, (len(points), 3 * _SIDE**2)))

    def near(self, position: int) -> list[int]:
        [rows] = self._nearest(self._tree.data[[self._rows[position]]], _NEAREST + 1, _SAME_LEVELS)
        return [other for other in self._positions[rows].tolist() if other != position]

    def of_file(self, image_id: int) -> Floats:
        return np.asarray(self._tree.data[self._ids == image_id], np.float32)

    def videos_showing(
        self, frames: Sequence[Floats] | Floats, own_id: int | None = None
    ) -> list[int]:
        """The ids of the videos that seem to have most of these frames."""
        probes = np.asarray(frames)[:: 1 + len(frames) // _PROBES]
        ranks: dict[int, list[int]] = {}
        for rows in self._nearest(probes, 8 * _MOST_VIDEOS + 4 * len(frames), _MOVED_LEVELS):
            for rank, id_ in enumerate(dict.fromkeys(self._ids[rows].tolist())):
                ranks.setdefault(id_, []).append(rank)
        voted = [i for i in ranks if i != own_id and len(ranks[i]) >= _VOTING_SHARE * len(probes)]
        return sorted(voted, key=lambda i: (-len(ranks[i]), sum(ranks[i])))[:_MOST_VIDEOS]

    def _nearest(self, glances: "np.ndarray", count: int, levels: float) -> list[Ints]:
        radius = levels * (3 * _SIDE**2) ** 0.5
        found = self._tree.query(glances, count, eps=1, distance_upper_bound=radius)[1]
        return [rows[rows < len(self._positions)] for rows in found]


def point_of(picture: Picture) -> Floats:
    return point_of_glance(picture.glance)


def point_of_glance(glance: Bytes) -> Floats:
    return np.asarray(resized(glance, (_SIDE, _SIDE)), np.float32).ravel()
