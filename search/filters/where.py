"""Evaluates a list of conditions."""

import os
from collections.abc import Iterable, Sequence
from functools import partial, reduce

import numpy as np

from indexer.errors import InputError
from indexer.store.snapshot import Snapshot
from indexer.values import fold, suggestion
from search.filters.built_in import BUILT_IN_FIELDS
from search.filters.conditions import Condition
from search.filters.labels import select_by_label
from search.filters.selection import Selection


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
