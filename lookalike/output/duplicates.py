"""Writes groups of copies as JSON Lines, as a table, or as a page."""

import csv
import json
import os
from collections.abc import Sequence

from indexer.arrays import StrPath
from indexer.errors import InputError
from indexer.media.formats import suffix_of
from lookalike.output.destinations import check_destination, replacing
from lookalike.output.pages import PAGE_MARK, write_gallery
from lookalike.output.tables import path_cell
from search.duplicates.finding import Duplicates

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
            json.dump(list(map(vars, groups)), file)
        elif suffix == ".jsonl":
            file.writelines(json.dumps(vars(group)) + "\n" for group in groups)
        else:
            writer = csv.writer(file)
            writer.writerow(["group", "path", "keep"])
            writer.writerows(
                [number, path_cell(member, str(path)), "yes" if member == group.keep else "no"]
                for number, group in enumerate(groups, 1)
                for member in group.paths
            )
    return None
