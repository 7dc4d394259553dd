"""The labels of images, given and predicted, as users see them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from indexer.access.names import key_of
from indexer.arrays import Ints
from indexer.store.damage import suspecting_damage
from indexer.store.snapshot import Snapshot
from indexer.tags import tags_in
from indexer.values import plain_form

_BATCH = 5000


@dataclass(frozen=True)
class Label:
    value: str
    confidence: float
    source: Literal["given", "predicted"]


@dataclass(frozen=True)
class Tags(Label):
    """The `value` is the whole cell."""

    tags: list[str]


@dataclass(frozen=True)
class ImageLabels:
    path: str
    labels: dict[str, Label]
    id: int
    key: str | None = None


def labels_of(snapshot: Snapshot, ids: Sequence[int], positions: Ints) -> list[dict[str, Label]]:
    """In the order of the fields. A given label always wins, and needs no position."""
    if not snapshot.fields:
        return [{} for _ in ids]
    with snapshot.catalog() as catalog:
        given = catalog.labels.of_images(ids)
    found: list[dict[str, Label]] = [{} for _ in ids]
    for name, kind in ((field.name, field.kind) for field in snapshot.fields):
        if predictor := snapshot.predictors.by_field.get(name):
            placed = np.flatnonzero(positions >= 0)
            classes, chances = snapshot.guesses(name, positions[placed])
            for at, best, chance in zip(placed, classes[:, 0], chances[:, 0].tolist(), strict=True):
                if 0 < chance <= 1:
                    found[at][name] = Label(predictor.classes[best], round(chance, 4), "predicted")
        for labels, id_ in zip(found, ids, strict=True):
            if value := given.get(id_, {}).get(name):
                labels[name] = (
                    Tags(value, 1.0, "given", tags_in(value))
                    if kind == "tags"
                    else Label(value, 1.0, "given")
                )
    return found


def list_labels(snapshot: Snapshot, paths: Sequence[str]) -> Iterator[ImageLabels]:
    """The images at or under each path, or all of them, in the order of their paths."""
    with snapshot.catalog() as catalog:
        groups = [catalog.look_up(path)[1] for path in paths] or [list(catalog.all_images())]
    images = [pair for group in groups for pair in sorted((i.file.path, i.id) for i in group)]
    return _listed(snapshot, list(dict.fromkeys(images)))


def plain_spellings(snapshot: Snapshot) -> dict[tuple[int, str], str]:
    """For the numbers and dates that could be read in another way away from their own table."""
    plain = {}
    with snapshot.catalog() as catalog:
        for field in (field for field in snapshot.fields if field.kind in ("number", "date")):
            for image, name, value, number in catalog.labels.of_field(field.name):
                if (rewritten := plain_form(field.kind, value, number)) != value:
                    plain[image, name] = rewritten
    return plain


def _listed(snapshot: Snapshot, images: list[tuple[str, int]]) -> Iterator[ImageLabels]:
    for start in range(0, len(images), _BATCH):
        paths, ids = zip(*images[start : start + _BATCH], strict=True)
        with suspecting_damage(snapshot.folder):
            labels = labels_of(snapshot, ids, snapshot.positions_of(ids))
        yield from map(ImageLabels, paths, labels, ids, map(key_of, paths))
