"""Keeps the labels of images that have left the index, until an image comes that they belong to."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, literal, select, update

from indexer.store.checksums import checked_rows
from indexer.store.database import chunked
from indexer.store.labels import Given, LabelStore
from indexer.store.schema import images, labels, retired
from indexer.twins import Twin, pair_twins

# What the labels wait for.
CONTENT = "content"  # The file is gone, and may turn up anywhere.
PATH = "path"  # The file is still there but cannot be read, as while it is being saved.
BOTH = "both"  # A copy has taken them over, so only the file itself gets them back.

_LABELLED = exists().where(labels.c.image == images.c.id)


class RetiredLabels:
    """Only an image with no labels of its own is given any."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self._labels = connection, LabelStore(connection)

    def retire(self, ids: Sequence[int], waits_for: str) -> None:
        """Note the labelled images that are about to leave the index."""
        labelled = select(*images.c["id", "digest", "path"], literal(waits_for)).where(_LABELLED)
        for chunk in chunked(ids):
            leaving = labelled.where(images.c.id.in_(chunk))
            self._connection.execute(insert(retired).from_select(list(retired.c), leaving))

    def release_paths(self, is_gone: Callable[[str], bool]) -> None:
        """Once an unreadable file is deleted, a later file of its name is another picture."""
        waiting = self._rows(retired.c.waits_for == PATH)
        self._wait_for(CONTENT, [old for old, _, path, _ in waiting if is_gone(path)])

    def withhold_from(self, ids: Sequence[int]) -> None:
        """An image whose labels the user has removed must not get those of a deleted twin."""
        for chunk in chunked(ids):
            digests = select(images.c.digest).where(images.c.id.in_(chunk))
            twins = self._rows(retired.c.waits_for == CONTENT, retired.c.digest.in_(digests))
            self._wait_for(BOTH, [old for old, *_ in twins])

    def return_to_own_paths(self) -> None:
        fits = (retired.c.waits_for == PATH) | (retired.c.digest == images.c.digest)
        query = select(retired.c.image, images.c.id).where(retired.c.path == images.c.path, fits)
        query = query.where(~_LABELLED).order_by(retired.c.image)
        latest = {new: old for old, new in checked_rows(self._connection, retired, query)}
        self._copy({old: new for new, old in latest.items()})
        self._forget(list(latest.values()))

    def hand_over(self, last_earlier_id: int) -> None:
        """To images with the same content. Those after `last_earlier_id` have only just come."""
        self.return_to_own_paths()
        is_waiting = retired.c.waits_for == CONTENT
        awaited = images.c.digest.in_(select(retired.c.digest).where(is_waiting))
        query = select(*images.c["id", "digest", "path"]).where(awaited, ~_LABELLED)
        twins: dict[bytes, tuple[dict[int, str], dict[int, str]]] = defaultdict(lambda: ({}, {}))
        for new, digest, path in checked_rows(self._connection, images, query):
            twins[digest][1][new] = path
        for old, digest, path, _ in self._rows(is_waiting) if twins else ():
            if digest in twins:
                twins[digest][0][old] = path
        heirs: dict[int, int] = {}
        for sides in twins.values():
            olds, news = map(list, sides)
            paths = ([Twin(path) for path in side.values()] for side in sides)
            heirs |= {olds[old]: news[new] for old, new in pair_twins(*paths)}
        self._copy(heirs)
        self._wait_for(BOTH, [old for old, new in heirs.items() if new <= last_earlier_id])
        self._forget([old for old, new in heirs.items() if new > last_earlier_id])

    def _rows(self, *conditions: ColumnElement[bool]) -> list[Any]:
        return list(checked_rows(self._connection, retired, select(retired).where(*conditions)))

    def _copy(self, heirs: dict[int, int]) -> None:
        for chunk in chunked(list(heirs)):
            query = select(labels).where(labels.c.image.in_(chunk))
            rows = checked_rows(self._connection, labels, query)
            self._labels.set_labels([Given(heirs[old], *rest) for old, *rest in rows])

    def _wait_for(self, what: str, ids: Sequence[int]) -> None:
        for chunk in chunked(ids):
            chosen = retired.c.image.in_(chunk)
            self._connection.execute(update(retired).where(chosen).values(waits_for=what))

    def _forget(self, ids: Sequence[int]) -> None:
        for chunk in chunked(ids):
            for table in (labels, retired):
                self._connection.execute(delete(table).where(table.c.image.in_(chunk)))
