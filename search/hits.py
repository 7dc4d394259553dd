"""Turns ranked positions into hits."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from indexer.arrays import Ints
from indexer.labels.listing import labels_at
from indexer.store.detectors import DetectorStore
from indexer.store.snapshot import Snapshot
from search.results import Explanation, Hit


class Ranked(NamedTuple):
    position: int
    explanation: Explanation
    proof: Mapping[str, Any]


def make_hits(snapshot: Snapshot, ranked: Sequence[Ranked]) -> list[Hit]:
    positions = np.array([item.position for item in ranked], np.int64)
    ids, times = snapshot.ids[positions].tolist(), snapshot.times[positions].tolist()
    with snapshot.catalog() as catalog:
        boxes = DetectorStore(catalog.connection).boxes_of(ids)
    facts = ids, times, snapshot.paths(positions.tolist()), labels_at(snapshot, positions)
    return [
        Hit(
            id_,
            path,
            explanation.total,
            snapshot.size(position),
            time=None if math.isnan(time) else round(time, 3),
            labels=labels,
            boxes=boxes.get(id_, {}),
            explanation=explanation,
            **proof,
        )
        for (position, explanation, proof), id_, time, path, labels in zip(
            ranked, *facts, strict=True
        )
    ]


def plain_hits(snapshot: Snapshot, positions: Ints) -> list[Hit]:
    """With no score and no proof."""
    return make_hits(snapshot, [Ranked(p, Explanation(), {}) for p in positions.tolist()])
