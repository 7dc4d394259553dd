"""The catalog's fields and given labels."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, func, insert, select, update

from indexer.store.database import chunked
from indexer.store.schema import fields, images, labels, retired
from indexer.values import Kind

# The names in a field's `options`, and in the table that its "attributes" hold.
_OPTIONS = ("learned", "method", "among", "attributes")
_DESCRIPTIONS = ("categories", "names", "values")


class Descriptions(NamedTuple):
    """What is known of a field's categories without images."""

    categories: list[str]
    attributes: list[str]
    values: list[list[float]]  # a row a category


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind
    learned: bool | None = None  # as the user asked; None leaves it to the kind
    method: str | None = None
    among: list[str] | None = None  # the only categories to predict
    descriptions: Descriptions | None = None


class Given(NamedTuple):
    image: int
    field: str
    value: str
    number: float | None  # what a number or a date sorts by


class LabelStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def fields(self) -> list[Field]:
        found = []
        for _, name, kind, options in self._connection.execute(select(fields).order_by("id")):
            learned, method, among, table = map(options.get, _OPTIONS)
            described = table and Descriptions(*(table[key] for key in _DESCRIPTIONS))
            found.append(Field(name, kind, learned, method, among, described))
        return found

    def of_field(self, name: str) -> list[Given]:
        """The labels of the images that are in the index now."""
        query = select(labels).join(images, images.c.id == labels.c.image)
        rows = self._connection.execute(query.where(labels.c.field == name).order_by(images.c.id))
        return [Given(*row) for row in rows]

    def of_images(self, ids: Sequence[int]) -> dict[int, dict[str, str]]:
        found: dict[int, dict[str, str]] = {}
        for chunk in chunked(ids):
            for row in self._connection.execute(select(labels).where(labels.c.image.in_(chunk))):
                found.setdefault(row.image, {})[row.field] = row.value
        return found

    def values(self, name: str) -> list[str]:
        query = select(labels.c.value).where(labels.c.field == name).distinct()
        return list(self._connection.scalars(query))

    def images_with(self, name: str, values: Sequence[str]) -> list[int]:
        query = select(labels.c.image).where(labels.c.field == name)
        queries = (query.where(labels.c.value.in_(chunk)) for chunk in chunked(values))
        return [image for each in queries for image in self._connection.scalars(each)]

    def images_between(self, name: str, low: float, high: float) -> Sequence[int]:
        query = select(labels.c.image).where(labels.c.field == name)
        return self._connection.scalars(query.where(labels.c.number.between(low, high))).all()

    def labelled_images(self) -> int:
        query = select(func.count(labels.c.image.distinct()))
        return self._connection.scalar(query.join(images, images.c.id == labels.c.image)) or 0

    def set_field(self, new: Field) -> None:
        table = new.descriptions and dict(zip(_DESCRIPTIONS, new.descriptions, strict=True))
        options = dict(zip(_OPTIONS, (new.learned, new.method, new.among, table), strict=True))
        row = {"kind": new.kind, "options": options}
        named = fields.c.name == new.name
        if not self._connection.execute(update(fields).where(named).values(row)).rowcount:
            self._connection.execute(insert(fields).values(name=new.name, **row))

    def drop_field(self, name: str) -> None:
        self._connection.execute(delete(labels).where(labels.c.field == name))
        self._connection.execute(delete(fields).where(fields.c.name == name))

    def set_labels(self, given: Iterable[Given]) -> None:
        if rows := [label._asdict() for label in given]:
            self._connection.execute(insert(labels).prefix_with("OR REPLACE"), rows)

    def drop_labels(self, name: str, ids: Sequence[int]) -> None:
        for chunk in chunked(ids):
            chosen = (labels.c.field == name) & labels.c.image.in_(chunk)
            self._connection.execute(delete(labels).where(chosen))

    def retire(self, ids: Sequence[int]) -> None:
        """Note the content of labelled images that are about to leave the index."""
        labelled = select(*images.c["id", "digest", "path"]).where(
            exists().where(labels.c.image == images.c.id)
        )
        for chunk in chunked(ids):
            leaving = labelled.where(images.c.id.in_(chunk))
            self._connection.execute(insert(retired).from_select(list(retired.c), leaving))

    def reinstate(self, arrivals: Sequence[tuple[int, bytes, str]]) -> None:
        """Give new images (id, digest, path) the labels that the same content had when it left.

        Among identical files, each gets back its own: by path, else by name, else in order.
        """
        waiting: dict[int, tuple[bytes, str]] = {}
        for chunk in chunked(list({digest for _, digest, _ in arrivals})):
            query = select(retired).where(retired.c.digest.in_(chunk)).order_by(retired.c.image)
            waiting |= {old: (digest, at) for old, digest, at in self._connection.execute(query)}
        spellings: tuple[Callable[[str], str], ...] = (str, os.path.basename, lambda path: "")
        for spell in spellings if waiting else ():
            candidates = defaultdict(list)
            for old, (digest, path) in waiting.items():
                candidates[digest, spell(path)].append(old)
            unmatched = []
            for new, digest, path in arrivals:
                if found := candidates[digest, spell(path)]:
                    del waiting[old := found.pop()]
                    moved = update(labels).where(labels.c.image == old).values(image=new)
                    self._connection.execute(moved)
                    self._connection.execute(delete(retired).where(retired.c.image == old))
                else:
                    unmatched.append((new, digest, path))
            arrivals = unmatched
