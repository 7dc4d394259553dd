"""Labels that a program holds, as a mapping, rows or a DataFrame, in the form of a table."""

import csv
import math
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import date, datetime, time
from typing import Any

from indexer.errors import InputError
from indexer.tables import MOST_COLUMNS, NAMING_COLUMNS, Table, led_by
from indexer.tags import cell_of_tags

FOLDER_FIELD = "category"

# A mapping from images to their labels, rows, or a DataFrame of pandas, Polars or Arrow.
Records = Mapping[Any, Any] | Iterable[Any]

_SOURCE = "the labels"
_MISSING = ("NAType", "NaTType")  # pandas's own kinds of nothing
_ID = "id"


def is_tags(value: object) -> bool:
    is_array = getattr(value, "ndim", 1) > 0
    return isinstance(value, Collection) and not isinstance(value, str | bytes) and is_array


def cell_of(value: Any) -> str:
    """A value as a table would hold it. Nothing, as None or NaN, is an empty cell."""
    if isinstance(value, Mapping | bytes):
        raise InputError(
            f"A label cannot be a {type(value).__name__}. Give text, a number, a date, or a list "
            "of tags."
        )
    if is_tags(value):
        tags = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        text = cell_of_tags(map(cell_of, tags))
    elif value is None or type(value).__name__ in _MISSING or value != value:
        text = ""
    elif isinstance(value, datetime) and value.time() != time():
        text = value.isoformat()
    elif isinstance(value, date):
        text = value.isoformat()[:10]
    elif isinstance(value, float) and math.isfinite(value):
        text = str(value).removesuffix(".0")  # pandas turns whole numbers into floats.
    else:
        text = str(value).lower() if isinstance(value, bool) else str(value)
    if len(text) > csv.field_size_limit() or re.search(r"[\0\ud800-\udfff]", text):
        raise InputError(
            f"The label {text[:40]!r} is not plain text of up to {csv.field_size_limit():,} "
            "characters. Shorten it, or decode it properly."
        )
    return text


def table_of(records: Records) -> tuple[Table, set[str]]:
    """With the names of the columns that hold lists. The first column names the images."""
    rows = list(_rows(records))
    spelling: dict[str, str] = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        if spelling.setdefault(str(name).strip().casefold(), name) != name:
            raise InputError(f"There are two columns named {name!r} in {_SOURCE}. Rename one.")
    names = list(spelling.values())
    if len(names) < 2 or spelling.keys().isdisjoint([*NAMING_COLUMNS, _ID]):
        raise InputError(
            "Each row needs a 'path', a 'key' or an 'id', and at least one label. "
            "Write it like {'key': 'sku-1/front', 'colour': 'Red'}."
        )
    if len(names) > MOST_COLUMNS:
        raise InputError(f"There are more than {MOST_COLUMNS:,} columns in {_SOURCE}. Drop some.")
    lead = spelling[next(name for name in (*NAMING_COLUMNS, _ID) if name in spelling)]
    is_id = str(lead).strip().casefold() == _ID

    def cells(row: Mapping[Any, Any]) -> list[str]:
        return [_name_of(row.get(n), is_id) if n == lead else cell_of(row.get(n)) for n in names]

    columns = [" ".join(str(name).split()) for name in names]
    table = Table(_SOURCE, columns, enumerate(map(cells, rows), 1), comma_separated=True)
    listed = {name for row in rows for name, value in row.items() if is_tags(value)}
    tagged = {column for column, name in zip(columns, names, strict=True) if name in listed}
    return led_by(table, [*NAMING_COLUMNS, _ID]), tagged


def _name_of(image: object, is_id: bool) -> str:
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    return f"id:{cell_of(image)}" if is_id else cell_of(image)


def _rows(records: Any) -> Iterator[Mapping[Any, Any]]:
    for row in _listed(records):
        if not isinstance(row, Mapping) and not hasattr(row, "_asdict"):
            raise InputError(
                f"A row of {_SOURCE} is a {type(row).__name__}. Give mappings such as "
                "{'path': 'a.jpg', 'colour': 'Red'}, a DataFrame, or the path of a table."
            )
        yield row if isinstance(row, Mapping) else row._asdict()


def _listed(records: Any) -> Iterable[Any]:
    if hasattr(records, "reset_index"):  # pandas
        frame = records.to_frame(records.name or FOLDER_FIELD) if records.ndim == 1 else records
        if frame.index.dtype.kind not in "iu" or frame.index.name is not None:
            has_names = not {str(name).casefold() for name in frame}.isdisjoint(NAMING_COLUMNS)
            named = frame.index.name or has_names
            frame = frame.reset_index(drop=has_names, names=None if named else "path")
        columns = [frame[name].array for name in frame]  # Rows would widen float32 to noise.
        return (dict(zip(frame, row, strict=True)) for row in zip(*columns, strict=True))
    for method in ("to_dicts", "to_pylist"):  # Polars and Arrow
        if hasattr(records, method):
            return list(getattr(records, method)())
    if not isinstance(records, Mapping):
        return records if isinstance(records, Iterable) else [records]
    if any(is_tags(records.get(name)) for name in NAMING_COLUMNS):  # a list for each column
        if len({len(column) if is_tags(column) else -1 for column in records.values()}) > 1:
            raise InputError(f"The columns of {_SOURCE} differ in length. Give each a full list.")
        return (dict(zip(records, row, strict=True)) for row in zip(*records.values(), strict=True))
    return (
        {**(own if isinstance(own, Mapping) else {FOLDER_FIELD: own}), "path": _name_of(name, True)}
        for name, own in records.items()
    )
