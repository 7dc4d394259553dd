"""The cells of a table of labels, or of a folder of categories, by column and image."""

import os
import re
from array import array
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial

from indexer.access.names import separator_in, source_name
from indexer.errors import InputError
from indexer.labels.naming import ImageFinder
from indexer.labels.records import FOLDER_FIELD
from indexer.store.catalog import Catalog
from indexer.tables import Table, tidy

MOST_UNKNOWN = 100_000  # rows that are listed; a table may hold millions that the index lacks

_NOTHING = {"", "-", "?", "n/a", "#n/a"}
_EXPORTED_GUESS = re.compile(r"(.*) \((?:predicted|confidence)\)")
_CELL_END = b"\xff"  # UTF-8 never holds this byte.


@dataclass(frozen=True)
class Cells:
    """A column is unpacked when it is called for, by image id and without its empty cells."""

    columns: dict[str, Callable[[], dict[int, str]]]
    unknown: Sequence[str] = ()  # paths that are not in the index
    notes: Sequence[str] = ()
    comma_separated: bool = True
    tagged: Collection[str] = ()  # the columns that are known to hold tags


def cells_of_table(catalog: Catalog, table: Table) -> Cells:
    """The rows are kept packed, so that they take no more memory than they do disk."""
    finder = ImageFinder(catalog, os.path.dirname(os.path.abspath(table.source)))
    find = finder.find_key if table.columns[0].casefold() == "key" else finder.find
    ids, lines, packed = array("q"), array("q"), [bytearray() for _ in table.columns[1:]]
    unknown, unknown_count = [], 0
    for line, (path, *cells) in table.rows:
        if (id_ := find(path)) is None:
            unknown_count += 1
            if unknown_count <= MOST_UNKNOWN:
                unknown.append(path.strip() or f"(no path on line {line})")
            continue
        ids.append(id_)
        lines.append(line)
        for column, value in zip(packed, map(tidy, cells), strict=True):
            column += _CELL_END if value.casefold() in _NOTHING else value.encode() + _CELL_END
    notes = finder.notes()
    if not ids:
        raise InputError(
            f"None of the {unknown_count} rows of {table.source} names an indexed image. The first "
            f"is {unknown[0]!r}, looked for from {finder.base}. "
            + (notes[0] if notes else "Index that folder, or correct the paths.")
        )
    if unknown_count > MOST_UNKNOWN:
        notes.append(f"In all, {unknown_count:,} rows named no indexed image.")

    def unpack(name: str, column: bytearray) -> dict[int, str]:
        values: dict[int, str] = {}
        start = 0
        for id_, line in zip(ids, lines, strict=True):
            end = column.index(_CELL_END, start)
            value, start = column[start:end].decode(), end + 1
            if value and (earlier := values.setdefault(id_, value)).casefold() != value.casefold():
                [image] = catalog.images_with("id", [id_])
                raise InputError(
                    f"Line {line} of {table.source} gives {image.file.path} the {name} "
                    f"{value!r}, but an earlier line gives it {earlier!r}. Keep one of them."
                )
        return values

    columns: dict[str, Callable[[], dict[int, str]]] = {
        name: partial(unpack, name, column)
        for name, column in zip(table.columns[1:], packed, strict=True)
        if len(column) > len(ids) and not _is_exported_guess(name, table)
    }
    if not columns:
        raise InputError(f"{table.source} has no labels for indexed images. Fill in its cells.")
    return Cells(columns, unknown, notes, table.comma_separated)


def _is_exported_guess(name: str, table: Table) -> bool:
    guess = _EXPORTED_GUESS.fullmatch(name)
    return guess is not None and guess[1] in table.columns


def cells_of_folder(catalog: Catalog, folder: str) -> Cells:
    """Each subfolder's name is the category of all the images in it."""
    folder = source_name(folder)
    column = {}
    for image in catalog.images_under(folder):
        separator = separator_in(folder)
        name, *rest = image.file.path.removeprefix(folder).lstrip(separator).split(separator)
        if rest:
            column[image.id] = tidy(os.fsencode(name).decode(errors="replace"))
    if not column:
        raise InputError(
            f"No indexed image lies in a subfolder of {folder}. "
            "Index it first, and name the folder that holds one subfolder for each category."
        )
    return Cells({FOLDER_FIELD: column.copy})
