"""Reads the tables that users supply, as spreadsheets really save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from indexer.errors import InputError
from indexer.values import KIND_WORDS, read_column, read_number

PATH_COLUMNS = ("path", "file", "filename", "file name", "filepath", "file_name", "image")
MOST_BYTES = 500_000_000

_DELIMITERS = ",;\t|"
_HEADER_LINES = 30
_YES_NO = {"yes": "1", "y": "1", "true": "1", "x": "1", "no": "0", "n": "0", "false": "0", "": "0"}
# What an export puts before a cell that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?='*[-=+@])")


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line number
    comma_separated: bool


@dataclass(frozen=True)
class AttributeTable:
    field: str  # the heading over the categories
    categories: list[str]
    attributes: list[str]
    values: list[list[float]]  # a row a category


def tidy(text: str) -> str:
    return _GUARD.sub("", unicodedata.normalize("NFC", " ".join(text.split())))


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        if os.path.getsize(path) > MOST_BYTES:
            raise InputError(f"{path} is larger than {MOST_BYTES // 10**6} MB. Split it up.")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None


def read_labels(path: str | os.PathLike[str]) -> Table:
    """The first column of the result holds the paths."""
    table = _read(
        path,
        lambda cells: len(cells) > 1 and any(cell.casefold() in PATH_COLUMNS for cell in cells),
        "has no header with a 'path' column and at least one more. Begin it like: path,category",
    )
    return _led_by(table, PATH_COLUMNS)


def _led_by(table: Table, names: Sequence[str]) -> Table:
    """With the column of the first of these names, if there is one, moved to the front."""
    folded = [column.casefold() for column in table.columns]
    first = next((folded.index(name) for name in names if name in folded), 0)
    order = [first, *(number for number in range(len(folded)) if number != first)]
    rows = [(line, [cells[number] for number in order]) for line, cells in table.rows]
    return Table(table.source, [table.columns[n] for n in order], rows, table.comma_separated)


def read_attributes(path: str | os.PathLike[str]) -> AttributeTable:
    """Cells are numbers or yes and no. A column of other words becomes one attribute a word."""
    table = _read(
        path,
        lambda cells: sum(map(bool, cells)) > 1 and sum(map(bool, cells)) >= 0.8 * len(cells),
        "has no header. Begin it like: category,has_stripes,can_fly",
        keep_unnamed_first=True,
    )
    firsts = [tidy(cells[0]) for _, cells in table.rows]
    if len(set(firsts)) < len(firsts) or "category" in map(str.casefold, table.columns):
        table = _led_by(table, (*KIND_WORDS, "name"))
    described: dict[str, tuple[int, list[str]]] = {}
    for line, (name, *cells) in table.rows:
        cells = list(map(tidy, cells))
        if not tidy(name) or described.setdefault(tidy(name), (line, cells))[1] != cells:
            raise InputError(
                f"Line {line} of {path} names no category, or one that is described differently "
                "above. Give each category one row."
            )
    columns: dict[str, list[float]] = {}
    for number, name in enumerate(table.columns[1:]):
        texts = [cells[number] for _, cells in described.values()]
        plain = [_YES_NO.get(text.casefold(), text) for text in texts]
        kind, meaning = read_column(name, plain, table.comma_separated)
        numbers = sum(read_number(text) is not None for text in texts)
        if kind is None and numbers <= len(texts) / 2:
            for word in dict.fromkeys(filter(None, texts)):
                columns[f"{name}::{word}"] = [float(text == word) for text in texts]
        elif bad := next(
            (text for text in plain if meaning.get(text, read_number(text)) is None), None
        ):
            raise InputError(f"In {path}, the column {name!r} holds {bad!r}. Write a number.")
        elif "" in texts and set(meaning.values()) - {0, 1}:
            blank = list(described)[texts.index("")]
            raise InputError(f"In {path}, {blank!r} has no {name!r}. Write a number, or 0.")
        else:
            columns[name] = [meaning[text] or 0.0 for text in plain]
    values = np.array(list(columns.values())).T
    if len(described) < 2 or not np.isfinite(values).all() or not np.ptp(values, axis=0).any():
        raise InputError(f"{path} must describe at least two categories that differ, in numbers.")
    return AttributeTable(table.columns[0], list(described), list(columns), values.tolist())


def read_names(path: str | os.PathLike[str]) -> list[str]:
    """One name a line."""
    names = [name for line in read_text(path).splitlines() if (name := tidy(line).strip('"'))]
    if not names:
        raise InputError(f"{path} lists no categories. Write one on each line.")
    return names


def _read(
    path: str | os.PathLike[str],
    is_header: Callable[[list[str]], bool],
    complaint: str,
    keep_unnamed_first: bool = False,
) -> Table:
    lines = io.StringIO(read_text(path)).readlines()
    start, delimiter = _find_header(lines, is_header) or (None, ",")
    if start is None:
        raise InputError(f"{path} {complaint}")
    records = _records(path, lines, start, delimiter)
    header = list(map(tidy, next(records)[1]))
    if keep_unnamed_first and not header[0]:
        header[0] = "category"
    named = [number for number, name in enumerate(header) if name]
    folded = [header[number].casefold() for number in named]
    if twice := next((name for name in folded if folded.count(name) > 1), None):
        raise InputError(f"{path} has two columns named {twice!r}. Rename one.")
    rows = []
    for line, cells in records:
        cells += [""] * (len(header) - len(cells))
        # Unnamed columns on the left are row numbers; on the right, a cell that spilled over.
        if any(cell.strip() for n, cell in enumerate(cells) if n > named[0] and n not in named):
            raise InputError(
                f"Line {line} of {path} has a cell under no heading. "
                f"Name its column, or put quotes around a value that contains {delimiter!r}."
            )
        kept = [cells[number] for number in named]
        if any(map(str.strip, kept)) and list(map(tidy, cells[: len(header)])) != header:
            rows.append((line, kept))
    if not rows:
        raise InputError(f"{path} has a header but no rows. Add a row for each image.")
    return Table(str(path), [header[number] for number in named], rows, delimiter == ",")


def _find_header(
    lines: list[str], is_header: Callable[[list[str]], bool]
) -> tuple[int, str] | None:
    """The first likely line that is as wide as the table under it, which a title is not."""

    def cells(number: int, delimiter: str) -> list[str]:
        line = lines[number][: csv.field_size_limit()]
        return list(
            map(tidy, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        )

    top = [number for number, line in enumerate(lines[:_HEADER_LINES]) if line.strip()]
    likely = [(n, d) for n in top for d in _DELIMITERS if is_header(_trimmed(cells(n, d)))]
    # A heading that we know outranks a title that happens to hold a comma.
    known = {*PATH_COLUMNS, *KIND_WORDS, "name"}
    likely.sort(key=lambda place: not known & {cell.casefold() for cell in cells(*place)})
    for number, delimiter in likely:
        below = [sum(map(bool, cells(n, delimiter))) for n in top if n > number]
        if len(cells(number, delimiter)) >= np.median(below or [0]) > 1 or len(likely) == 1:
            return number, delimiter
    return likely[0] if likely else None


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _records(
    path: str | os.PathLike[str], lines: list[str], start: int, delimiter: str
) -> Iterator[tuple[int, list[str]]]:
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        yield from lines[start:]
        ended = True

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True)
    line = start + 1
    try:
        for cells in reader:
            if ended:  # The reader ran off the end inside a cell.
                raise csv.Error
            yield line, cells
            line = start + reader.line_num + 1
    except csv.Error:
        raise InputError(f"Line {line} of {path} opens a quote and does not close it.") from None
