"""Finds which images of a snapshot meet conditions."""

import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from indexer.arrays import Bools, Floats
from indexer.errors import InputError
from indexer.labels.prediction import Predictor
from indexer.store.detectors import DetectorStore
from indexer.store.labels import Field, LabelStore
from indexer.store.snapshot import Snapshot
from indexer.values import suggestion
from search.filters.conditions import Condition, Span, fold, span_of

MIN_CONFIDENCE = 0.5
CONTAINS = "contains"

# What every image has: the catalog's column, and the kind of value. A label of that name hides it.
_FILE_FIELDS = {
    "size": ("bytes", "bytes"),
    "width": ("width", "number"),
    "height": ("height", "number"),
    "taken": ("taken", "date"),
    "date": ("taken", "date"),
}
_YES, _NO = ("yes", "true"), ("no", "false")


@dataclass(frozen=True)
class Selection:
    """For each position."""

    passes: Bools
    degree: Floats  # the probability that the condition is true
    unknown: str | None = None  # the complaint, if the condition names what this index lacks

    @classmethod
    def certain(cls, mask: Bools, unknown: str | None = None) -> "Selection":
        return cls(mask, mask.astype(np.float32), unknown)

    def __or__(self, other: "Selection") -> "Selection":
        return Selection(self.passes | other.passes, np.minimum(self.degree + other.degree, 1))

    def __and__(self, other: "Selection") -> "Selection":
        return Selection(self.passes & other.passes, self.degree * other.degree)


def select(
    snapshots: Sequence[Snapshot], conditions: Iterable[Condition], min_confidence: float
) -> list[list[Selection]]:
    """For each snapshot, a selection for each field.

    A field's `=` conditions are alternatives; the rest must all hold.
    """
    found: list[dict[str, tuple[list[Selection], list[Selection]]]] = [{} for _ in snapshots]
    for condition in dict.fromkeys(conditions):
        name = fold(condition.field)
        key = (condition, min_confidence, os.getcwd() if name == "folder" else "")
        selections = [
            snapshot.remember(key, partial(_select, snapshot, condition, min_confidence))
            for snapshot in snapshots
        ]
        if all(selection.unknown for selection in selections):
            raise InputError(selections[0].unknown)
        for by_field, selection in zip(found, selections, strict=True):
            by_field.setdefault(name, ([], []))[condition.operator == "="].append(selection)
    return [[_combined(*parts) for parts in by_field.values()] for by_field in found]


def _combined(required: list[Selection], alternatives: list[Selection]) -> Selection:
    either = [reduce(Selection.__or__, alternatives)] if alternatives else []
    return reduce(Selection.__and__, required + either)


def _select(snapshot: Snapshot, condition: Condition, min_confidence: float) -> Selection:
    name = fold(condition.field)
    predictors = snapshot.labeller.predictors if snapshot.labeller else []
    for field in snapshot.fields:
        if fold(field.name) == name and field.kind in ("number", "date"):
            return _by_number(snapshot, field, condition)
        if fold(field.name) == name:
            predictor = next((p for p in predictors if p.name == field.name), None)
            values, unknown = _wanted_values(snapshot, field, predictor, condition)
            selection = _by_value(snapshot, field.name, predictor, values, min_confidence)
            return replace(selection, unknown=unknown)
    for predictor in predictors:
        if name in (attributes := list(map(fold, predictor.attributes))):
            values = _described_as(predictor, attributes.index(name), condition)
            return _by_value(snapshot, predictor.name, predictor, values, min_confidence)
        worded = f"{name}::{fold(condition.value)}"
        if worded in attributes and condition.operator in ("=", "!="):
            return _select(snapshot, Condition(worded, condition.operator, "yes"), min_confidence)
    if name == CONTAINS:
        return _by_detector(snapshot, condition)
    if name == "folder":
        return _by_folder(snapshot, condition)
    if name in _FILE_FIELDS:
        column, kind = _FILE_FIELDS[name]
        with snapshot.catalog() as catalog:
            return _by_span(snapshot, condition, kind, lambda s: catalog.ids_between(column, *s))
    known = [field.name for field in snapshot.fields] + [CONTAINS, "folder", *_FILE_FIELDS]
    hint = suggestion(name, known + [name for p in predictors for name in p.attributes], known)
    learn = "" if snapshot.fields else " Add labels with 'lookalike learn'."
    unknown = f"There is no field {condition.field!r}.{hint}{learn}"
    return Selection.certain(np.zeros_like(snapshot.live), unknown)


def _by_number(snapshot: Snapshot, field: Field, condition: Condition) -> Selection:
    with snapshot.catalog() as catalog:
        store = LabelStore(catalog.connection)
        return _by_span(
            snapshot, condition, field.kind, lambda span: store.images_between(field.name, *span)
        )


def _by_span(
    snapshot: Snapshot, condition: Condition, kind: str, between: Callable[[Span], Sequence[int]]
) -> Selection:
    mask = snapshot.mask_of(between(span_of(condition, kind)))
    if condition.operator == "!=":
        mask = snapshot.mask_of(between((-math.inf, math.inf))) & ~mask
    return Selection.certain(mask)


def _wanted_values(
    snapshot: Snapshot, field: Field, predictor: Predictor | None, condition: Condition
) -> tuple[list[str], str | None]:
    with snapshot.catalog() as catalog:
        values = LabelStore(catalog.connection).values(field.name)
    values = list(dict.fromkeys(values + (predictor.classes if predictor else [])))
    if condition.operator == "~":
        return [value for value in values if fold(condition.value) in fold(value)], None
    if condition.operator not in ("=", "!="):
        raise InputError(
            f"{field.name} holds words, not numbers or dates, so it takes =, != or ~ (contains)."
        )
    known, whole = set(map(fold, values)), fold(condition.value)
    spellings = ([whole], [whole.removeprefix("=").strip()], list(map(fold, whole.split(","))))
    named = next((names for names in spellings if known.issuperset(names)), None)
    unknown = None
    if named is None:
        named = spellings[-1]
        odd = next(name for name in condition.value.split(",") if fold(name) not in known)
        unknown = f"No {field.name} is {odd.strip()!r}.{suggestion(odd, values)}"
    return [v for v in values if (fold(v) in named) == (condition.operator == "=")], unknown


def _described_as(predictor: Predictor, attribute: int, condition: Condition) -> list[str]:
    """Yes means above the middle of the range that the categories have."""
    values, word = predictor.descriptions[:, attribute], fold(condition.value)
    if word in (*_YES, *_NO) and condition.operator in ("=", "!="):
        has = values > (np.nanmin(values) + np.nanmax(values)) / 2
        fits = has if word in _YES else ~has
    else:
        low, high = span_of(condition, "number")
        exact = np.array([float(str(value)) for value in values])  # as the table wrote them
        fits = (exact >= low) & (exact <= high)
    fits = (fits != (condition.operator == "!=")) & ~np.isnan(values)
    return [name for name, fit in zip(predictor.classes, fits, strict=True) if fit]


def _by_value(
    snapshot: Snapshot,
    field: str,
    predictor: Predictor | None,
    values: list[str],
    min_confidence: float,
) -> Selection:
    with snapshot.catalog() as catalog:
        given = snapshot.mask_of(LabelStore(catalog.connection).images_with(field, values))
    if predictor is None:
        return Selection.certain(given)
    wanted = np.isin(predictor.classes, values)
    guesses = snapshot.all_guesses(field)
    confidence = guesses.probabilities[:, 0].astype(np.float32)
    likely = wanted[guesses.classes[:, 0]] & (confidence >= min_confidence) & (confidence > 0)
    degree = np.where(guesses.given | given, given, guesses.expected(wanted))
    return Selection(given | (likely & ~guesses.given), degree.astype(np.float32))


def _by_detector(snapshot: Snapshot, condition: Condition) -> Selection:
    if condition.operator not in ("=", "!="):
        raise InputError(f"Cannot read {str(condition)!r}. Write contains=NAME or contains!=NAME.")
    with snapshot.catalog() as catalog:
        store = DetectorStore(catalog.connection)
        names = store.names()
        for name in (name for name in names if fold(name) == fold(condition.value)):
            ids = store.images_containing(name, found=condition.operator == "=")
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
        path = os.path.expanduser(name)
        ids = (
            catalog.ids_under(os.path.abspath(path))
            or catalog.ids_under(os.path.realpath(path))
            or catalog.ids_with_path_part(os.sep + os.path.normpath(name).strip(os.sep) + os.sep)
        )
        unknown = None
        if not ids:
            folders = {os.path.dirname(image.file.path) for image in catalog.all_images()}
            hint = suggestion(os.path.basename(name), set(map(os.path.basename, folders)))
            unknown = f"No indexed image is in a folder {name!r}.{hint}"
    mask = snapshot.mask_of(ids)
    return Selection.certain(mask if condition.operator == "=" else ~mask, unknown)
