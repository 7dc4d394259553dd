"""Detectors: their rows in the catalog, and the boxes that they found."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, insert, select, update

from indexer.store.database import chunked
from indexer.store.records import KnownImage
from indexer.store.schema import detectors, images, scans

Boxes = list[list[float]]  # x, y, width, height and score, the best first


@dataclass(frozen=True)
class BoxedPart:
    """A still, a page or a frame, in which a detector found something."""

    page: int | None
    time: float | None
    boxes: Boxes


# A scan counts only while the file is what it was.
_CURRENT = (scans.c.image == images.c.id) & (scans.c.digest == images.c.digest)


class DetectorRecord(NamedTuple):
    name: str
    file: str
    min_score: float | None  # None until it is first run


class DetectorStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def records(self) -> list[DetectorRecord]:
        rows = self._connection.execute(select(detectors).order_by(detectors.c.name))
        return [DetectorRecord(*row) for row in rows]

    def names(self) -> list[str]:
        """Of those that have been run."""
        return [record.name for record in self.records() if record.min_score is not None]

    def unscanned(self, name: str) -> Sequence[int]:
        scanned = exists().where(_CURRENT, scans.c.detector == name)
        return self._connection.scalars(select(images.c.id).where(~scanned)).all()

    def images_containing(self, name: str, found: bool = True) -> Sequence[int]:
        least = select(detectors.c.min_score).where(detectors.c.name == name).scalar_subquery()
        has = (scans.c.best >= least) & (scans.c.best > 0)
        wanted = has if found else ~has
        query = select(images.c.id).where(_CURRENT, scans.c.detector == name, wanted)
        return self._connection.scalars(query).all()

    def boxes_of(self, ids: Sequence[int]) -> dict[int, dict[str, list[BoxedPart]]]:
        found: dict[int, dict[str, list[BoxedPart]]] = {}
        own = scans.c.detector == detectors.c.name
        query = select(scans, detectors.c.min_score).where(_CURRENT, own)
        for chunk in chunked(ids):
            for row in self._connection.execute(query.where(scans.c.image.in_(chunk))):
                if parts := _boxed_parts(row.boxes, row.min_score):
                    found.setdefault(row.image, {})[row.detector] = parts
        return found

    def all_boxes(self, name: str, min_score: float) -> Iterator[tuple[str, list[BoxedPart]]]:
        query = select(images.c.path, scans.c.boxes).where(_CURRENT, scans.c.detector == name)
        for path, boxes in self._connection.execute(query.order_by(images.c.path)):
            yield path, _boxed_parts(boxes, min_score)

    def set_min_score(self, name: str, min_score: float) -> None:
        named = detectors.c.name == name
        self._connection.execute(update(detectors).where(named).values(min_score=min_score))

    def add_scan(self, name: str, image: KnownImage, parts: Sequence[BoxedPart]) -> None:
        boxes: list[list[Any]] = [
            box if part.page is None and part.time is None else [*box, part.page, part.time]
            for part in parts
            for box in part.boxes
        ]
        boxes.sort(key=lambda box: -box[4])
        best = boxes[0][4] if boxes else 0
        row = {"image": image.id, "digest": image.digest, "best": best, "boxes": boxes}
        self._connection.execute(insert(scans).prefix_with("OR REPLACE"), row | {"detector": name})


def _boxed_parts(stored: Sequence[list[Any]], min_score: float) -> list[BoxedPart]:
    """The one with the best box comes first."""
    by_place: dict[tuple[Any, ...], Boxes] = {}
    for box in takewhile(lambda box: box[4] >= min_score, stored):
        by_place.setdefault(tuple(box[5:]) or (None, None), []).append(box[:5])
    return [BoxedPart(page, time, boxes) for (page, time), boxes in by_place.items()]
