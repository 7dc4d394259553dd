"""Reads the tables that users supply, as spreadsheets really save them."""

import csv
import operator
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from urllib.parse import unquote

import numpy as np

from indexer.aliases import StrPath
from indexer.errors import InputError
from indexer.values import KIND_WORDS

PATH_COLUMNS = ("path", "file", "filename", "file name", "filepath", "file_name", "image")
NAMING_COLUMNS = (*PATH_COLUMNS, "key")  # In a table that has both, the key is a label.
MOST_BYTES = 500_000_000  # for a table that is taken a row at a time
MOST_BYTES_HELD = 50_000_000  # for a file whose cells are all in memory, at 20 times their size
MOST_COLUMNS = 1000  # in a table of images

_LONGEST_LINE = 1_000_000
_DELIMITERS = ",;\t|"
_HEADER_LINES = 30
# What an export puts before a cell that a spreadsheet would run as a formula.
_GUARD = re.compile(r"^'(?='*[-=+@])")
_Test = Callable[[list[str]], bool]  # of the cells of a line
Row = tuple[int, list[str]]  # a line number, and the cells


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[str]
    rows: Iterable[Row]  # They are read as they are taken, and so only once, unless `held`.
    comma_separated: bool

    def held(self) -> "Table":
        return replace(self, rows=list(self.rows))


def tidy(cell: str) -> str:
    """The cell as it was typed, less the spaces around it."""
    cell = unicodedata.normalize("NFC", cell.strip()).replace("\N{NO-BREAK SPACE}", " ")
    return _GUARD.sub("", cell) if cell.startswith("'") else cell


def read_lines(path: StrPath, most_bytes: int = MOST_BYTES_HELD) -> Iterator[str]:
    try:
        if os.path.getsize(path) > most_bytes:
            raise InputError(f"{path} is larger than {most_bytes // 10**6} MB. Split it up.")
        with open(path, encoding="utf-8-sig") as file:
            while line := file.readline(_LONGEST_LINE):
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"{path} has a line of a million characters. Shorten it.")
                yield line
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8, or 'CSV UTF-8'.") from None


def read_image_table(path: StrPath, most_bytes: int = MOST_BYTES) -> Table:
    """The first column of the result holds the paths."""
    table = read_table(
        path,
        lambda cells: len(cells) > 1 and any(cell.casefold() in NAMING_COLUMNS for cell in cells),
        "has no header with a 'path' column and at least one more. Begin it like: path,category",
        most_bytes,
    )
    if len(table.columns) > MOST_COLUMNS:
        raise InputError(f"{path} has more than {MOST_COLUMNS:,} columns. Split it up.")
    return led_by(table, NAMING_COLUMNS)


def led_by(table: Table, names: Sequence[str]) -> Table:
    """With the column of the first of these names, if there is one, moved to the front."""
    folded = [column.casefold() for column in table.columns]
    first = next((folded.index(name) for name in names if name in folded), 0)

    def moved(cells: list[str]) -> list[str]:
        return [cells[first], *cells[:first], *cells[first + 1 :]]

    rows = ((line, moved(cells)) for line, cells in table.rows)
    return replace(table, columns=moved(table.columns), rows=rows) if first else table


def read_names(path: StrPath) -> list[str]:
    """One name a line."""
    names = [name for line in read_lines(path) if (name := tidy(line).strip('"'))]
    if not names:
        raise InputError(f"{path} lists no categories. Write one on each line.")
    return names


def path_spellings(cell: str) -> list[str]:
    """The cell as it stands comes first, since a name may really hold spaces or backslashes."""
    if (loose := cell.strip()).startswith("file://"):
        loose = unquote(loose.removeprefix("file://"), errors="surrogateescape")
        loose = re.sub(r"^/(?=[A-Za-z]:)", "", loose)  # before a Windows drive
    else:
        loose = os.path.expanduser(loose.replace("\\", "/"))
    composed, decomposed = unicodedata.normalize("NFC", loose), unicodedata.normalize("NFD", loose)
    return list(dict.fromkeys([cell, loose, composed, decomposed]))


def read_table(
    path: StrPath,
    is_header: _Test,
    complaint: str,
    most_bytes: int = MOST_BYTES_HELD,
    keep_unnamed_first: bool = False,
) -> Table:
    lines = read_lines(path, most_bytes)
    top = list(islice(lines, _HEADER_LINES))
    start, delimiter = _find_header(top, is_header) or (None, ",")
    if start is None:
        raise InputError(f"{path} {complaint}")
    records = _records(path, chain(top[start:], lines), start, delimiter)
    header = [" ".join(tidy(cell).split()) for cell in next(records)[1]]
    if keep_unnamed_first and not header[0]:
        header[0] = "category"
    columns = list(filter(None, header))
    [(name, count)] = Counter(map(str.casefold, columns)).most_common(1)
    if count > 1:
        raise InputError(f"{path} has two columns named {name!r}. Rename one.")
    return Table(str(path), columns, _rows(path, header, records, delimiter), delimiter == ",")


def _rows(
    path: StrPath, header: list[str], records: Iterator[Row], delimiter: str
) -> Iterator[Row]:
    """The cells that lie under a heading, of the rows that are neither empty nor the header."""
    named = [number for number, name in enumerate(header) if name]
    # Unnamed columns on the left are row numbers; on the right, a cell that spilled over.
    gaps = [number for number, name in enumerate(header) if not name and number > named[0]]
    columns, any_row = [header[number] for number in named], False
    for line, cells in records:
        cells += [""] * (len(header) - len(cells))
        if "".join(cells[len(header) :] + [cells[number] for number in gaps]).strip():
            raise InputError(
                f"Line {line} of {path} has a cell under no heading. "
                f"Name its column, or put quotes around a value that contains {delimiter!r}."
            )
        kept = [cells[number] for number in named]
        if any(map(str.strip, kept)) and not all(map(operator.eq, map(tidy, kept), columns)):
            any_row = True
            yield line, kept
    if not any_row:
        raise InputError(f"{path} has a header but no rows. Add a row for each image.")


def _find_header(lines: list[str], is_header: _Test) -> tuple[int, str] | None:
    """The first likely line that is as wide as the table under it, which a title is not."""

    def cells(number: int, delimiter: str) -> list[str]:
        line = lines[number][: csv.field_size_limit()]
        reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
        return list(map(tidy, next(reader, [])))

    top = [number for number, line in enumerate(lines) if line.strip()]
    likely = [(n, d) for n in top for d in _DELIMITERS if is_header(_trimmed(cells(n, d)))]
    # A heading that we know outranks a title that happens to hold a comma.
    known = {*NAMING_COLUMNS, *KIND_WORDS, "name"}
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


def _records(path: StrPath, lines: Iterable[str], start: int, delimiter: str) -> Iterator[Row]:
    ended = False

    def feed() -> Iterator[str]:
        nonlocal ended
        yield from lines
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
        raise InputError(
            f"Line {line} of {path} opens a quote and does not close it, "
            f"or has a cell of more than {csv.field_size_limit():,} characters."
        ) from None
