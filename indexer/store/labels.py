"""The catalog's fields and given labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from indexer.store.checksums import checked_rows
from indexer.store.database import chunked
from indexer.store.schema import fields, images, labels
from indexer.values import Kind

# The names in a field's `options`, and in the table that its "attributes" hold.
_OPTIONS = ("learned", "method", "among", "attributes")
_DESCRIPTIONS = ("categories", "names", "values")
_ROWS_A_STATEMENT = 5000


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
        rows = checked_rows(self._connection, fields, select(fields).order_by("id"))
        for _, name, kind, options in rows:
            learned, method, among, table = map(options.get, _OPTIONS)
            described = table and Descriptions(*(table[key] for key in _DESCRIPTIONS))
            found.append(Field(name, kind, learned, method, among, described))
        return found

    def of_field(self, name: str) -> list[Given]:
        """The labels of the images that are in the index now."""
        query = select(labels).join(images, images.c.id == labels.c.image)
        query = query.where(labels.c.field == name).order_by(images.c.id)
        return [Given(*row) for row in checked_rows(self._connection, labels, query)]

    def of_images(self, ids: Sequence[int]) -> dict[int, dict[str, str]]:
        found: dict[int, dict[str, str]] = {}
        for chunk in chunked(ids):
            query = select(labels).where(labels.c.image.in_(chunk))
            for image, field, value, _ in checked_rows(self._connection, labels, query):
                found.setdefault(image, {})[field] = value
        return found

    def values(self, name: str) -> list[str]:
        query = select(labels.c.value).where(labels.c.field == name).distinct()
        return list(self._connection.scalars(query))

    def images_with(self, name: str, values: Sequence[str]) -> list[int]:
        query = select(labels.c.image).where(labels.c.field == name)
        queries = (query.where(labels.c.value.in_(chunk)) for chunk in chunked(values))
        return [image for each in queries for image in self._connection.scalars(each)]

    def images_with_any(self, name: str) -> Sequence[int]:
        return self._connection.scalars(select(labels.c.image).where(labels.c.field == name)).all()

    def images_between(self, name: str, low: float, high: float) -> Sequence[int]:
        query = select(labels.c.image).where(labels.c.field == name)
        return self._connection.scalars(query.where(labels.c.number.between(low, high))).all()

    def labelled_images(self, name: str | None = None) -> int:
        """How many have a label, or one in this field."""
        query = select(func.count(labels.c.image.distinct()))
        query = query if name is None else query.where(labels.c.field == name)
        return self._connection.scalar(query.join(images, images.c.id == labels.c.image)) or 0

    def has_more(self, name: str, than: int) -> bool:
        query = select(labels.c.image).where(labels.c.field == name).offset(than).limit(1)
        return self._connection.scalar(query) is not None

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
        waiting = iter(given)
        while rows := [label._asdict() for label in islice(waiting, _ROWS_A_STATEMENT)]:
            self._connection.execute(insert(labels).prefix_with("OR REPLACE"), rows)

    def drop_labels(self, name: str, ids: Sequence[int]) -> None:
        for chunk in chunked(ids):
            chosen = (labels.c.field == name) & labels.c.image.in_(chunk)
            self._connection.execute(delete(labels).where(chosen))

    def drop_all(self, ids: Sequence[int]) -> None:
        for chunk in chunked(ids):
            self._connection.execute(delete(labels).where(labels.c.image.in_(chunk)))
