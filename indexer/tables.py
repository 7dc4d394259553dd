"""Reads the tables that users supply, as spreadsheets really save them."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from indexer.arrays import StrPath
from indexer.errors import InputError
from indexer.values import KIND_WORDS

PATH_COLUMNS = ("path", "file", "filename", "file name", "filepath", "file_name", "image")
MOST_BYTES = 500_000_000

_DELIMITERS = ",;\t|"
_HEADER_LINES = 30
# What an export puts before a cell that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?='*[-=+@])")
_Test = Callable[[list[str]], bool]  # of the cells of a line


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: list[tuple[int, list[str]]]  # each with its line number
    comma_separated: bool


def tidy(text: str) -> str:
    return _GUARD.sub("", unicodedata.normalize("NFC", " ".join(text.split())))


def read_text(path: StrPath) -> str:
    try:
        if os.path.getsize(path) > MOST_BYTES:
            raise InputError(f"{path} is larger than {MOST_BYTES // 10**6} MB. Split it up.")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, or 'CSV UTF-8'.") from None


def read_image_table(path: StrPath) -> Table:
    """The first column of the result holds the paths."""
    table = read_table(
        path,
        lambda cells: len(cells) > 1 and any(cell.casefold() in PATH_COLUMNS for cell in cells),
        "has no header with a 'path' column and at least one more. Begin it like: path,category",
    )
    return led_by(table, PATH_COLUMNS)


def led_by(table: Table, names: Sequence[str]) -> Table:
    """With the column of the first of these names, if there is one, moved to the front."""
    folded = [column.casefold() for column in table.columns]
    first = next((folded.index(name) for name in names if name in folded), 0)
    order = [first, *(number for number in range(len(folded)) if number != first)]
    rows = [(line, [cells[number] for number in order]) for line, cells in table.rows]
    return Table(table.source, [table.columns[n] for n in order], rows, table.comma_separated)


def read_names(path: StrPath) -> list[str]:
    """One name a line."""
    names = [name for line in read_text(path).splitlines() if (name := tidy(line).strip('"'))]
    if not names:
        raise InputError(f"{path} lists no categories. Write one on each line.")
    return names


def path_spellings() -> Iterator[Callable[[str], str]]:
    """The cell as it stands comes first, since a name may really hold spaces or backslashes."""

    def loose(cell: str) -> str:
        cell = cell.strip()
        if cell.startswith("file://"):
            return unquote(cell.removeprefix("file://"), errors="surrogateescape")
        return os.path.expanduser(cell.replace("\\", "/"))

    yield str
    yield loose
    yield lambda cell: unicodedata.normalize("NFC", loose(cell))
    yield lambda cell: unicodedata.normalize("NFD", loose(cell))


def read_table(
    path: StrPath, is_header: _Test, complaint: str, keep_unnamed_first: bool = False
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


def _find_header(lines: list[str], is_header: _Test) -> tuple[int, str] | None:
    """The first likely line that is as wide as the table under it, which a title is not."""

    def cells(number: int, delimiter: str) -> list[str]:
        line = lines[number][: csv.field_size_limit()]
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        return list(map(tidy, next(reader, [])))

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
    path: StrPath, lines: list[str], start: int, delimiter: str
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
