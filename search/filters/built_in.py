"""The fields that every image has. A new one is a function here, and a line in BUILT_IN_FIELDS."""

import math
import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from indexer.access.names import spelled, spellings
from indexer.errors import InputError
from indexer.store.snapshot import Snapshot
from indexer.values import fold, suggestion
from search.filters.conditions import Condition
from search.filters.selection import Selection, select_span

CONTAINS = "contains"


def _by_column(column: str, kind: str, snapshot: Snapshot, condition: Condition) -> Selection:
    with snapshot.catalog() as catalog:
        between = partial(catalog.ids_between, column)
        valued = partial(between, -math.inf, math.inf)
        return select_span(snapshot, condition, kind, between, valued)


def _by_detector(snapshot: Snapshot, condition: Condition) -> Selection:
    if condition.operator not in ("=", "!="):
        raise InputError(f"Cannot read {str(condition)!r}. Write contains=NAME or contains!=NAME.")
    with snapshot.catalog() as catalog:
        names = catalog.detectors.names()
        for name in (name for name in names if fold(name) == fold(condition.value)):
            ids = catalog.detectors.images_containing(name, found=condition.operator == "=")
            return Selection.certain(snapshot.mask_of(ids))
    hint = suggestion(condition.value, names) or " Run one with 'lookalike detector run'."
    unknown = f"No detector {condition.value!r} has been run.{hint}"
    return Selection.certain(np.zeros_like(snapshot.live), unknown)


def _by_folder(snapshot: Snapshot, condition: Condition) -> Selection:
    """A path, or else the name of a folder anywhere in the collection."""
    name = condition.value
    if condition.operator not in ("=", "!=") or "\0" in name:
        raise InputError(f"Cannot read {str(condition)!r}. Write folder=NAME or folder!=NAME.")
    with snapshot.catalog() as catalog:
        inner = os.path.normpath(name := spelled(name)).strip(os.sep)
        ids = next(filter(None, map(catalog.ids_under, spellings(name))), None) or [
            id_
            for mark in {os.sep, "/"}
            for id_ in catalog.ids_with_path_part(mark + inner.replace(os.sep, mark) + mark)
        ]
        unknown = None
        if not ids:
            folders = {os.path.dirname(image.file.path) for image in catalog.all_images()}
            hint = suggestion(os.path.basename(name), set(map(os.path.basename, folders)))
            unknown = f"No indexed image is in a folder {name!r}.{hint}"
    mask = snapshot.mask_of(ids)
    return replace(Selection.certain(mask if condition.operator == "=" else ~mask), hint=unknown)


BUILT_IN_FIELDS: dict[str, Callable[[Snapshot, Condition], Selection]] = {
    CONTAINS: _by_detector,
    "folder": _by_folder,
    "size": partial(_by_column, "bytes", "bytes"),
    "width": partial(_by_column, "width", "number"),
    "height": partial(_by_column, "height", "number"),
    "taken": partial(_by_column, "taken", "date"),
    "date": partial(_by_column, "taken", "date"),
}
