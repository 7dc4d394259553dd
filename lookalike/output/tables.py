"""Writes tables that a spreadsheet shows as text, and that `learn` reads back."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path

from indexer.errors import InputError
from indexer.labels.listing import Label, list_labels, plain_spellings
from indexer.store.snapshot import Snapshot
from lookalike.output.destinations import replacing

_FORMULA = re.compile(r"'*[-=+@\t\r]")
_NEGATIVE = re.compile(r"-\d+(\.\d+)?")


def as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from running the cell."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE.fullmatch(cell) else cell


def path_cell(path: str, table: str) -> str:
    """Relative to the table where the image lies beside or under it, so both can move together."""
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


def _cells(label: Label | None, source: str) -> tuple[str, str]:
    return (label.value, str(label.confidence)) if label and label.source == source else ("", "")
