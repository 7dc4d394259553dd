"""The paths that callers give."""

import os
from collections.abc import Iterable

from indexer.access.names import spelled
from indexer.aliases import StrPath
from indexer.errors import InputError
from indexer.store.files import IndexFolder

Paths = StrPath | Iterable[StrPath]

DEFAULT_INDEX = ".lookalike"


def optional_path(path: StrPath | None) -> str | None:
    return None if path is None else listed_paths(path)[0]


def index_folder(index: StrPath | None) -> IndexFolder:
    return IndexFolder(index_location(index))


def index_location(index: StrPath | None) -> StrPath:
    if index and "://" in os.fspath(index):
        raise InputError("An index must be on a disk. Give --index a folder, and not an address.")
    return index or os.environ.get("LOOKALIKE_INDEX") or DEFAULT_INDEX


def listed_paths(paths: Paths) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if "" in listed:  # An unset shell variable must not stand for the current folder.
        raise InputError("A path is empty. Write . for the current folder.")
    return list(map(spelled, listed))
