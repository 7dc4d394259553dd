"""Enters a table's labels in the catalog: which images they name, and what kind each field is."""

import os
import re
import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from indexer.errors import InputError
from indexer.store.catalog import Catalog
from indexer.store.labels import Field, Given, LabelStore
from indexer.tables import Table, path_spellings, tidy
from indexer.values import KIND_WORDS, Kind, read_column, words_of

FOLDER_FIELD = "category"

_CATEGORY_WORDS = {*KIND_WORDS, "categories", "subcategory", "subject", "colour", "color", "group"}
_TEXT_WORDS = {"title", "description", "caption", "note", "notes", "comment", "url", "id", "sku"}
_MOST_DISTINCT, _FEW_DISTINCT = 0.6, 0.05  # of a column's cells, for it to be a category
_LONGEST_NAME = 3  # words; longer values are sentences
_NOTHING = {"", "-", "\u2013", "\u2014", "?", "n/a", "#n/a", "nan", "null"}
_EXPORTED_GUESS = re.compile(r"(.*) \((?:predicted|confidence)\)")


@dataclass(frozen=True)
class Cells:
    """A table by column and image id. Empty cells are left out."""

    columns: dict[str, dict[int, str]]
    unknown: list[str]  # paths that are not in the index
    comma_separated: bool = True


def cells_of_table(catalog: Catalog, table: Table) -> Cells:
    base = os.path.dirname(os.path.abspath(table.source))
    id_of = _find_images(catalog, base, {cells[0] for _, cells in table.rows})
    missing = ((line, cells[0]) for line, cells in table.rows if cells[0] not in id_of)
    unknown = [path.strip() or f"(no path on line {line})" for line, path in missing]
    if not id_of:
        raise InputError(
            f"None of the {len(unknown)} rows of {table.source} names an indexed image. The first "
            f"is {unknown[0]!r}, looked for from {base}. Index that folder, or correct the paths."
        )
    columns: dict[str, dict[int, str]] = {name: {} for name in table.columns[1:]}
    for line, (path, *cells) in table.rows:
        for (name, column), value in zip(columns.items(), map(tidy, cells), strict=True):
            if path in id_of and value.casefold() not in _NOTHING:
                earlier = column.setdefault(id_of[path], value)
                if earlier.casefold() != value.casefold():
                    raise InputError(
                        f"Line {line} of {table.source} gives {path.strip()} the {name} "
                        f"{value!r}, but an earlier line gives it {earlier!r}. Keep one of them."
                    )
    for name in list(columns):  # An export's guesses are not labels.
        if (guess := _EXPORTED_GUESS.fullmatch(name)) and guess[1] in table.columns:
            del columns[name]
    if not any(columns.values()):
        raise InputError(f"{table.source} has no labels for indexed images. Fill in its cells.")
    return Cells({name: c for name, c in columns.items() if c}, unknown, table.comma_separated)


def cells_of_folder(catalog: Catalog, folder: str) -> Cells:
    """Each subfolder's name is the category of all the images in it."""
    folder = os.path.realpath(folder)
    column = {}
    for image in catalog.images_under(folder):
        name, *rest = os.path.relpath(image.file.path, folder).split(os.sep)
        if rest:
            column[image.id] = tidy(os.fsencode(name).decode(errors="replace"))
    if not column:
        raise InputError(
            f"No indexed image lies in a subfolder of {folder}. "
            "Index it first, and name the folder that holds one subfolder for each category."
        )
    return Cells({FOLDER_FIELD: column}, [])


def enter(store: LabelStore, cells: Cells, learned: Mapping[str, bool]) -> list[Field]:
    """Add the labels to those of earlier tables, and return the fields that they are of.

    `learned` says, by folded name, which fields the user wants learned or only stored.
    """
    known = {field.name.casefold(): field for field in store.fields()}
    entered = []
    for name, column in cells.columns.items():
        if bad := re.search(r"[=<>~]|!$", name):
            raise InputError(f"A filter could not name the column {name!r}. Drop its {bad[0]!r}.")
        field = known.get(name.casefold()) or Field(name, "text")
        wanted = learned.get(name.casefold(), field.learned)
        earlier = store.of_field(field.name)
        kind, given = _interpret(field, column, earlier, wanted, cells.comma_separated)
        entered.append(replace(field, kind=kind, learned=wanted))
        store.set_field(entered[-1])
        store.set_labels(given)
    return entered


def _interpret(
    field: Field, column: dict[int, str], earlier: list[Given], learned: bool | None, commas: bool
) -> tuple[Kind, list[Given]]:
    texts = {label.image: label.value for label in earlier} | column
    words = set(words_of(field.name))
    named_category = bool(words & _CATEGORY_WORDS) and not words & {"date", "count", "number"}
    if learned is None and field.kind == "category":
        learned = True
    if not (named_category if learned is None else learned):
        kind, numbers = _numbers(field, texts, earlier, commas)
        if kind:
            return kind, [Given(i, field.name, text, numbers[i]) for i, text in texts.items()]
    spelling = _spellings([label.value for label in earlier], list(column.values()))
    if learned is None:
        distinct = len(spelling) / len(texts)
        wordy = statistics.median(len(text.split()) for text in spelling) > _LONGEST_NAME
        if named_category:
            learned = not (wordy or words & _TEXT_WORDS - {"id"}) or distinct <= _MOST_DISTINCT
        else:
            most = _FEW_DISTINCT if wordy or words & _TEXT_WORDS else _MOST_DISTINCT
            learned = distinct <= most
    values = {i: spelling[text.casefold()] for i, text in texts.items()} if learned else texts
    given = [Given(image, field.name, value, None) for image, value in values.items()]
    return "category" if learned else "text", given


def _numbers(
    field: Field, texts: dict[int, str], earlier: list[Given], commas: bool
) -> tuple[Kind | None, dict[int, float | None]]:
    """Earlier cells were read by their own table's conventions, and keep their meaning."""
    known = field.kind if field.kind in ("number", "date") else None
    numbers = {g.image: g.number for g in earlier if known and texts[g.image] == g.value}
    unread = {image: text for image, text in texts.items() if image not in numbers}
    kind, meaning = read_column(field.name, list(unread.values()), commas, known)
    numbers |= {image: meaning.get(text) for image, text in unread.items()}
    mostly = sum(number is not None for number in numbers.values()) >= len(numbers) / 2
    return (known or kind) if mostly else None, numbers


def _spellings(earlier: Sequence[str], new: Sequence[str]) -> dict[str, str]:
    """One spelling for values that differ only in case: the established, or else the commonest."""
    spelling: dict[str, str] = {}
    for texts in (earlier, new):
        for text, _ in Counter(texts).most_common():
            spelling.setdefault(text.casefold(), text)
    return spelling


def _find_images(catalog: Catalog, base: str, written: set[str]) -> dict[str, int]:
    id_of: dict[str, int] = {}
    for spell in path_spellings():
        for resolve in (os.path.normpath, os.path.realpath):
            left = (cell for cell in written - id_of.keys() if cell.strip() and "\0" not in cell)
            path_of = {cell: resolve(os.path.join(base, spell(cell))) for cell in left}
            found = {
                name: image.id
                for column in ("target", "path")
                for image in catalog.images_with(column, path_of.values())
                for name in (image.file.real_path, image.file.path)
            }
            id_of |= {cell: found[path] for cell, path in path_of.items() if path in found}
    return id_of
