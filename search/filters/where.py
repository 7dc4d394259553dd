"""Evaluates a list of conditions."""

import os
from collections.abc import Iterable
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from indexer.store.snapshot import Snapshot
from indexer.values import fold, suggestion
from search.filters.built_in import BUILT_IN_FIELDS
from search.filters.conditions import Condition
from search.filters.labels import select_by_label
from search.filters.selection import Selection


class Remark(NamedTuple):
    is_error: bool  # The index has no such field or detector, and not only no such value.
    text: str


def select(
    snapshot: Snapshot, conditions: Iterable[Condition], min_confidence: float
) -> list[Selection]:
    """One for each field. A field's `=` conditions are alternatives; the rest must all hold."""
    by_field: dict[str, tuple[list[Selection], list[Selection]]] = {}
    for condition in dict.fromkeys(conditions):
        own = by_field.setdefault(fold(condition.field), ([], []))
        own[condition.operator == "="].append(_remembered(snapshot, condition, min_confidence))
    return [_combined(*parts) for parts in by_field.values()]


def remarks_on(
    snapshot: Snapshot, conditions: Iterable[Condition], min_confidence: float
) -> dict[Condition, Remark]:
    """For those that name what this index lacks."""
    found = {each: _remembered(snapshot, each, min_confidence) for each in conditions}
    return {
        condition: Remark(bool(selection.unknown), text)
        for condition, selection in found.items()
        if (text := selection.unknown or selection.hint)
    }


def _remembered(snapshot: Snapshot, condition: Condition, min_confidence: float) -> Selection:
    key = (condition, min_confidence, os.getcwd() if fold(condition.field) == "folder" else "")
    return snapshot.remember(key, partial(_select, snapshot, condition, min_confidence))


def _combined(required: list[Selection], alternatives: list[Selection]) -> Selection:
    either = [reduce(Selection.__or__, alternatives)] if alternatives else []
    return reduce(Selection.__and__, required + either)


def _select(snapshot: Snapshot, condition: Condition, min_confidence: float) -> Selection:
    """A label hides a built-in field of the same name."""
    name = fold(condition.field)
    if selection := select_by_label(snapshot, condition, min_confidence):
        return selection
    if name in BUILT_IN_FIELDS:
        return BUILT_IN_FIELDS[name](snapshot, condition)
    known = [field.name for field in snapshot.fields] + list(BUILT_IN_FIELDS)
    attributes = [name for p in snapshot.predictors.by_field.values() for name in p.attributes]
    learn = "" if snapshot.fields else " Add labels with 'lookalike learn'."
    hint = suggestion(name, known + attributes, known) + learn
    unknown = f"There is no field {condition.field!r}.{hint}"
    return Selection.certain(np.zeros_like(snapshot.live), unknown)
