"""Browsing: the files in order, and how many have each label."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from indexer.arrays import Bools, Ints
from indexer.store.snapshot import Snapshot
from indexer.tags import tags_in
from indexer.values import fold
from search.filters.built_in import CONTAINS
from search.filters.conditions import Condition
from search.filters.where import select


def _meeting(snapshot: Snapshot, where: Sequence[Condition], min_confidence: float) -> Bools:
    """One position for each file that meets the conditions."""
    selections = select(snapshot, where, min_confidence)
    return np.asarray(np.all([snapshot.leads, *(s.passes for s in selections)], axis=0))


def in_path_order(snapshot: Snapshot, where: Sequence[Condition], min_confidence: float) -> Ints:
    def compute() -> Ints:
        with snapshot.catalog() as catalog:
            positions = snapshot.positions_of(catalog.ids_by_path())
        return positions[positions >= 0]

    positions = snapshot.remember("path order", compute)
    return positions[_meeting(snapshot, where, min_confidence)[positions]]


def count_facets(
    snapshot: Snapshot, where: Sequence[Condition], min_confidence: float
) -> dict[str, dict[str, int]]:
    """What each choice would leave, the commonest first. A field's own conditions do not count."""
    with snapshot.catalog() as catalog:
        detectors = catalog.detectors.names()
    facets = {}
    for name in [field.name for field in snapshot.fields if field.kind in ("category", "tags")]:
        rest = [condition for condition in where if fold(condition.field) != fold(name)]
        others = _meeting(snapshot, rest, min_confidence)
        values, numbers = _values(snapshot, name, min_confidence)
        counts = np.bincount(numbers[others] + 1, minlength=len(values) + 1)[1:]
        found = {values[n]: int(counts[n]) for n in np.flatnonzero(counts)}
        is_tags = any(field.name == name and field.kind == "tags" for field in snapshot.fields)
        facets[name] = dict((_by_tag(found) if is_tags else Counter(found)).most_common())
    if detectors and CONTAINS not in map(fold, facets):
        rest = [c for c in where if fold(c.field) != CONTAINS]
        met = {name: [*rest, Condition(CONTAINS, "=", name)] for name in detectors}
        facets[CONTAINS] = {n: int(_meeting(snapshot, met[n], min_confidence).sum()) for n in met}
    return facets


def _by_tag(cells: dict[str, int]) -> Counter[str]:
    counts, spelling = Counter[str](), dict[str, str]()
    for cell, count in cells.items():
        for tag in tags_in(cell):
            counts[spelling.setdefault(fold(tag), tag)] += count
    return counts


def _values(snapshot: Snapshot, name: str, min_confidence: float) -> tuple[list[str], Ints]:
    """A field's values, and the number of each position's, or -1."""

    def compute() -> tuple[list[str], Ints]:
        numbers, number_of = np.full(len(snapshot.live), -1), {}
        if predictor := snapshot.predictors.by_field.get(name):
            guesses, number_of = snapshot.all_guesses(name), dict(predictor.number_of)
            sure = guesses.sure(min_confidence)
            numbers[sure] = guesses.classes[sure, 0]
        with snapshot.catalog() as catalog:
            given = catalog.labels.of_field(name)
        positions = snapshot.positions_of([label.image for label in given])
        own = np.array([number_of.setdefault(label.value, len(number_of)) for label in given], int)
        numbers[positions[positions >= 0]] = own[positions >= 0]
        return list(number_of), numbers

    return snapshot.remember(("facet", name, min_confidence), compute)
