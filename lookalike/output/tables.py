"""Writes tables that a spreadsheet shows as text, and that `learn` reads back."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from indexer.access.names import is_url, key_of
from indexer.aliases import StrPath
from indexer.errors import InputError
from indexer.labels.listing import Label, list_labels, plain_spellings
from indexer.media.images import path_of
from indexer.store.snapshot import Snapshot
from lookalike.output.destinations import replacing
from lookalike.output.pages import Result
from lookalike.output.text import printable
from search.results import Hit

if TYPE_CHECKING:
    from indexer.labels.train.suspects import Suspect

HITS_MARK = "\ufeffquery,rank,path,"

_HIT_COLUMNS = (
    "path verdict relation score inliers copy mirrored confirmed page time key id shard".split()
)
_SUSPECT_COLUMNS = "path field given suggested reason score key id".split()
_FORMULA = re.compile(r"'*[-=+@\t\r]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell


def path_cell(path: str, table: str) -> str:
    """Relative to the table where the image lies beside or under it, so both can move together."""
    if key_of(path) is not None or is_url(path):
        return path
    if re.search(r"[\ud800-\udfff\r\n]", path):  # bytes that no table can hold
        return Path(path).as_uri()
    relative = path.removeprefix(os.path.join(os.path.dirname(os.path.realpath(table)), ""))
    return os.path.join(".", relative) if re.match(r"[-=+@'~\s]|file:", relative) else relative


def write_labels(path: str, snapshot: Snapshot, paths: Sequence[str], predicted: bool) -> int:
    """Predictions get columns of their own, so that they never pass for given labels."""
    images = list_labels(snapshot, paths)
    if not (fields := snapshot.fields):
        raise InputError("The index has no labels to export. Add some with 'lookalike learn'.")
    names = [field.name for field in fields]
    guessed = [field.name for field in fields if predicted and field.kind == "category"]
    extra = [f"{name} ({part})" for name in guessed for part in ("predicted", "confidence")]
    count, plain = 0, plain_spellings(snapshot)
    csv.writer(header := io.StringIO()).writerow(map(as_text, ["path", *names, *extra]))
    # The byte-order mark tells Excel that the file is UTF-8.
    with replacing(path, ".csv", f"\ufeff{header.getvalue()}", "utf-8-sig") as file:
        file.write(header.getvalue())
        writer = csv.writer(file)
        for image in images:
            cells = [
                plain.get((image.id, name)) or _cells(image.labels.get(name), "given")[0]
                for name in names
            ]
            cells += [c for name in guessed for c in _cells(image.labels.get(name), "predicted")]
            if any(cells):
                writer.writerow([path_cell(image.path, path), *map(as_text, cells)])
                count += 1
    return count


def write_hits(path: StrPath, results: Iterable[Result]) -> None:
    """Write a table with a row for each hit. A query with no hit has a row that says so."""
    with replacing(path, ".csv", HITS_MARK, "utf-8-sig") as file:
        csv.writer(file).writerows(hit_rows(results))


def hit_rows(results: Iterable[Result]) -> Iterator[Iterable[str]]:
    queries: list[tuple[str, Sequence[Hit]]] = [
        (
            getattr(r.hits, "query", None)
            or ("" if r.query is None else path_of(r.query) or f"query {n}"),
            r.hits,
        )
        for n, r in enumerate(results, 1)
    ]
    fields = list(dict.fromkeys(name for _, hits in queries for hit in hits for name in hit.labels))
    taken = {name.casefold() for name in ("query", "rank", *_HIT_COLUMNS)}
    headings = [f"{name} (label)" if name.casefold() in taken else name for name in fields]
    yield map(as_text, ["query", "rank", *_HIT_COLUMNS, *headings])
    for query, hits in queries:
        rows: list[list[object]] = [
            [rank, *(getattr(hit, name) for name in _HIT_COLUMNS)]
            + [hit.labels[name].value if name in hit.labels else None for name in fields]
            for rank, hit in enumerate(hits, 1)
        ]
        for row in rows or [[None] * (1 + len(_HIT_COLUMNS) + len(fields))]:
            yield map(_shown, [query, *row])


def write_suspects(path: StrPath, suspects: Sequence["Suspect"]) -> None:
    with replacing(path, ".csv", "\ufeff" + ",".join(_SUSPECT_COLUMNS), "utf-8-sig") as file:
        csv.writer(file).writerow(_SUSPECT_COLUMNS)
        rows = ([_shown(getattr(each, name)) for name in _SUSPECT_COLUMNS] for each in suspects)
        csv.writer(file).writerows(rows)


def _shown(value: object) -> str:
    text = str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)
    return as_text(printable(text)) if isinstance(value, str) else text


def _cells(label: Label | None, source: str) -> tuple[str, str]:
    return (label.value, str(label.confidence)) if label and label.source == source else ("", "")
