"""Keeps the labels of images that have left the index, until an image comes that they belong to."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    delete,
    exists,
    insert,
    literal,
    select,
    update,
)

from indexer.store.catalog import IS_KEYED, under
from indexer.store.checksums import checked_rows
from indexer.store.database import chunked
from indexer.store.labels import Given, LabelStore
from indexer.store.schema import images, labels, retired
from indexer.twins import Twin, pair_twins

# What the labels wait for.
COPY = "copy"  # The file has just gone, and a copy of it may be in the index.
CONTENT = "content"  # It may turn up again anywhere.
NAME = "name"  # A copy has them too, so they wait only for a file of the same name.
PATH = "path"  # It is still there but cannot be read, as while it is being saved.

_Paths = dict[int, str]  # by image
_LABELLED = exists().where(labels.c.image == images.c.id)
# The labels of an image that was put by key belong to its key, and never to its content.
_HAS_FILE = ~IS_KEYED


class RetiredLabels:
    def __init__(self, connection: Connection) -> None:
        self._connection, self._labels = connection, LabelStore(connection)

    def retire(self, ids: Sequence[int], waits_for: str) -> None:
        """Note the labelled images that are about to leave the index."""
        labelled = select(*images.c["id", "digest", "path"], literal(waits_for)).where(_LABELLED)
        for chunk in chunked(ids):
            leaving = labelled.where(images.c.id.in_(chunk), _HAS_FILE)
            self._connection.execute(insert(retired).from_select(list(retired.c), leaving))
            keyed = select(images.c.id).where(images.c.id.in_(chunk), IS_KEYED)
            self._connection.execute(delete(labels).where(labels.c.image.in_(keyed)))

    def release_paths(self, is_gone: Callable[[str], bool]) -> None:
        """Once an unreadable file is deleted, a later file of its name is another picture."""
        waiting = self._rows(retired.c.waits_for == PATH)
        self._update({old: {"waits_for": COPY} for old, _, path, _ in waiting if is_gone(path)})

    def relocate(self, folder: str, renamed: Callable[[str], str]) -> None:
        inside = self._rows(under(retired.c.path, folder))
        self._update({old: {"path": renamed(path)} for old, _, path, _ in inside})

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
        heirs: dict[int, int] = {}
        for gone, twins, fields in self._families(COPY, images.c.id > 0):
            taken = {name for old in gone for name in fields.get(old, ())}
            free = {
                id_: path for id_, path in twins.items() if taken.isdisjoint(fields.get(id_, ()))
            }
            heirs |= _paired(gone, free)
        self._copy(heirs)
        self._forget([old for old, new in heirs.items() if new > last_earlier_id])
        self._update({old: {"waits_for": NAME} for old in heirs})
        just_gone = retired.c.waits_for == COPY
        self._connection.execute(update(retired).where(just_gone).values(waits_for=CONTENT))
        for waits_for in (CONTENT, NAME):
            self._hand_to_newcomers(waits_for, last_earlier_id)

    def _hand_to_newcomers(self, waits_for: str, last_earlier_id: int) -> None:
        heirs: dict[int, int] = {}
        for gone, twins, fields in self._families(waits_for, images.c.id > last_earlier_id):
            come = {i: path for i, path in twins.items() if i > last_earlier_id and i not in fields}
            if waits_for == NAME:
                names = set(map(os.path.basename, gone.values()))
                come = {i: path for i, path in come.items() if os.path.basename(path) in names}
            heirs |= _paired(gone, come, {i: path for i, path in twins.items() if i in fields})
        self._copy(heirs)
        self._forget(list(heirs))

    def _families(
        self, waits_for: str, some_twin: ColumnElement[bool]
    ) -> Iterator[tuple[_Paths, _Paths, dict[int, dict[str, str]]]]:
        """For each content: the images that have gone, those that are here, and their labels."""
        awaited = exists().where(images.c.digest == retired.c.digest, some_twin)
        gone: dict[bytes, _Paths] = defaultdict(dict)
        for old, digest, path, _ in self._rows(retired.c.waits_for == waits_for, awaited):
            gone[digest][old] = path
        for digests in chunked(list(gone)):
            twins: dict[bytes, _Paths] = defaultdict(dict)
            query = select(*images.c["id", "digest", "path"])
            query = query.where(images.c.digest.in_(digests), _HAS_FILE)
            for id_, digest, path in checked_rows(self._connection, images, query):
                twins[digest][id_] = path
            fields = self._labels.of_images([i for d in digests for i in (*gone[d], *twins[d])])
            yield from ((gone[digest], twins[digest], fields) for digest in digests)

    def _rows(self, *conditions: ColumnElement[bool]) -> list[Any]:
        return list(checked_rows(self._connection, retired, select(retired).where(*conditions)))

    def _copy(self, heirs: dict[int, int]) -> None:
        for chunk in chunked(list(heirs)):
            query = select(labels).where(labels.c.image.in_(chunk))
            rows = checked_rows(self._connection, labels, query)
            self._labels.set_labels([Given(heirs[old], *rest) for old, *rest in rows])

    def _update(self, changes: dict[int, dict[str, str]]) -> None:
        if rows := [{"old": old, **values} for old, values in changes.items()]:
            self._connection.execute(
                update(retired).where(retired.c.image == bindparam("old")), rows
            )

    def _forget(self, ids: Sequence[int]) -> None:
        for chunk in chunked(ids):
            for table in (labels, retired):
                self._connection.execute(delete(table).where(table.c.image.in_(chunk)))


def _paired(gone: _Paths, come: _Paths, rivals: _Paths | None = None) -> dict[int, int]:
    """A newcomer may also be a copy of one of the `rivals`, so then nothing is guessed."""

    def pair(olds: _Paths, news: _Paths, guess: bool) -> dict[int, int]:
        old_ids, new_ids = list(olds), list(news)
        pairs = pair_twins(list(map(Twin, olds.values())), list(map(Twin, news.values())), guess)
        return {old_ids[old]: new_ids[new] for old, new in pairs if old_ids[old] in gone}

    heirs = pair(gone | (rivals or {}), come, guess=False)
    if rivals:
        return heirs
    served = set(heirs.values())
    news = {id_: path for id_, path in come.items() if id_ not in served}
    latest = sorted(gone.keys() - heirs.keys(), reverse=True)[: len(news)]
    return heirs | pair({id_: gone[id_] for id_ in latest}, news, guess=True)
