"""Writes groups of copies as JSON Lines, as a table, or as a page."""

import csv
import json
import os
from collections.abc import Iterator, Sequence

from indexer.aliases import StrPath
from indexer.errors import InputError
from indexer.media.formats import suffix_of
from lookalike.output.destinations import check_destination, replacing
from lookalike.output.pages import PAGE_MARK, write_gallery
from lookalike.output.tables import path_cell
from lookalike.output.text import plain, printable
from search.duplicates.results import DuplicateFile, Duplicates

_MARKS = {".json": '[{"paths"', ".jsonl": '{"paths"', ".csv": "group,path,keep", ".html": PAGE_MARK}


def check_duplicates_path(path: StrPath) -> str:
    """The suffix, which says what to write."""
    suffix = suffix_of(os.fspath(path))
    if suffix not in _MARKS:
        raise InputError(
            f"Nothing will be written to {path}. End its name in .csv, .html or .jsonl."
        )
    check_destination(path, suffix, _MARKS[suffix])
    return suffix


def write_duplicates(path: StrPath, groups: Sequence[Duplicates]) -> None:
    suffix = check_duplicates_path(path)
    if suffix == ".html":
        return write_gallery(path, groups)
    encoding = "utf-8-sig" if suffix == ".csv" else "utf-8"
    with replacing(path, suffix, _MARKS[suffix], encoding) as file:
        if suffix == ".json":
            json.dump(list(groups), file, default=plain)
        elif suffix == ".jsonl":
            file.writelines(json.dumps(group, default=plain) + "\n" for group in groups)
        else:
            csv.writer(file).writerows(_rows(groups, str(path)))
    return None


def path_list(files: Sequence[DuplicateFile], null: bool, remedy: str) -> bytes:
    """The exact bytes of each name, since another program will delete what it reads there."""
    for file in () if null else files:
        if "\n" in file.path or "\r" in file.path:
            raise InputError(
                f"The name {printable(file.path)} has a line break, so it would be read as two "
                f"names. {remedy}"
            )
    return b"".join(os.fsencode(file.path) + (b"\0" if null else b"\n") for file in files)


def _rows(groups: Sequence[Duplicates], table: str) -> Iterator[Sequence[object]]:
    yield "group path keep spare relation confirmed reason width height bytes taken side".split()
    for number, group in enumerate(groups, 1):
        for file in group.files:
            flags = file.path == group.keep, file.spare, file.confirmed
            keep, spare, confirmed = ("yes" if flag else "no" for flag in flags)
            verdict = keep, spare, file.relation, confirmed, file.reason
            facts = *file.size, file.bytes, file.taken, file.side
            yield number, path_cell(file.path, table), *verdict, *facts
