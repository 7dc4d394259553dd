"""Tells which images belong together, for a search that gives one hit for each value of a field."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from indexer.arrays import Bools, Ints
from indexer.errors import InputError
from indexer.labels.listing import Label, labels_of
from indexer.store.snapshot import Snapshot
from indexer.values import fold
from search.filters.labels import select_values

Group = str | int  # a value, or the id of an image that has none and so stands alone


def value_in(labels: Mapping[str, Label], field: str, min_confidence: float) -> str | None:
    """As for a condition, a guess counts only if it is sure enough."""
    label = next((label for name, label in labels.items() if fold(name) == fold(field)), None)
    return label.value if label and label.confidence >= min_confidence else None


@dataclass(frozen=True)
class Groups:
    snapshot: Snapshot
    field: str
    min_confidence: float

    @classmethod
    def by(cls, snapshot: Snapshot, name: str, min_confidence: float) -> "Groups | None":
        """None if the index has no such field."""
        for field in (field for field in snapshot.fields if fold(field.name) == fold(name)):
            if field.kind == "tags":
                raise InputError(f"An image can have several {field.name}. Group by another field.")
            return cls(snapshot, field.name, min_confidence)
        return None

    def of(self, positions: Ints) -> list[Group]:
        ids = self.snapshot.ids[positions].tolist()
        labels = labels_of(self.snapshot, ids, positions)
        values = (value_in(own, self.field, self.min_confidence) for own in labels)
        return [value or id_ for value, id_ in zip(values, ids, strict=True)]

    def without(self, allowed: Bools, groups: Collection[Group]) -> Bools:
        values = [group for group in groups if isinstance(group, str)]
        lone = self.snapshot.mask_of([group for group in groups if isinstance(group, int)])
        members = select_values(self.snapshot, self.field, values, self.min_confidence).passes
        return allowed & ~members & ~lone
