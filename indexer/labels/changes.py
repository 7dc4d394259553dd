"""Changes to the labels of single images, which wait for a writer's commit."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from indexer.errors import InputError
from indexer.labels.given import enter_column, established_spellings, require_field_name
from indexer.labels.records import cell_of, is_tags
from indexer.store.labels import Field, Given, LabelStore
from indexer.tables import MOST_COLUMNS, tidy
from indexer.tags import cell_of_tags
from indexer.values import fold, is_named_as_code, read_column

# A field's first labels may mislead as to its kind. Past so many it stays as it is, so that
# one more label never costs a pass over them all.
_SETTLED_LABELS = 2000


class Change(NamedTuple):
    cells: dict[str, str]  # by field; an empty one removes the label
    replaces_all: bool


class LabelChanges:
    def __init__(self, store: LabelStore) -> None:
        self._store = store
        self._fields = {field.name.casefold(): field for field in store.fields()}
        self._spelling = {folded: field.name for folded, field in self._fields.items()}
        self._tagged: set[str] = set()
        self._not_words: set[str] = set()  # fields that were given other values than strings
        self.by_path: dict[str, Change] = {}

    def note(self, path: str, labels: Mapping[str, object], replaces_all: bool) -> None:
        """All that could be refused is refused here, and so cannot spoil the commit."""
        if not hasattr(labels, "items"):
            raise InputError(f"The labels are a {type(labels).__name__}. Give a mapping.")
        values = {self._name(name): value for name, value in labels.items()}
        if len({*self._spelling, *map(str.casefold, values)}) > MOST_COLUMNS:
            raise InputError(f"An index can have {MOST_COLUMNS:,} fields. Use fewer.")
        cells = {name: tidy(cell_of(value)) for name, value in values.items()}
        for name, value in values.items():
            if (field := self._fields.get(name.casefold())) and is_tags(value):
                self._require_room_for_tags(field)
            elif field:
                _number_in(field, cells[name])
        for name, value in values.items():
            self._spelling.setdefault(name.casefold(), name)
            if is_tags(value):
                self._tagged.add(name)
            elif cells[name] and not isinstance(value, str):
                self._not_words.add(name)
        earlier = Change({}, True) if replaces_all else self.by_path.get(path, Change({}, False))
        self.by_path[path] = earlier._replace(cells=earlier.cells | cells)

    def enter(self, id_of: Mapping[str, int]) -> None:
        changes = {id_of[path]: change for path, change in self.by_path.items()}
        self._store.drop_all([id_ for id_, change in changes.items() if change.replaces_all])
        columns: dict[str, dict[int, str]] = defaultdict(dict)
        for id_, change in changes.items():
            for name, cell in change.cells.items():
                columns[name][id_] = cell
        for name, column in columns.items():
            self._store.drop_labels(name, list(column))
            if filled := {id_: cell for id_, cell in column.items() if cell}:
                self._enter(name, filled)

    def _name(self, given: object) -> str:
        if not isinstance(given, str):
            raise InputError(f"{given!r} cannot name a field. Give a string.")
        require_field_name(name := " ".join(tidy(cell_of(given)).split()))
        return self._spelling.get(name.casefold(), name)

    def _require_room_for_tags(self, field: Field) -> None:
        """One list must not change what a field of numbers, or a large one, means."""
        is_fixed = field.kind in ("number", "date") or self._is_settled(field)
        if field.kind != "tags" and is_fixed:
            raise InputError(
                f"{field.name} holds one value for each image, and not a list. Give one, or first "
                f"run 'lookalike learn --tags {field.name}'."
            )

    def _is_settled(self, field: Field) -> bool:
        return self._store.has_more(field.name, _SETTLED_LABELS)

    def _is_in_doubt(self, field: Field, column: dict[int, str]) -> bool:
        """Whether its kind should be decided again, with these labels."""
        if field.kind == "text":
            is_code = is_named_as_code(field.name) and field.name not in self._not_words
            return not is_code and not self._is_settled(field)
        numbers = [_number_in(field, cell) for cell in column.values()]
        if field.kind not in ("number", "date") or None not in numbers or self._is_settled(field):
            return False
        numbers += (label.number for label in self._store.of_field(field.name))
        return numbers.count(None) > len(numbers) / 2

    def _enter(self, name: str, column: dict[int, str]) -> None:
        store, field = self._store, self._fields.get(name.casefold(), Field(name, "text"))
        if name in self._tagged and field.kind != "tags":
            whole = {each.image: cell_of_tags([each.value]) for each in store.of_field(name)}
            enter_column(store, replace(field, kind="tags", learned=None), whole | column)
            return
        if self._is_in_doubt(field, column):
            with suppress(InputError):  # If it can be read in two ways, it stays as it is.
                enter_column(store, replace(field, kind="text"), dict(column))
                return
        if field.kind == "category":
            spelling = established_spellings(store.values(name), column.values())
            column = {id_: spelling[fold(cell)] for id_, cell in column.items()}
        numbers = {cell: _number_in(field, cell) for cell in set(column.values())}
        store.set_field(field)
        store.set_labels(Given(id_, name, cell, numbers[cell]) for id_, cell in column.items())


def _number_in(field: Field, cell: str) -> float | None:
    if not cell or field.kind not in ("number", "date"):
        return None
    return read_column(field.name, [cell], True, field.kind)[1][cell]
