"""Detectors: their rows in the catalog, and the boxes that they found."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, exists, insert, select, update

from indexer.store.database import chunked
from indexer.store.records import KnownImage
from indexer.store.schema import detectors, images, scans

Boxes = list[list[float]]  # x, y, width, height and score, the best first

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

    def boxes_of(self, ids: Sequence[int]) -> dict[int, dict[str, Boxes]]:
        found: dict[int, dict[str, Boxes]] = {}
        own = scans.c.detector == detectors.c.name
        query = select(scans, detectors.c.min_score).where(_CURRENT, own)
        for chunk in chunked(ids):
            for row in self._connection.execute(query.where(scans.c.image.in_(chunk))):
                if boxes := [box for box in row.boxes if box[4] >= row.min_score]:
                    found.setdefault(row.image, {})[row.detector] = boxes
        return found

    def all_boxes(self, name: str, min_score: float) -> Iterator[tuple[str, Boxes]]:
        query = select(images.c.path, scans.c.boxes).where(_CURRENT, scans.c.detector == name)
        for path, boxes in self._connection.execute(query.order_by(images.c.path)):
            yield path, [box for box in boxes if box[4] >= min_score]

    def set_min_score(self, name: str, min_score: float) -> None:
        named = detectors.c.name == name
        self._connection.execute(update(detectors).where(named).values(min_score=min_score))

    def add_scan(self, name: str, image: KnownImage, boxes: Boxes) -> None:
        best = boxes[0][4] if boxes else 0
        row = {"image": image.id, "digest": image.digest, "best": best, "boxes": boxes}
        self._connection.execute(insert(scans).prefix_with("OR REPLACE"), row | {"detector": name})
