"""Conditions on labels, given or predicted, and on the attributes of categories."""

from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from indexer.errors import InputError
from indexer.store.labels import Field
from indexer.store.predictors import Predictor
from indexer.store.snapshot import Snapshot
from indexer.tags import tags_in
from indexer.values import fold, is_named_as_code, suggestion
from search.filters.conditions import READERS, Condition, span_of
from search.filters.selection import Selection, select_span

_YES, _NO = ("yes", "true"), ("no", "false")
_MOST_SUGGESTED = 5000


def select_by_label(
    snapshot: Snapshot, condition: Condition, min_confidence: float
) -> Selection | None:
    """None if the condition names neither a field nor an attribute."""
    name = fold(condition.field)
    for field in (field for field in snapshot.fields if fold(field.name) == name):
        if field.kind in ("number", "date") and not _names_words(snapshot, field, condition):
            with snapshot.catalog() as catalog:
                between = partial(catalog.labels.images_between, field.name)
                valued = partial(catalog.labels.images_with_any, field.name)
                return select_span(snapshot, condition, field.kind, between, valued)
        values, hint = _wanted_values(snapshot, field, condition)
        return replace(select_values(snapshot, field.name, values, min_confidence), hint=hint)
    for predictor in snapshot.predictors.by_field.values():
        if name in (attributes := list(map(fold, predictor.attributes))):
            values = _described_as(predictor, attributes.index(name), condition)
            return select_values(snapshot, predictor.name, values, min_confidence)
        worded = Condition(f"{name}::{fold(condition.value)}", condition.operator, "yes")
        if worded.field in attributes and condition.operator in ("=", "!="):
            return select_by_label(snapshot, worded, min_confidence)
    return None


def _names_words(snapshot: Snapshot, field: Field, condition: Condition) -> bool:
    """Whether it asks for a cell as typed: "n.d." among dates, or a code, where 007 is not 7."""
    if condition.operator not in ("=", "!="):
        return condition.operator == "~"
    if READERS[field.kind][0](condition.value):
        return (
            is_named_as_code(field.name) and field.kind == "number" and ".." not in condition.value
        )
    with snapshot.catalog() as catalog:
        known = set(map(fold, catalog.labels.values(field.name)))
    # A code that nothing has is no error, though it does not look like the others.
    return fold(condition.value) in known or (
        is_named_as_code(field.name) and ".." not in condition.value
    )


def _wanted_values(
    snapshot: Snapshot, field: Field, condition: Condition
) -> tuple[list[str], str | None]:
    with snapshot.catalog() as catalog:
        values = catalog.labels.values(field.name)
    predictor = snapshot.predictors.by_field.get(field.name)
    values = list(dict.fromkeys(values + (predictor.classes if predictor else [])))
    if condition.operator == "~":
        return [value for value in values if fold(condition.value) in fold(value)], None
    if condition.operator not in ("=", "!="):
        raise InputError(
            f"{field.name} holds words, not numbers or dates, so it takes =, != or ~ (contains)."
        )
    parts = {v: tags_in(v) if field.kind == "tags" else [v] for v in values}
    folded = {value: {fold(value), *map(fold, own)} for value, own in parts.items()}
    known, whole = set[str]().union(*folded.values()), fold(condition.value)
    spellings = ([whole], [whole.removeprefix("=").strip()], list(map(fold, whole.split(","))))
    named = next((names for names in spellings if known.issuperset(names)), None)
    hint = None
    if named is None:
        named = spellings[-1]
        odd = next(name for name in condition.value.split(",") if fold(name) not in known)
        # To look through many for a near one would take longer than the search.
        offered = list(chain(*parts.values())) if len(parts) <= _MOST_SUGGESTED else []
        hint = f"No {field.name} is {odd.strip()!r}.{suggestion(odd, offered)}"
    return [v for v in values if folded[v].isdisjoint(named) != (condition.operator == "=")], hint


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


def select_values(
    snapshot: Snapshot, field: str, values: list[str], min_confidence: float
) -> Selection:
    predictor = snapshot.predictors.by_field.get(field)
    with snapshot.catalog() as catalog:
        given = snapshot.mask_of(catalog.labels.images_with(field, values))
        if predictor is None:
            return Selection.certain(given)
        labelled = snapshot.mask_of(catalog.labels.images_with_any(field))
    wanted = np.isin(predictor.classes, values)
    guesses = snapshot.all_guesses(field)
    likely = wanted[guesses.classes[:, 0]] & guesses.sure(min_confidence)
    degree = np.where(labelled, given, guesses.expected(wanted))
    return Selection(np.where(labelled, given, likely), degree.astype(np.float32))
